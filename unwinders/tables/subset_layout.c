#include <dwarf.h>
#include <stdlib.h>

#include "unwinders/tables/encode.h"
#include "unwinders/tables/exidx.h"
#include "unwinders/tables/index.h"
#include "unwinders/tables/relocate.h"
#include "unwinders/tables/subset.h"

static const char out_of_reach[] = "an address is out of the reach of its encoding";
static const char out_of_order[] = "its range is out of order";
static const char too_large[] = "it is too large";

/* A CIE without rules, for the FDEs that we make up. */
static const uint8_t plain_cie[] = {1, 0, 1, 0x7c, 0, DW_CFA_nop, DW_CFA_nop, DW_CFA_nop};

/* Writes .eh_frame or .debug_frame to the start of `out`. */
struct writer {
    struct ur_cfi_section section; /* has no bytes */
    const struct ur_subset_table *table;
    bool searchable;
    struct ur_text *out;
    size_t *cie_offsets;
    size_t plain_cie_offset; /* SIZE_MAX until it is needed */
    struct ur_fde_ref *refs;
    size_t ref_count;
};

static size_t begin_entry(struct writer *writer, const size_t *cie_offset)
{
    size_t offset = writer->out->size;
    bool eh = writer->section.table == UR_TABLE_EH_FRAME;
    ur_encode_fixed(writer->out, 0, 4);
    if (cie_offset)
        ur_encode_fixed(writer->out, eh ? offset + 4 - *cie_offset : *cie_offset, 4);
    else
        ur_encode_fixed(writer->out, eh ? 0 : UINT32_MAX, 4);
    return offset;
}

/* Adds no padding, which would complete an instruction that is cut short. */
static void end_entry(struct writer *writer, size_t offset)
{
    size_t length = writer->out->size - offset - 4;
    for (size_t i = 0; i < 4; i++)
        writer->out->data[offset + i] = (char)(length >> 8 * i);
}

static bool parse_cie(const struct writer *writer, size_t number, struct ur_cie *cie)
{
    const struct ur_subset_cie *stored = &writer->table->cies[number];
    struct ur_cfi_reader body = {ur_cursor_over(stored->bytes, stored->size, false), 0};
    return !ur_cie_parse(&writer->section, body, cie);
}

static const char *write_cie(struct writer *writer, size_t number)
{
    const struct ur_subset_cie *stored = &writer->table->cies[number];
    if (stored->size > UR_MAX_CIE_SIZE || writer->out->size > UR_MAX_LAYOUT_SIZE)
        return too_large;
    struct ur_cie cie;
    bool sound = parse_cie(writer, number, &cie);
    if (sound && !ur_encoding_is_movable(cie.address_format.encoding))
        return "its pointer encoding cannot be written";
    writer->cie_offsets[number] = begin_entry(writer, NULL);
    ur_text_bytes(writer->out, stored->bytes, sound ? cie.body.cursor.at : stored->size);
    if (sound && !ur_cfi_copy_instructions(cie.body, &ur_stored_address_format, writer->out,
                                           writer->section.region.file_vaddr, &cie.address_format))
        return out_of_reach;
    end_entry(writer, writer->cie_offsets[number]);
    return NULL;
}

static size_t begin_fde(struct writer *writer, size_t cie_offset, uint64_t start)
{
    writer->refs[writer->ref_count++] = (struct ur_fde_ref){start, writer->out->size};
    return begin_entry(writer, &cie_offset);
}

/* An FDE that covers nothing, or else is damaged in the given way. */
static void write_blank_fde(struct writer *writer, uint64_t start, enum ur_fde_damage damage,
                            uint32_t bad_cie)
{
    if (writer->plain_cie_offset == SIZE_MAX) {
        writer->plain_cie_offset = begin_entry(writer, NULL);
        ur_text_bytes(writer->out, plain_cie, sizeof plain_cie);
        end_entry(writer, writer->plain_cie_offset);
    }
    size_t cie_offset = writer->plain_cie_offset;
    if (damage == UR_FDE_BAD_CIE)
        cie_offset = writer->cie_offsets[bad_cie];
    else if (damage == UR_FDE_NO_CIE)
        cie_offset = writer->out->size; /* the FDE itself */
    size_t offset = begin_fde(writer, cie_offset, start);
    if (damage != UR_FDE_BAD_HEADER)
        ur_encode_fixed(writer->out, start + (damage == UR_FDE_MISPLACED),
                        writer->section.word_size);
    ur_encode_fixed(writer->out, 0, writer->section.word_size);
    if (damage != UR_FDE_BAD_LENGTH)
        end_entry(writer, offset);
}

static const char *write_sound_fde(struct writer *writer, const struct ur_subset_entry *entry,
                                   const struct ur_cie *cie)
{
    struct ur_text *out = writer->out;
    uint64_t out_vaddr = writer->section.region.file_vaddr;
    struct ur_cfi_reader body = {ur_cursor_over(entry->bytes, entry->size, false), 0};
    if (cie->sized)
        ur_cursor_take(&body.cursor, ur_cursor_uleb(&body.cursor));
    if (body.cursor.failed)
        return "its augmentation data is cut short";
    struct ur_pointer_format size_format = cie->address_format;
    size_format.encoding &= 0x0f;
    size_t offset = begin_fde(writer, writer->cie_offsets[entry->cie], entry->start);
    if (!ur_cfi_write_pointer(out, out_vaddr, &cie->address_format, entry->start) ||
        !ur_cfi_write_pointer(out, out_vaddr, &size_format, entry->end - entry->start))
        return out_of_reach;
    ur_text_bytes(out, entry->bytes, body.cursor.at);
    if (!ur_cfi_copy_instructions(body, &ur_stored_address_format, out, out_vaddr,
                                  &cie->address_format))
        return out_of_reach;
    end_entry(writer, offset);
    return NULL;
}

static const char *write_fde(struct writer *writer, size_t number)
{
    const struct ur_subset_table *table = writer->table;
    const struct ur_subset_entry *entry = &table->entries[number];
    if (entry->end < entry->start || (number && entry->start < entry[-1].start))
        return out_of_order;
    if (entry->size > UR_MAX_FDE_SIZE || writer->out->size > UR_MAX_LAYOUT_SIZE)
        return too_large;
    if (entry->damage >= UR_FDE_DAMAGE_COUNT || (entry->damage && !writer->searchable))
        return "it cannot have that kind of damage";
    if (entry->damage == UR_FDE_SOUND || entry->damage == UR_FDE_BAD_CIE) {
        if (entry->cie >= table->cie_count)
            return "there is no such CIE";
        struct ur_cie cie;
        if (parse_cie(writer, entry->cie, &cie) != !entry->damage)
            return entry->damage ? "its CIE is not damaged" : "its CIE cannot be read";
        if (!entry->damage)
            return write_sound_fde(writer, entry, &cie);
    }
    write_blank_fde(writer, entry->start, entry->damage, entry->cie);
    /* A damaged FDE reaches to the next one, so there must be one where it is to end. */
    if (entry->end != UINT64_MAX &&
        (number + 1 == table->entry_count || entry[1].start != entry->end))
        write_blank_fde(writer, entry->end, UR_FDE_SOUND, 0);
    return NULL;
}

static bool write_entries(struct writer *writer, const char *name, struct ur_error *error)
{
    const struct ur_subset_table *table = writer->table;
    for (size_t i = 0; i < table->cie_count; i++) {
        const char *problem = write_cie(writer, i);
        if (problem)
            return ur_fail(error, UR_ERROR_INPUT, "%s, CIE %zu: %s", name, i, problem);
    }
    for (size_t i = 0; i < table->entry_count; i++) {
        const char *problem = write_fde(writer, i);
        if (problem)
            return ur_fail(error, UR_ERROR_INPUT, "%s, entry %zu: %s", name, i, problem);
    }
    /* libdw refuses a search table without entries. */
    if (writer->searchable && !table->entry_count)
        write_blank_fde(writer, writer->section.region.file_vaddr, UR_FDE_SOUND, 0);
    if (table->incomplete && !writer->searchable)
        write_blank_fde(writer, 0, UR_FDE_NO_CIE, 0);
    return true;
}

static uint64_t align_end(struct ur_text *out, uint64_t out_vaddr)
{
    ur_text_repeat(out, 0, -out->size & 3);
    return out_vaddr + out->size;
}

static bool write_header(struct writer *writer)
{
    struct ur_text *out = writer->out;
    uint64_t out_vaddr = writer->section.region.file_vaddr;
    struct ur_pointer_format pointer = {.encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
                                        .word_size = writer->section.word_size};
    struct ur_pointer_format pair = {DW_EH_PE_datarel | DW_EH_PE_sdata4, pointer.word_size,
                                     out_vaddr + out->size, NULL};
    const uint8_t start[] = {1, pointer.encoding,
                             writer->searchable ? DW_EH_PE_udata4 : DW_EH_PE_omit,
                             writer->searchable ? pair.encoding : DW_EH_PE_omit};
    ur_text_bytes(out, start, sizeof start);
    bool fits = ur_cfi_write_pointer(out, out_vaddr, &pointer, out_vaddr);
    if (!writer->searchable)
        return fits;
    ur_encode_fixed(out, writer->ref_count, 4);
    qsort(writer->refs, writer->ref_count, sizeof *writer->refs, ur_fde_ref_compare);
    for (size_t i = 0; fits && i < writer->ref_count; i++)
        fits = ur_cfi_write_pointer(out, out_vaddr, &pair, writer->refs[i].start) &&
               ur_cfi_write_pointer(out, out_vaddr, &pair, out_vaddr + writer->refs[i].offset);
    return fits;
}

static bool lay_out_cfi(struct writer writer, struct ur_subset_layout *layout,
                        struct ur_error *error)
{
    const struct ur_subset_table *table = writer.table;
    if (!table->entry_count && !table->incomplete && !writer.searchable)
        return true;
    UR_AUTO_FREE size_t *cie_offsets = ur_alloc(table->cie_count + 1, sizeof *cie_offsets);
    UR_AUTO_FREE struct ur_fde_ref *refs = ur_alloc(2 * table->entry_count + 1, sizeof *refs);
    writer.cie_offsets = cie_offsets;
    writer.refs = refs;
    writer.plain_cie_offset = SIZE_MAX;
    if (writer.section.table == UR_TABLE_DEBUG_FRAME)
        return write_entries(&writer, ".debug_frame", error);
    if (!write_entries(&writer, ".eh_frame", error))
        return false;

    uint64_t out_vaddr = writer.section.region.file_vaddr;
    ur_encode_fixed(writer.out, 0, 4);
    layout->eh_frame = (struct ur_range){out_vaddr, out_vaddr + writer.out->size};
    layout->eh_frame_hdr.start = align_end(writer.out, out_vaddr);
    if (!write_header(&writer))
        return ur_fail(error, UR_ERROR_INPUT, ".eh_frame_hdr: %s", out_of_reach);
    layout->eh_frame_hdr.end = out_vaddr + writer.out->size;
    return true;
}

static const char *check_exidx_entry(const struct ur_subset_table *table, size_t number)
{
    const struct ur_subset_entry *entry = &table->entries[number];
    if (entry->start >= entry->end || entry->end > UR_EXIDX_END ||
        (number && entry->start < entry[-1].end))
        return out_of_order;
    if ((entry->start | entry->end) & 1)
        return "its range is at an odd address";
    struct ur_cursor words = ur_cursor_over(entry->bytes, entry->size, false);
    bool whole = !entry->size;
    if (!entry->in_extab) {
        uint32_t word = ur_cursor_u32(&words);
        whole = entry->size == 4 && (word == UR_EXIDX_CANTUNWIND || word & UR_EXIDX_COMPACT);
    } else if (entry->size) {
        struct ur_exidx_opcodes opcodes;
        ur_exidx_read_opcodes(&words, &opcodes);
        whole = !words.failed && words.at == entry->size;
    }
    return whole ? NULL : "its bytes are not those of one entry";
}

static bool write_prel31(struct ur_text *out, uint64_t out_vaddr, uint64_t target)
{
    uint32_t distance = (uint32_t)(target - out_vaddr - out->size);
    ur_encode_fixed(out, distance & 0x7fffffff, 4);
    return distance + 0x40000000 < 0x80000000;
}

/* Returns false if an address is out of reach. Moves `*extab_vaddr` to the next entry's words. */
static bool write_exidx_entry(const struct ur_subset_table *table, size_t number,
                              struct ur_text *out, uint64_t out_vaddr, uint64_t *extab_vaddr)
{
    enum { FAR_PAST_THE_FILE = 0x3ffffffc };
    const struct ur_subset_entry *entry = &table->entries[number];
    bool fits = write_prel31(out, out_vaddr, entry->start);
    if (!entry->in_extab) {
        ur_text_bytes(out, entry->bytes, 4);
    } else if (!entry->size) {
        ur_encode_fixed(out, FAR_PAST_THE_FILE, 4);
    } else {
        fits &= write_prel31(out, out_vaddr, *extab_vaddr);
        *extab_vaddr += entry->size + 4;
    }
    if (entry->end != (number + 1 < table->entry_count ? entry[1].start : UR_EXIDX_END)) {
        fits &= write_prel31(out, out_vaddr, entry->end);
        ur_encode_fixed(out, UR_EXIDX_CANTUNWIND, 4);
    }
    return fits;
}

static bool lay_out_exidx(const struct ur_subset_table *table, uint64_t out_vaddr,
                          struct ur_subset_layout *layout, struct ur_error *error)
{
    struct ur_text *out = &layout->loaded;
    uint64_t extab_vaddr = layout->extab.start = align_end(out, out_vaddr);
    for (size_t i = 0; i < table->entry_count; i++) {
        const struct ur_subset_entry *entry = &table->entries[i];
        const char *problem =
            out->size > UR_MAX_LAYOUT_SIZE ? too_large : check_exidx_entry(table, i);
        if (problem)
            return ur_fail(error, UR_ERROR_INPUT, ".ARM.exidx, entry %zu: %s", i, problem);
        if (entry->in_extab && entry->size) {
            ur_text_bytes(out, entry->bytes, entry->size);
            ur_encode_fixed(out, 0, 4); /* ends the list of handlers */
        }
    }
    layout->extab.end = layout->exidx.start = out_vaddr + out->size;
    for (size_t i = 0; i < table->entry_count; i++)
        if (!write_exidx_entry(table, i, out, out_vaddr, &extab_vaddr))
            return ur_fail(error, UR_ERROR_INPUT, ".ARM.exidx, entry %zu: %s", i, out_of_reach);
    layout->exidx.end = out_vaddr + out->size;
    return true;
}

bool ur_subset_lay_out(const struct ur_subset *subset, uint8_t word_size, uint64_t file_vaddr,
                       struct ur_subset_layout *layout, struct ur_error *error)
{
    *layout = (struct ur_subset_layout){0};
    if (word_size != 4 && word_size != 8)
        return ur_fail(error, UR_ERROR_INPUT, "a word cannot have %u bytes", word_size);
    struct writer eh_frame = {
        .section = {NULL, {.file_vaddr = file_vaddr}, UR_TABLE_EH_FRAME, word_size},
        .table = &subset->eh_frame,
        .searchable = subset->search_table,
        .out = &layout->loaded,
    };
    struct writer debug_frame = {
        .section = {.table = UR_TABLE_DEBUG_FRAME, .word_size = word_size},
        .table = &subset->debug_frame,
        .out = &layout->debug_frame,
    };
    bool done = lay_out_cfi(eh_frame, layout, error) && lay_out_cfi(debug_frame, layout, error) &&
                lay_out_exidx(&subset->exidx, file_vaddr, layout, error);
    uint64_t last = word_size == 4 ? UINT32_MAX : UINT64_MAX;
    if (done && (file_vaddr % 8 || file_vaddr > last - layout->loaded.size))
        done = ur_fail(error, UR_ERROR_INPUT, "the unwind tables do not fit at their address");
    if (!done)
        ur_subset_layout_deinit(layout);
    return done;
}

void ur_subset_layout_deinit(struct ur_subset_layout *layout)
{
    ur_text_deinit(&layout->loaded);
    ur_text_deinit(&layout->debug_frame);
    *layout = (struct ur_subset_layout){0};
}
