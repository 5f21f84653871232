/* A caller's options, checked, and in the terms of the layers below. */
#pragma once

#include "replay/base/alloc.h"
#include "replay/include/unwind-replay.h"
#include "replay/modules/module.h"

struct ur_api_options {
    const char *backends;
    struct ur_lookup lookup;
    struct ur_warner warner;
    bool repair;
};

/* `given` may be NULL. Strings are copied to `arena`. */
bool ur_api_options_init(struct ur_api_options *options, const struct ur_replay_options *given,
                         struct ur_arena *arena, struct ur_error *error);
