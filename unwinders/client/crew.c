#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "unwinders/client/hand.h"

enum { WAIT_MS = 250 };

/* The hands for one architecture. */
struct shift {
    const struct ur_arch *arch;
    struct ur_hand hands[UR_MAX_BACKENDS];
    struct shift *next;
};

struct ur_crew {
    struct ur_backends *backends;
    size_t backend_count;
    struct ur_shared batch_memory;
    struct ur_batch batch;
    struct shift *shifts;
};

struct ur_crew *ur_crew_create(struct ur_backends *backends, struct ur_modules *modules)
{
    struct ur_crew *crew = ur_alloc(1, sizeof *crew);
    crew->backends = backends;
    crew->backend_count = ur_backends_count(backends);
    crew->batch.modules = modules;
    ur_backends_count_crew(backends, 1);
    return crew;
}

void ur_crew_destroy(struct ur_crew *crew)
{
    if (!crew)
        return;
    while (crew->shifts) {
        struct shift *shift = crew->shifts;
        for (size_t i = 0; i < crew->backend_count; i++)
            ur_worker_deinit(&shift->hands[i].process);
        crew->shifts = shift->next;
        free(shift);
    }
    ur_backends_count_crew(crew->backends, -1);
    ur_shared_deinit(&crew->batch_memory);
    free(crew);
}

static struct shift *shift_for(struct ur_crew *crew, const struct ur_arch *arch)
{
    struct shift *shift = crew->shifts;
    while (shift && shift->arch != arch)
        shift = shift->next;
    if (shift)
        return shift;
    shift = ur_alloc(1, sizeof *shift);
    shift->arch = arch;
    for (size_t i = 0; i < crew->backend_count; i++)
        shift->hands[i] = (struct ur_hand){.post = ur_backends_post(crew->backends, i, arch),
                                           .backend = i,
                                           .batch = &crew->batch,
                                           .batch_memory = &crew->batch_memory};
    shift->next = crew->shifts;
    return crew->shifts = shift;
}

/* Serves the hands that have something to say. False once none is busy. */
static bool attend(struct ur_hand *hands, size_t count)
{
    struct pollfd sockets[UR_MAX_BACKENDS];
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        bool busy = ur_hand_is_busy(&hands[i]);
        sockets[i] = (struct pollfd){.fd = busy ? hands[i].process.socket : -1, .events = POLLIN};
        any = any || busy;
    }
    if (!any)
        return false;
    /* Only waits in vain count as time, so our own work or suspension is not held against them. */
    int ready = poll(sockets, count, WAIT_MS);
    for (size_t i = 0; i < count; i++) {
        if (ready > 0 && sockets[i].revents)
            ur_hand_listen(&hands[i]);
        else if (ready == 0 && sockets[i].fd >= 0)
            ur_hand_note_silence(&hands[i], WAIT_MS);
    }
    return true;
}

/* Runs one batch of the jobs from `first` on that have its architecture. Returns where to go on. */
static size_t run_batch(struct ur_crew *crew, const struct ur_crew_job *jobs, size_t first,
                        size_t count, struct ur_arena *arena)
{
    const struct ur_arch *arch = jobs[first].snapshot->arch;
    struct ur_hand *hands = shift_for(crew, arch)->hands;
    for (size_t i = 0; i < crew->backend_count; i++)
        ur_hand_wake(&hands[i]);

    size_t next = first;
    ur_batch_clear(&crew->batch);
    while (next < count &&
           (jobs[next].snapshot->arch != arch || ur_batch_add(&crew->batch, &jobs[next])))
        next++;

    for (size_t i = 0; i < crew->backend_count; i++)
        ur_hand_begin(&hands[i], arena);
    while (attend(hands, crew->backend_count))
        continue;
    for (size_t i = 0; i < crew->backend_count; i++)
        ur_hand_rest(&hands[i], ur_backends_memory_share(crew->backends));
    return next;
}

static void refuse(const struct ur_crew *crew, const struct ur_crew_job *jobs, size_t count,
                   const char *reason)
{
    for (size_t job = 0; job < count; job++)
        for (size_t i = 0; i < crew->backend_count; i++)
            jobs[job].testimonies[i] =
                (struct ur_testimony){.status = UR_BACKEND_UNAVAILABLE, .native = reason};
}

void ur_crew_run(struct ur_crew *crew, const struct ur_crew_job *jobs, size_t count,
                 struct ur_arena *arena)
{
    if (!count || !crew->backend_count)
        return;
    if (!crew->batch.wire &&
        !ur_shared_init(&crew->batch_memory, sizeof *crew->batch.wire, false)) {
        refuse(crew, jobs, count, ur_arena_strdup(arena, strerror(errno)));
        return;
    }
    crew->batch.wire = crew->batch_memory.memory;
    const struct ur_arch *arch;
    for (size_t index = 0; (arch = ur_arch_at(index)); index++)
        for (size_t next = 0; next < count;)
            next = jobs[next].snapshot->arch == arch ? run_batch(crew, jobs, next, count, arena)
                                                     : next + 1;
}
