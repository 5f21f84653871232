/* The backends that the user asked for, in that order. */
#pragma once

#include "unwinders/perf/about.h"

#define UR_DEFAULT_BACKENDS "libdw,libunwind"

struct ur_panel {
    size_t count;
    struct ur_backends *workers; /* NULL if there are none */
    bool has_perf;               /* it is no worker */
    size_t perf_index;
    struct ur_perf_about perf;
};

static inline bool ur_panel_is_perf(const struct ur_panel *panel, size_t index)
{
    return panel->has_perf && index == panel->perf_index;
}

/* Where any other backend is among the workers. */
static inline size_t ur_panel_worker_index(const struct ur_panel *panel, size_t index)
{
    return index - (panel->has_perf && index > panel->perf_index);
}

/* `list` is as --backend takes it. */
bool ur_panel_init(struct ur_panel *panel, const char *list, struct ur_error *error);
/* Also for a zeroed one. */
void ur_panel_deinit(struct ur_panel *panel);
const struct ur_backend_info *ur_panel_info(const struct ur_panel *panel, size_t index,
                                            const struct ur_arch *arch);
