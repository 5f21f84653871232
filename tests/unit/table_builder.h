/* Generates unwind tables, and modules that hold them. Also for the fuzz targets. */
#pragma once

#include "unwinders/tables/encode.h"
#include "unwinders/tables/subset.h"

/* File addresses. Tests put their functions between CODE_AT and TABLES_AT. */
enum { CODE_AT = 0x1000 };
enum { TABLES_AT = 0x100000, HEADER_AT = 0x300000, EXTAB_AT = 0x400000, EXIDX_AT = 0x500000 };

struct bytes {
    const char *data;
    size_t size;
};

#define BYTES(literal) ((struct bytes){literal, sizeof(literal) - 1})

/* Set `arch`, add entries, then open it. */
struct tables {
    const struct ur_arch *arch;
    struct ur_text eh_frame, header, debug_frame, extab, exidx;
    struct bytes code;   /* at CODE_AT; without it the functions have no bytes */
    bool in_debug_frame; /* where CIEs and FDEs are added */
    bool wide;           /* they get 64-bit lengths */
    struct ur_text refs; /* an array of struct ur_fde_ref */
    struct ur_modules *modules;
    struct ur_module *module;
    struct ur_file file;
};

#define TABLES(name, architecture) \
    UR_CLEANUP(tables_deinit) struct tables name = {.arch = &(architecture)}

/* These return the entry's offset. A CIE's `body` starts with its version. */
size_t tables_add_cie(struct tables *tables, struct bytes body);
/* `rest` is what follows the range: any augmentation data, and the instructions. */
size_t tables_add_fde(struct tables *tables, size_t cie, uint8_t encoding, uint64_t start,
                      uint64_t size, struct bytes rest);
/* An .eh_frame_hdr that lists the FDEs so far; those with one start in the order of adding. */
void tables_add_header(struct tables *tables);

void tables_add_exidx(struct tables *tables, uint32_t start, uint32_t word);
void tables_add_extab(struct tables *tables, uint32_t start, const uint32_t *words, size_t count);

struct ur_module *tables_open(struct tables *tables);
/* The same, with nothing but what a layout holds. */
struct ur_module *tables_open_layout(struct tables *tables, const struct ur_subset_layout *layout,
                                     uint64_t file_vaddr);
void tables_deinit(struct tables *tables);

/* "cfa=rsp+8 rip=at cfa-8", "absent", "cantunwind" or the problem. Lasts until the next call. */
const char *tables_describe(struct tables *tables, uint64_t file_vaddr);

/* Looks the addresses up under a watcher, and cuts what that saw. */
void tables_cut(struct tables *tables, const uint64_t *addresses, size_t count,
                struct ur_subset *subset);
/* Whether two modules give the same answer, down to ranges and traits. */
bool tables_agree(struct tables *a, struct tables *b, uint64_t file_vaddr);
/* Whether they do after a cut and a layout, or else the layout finds an address out of reach. */
bool tables_survive_cut(struct tables *tables, const uint64_t *addresses, size_t count);
