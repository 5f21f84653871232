/* The first pass: finds each record of each input, inside compressed ones too, for the survey. */
#pragma once

#include "replay/perfdata/header.h"

/* The first input's records lie in `data`; the other inputs hold nothing but records. What is
 * decompressed becomes one more input. */
bool ur_perf_scan(struct ur_perf_reader *reader, const struct ur_perf_extent *data,
                  struct ur_error *error);
