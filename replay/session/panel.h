/* The backends that the user asked for, in that order. */
#pragma once

#include "unwinders/client/backends.h"

#define UR_DEFAULT_BACKENDS "libdw,libunwind"

struct ur_panel {
    size_t count;
    struct ur_backends *workers; /* NULL if there are none */
};

/* `list` is as --backend takes it. */
bool ur_panel_init(struct ur_panel *panel, const char *list, struct ur_error *error);
/* Also for a zeroed one. */
void ur_panel_deinit(struct ur_panel *panel);
const struct ur_backend_info *ur_panel_info(const struct ur_panel *panel, size_t index,
                                            const struct ur_arch *arch);
