/* A libdw handle on the debug sections of an ELF file. For one thread at a time.
 *
 * Given the file itself, libdw would write to it, unpack sections with no limit (and zstd not at
 * all, before 0.189), and open whatever path .gnu_debugaltlink names. So it is given a bare ELF
 * file that has only the sections that it needs, already unpacked. */
#pragma once

#include <elfutils/libdw.h>

#include "replay/modules/elf_file.h"

struct ur_dwarf_file;

/* NULL if there is no usable debug information. */
struct ur_dwarf_file *ur_dwarf_file_create(const struct ur_elf *elf);
void ur_dwarf_file_destroy(struct ur_dwarf_file *file);
Dwarf *ur_dwarf_file_handle(const struct ur_dwarf_file *file);
