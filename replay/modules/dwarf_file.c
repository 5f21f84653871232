#include "replay/modules/dwarf_file.h"

#include <stdio.h>
#include <stdlib.h>

#include "replay/modules/unpack.h"

static const char *const needed[] = {"info",        "abbrev", "line",   "str",     "line_str",
                                     "str_offsets", "addr",   "ranges", "rnglists"};

enum { NEEDED = UR_COUNT(needed), NAMES_INDEX = NEEDED + 1, NAME_SIZE = 24 };

struct bare_elf {
    Elf64_Ehdr header;
    Elf64_Shdr sections[NAMES_INDEX + 1];
    char names[NAMES_INDEX + 1][NAME_SIZE];
};

struct ur_dwarf_file {
    struct bare_elf bare;
    struct ur_text storage[NEEDED];
    Elf *elf;
    Dwarf *dwarf;
};

static void to_file_order(void *items, size_t size, Elf_Type type, unsigned encoding)
{
    Elf_Data data = {.d_buf = items, .d_type = type, .d_size = size, .d_version = EV_CURRENT};
    elf64_xlatetof(&data, &data, encoding);
}

/* libdw takes the size of an address from each unit, so the class need not be the file's. */
static void make_bare_elf(struct bare_elf *bare, const struct ur_elf *elf)
{
    uint8_t encoding = elf->big_endian ? ELFDATA2MSB : ELFDATA2LSB;
    bare->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, encoding, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = elf->machine,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct bare_elf, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = NAMES_INDEX + 1,
        .e_shstrndx = NAMES_INDEX,
    };
    for (uint32_t i = 1; i <= NAMES_INDEX; i++) {
        bare->sections[i] = (Elf64_Shdr){.sh_name = i * NAME_SIZE,
                                         .sh_type = i == NAMES_INDEX ? SHT_STRTAB : SHT_PROGBITS,
                                         .sh_offset = offsetof(struct bare_elf, names),
                                         .sh_size = sizeof bare->names};
        if (i != NAMES_INDEX)
            snprintf(bare->names[i], NAME_SIZE, ".debug_%s", needed[i - 1]);
    }
    to_file_order(&bare->header, sizeof bare->header, ELF_T_EHDR, encoding);
    to_file_order(bare->sections, sizeof bare->sections, ELF_T_SHDR, encoding);
}

static bool lend_section(struct ur_dwarf_file *file, const struct ur_elf *elf, size_t index)
{
    Elf_Data *data = elf_getdata(elf_getscn(file->elf, index + 1), NULL);
    if (!data)
        return false;
    const struct ur_section *section = ur_elf_debug_section(elf, needed[index]);
    struct ur_region content = {0};
    if (section)
        content = ur_section_unpack(elf, section, &file->storage[index]);
    /* libdw does not always check that the last string ends. */
    if (strcmp(needed[index], "str") == 0 || strcmp(needed[index], "line_str") == 0)
        content = ur_region_whole_strings(content);
    data->d_buf = (void *)content.bytes;
    data->d_size = (size_t)content.size;
    return true;
}

struct ur_dwarf_file *ur_dwarf_file_create(const struct ur_elf *elf)
{
    struct ur_dwarf_file *file = ur_alloc(1, sizeof *file);
    make_bare_elf(&file->bare, elf);
    file->elf = elf_memory((char *)&file->bare, sizeof file->bare);
    bool sound = true;
    for (size_t i = 0; i < NEEDED && sound; i++)
        sound = lend_section(file, elf, i);
    if (sound)
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (file->dwarf)
        return file;
    ur_dwarf_file_destroy(file);
    return NULL;
}

void ur_dwarf_file_destroy(struct ur_dwarf_file *file)
{
    if (!file)
        return;
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    for (size_t i = 0; i < NEEDED; i++)
        ur_text_deinit(&file->storage[i]);
    free(file);
}

Dwarf *ur_dwarf_file_handle(const struct ur_dwarf_file *file)
{
    return file->dwarf;
}
