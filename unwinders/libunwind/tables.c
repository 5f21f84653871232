#include "unwinders/libunwind/tables.h"

#include <string.h>

/* These are exported for libunwind's own helper libraries, but no installed header has them. */
typedef int search_function(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                            unw_proc_info_t *info, int need_unwind_info, void *arg);
extern search_function UNW_OBJ(dwarf_search_unwind_table);
extern search_function UNW_OBJ(search_unwind_table);
extern void UNW_OBJ(dwarf_find_debug_frame)(void) __attribute__((weak));

/* What dwarf_find_debug_frame() would build; the same from 1.6 to 1.8. That function is of no use
 * here: it wants a path, and keeps one list by run-time address for all processes. */
struct debug_frame_list {
    unw_word_t start, end, load_offset;
    const void *bytes;
    size_t size;
    const void *index;
    size_t index_size;
    void *next;
};

enum { ENTRY_SIZE = 8 };

bool ur_unw_reads_debug_frame(void)
{
    return UNW_OBJ(dwarf_find_debug_frame);
}

/* A search table need not be in the file, so each is shown just above its image. */
static unw_word_t index_address(const struct ur_unw_tables *tables)
{
    return (tables->bias + (unw_word_t)tables->image->end_vaddr + 16) & ~(unw_word_t)7;
}

bool ur_unw_read_index(const struct ur_unw_tables *tables, unw_word_t address, unw_word_t *value)
{
    const struct ur_search_table *index = tables->image->eh_frame_index;
    unw_word_t offset = address - index_address(tables);
    if (!index || offset > index->count * ENTRY_SIZE - sizeof *value)
        return false;
    memcpy(value, (const char *)index->entries + offset, sizeof *value);
    return true;
}

bool ur_unw_read_tables(const struct ur_unw_tables *tables, unw_word_t address, unw_word_t *value)
{
    uint64_t word;
    if (!ur_image_read(tables->image, address - tables->bias, sizeof *value, &word))
        return false;
    *value = (unw_word_t)word;
    return true;
}

static int run(search_function *function, unw_dyn_info_t *table, const struct ur_unw_search *search,
               void *arg)
{
    table->start_ip = search->ip;
    table->end_ip = ~(unw_word_t)0;
    return function(search->space, search->ip, table, search->info, search->need_unwind_info, arg);
}

int ur_unw_search_eh_frame(const struct ur_unw_tables *tables, const struct ur_unw_search *search)
{
    const struct ur_search_table *index = tables->image->eh_frame_index;
    if (!index)
        return -UNW_ENOINFO;
    unw_dyn_info_t table = {
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = tables->bias + (unw_word_t)index->base,
                  .table_data = index_address(tables),
                  .table_len = index->count * ENTRY_SIZE / sizeof(unw_word_t)},
    };
    return run(UNW_OBJ(dwarf_search_unwind_table), &table, search, search->arg);
}

int ur_unw_search_debug_frame(const struct ur_unw_tables *tables,
                              const struct ur_unw_search *search,
                              const struct ur_debug_frame *section)
{
    if (!section)
        return -UNW_ENOINFO;
    struct debug_frame_list list = {.bytes = section->bytes,
                                    .size = section->byte_count,
                                    .index = section->index->entries,
                                    .index_size = section->index->count * ENTRY_SIZE};
    unw_dyn_info_t table = {.format = UNW_INFO_FORMAT_TABLE,
                            .u.ti = {.segbase = tables->bias, .table_data = (void *)&list}};
    /* This table is read with the local accessors, which take any argument for their own cursor. */
    return run(UNW_OBJ(dwarf_search_unwind_table), &table, search, NULL);
}

int ur_unw_search_exidx(const struct ur_unw_tables *tables, const struct ur_unw_search *search)
{
#ifdef UNW_TARGET_ARM
    const struct ur_image *image = tables->image;
    unw_dyn_info_t table = {.format = UNW_INFO_FORMAT_ARM_EXIDX,
                            .u.rti = {.table_data = tables->bias + (unw_word_t)image->exidx_vaddr,
                                      .table_len = (unw_word_t)image->exidx_size & ~7U}};
    if (table.u.rti.table_len)
        return run(UNW_OBJ(search_unwind_table), &table, search, search->arg);
#else
    (void)tables, (void)search;
#endif
    return -UNW_ENOINFO;
}
