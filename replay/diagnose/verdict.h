/* From a snapshot to its frames and its cause. */
#pragma once

#include "replay/diagnose/result.h"

/* Fills the result's walk and verdict from its setting and snapshot. The frames are put in `arena`.
 * Of `options`, the setting overrides `repair`; it may be NULL. */
void ur_diagnose(struct ur_walker *walker, struct ur_result *result,
                 const struct ur_walk_options *options, struct ur_arena *arena);

/* Whether the sample has anything for a backend to unwind. */
bool ur_result_is_unwindable(const struct ur_result *result);

/* Walks a result's sample again, to get the steps. */
void ur_result_trace(struct ur_walker *walker, const struct ur_result *result,
                     struct ur_trace *trace);
