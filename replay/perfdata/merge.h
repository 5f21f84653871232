/* Gives a recording's timed records in time order, file order breaking ties.
 *
 * Several merges may go through one reader at once. */
#pragma once

#include "replay/perfdata/reader.h"

/* Zeroed but for `reader`, it stands before the first record. */
struct ur_perf_merge {
    const struct ur_perf_reader *reader;
    size_t runs_begun;
    struct ur_perf_run *heap; /* what is left of those that have begun */
    size_t heap_size, heap_capacity;
    bool top_was_given; /* its `start` is past that record, but its `time` is not */
    bool broken;        /* a record is no longer what the first pass saw */
    struct ur_window window;
};

/* False at the end. The record's bytes last as `ur_perf_input_at` says. */
bool ur_perf_merge_next(struct ur_perf_merge *merge, struct ur_perf_record *record);
void ur_perf_merge_deinit(struct ur_perf_merge *merge);

static inline bool ur_perf_run_precedes(const struct ur_perf_run *a, const struct ur_perf_run *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}
