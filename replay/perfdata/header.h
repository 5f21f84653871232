/* The head of a recording, with the attrs and features that it points to. */
#pragma once

#include "replay/perfdata/reader.h"

/* Where the records of the first input lie. */
struct ur_perf_extent {
    uint64_t start, end;
    bool is_cut; /* it ends early, and a warning has said so */
};

/* Whether a recording can begin with these 8 bytes. */
bool ur_perf_is_magic(const uint8_t *bytes);
bool ur_perf_read_header(struct ur_perf_reader *reader, struct ur_perf_extent *data,
                         struct ur_error *error);
