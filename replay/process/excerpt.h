/* What the two ways of writing a one-sample recording share. For the files of this folder only.
 *
 * The file has one event, cut down to the fields that a snapshot holds. */
#pragma once

#include "replay/perfdata/writer.h"
#include "replay/snapshot/source.h"

/* Describes the snapshot's event, all but its register mask, and adds the kernel's mappings. */
void ur_excerpt_begin(struct ur_perf_writer *writer, const struct ur_snapshot *snapshot,
                      const struct ur_source_info *info);
/* Adds the sample, with registers in perf's order, and then the whole file to `perf_data`. */
void ur_excerpt_finish(struct ur_perf_writer *writer, const struct ur_snapshot *snapshot,
                       uint64_t regs_abi, struct ur_cursor regs, struct ur_text *perf_data);
