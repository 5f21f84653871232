/* A result in the public header's terms. */
#pragma once

#include "replay/diagnose/result.h"
#include "replay/include/unwind-replay.h"

/* It points into `arena`, and to the names of the result's source, modules and backends. */
const struct ur_replay_sample *ur_api_sample(const struct ur_result *result,
                                             struct ur_arena *arena);
