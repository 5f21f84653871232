#include "tests/unit/elf_builder.h"

#include <assert.h>
#include <string.h>

void elf_add_section(struct elf_builder *elf, struct elf_section section)
{
    assert(elf->section_count < UR_COUNT(elf->sections));
    if (!section.type)
        section.type = SHT_PROGBITS;
    if (!section.offset && section.flags & SHF_ALLOC)
        section.offset = section.address - elf->base;
    elf->sections[elf->section_count++] = section;
}

void elf_add_segment(struct elf_builder *elf, struct elf_segment segment)
{
    assert(elf->segment_count < UR_COUNT(elf->segments));
    if (!segment.memory_size)
        segment.memory_size = segment.file_size;
    elf->segments[elf->segment_count++] = segment;
}

void elf_add_symbol(struct elf_builder *elf, struct elf_symbol symbol)
{
    assert(elf->symbol_count < UR_COUNT(elf->symbols));
    elf->symbols[elf->symbol_count++] = symbol;
}

void elf_add_loaded(struct elf_builder *elf, struct elf_section section, uint32_t segment_type)
{
    section.flags |= SHF_ALLOC;
    elf_add_section(elf, section);
    struct elf_segment segment = {.type = PT_LOAD,
                                  .flags = section.flags & SHF_EXECINSTR ? PF_R | PF_X : PF_R,
                                  .offset = elf->sections[elf->section_count - 1].offset,
                                  .address = section.address,
                                  .file_size = section.size};
    elf_add_segment(elf, segment);
    segment.type = segment_type;
    if (segment_type)
        elf_add_segment(elf, segment);
}

void elf_add_text(struct elf_builder *elf, uint64_t address, const void *bytes, size_t size)
{
    struct elf_section text = {
        .name = ".text", .flags = SHF_EXECINSTR, .address = address, .bytes = bytes, .size = size};
    elf_add_loaded(elf, text, 0);
}

void elf_add_function(struct elf_builder *elf, const char *name, uint64_t value, uint64_t size)
{
    elf_add_symbol(
        elf,
        (struct elf_symbol){
            .name = name, .value = value, .size = size, .type = STT_FUNC, .binding = STB_GLOBAL});
}

static void put(const struct elf_builder *elf, struct ur_text *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ur_text_repeat(out, (char)(value >> 8 * (elf->big_endian ? size - 1 - i : i)), 1);
}

static void put_word(const struct elf_builder *elf, struct ur_text *out, uint64_t value)
{
    put(elf, out, value, elf->word_size);
}

static size_t add_string(struct ur_text *strings, const char *string)
{
    if (!strings->size)
        ur_text_repeat(strings, 0, 1);
    size_t offset = strings->size;
    ur_text_bytes(strings, string, strlen(string) + 1);
    return offset;
}

static uint16_t section_of(const struct elf_builder *elf, const struct elf_symbol *symbol)
{
    if (symbol->undefined)
        return SHN_UNDEF;
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].flags & SHF_ALLOC &&
            symbol->value - elf->sections[i].address < elf->sections[i].size)
            return i + 1;
    return SHN_ABS;
}

static void add_symbol_table(struct elf_builder *elf, bool dynamic, struct ur_text *table,
                             struct ur_text *strings)
{
    size_t entry_size = elf->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    ur_text_repeat(table, 0, entry_size);
    for (const struct elf_symbol *it = elf->symbols; it < elf->symbols + elf->symbol_count; it++) {
        if (it->dynamic != dynamic)
            continue;
        put(elf, table, add_string(strings, it->name), 4);
        if (elf->word_size == 4) {
            put_word(elf, table, it->value);
            put_word(elf, table, it->size);
        }
        put(elf, table, ELF64_ST_INFO(it->binding, it->type), 1);
        put(elf, table, STV_DEFAULT, 1);
        put(elf, table, section_of(elf, it), 2);
        if (elf->word_size == 8) {
            put_word(elf, table, it->value);
            put_word(elf, table, it->size);
        }
    }
    if (!strings->size)
        return;
    elf_add_section(elf, (struct elf_section){.name = dynamic ? ".dynsym" : ".symtab",
                                              .type = dynamic ? SHT_DYNSYM : SHT_SYMTAB,
                                              .bytes = table->data,
                                              .size = table->size,
                                              .link = elf->section_count + 2,
                                              .entry_size = entry_size});
    elf_add_section(elf, (struct elf_section){.name = dynamic ? ".dynstr" : ".strtab",
                                              .type = SHT_STRTAB,
                                              .bytes = strings->data,
                                              .size = strings->size});
}

static void add_build_id(struct elf_builder *elf, struct ur_text *note)
{
    put(elf, note, 4, 4);
    put(elf, note, strlen(elf->build_id), 4);
    put(elf, note, NT_GNU_BUILD_ID, 4);
    ur_text_bytes(note, "GNU", 4);
    ur_text_add(note, elf->build_id);
    ur_text_repeat(note, 0, -note->size & 3);
    elf_add_section(elf, (struct elf_section){.name = ".note.gnu.build-id",
                                              .type = SHT_NOTE,
                                              .bytes = note->data,
                                              .size = note->size});
}

static void put_file_header(const struct elf_builder *elf, struct ur_text *out, uint64_t sections)
{
    bool wide = elf->word_size == 8;
    size_t size = wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    ur_text_add(out, ELFMAG);
    put(elf, out, wide ? ELFCLASS64 : ELFCLASS32, 1);
    put(elf, out, elf->big_endian ? ELFDATA2MSB : ELFDATA2LSB, 1);
    put(elf, out, EV_CURRENT, 1);
    ur_text_repeat(out, 0, EI_NIDENT - out->size);
    put(elf, out, elf->type ? elf->type : ET_DYN, 2);
    put(elf, out, elf->machine, 2);
    put(elf, out, EV_CURRENT, 4);
    put_word(elf, out, elf->entry);
    put_word(elf, out, elf->segment_count ? size : 0);
    put_word(elf, out, sections);
    put(elf, out, 0, 4);
    put(elf, out, size, 2);
    put(elf, out, wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr), 2);
    put(elf, out, elf->segment_count, 2);
    put(elf, out, wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), 2);
    put(elf, out, elf->section_count + 1, 2);
    put(elf, out, elf->section_count, 2);
}

static struct ur_text headers(const struct elf_builder *elf, uint64_t sections)
{
    struct ur_text out = {0};
    put_file_header(elf, &out, sections);
    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct elf_segment *segment = &elf->segments[i];
        put(elf, &out, segment->type, 4);
        if (elf->word_size == 8)
            put(elf, &out, segment->flags, 4);
        put_word(elf, &out, segment->offset);
        put_word(elf, &out, segment->address);
        put_word(elf, &out, segment->address);
        put_word(elf, &out, segment->file_size);
        put_word(elf, &out, segment->memory_size);
        if (elf->word_size == 4)
            put(elf, &out, segment->flags, 4);
        put_word(elf, &out, 1);
    }
    return out;
}

static void put_section_header(const struct elf_builder *elf, struct ur_text *out,
                               const struct elf_section *section, size_t name)
{
    put(elf, out, name, 4);
    put(elf, out, section->type, 4);
    put_word(elf, out, section->flags);
    put_word(elf, out, section->address);
    put_word(elf, out, section->offset);
    put_word(elf, out, section->size);
    put(elf, out, section->link, 4);
    put(elf, out, 0, 4);
    put_word(elf, out, section->type ? 4 : 0);
    put_word(elf, out, section->entry_size);
}

static void grow_to(struct ur_text *image, uint64_t size)
{
    if (size > image->size)
        ur_text_repeat(image, 0, size - image->size);
}

/* Gives each section its offset, and writes its bytes. */
static void place_sections(struct elf_builder *elf, struct ur_text *image)
{
    for (size_t i = 0; i < elf->segment_count; i++)
        grow_to(image, elf->segments[i].offset + elf->segments[i].file_size);
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].offset)
            grow_to(image, elf->sections[i].offset + elf->sections[i].size);
    for (size_t i = 0; i < elf->section_count; i++) {
        struct elf_section *section = &elf->sections[i];
        if (!section->offset)
            section->offset = (image->size + 7) & ~7;
        grow_to(image, section->offset + section->size);
        if (section->bytes)
            memcpy(image->data + section->offset, section->bytes, section->size);
    }
    grow_to(image, (image->size + 7) & ~7);
}

struct ur_text elf_build(const struct elf_builder *given)
{
    struct elf_builder elf = *given;
    struct ur_text parts[5] = {0};
    add_symbol_table(&elf, false, &parts[0], &parts[1]);
    add_symbol_table(&elf, true, &parts[2], &parts[3]);
    if (elf.build_id)
        add_build_id(&elf, &parts[4]);

    UR_TEXT(names);
    size_t name_offsets[UR_COUNT(elf.sections)] = {0};
    elf_add_section(&elf, (struct elf_section){.name = ".shstrtab", .type = SHT_STRTAB});
    for (size_t i = 0; i < elf.section_count; i++)
        name_offsets[i] = add_string(&names, elf.sections[i].name);
    elf.sections[elf.section_count - 1].bytes = names.data;
    elf.sections[elf.section_count - 1].size = names.size;

    struct ur_text image = headers(&elf, 0);
    place_sections(&elf, &image);
    struct ur_text start = headers(&elf, image.size);
    memcpy(image.data, start.data, start.size);
    put_section_header(&elf, &image, &(struct elf_section){0}, 0);
    for (size_t i = 0; i < elf.section_count; i++)
        put_section_header(&elf, &image, &elf.sections[i], name_offsets[i]);

    ur_text_deinit(&start);
    for (size_t i = 0; i < UR_COUNT(parts); i++)
        ur_text_deinit(&parts[i]);
    return image;
}
