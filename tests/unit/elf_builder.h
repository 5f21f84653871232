/* Makes an ELF image in memory, for tests.
 *
 *     struct elf_builder elf = {.machine = EM_X86_64, .word_size = 8};
 *     elf_add_text(&elf, 0x1000, NULL, 0x100);
 *     elf_add_function(&elf, "main", 0x1000, 0x20);
 *     struct ur_text image = elf_build(&elf);
 *
 * Nothing is copied before elf_build. A loaded section lies at the file offset that is its address
 * less `base`, unless it names another. */
#pragma once

#include <elf.h>
#include <stdbool.h>

#include "replay/base/text.h"

struct elf_section {
    const char *name;
    uint32_t type; /* 0: SHT_PROGBITS */
    uint64_t flags;
    uint64_t address;
    const void *bytes; /* NULL: zeros */
    size_t size;
    uint64_t offset; /* 0: chosen by the builder */
    uint32_t link;
    uint64_t entry_size;
};

struct elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size;
    uint64_t memory_size; /* 0: `file_size` */
};

struct elf_symbol {
    const char *name;
    uint64_t value, size;
    uint8_t type, binding;
    bool dynamic; /* in .dynsym, not .symtab */
    bool undefined;
};

struct elf_builder {
    uint16_t machine;
    uint8_t word_size;
    bool big_endian;
    uint16_t type; /* 0: ET_DYN */
    uint64_t entry, base;
    const char *build_id; /* its bytes, as a string; or NULL */

    struct elf_section sections[24];
    struct elf_segment segments[12];
    struct elf_symbol symbols[48];
    size_t section_count, segment_count, symbol_count;
};

void elf_add_section(struct elf_builder *elf, struct elf_section section);
void elf_add_segment(struct elf_builder *elf, struct elf_segment segment);
/* Its section is the loaded one that holds its value, or else SHN_ABS. */
void elf_add_symbol(struct elf_builder *elf, struct elf_symbol symbol);

/* A section with a PT_LOAD of its own and, unless `segment_type` is 0, a header of that type. */
void elf_add_loaded(struct elf_builder *elf, struct elf_section section, uint32_t segment_type);
void elf_add_text(struct elf_builder *elf, uint64_t address, const void *bytes, size_t size);
/* A global one, in .symtab. */
void elf_add_function(struct elf_builder *elf, const char *name, uint64_t value, uint64_t size);

/* The caller frees the image with ur_text_deinit. */
struct ur_text elf_build(const struct elf_builder *given);
