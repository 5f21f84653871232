/* Compressed parts of ELF files. None may unpack to more than 1 GiB, and memory is taken as the
 * data comes, not as a header claims. */
#pragma once

#include "replay/base/text.h"
#include "replay/modules/elf_file.h"

/* The section ".debug_NAME" or ".zdebug_NAME", or NULL. */
const struct ur_section *ur_elf_debug_section(const struct ur_elf *elf, const char *name);

/* A section's bytes: the file's own, or unpacked into `storage`, which must be empty. No bytes if
 * they are damaged or too many. */
struct ur_region ur_section_unpack(const struct ur_elf *elf, const struct ur_section *section,
                                   struct ur_text *storage);

/* Unpacks .gnu_debugdata, the ELF file that is MiniDebugInfo, into the empty `storage`. */
bool ur_elf_unpack_mini_debug_info(const struct ur_elf *elf, struct ur_text *storage);
