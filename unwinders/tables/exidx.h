/* ARM's exception index (.ARM.exidx) and its table (.ARM.extab). For this folder. */
#pragma once

#include "replay/base/cursor.h"
#include "unwinders/tables/tables.h"

enum { UR_EXIDX_ENTRY_SIZE = 8, UR_EXIDX_CANTUNWIND = 1 };
#define UR_EXIDX_COMPACT UINT32_C(0x80000000)
/* Where the last entry ends: nothing bounds it. */
#define UR_EXIDX_END (UINT64_C(1) << 32)

struct ur_exidx_entry {
    uint64_t offset;
    struct ur_range range;
    bool cantunwind;
    bool in_extab;
    /* From the entry's first word of data: the one in the index, or all the rest of .ARM.extab. */
    struct ur_cursor words;
};

/* The entry that covers an address, and true. Else narrows `gap` to the first entry. */
bool ur_exidx_find(const struct ur_module *module, uint64_t file_vaddr,
                   struct ur_exidx_entry *entry, struct ur_range *gap);

struct ur_exidx_opcodes {
    size_t count;
    uint8_t bytes[3 + 255 * 4];
};

/* Takes the opcodes out of an entry's words, and steps over those. Returns NULL, or the problem. */
const char *ur_exidx_read_opcodes(struct ur_cursor *words, struct ur_exidx_opcodes *opcodes);

/* Fills the row's rules, traits and return column. */
enum ur_row_status ur_exidx_run(struct ur_module *module, const struct ur_exidx_entry *entry,
                                struct ur_row *row, const char **problem);
