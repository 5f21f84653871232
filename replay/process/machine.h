/* The recorded machine: its architecture, its events and its kernel. */
#pragma once

#include "replay/perfdata/reader.h"
#include "replay/snapshot/source.h"

/* Fills all of `info` but the name, and returns the kernel's architecture: NULL if that is unknown
 * or not supported. `info` then points into `memory` and `reader`. */
const struct ur_arch *ur_describe_machine(const struct ur_perf_reader *reader,
                                          struct ur_arena *memory, struct ur_source_info *info);

#define UR_KERNEL_NAME "[kernel.kallsyms]"
