/* libdw's reading of CFI, as a second opinion on ours. */
#pragma once

#include <elfutils/libdw.h>

#include "unwinders/tables/tables.h"

/* Whether libdw has the same row at the address. Of expressions it compares only the kind, and of
 * registers without a rule only that libdw has them saved nowhere. */
bool libdw_agrees(Dwarf_CFI *cfi, const struct ur_arch *arch, uint64_t file_vaddr,
                  const struct ur_row *row);
