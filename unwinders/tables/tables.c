#include "unwinders/tables/tables.h"

#include <elf.h>

#include "unwinders/tables/exidx.h"
#include "unwinders/tables/index.h"
#include "unwinders/tables/program.h"

/* The entry for an address, or the gap that it is in. */
struct lookup {
    enum ur_table table;
    struct ur_range range;
    enum ur_table incomplete; /* a table whose entry for the address may be among damaged ones */
    struct ur_fde fde;
    struct ur_exidx_entry exidx;
};

static void look_up(struct ur_module *module, const struct ur_arch *arch, uint64_t file_vaddr,
                    struct lookup *lookup)
{
    lookup->table = lookup->incomplete = UR_TABLE_NONE;
    lookup->range = (struct ur_range){0, UINT64_MAX};
    if (module->status != UR_MODULE_FOUND)
        return;
    for (enum ur_table table = UR_TABLE_EH_FRAME; table <= UR_TABLE_DEBUG_FRAME; table++) {
        const struct ur_fde_index *index = ur_fde_index_get(module, table);
        if (ur_fde_index_find(index, file_vaddr, &lookup->fde, &lookup->range)) {
            lookup->table = table;
            lookup->range = lookup->fde.range;
            return;
        }
        if (index->incomplete && !lookup->incomplete)
            lookup->incomplete = table;
    }
    if (arch->elf_machine == EM_ARM &&
        ur_exidx_find(module, file_vaddr, &lookup->exidx, &lookup->range)) {
        lookup->table = UR_TABLE_EXIDX;
        lookup->range = lookup->exidx.range;
    }
}

enum ur_row_status ur_tables_find_row(struct ur_module *module, const struct ur_arch *arch,
                                      uint64_t file_vaddr, struct ur_row *row, const char **problem)
{
    struct lookup lookup;
    look_up(module, arch, file_vaddr, &lookup);
    memset(row, 0, offsetof(struct ur_row, rules));
    row->table = (uint8_t)(lookup.table ? lookup.table : lookup.incomplete);
    row->start = lookup.range.start;
    row->end = lookup.range.end;
    *problem = NULL;
    if (lookup.table == UR_TABLE_EXIDX) {
        row->entry_offset = lookup.exidx.offset;
        return ur_exidx_run(module, &lookup.exidx, row, problem);
    }
    if (lookup.table) {
        const struct ur_fde *fde = &lookup.fde;
        row->entry_offset = fde->offset;
        *problem = fde->damage ? fde->problem : ur_fde_run(fde, arch, file_vaddr, row);
        return *problem ? UR_ROW_MALFORMED : UR_ROW_FOUND;
    }
    if (!lookup.incomplete)
        return UR_ROW_ABSENT;
    *problem = "no readable FDE covers it, and the table has entries that cannot be read";
    return UR_ROW_MALFORMED;
}

bool ur_tables_find_range(struct ur_module *module, const struct ur_arch *arch, uint64_t file_vaddr,
                          struct ur_range *range, enum ur_table *table)
{
    struct lookup lookup;
    look_up(module, arch, file_vaddr, &lookup);
    *range = lookup.range;
    *table = lookup.table;
    return lookup.table != UR_TABLE_NONE;
}

struct ur_region ur_tables_eh_frame(struct ur_module *module)
{
    return ur_fde_index_get(module, UR_TABLE_EH_FRAME)->section.region;
}

bool ur_tables_has_search_table(struct ur_module *module)
{
    return ur_fde_index_get(module, UR_TABLE_EH_FRAME)->search_table != NULL;
}
