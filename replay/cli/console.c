#include "replay/cli/console.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "replay/base/file.h"
#include "replay/base/text.h"

enum { QUIET_MS = 500, REDRAW_MS = 100 };

static atomic_bool shows_progress;

void ur_console_end_progress(void)
{
    static const char erase_line[] = "\r\033[K";
    if (atomic_exchange(&shows_progress, false))
        ur_write_all(STDERR_FILENO, erase_line, sizeof erase_line - 1);
}

void ur_console_say(const char *format, ...)
{
    UR_TEXT(message);
    UR_TEXT(line);
    va_list arguments;
    va_start(arguments, format);
    ur_text_vprintf(&message, format, arguments);
    va_end(arguments);
    ur_text_add(&line, "unwind-replay: ");
    ur_text_terminal(&line, ur_text_string(&message));
    ur_text_add(&line, "\n");
    ur_console_end_progress();
    ur_write_all(STDERR_FILENO, line.data, line.size);
}

static void warn(void *context, const char *message)
{
    (void)context;
    ur_console_say("warning: %s", message);
}

const struct ur_warner ur_console_warner = {.warn = warn, .progress = ur_console_progress};

static bool is_capable_terminal(int fd)
{
    const char *term = getenv("TERM");
    return isatty(fd) && (!term || strcmp(term, "dumb") != 0);
}

bool ur_console_wants_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    return is_capable_terminal(fd) && (!refusal || !*refusal);
}

static void erase_and_die(int number)
{
    ur_console_end_progress();
    raise(number);
}

static void erase_on_interrupt(void)
{
    struct sigaction action = {.sa_handler = erase_and_die, .sa_flags = (int)SA_RESETHAND}, old;
    if (sigaction(SIGINT, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
        sigaction(SIGINT, &action, NULL);
}

void ur_console_progress(const char *what, uint64_t done, uint64_t total)
{
    static int64_t next_ms;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now_ms = (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
    if (!next_ms)
        next_ms = is_capable_terminal(STDERR_FILENO) ? now_ms + QUIET_MS : INT64_MAX;
    if (now_ms < next_ms)
        return;
    next_ms = now_ms + REDRAW_MS;
    erase_on_interrupt();
    shows_progress = true;
    if (total)
        fprintf(stderr, "\r%s of %s %s (%u%%)\033[K", UR_GROUPED(done), UR_GROUPED(total), what,
                (unsigned)(100 * done / total));
    else
        fprintf(stderr, "\r%s %s\033[K", UR_GROUPED(done), what);
}
