#include <dwarf.h>
#include <stdlib.h>

#include "replay/base/hash.h"
#include "unwinders/tables/encode.h"
#include "unwinders/tables/exidx.h"
#include "unwinders/tables/index.h"
#include "unwinders/tables/relocate.h"
#include "unwinders/tables/subset.h"

enum { NO_SUCH_ENCODING = 0x0f };

/* One table of a subset, in the making. */
struct cutter {
    struct ur_arena *arena;
    struct ur_subset_entry *entries;
    size_t entry_count, entry_capacity;
    struct ur_subset_cie *cies;
    size_t cie_count, cie_capacity;
    struct ur_dict cie_numbers; /* by bytes */
};

static const void *keep(struct cutter *cutter, const void *bytes, size_t size)
{
    return size ? ur_arena_copy(cutter->arena, bytes, size) : NULL;
}

static void add_entry(struct cutter *cutter, struct ur_subset_entry entry)
{
    cutter->entries =
        ur_reserve(cutter->entries, &cutter->entry_capacity, cutter->entry_count + 1, sizeof entry);
    entry.bytes = keep(cutter, entry.bytes, entry.size);
    cutter->entries[cutter->entry_count++] = entry;
}

/* Makes the pointer null without moving what follows it. */
static void clear_personality(const struct ur_cie *cie, uint8_t *bytes)
{
    uint8_t *encoding = &bytes[cie->personality_at - 1];
    size_t size = cie->personality_size;
    if (!size) {
        *encoding = NO_SUCH_ENCODING; /* which is unreadable wherever it lies */
        return;
    }
    if ((*encoding & 0x70) == DW_EH_PE_aligned)
        *encoding = DW_EH_PE_uleb128; /* which has its size wherever it lies */
    memset(encoding + 1, (*encoding & 0x07) == DW_EH_PE_uleb128 ? 0x80 : 0, size - 1);
    encoding[size] = 0;
}

static void copy_cie(const struct ur_cie *cie, bool sound, struct ur_text *out)
{
    const struct ur_cursor *cursor = &cie->body.cursor;
    ur_text_bytes(out, cursor->bytes, sound ? cursor->at : cursor->size);
    if (cie->personality_at)
        clear_personality(cie, (uint8_t *)out->data);
    if (!sound)
        return;
    if (!ur_encoding_is_movable(cie->address_format.encoding))
        out->data[cie->encoding_at] = DW_EH_PE_absptr;
    ur_cfi_copy_instructions(cie->body, &cie->address_format, out, 0, &ur_stored_address_format);
}

static uint32_t add_cie(struct cutter *cutter, const struct ur_fde *fde)
{
    UR_TEXT(bytes);
    copy_cie(&fde->cie, !fde->damage, &bytes);
    uint32_t *number = ur_dict_get(&cutter->cie_numbers, ur_text_string(&bytes), bytes.size);
    if (number)
        return *number;
    number = ur_arena_alloc(cutter->arena, sizeof *number);
    *number = (uint32_t)cutter->cie_count++;
    ur_dict_put(&cutter->cie_numbers, ur_text_string(&bytes), bytes.size, number);
    cutter->cies =
        ur_reserve(cutter->cies, &cutter->cie_capacity, cutter->cie_count, sizeof *cutter->cies);
    cutter->cies[*number] =
        (struct ur_subset_cie){keep(cutter, bytes.data, bytes.size), bytes.size};
    return *number;
}

static void add_fde(struct cutter *cutter, const struct ur_fde *fde)
{
    UR_TEXT(bytes);
    if (!fde->damage) {
        if (fde->cie.sized) {
            ur_encode_uleb(&bytes, fde->augmentation_size);
            ur_text_repeat(&bytes, 0, (size_t)fde->augmentation_size);
        }
        ur_cfi_copy_instructions(fde->body, &fde->cie.address_format, &bytes, 0,
                                 &ur_stored_address_format);
    }
    bool has_cie = fde->damage == UR_FDE_SOUND || fde->damage == UR_FDE_BAD_CIE;
    add_entry(cutter, (struct ur_subset_entry){.start = fde->range.start,
                                               .end = fde->range.end,
                                               .bytes = (const uint8_t *)bytes.data,
                                               .size = bytes.size,
                                               .cie = has_cie ? add_cie(cutter, fde) : 0,
                                               .damage = fde->damage});
}

/* Several FDEs may have one start. Their order decides which a search finds. */
static void add_fdes(struct cutter *cutter, const struct ur_fde_index *index, uint64_t start)
{
    size_t end = ur_fde_index_rank(index, start), position = end;
    while (position && end - position <= UR_MAX_EMPTY_FDES &&
           ur_fde_index_at(index, position - 1).start == start)
        position--;
    for (; position < end; position++) {
        struct ur_fde fde;
        ur_fde_index_read(index, position, &fde);
        add_fde(cutter, &fde);
    }
}

static void add_exidx_entry(struct cutter *cutter, const struct ur_module *module, uint64_t start)
{
    struct ur_exidx_entry entry;
    struct ur_range gap = {0};
    if (!ur_exidx_find(module, start, &entry, &gap))
        return;
    /* Only in an index that is out of order. */
    if (cutter->entry_count && entry.range.start < cutter->entries[cutter->entry_count - 1].end)
        return;
    UR_TEXT(bytes);
    struct ur_cursor words = entry.words;
    struct ur_exidx_opcodes opcodes;
    if (entry.in_extab)
        ur_exidx_read_opcodes(&words, &opcodes);
    else
        ur_cursor_u32(&words);
    if (!words.failed) {
        ur_text_bytes(&bytes, words.bytes, words.at);
        if (entry.in_extab && !(ur_cursor_u32(&entry.words) & UR_EXIDX_COMPACT))
            memset(bytes.data, 0, 4); /* the personality routine */
    }
    add_entry(cutter, (struct ur_subset_entry){.start = entry.range.start,
                                               .end = entry.range.end,
                                               .bytes = (const uint8_t *)bytes.data,
                                               .size = bytes.size,
                                               .in_extab = entry.in_extab});
}

/* `index` is NULL for EXIDX. `uses` are in order of address. */
static struct ur_subset_table cut_table(struct ur_arena *arena, const struct ur_module *module,
                                        const struct ur_fde_index *index, enum ur_use use,
                                        const struct ur_subset_use *uses, size_t use_count)
{
    struct cutter cutter = {.arena = arena};
    const struct ur_subset_use *last = NULL;
    for (size_t i = 0; i < use_count; i++) {
        if (uses[i].use != use || (last && last->where == uses[i].where))
            continue;
        last = &uses[i];
        if (index)
            add_fdes(&cutter, index, last->where);
        else
            add_exidx_entry(&cutter, module, last->where);
    }
    struct ur_subset_table table = {
        .cies = keep(&cutter, cutter.cies, cutter.cie_count * sizeof *cutter.cies),
        .cie_count = cutter.cie_count,
        .entries = keep(&cutter, cutter.entries, cutter.entry_count * sizeof *cutter.entries),
        .entry_count = cutter.entry_count,
        .incomplete = index && index->incomplete,
    };
    free(cutter.cies);
    free(cutter.entries);
    ur_dict_deinit(&cutter.cie_numbers);
    return table;
}

static int compare_uses(const void *left, const void *right)
{
    const struct ur_subset_use *a = left, *b = right;
    return UR_ORDER(a->where, b->where);
}

void ur_subset_cut(struct ur_subset *subset, struct ur_module *module,
                   const struct ur_subset_use *uses, size_t use_count)
{
    UR_AUTO_FREE struct ur_subset_use *sorted = ur_alloc(use_count + 1, sizeof *sorted);
    if (use_count)
        memcpy(sorted, uses, use_count * sizeof *sorted);
    qsort(sorted, use_count, sizeof *sorted, compare_uses);

    *subset = (struct ur_subset){.search_table = ur_tables_has_search_table(module)};
    struct ur_arena *arena = &subset->arena;
    subset->eh_frame = cut_table(arena, module, ur_fde_index_get(module, UR_TABLE_EH_FRAME),
                                 UR_USE_EH_FRAME, sorted, use_count);
    subset->debug_frame = cut_table(arena, module, ur_fde_index_get(module, UR_TABLE_DEBUG_FRAME),
                                    UR_USE_DEBUG_FRAME, sorted, use_count);
    subset->exidx = cut_table(arena, module, NULL, UR_USE_EXIDX, sorted, use_count);
}

void ur_subset_deinit(struct ur_subset *subset)
{
    ur_arena_deinit(&subset->arena);
    *subset = (struct ur_subset){0};
}
