#include "replay/perfdata/merge.h"

#include <stdlib.h>

static void push(struct ur_perf_merge *merge, const struct ur_perf_run *run)
{
    merge->heap = ur_reserve(merge->heap, &merge->heap_capacity, merge->heap_size + 1, sizeof *run);
    size_t at = merge->heap_size++;
    for (; at && ur_perf_run_precedes(run, &merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merge->heap[at] = merge->heap[(at - 1) / 2];
    merge->heap[at] = *run;
}

static void replace_top(struct ur_perf_merge *merge, struct ur_perf_run run)
{
    struct ur_perf_run *heap = merge->heap;
    size_t at = 0;
    for (size_t child = 1; child < merge->heap_size; child = 2 * at + 1) {
        if (child + 1 < merge->heap_size && ur_perf_run_precedes(&heap[child + 1], &heap[child]))
            child++;
        if (!ur_perf_run_precedes(&heap[child], &run))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = run;
}

/* Moves the run to its next timed record, and reads that. */
static bool peek(struct ur_perf_merge *merge, struct ur_perf_run *run,
                 struct ur_perf_record *record)
{
    const struct ur_perf_reader *reader = merge->reader;
    const struct ur_perf_input *input = reader->inputs[run->input];
    for (; run->start < run->end; run->start += record->size) {
        const uint8_t *bytes =
            ur_perf_input_at(input, &merge->window, run->start, UR_PERF_RECORD_HEADER_SIZE);
        if (!bytes || !ur_perf_record_init(record, bytes, reader->big_endian))
            break;
        if (!ur_perf_is_timed(record->type))
            continue;
        bytes = ur_perf_input_at(input, &merge->window, run->start, record->size);
        if (!bytes)
            break;
        ur_perf_record_set_body(record, bytes, reader->big_endian);
        if (!ur_perf_record_place(record, &reader->attrs, run->time))
            break;
        run->time = record->time;
        return true;
    }
    merge->broken |= run->start != run->end;
    return false;
}

bool ur_perf_merge_next(struct ur_perf_merge *merge, struct ur_perf_record *record)
{
    const struct ur_perf_reader *reader = merge->reader;
    uint32_t peeked = UINT32_MAX;
    if (merge->top_was_given) {
        struct ur_perf_run run = merge->heap[0];
        if (peek(merge, &run, record))
            peeked = run.order;
        else
            run = merge->heap[--merge->heap_size];
        replace_top(merge, run);
    }
    if (merge->runs_begun < reader->run_count &&
        (!merge->heap_size || ur_perf_run_precedes(&reader->runs[merge->runs_begun], merge->heap)))
        push(merge, &reader->runs[merge->runs_begun++]);

    merge->top_was_given = merge->heap_size && !merge->broken &&
                           (merge->heap->order == peeked || peek(merge, merge->heap, record));
    if (!merge->top_was_given)
        return false;
    ur_perf_input_prefetch(reader->inputs[merge->heap->input], merge->heap->start, record->size);
    merge->heap->start += record->size;
    return true;
}

void ur_perf_merge_deinit(struct ur_perf_merge *merge)
{
    free(merge->heap);
    ur_window_deinit(&merge->window);
    *merge = (struct ur_perf_merge){.reader = merge->reader};
}
