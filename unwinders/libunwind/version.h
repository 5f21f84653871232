/* Which libunwind was loaded. It has no function that tells. */
#pragma once

#include "unwinders/worker/unwind-replay-backend.h"

/* Sets `version` and `library`. */
void ur_unw_identify(struct ur_backend_about *about);
