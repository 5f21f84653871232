/* Which perf the user has. */
#pragma once

#include "unwinders/client/backends.h"

struct ur_perf_about {
    struct ur_backend_info info; /* the same for every architecture */
    struct ur_arena strings;
};

/* Runs `perf version`. */
void ur_perf_about_init(struct ur_perf_about *about);
/* Also for a zeroed one. */
void ur_perf_about_deinit(struct ur_perf_about *about);
