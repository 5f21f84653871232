#include "replay/session/panel.h"

#include <stdlib.h>

bool ur_panel_init(struct ur_panel *panel, const char *list, struct ur_error *error)
{
    *panel = (struct ur_panel){0};
    if (strcmp(list, "none") == 0)
        return true;
    UR_AUTO_FREE char *copy = ur_strdup(list);
    const char *specs[UR_MAX_BACKENDS];
    size_t count = 0;
    for (char *rest = copy, *spec; (spec = strsep(&rest, ","));) {
        if (count == UR_MAX_BACKENDS)
            return ur_fail(error, UR_ERROR_USAGE, "--backend takes at most %d", UR_MAX_BACKENDS);
        for (size_t i = 0; i < count; i++)
            if (strcmp(specs[i], spec) == 0)
                return ur_fail(error, UR_ERROR_USAGE, "--backend names %s twice", spec);
        specs[count++] = spec;
    }
    size_t worker_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(specs[i], "perf") == 0)
            panel->perf_index = i;
        else
            specs[worker_count++] = specs[i];
    }
    if (worker_count && !(panel->workers = ur_backends_create(specs, worker_count, error)))
        return false;
    panel->count = count;
    panel->has_perf = worker_count < count;
    if (panel->has_perf)
        ur_perf_about_init(&panel->perf);
    return true;
}

void ur_panel_deinit(struct ur_panel *panel)
{
    if (panel->workers)
        ur_backends_destroy(panel->workers);
    ur_perf_about_deinit(&panel->perf);
    *panel = (struct ur_panel){0};
}

const struct ur_backend_info *ur_panel_info(const struct ur_panel *panel, size_t index,
                                            const struct ur_arch *arch)
{
    return ur_panel_is_perf(panel, index)
               ? &panel->perf.info
               : ur_backends_info(panel->workers, ur_panel_worker_index(panel, index), arch);
}
