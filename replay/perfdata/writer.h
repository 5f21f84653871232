/* Writes a seekable perf.data with one event, in memory.
 *
 * Of a sample's fields it knows IP, TID, TIME, CPU, PERIOD, CALLCHAIN, BRANCH_STACK, REGS_USER and
 * STACK_USER. The event must ask for no others. */
#pragma once

#include "replay/base/text.h"
#include "replay/perfdata/record.h"

struct ur_perf_writer {
    struct ur_perf_attr attr; /* its name must last as long as the writer */
    bool big_endian;
    /* Each may be NULL. */
    const char *arch, *perf_version, *kernel_release;

    /* These start zeroed. */
    struct ur_text records, build_ids;
    struct ur_dict listed_paths;
};

void ur_perf_write_change(struct ur_perf_writer *writer, const struct ur_perf_change *change);
/* If the record would be too large, the dump is cut, as the kernel does, and then the rest. */
void ur_perf_write_sample(struct ur_perf_writer *writer, uint16_t misc, uint64_t time,
                          const struct ur_perf_sample *sample);
/* Does nothing for an empty id, or a path that has one. */
void ur_perf_write_build_id(struct ur_perf_writer *writer, uint16_t mode, const char *path,
                            const struct ur_build_id *id);
/* Adds the whole file to `file`, and frees what the writer holds. */
void ur_perf_writer_finish(struct ur_perf_writer *writer, struct ur_text *file);
