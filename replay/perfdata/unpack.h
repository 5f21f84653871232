/* Turns whatever the user gave into plain bytes that can be read in any order. */
#pragma once

#include "replay/perfdata/input.h"

/* Takes over `fd`. A plain regular file is used where it lies; a pipe, or a file packed with xz,
 * gzip or zstd, is copied to a spill. The copying stops early if the bytes are no recording. */
struct ur_perf_input *ur_perf_unpack(const char *name, int fd, const struct ur_perf_limits *limits,
                                     const struct ur_warner *warner, struct ur_error *error);
