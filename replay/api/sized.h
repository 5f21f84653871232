/* Structures that begin with their size, from callers built against an older or a newer header. */
#pragma once

#include <stddef.h>

#include "replay/base/error.h"

/* Copies the caller's structure to ours. What theirs lacks is zero; what ours lacks must be. */
bool ur_sized_copy(void *ours, size_t our_size, const void *theirs, const char *name,
                   struct ur_error *error);
