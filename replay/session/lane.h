/* All that one thread needs to replay samples: a reference unwinder and a crew of workers. Create,
 * use and destroy a lane on one thread. */
#pragma once

#include "replay/session/filter.h"
#include "replay/session/panel.h"

struct ur_lane_options {
    const struct ur_panel *panel;
    const struct ur_filter *filter; /* may be NULL */
    bool want_log;                  /* of the backends */
    struct ur_walk_options walk;    /* for those who watch the reference */
};

struct ur_lane;

struct ur_lane *ur_lane_create(struct ur_modules *modules, const struct ur_lane_options *options);
void ur_lane_destroy(struct ur_lane *lane);

/* Each result has its setting, its snapshot and perhaps perf's testimony, and is otherwise zero.
 * Fills the rest, from `arena`, and sets `taken` by what the filter says of it. */
void ur_lane_replay(struct ur_lane *lane, struct ur_result *results, bool *taken, size_t count,
                    struct ur_arena *arena);
