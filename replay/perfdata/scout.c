#include "replay/perfdata/scout.h"

#include <signal.h>
#include <sys/mman.h>

#include "replay/base/alloc.h"

enum {
    STRETCH = 2 << 20,
    SMALLEST_FILE = 8 * STRETCH,
    POPULATE_READ = 22, /* MADV_POPULATE_READ, since Linux 5.14 */
};

static void *run_ahead(void *argument)
{
    struct ur_scout *scout = argument;
    const struct ur_view *view = scout->view;
    for (size_t at = STRETCH; at < view->size && !scout->recalled; at += STRETCH)
        if (madvise((void *)(view->bytes + at), UR_MIN(view->size - at, (size_t)STRETCH),
                    POPULATE_READ) != 0)
            break;
    return NULL;
}

void ur_scout_init(struct ur_scout *scout, const struct ur_view *view)
{
    *scout = (struct ur_scout){.view = view};
    if (view->size < SMALLEST_FILE)
        return;
    /* A program that uses us as a library expects its signals on its own threads. */
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    scout->started = pthread_create(&scout->thread, NULL, run_ahead, scout) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void ur_scout_deinit(struct ur_scout *scout)
{
    scout->recalled = true;
    if (scout->started)
        pthread_join(scout->thread, NULL);
}
