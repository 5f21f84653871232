/* One run of the `perf` on the user's PATH. It never outlives this program. */
#pragma once

#include <sys/types.h>

#include "replay/base/text.h"

/* The name under which it can open the file that it was given. */
#define UR_PERF_GIVEN_FILE "/proc/self/fd/3"

/* A zeroed one is not running. */
struct ur_perf_child {
    pid_t pid;
    int lifeline, output, errors;
    struct ur_text complaint; /* the end of its standard error */
    struct ur_text failure;   /* empty unless it could not start, or ended badly */
};

/* `words` start with "perf" and end in NULL. `given_fd` may be -1. */
void ur_perf_child_start(struct ur_perf_child *child, const char *const *words, int given_fd);
/* Waits for more of its output, and adds it to `text`. False once it has ended. */
bool ur_perf_child_read(struct ur_perf_child *child, struct ur_text *text);
/* Ends it, and waits for it. */
void ur_perf_child_deinit(struct ur_perf_child *child);
