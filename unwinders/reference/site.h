/* A site is all that is known of one place in a module's code, whatever the sample. Sites are
 * what the reference unwinder caches. */
#pragma once

#include "unwinders/code/calls.h"
#include "unwinders/code/derive.h"
#include "unwinders/tables/tables.h"

enum ur_root { UR_ROOT_NONE, UR_ROOT_PROCESS, UR_ROOT_THREAD };

struct ur_derived {
    const struct ur_row *row; /* NULL without strength */
    uint8_t strength;         /* enum ur_strength */
    bool tried;
};

struct ur_site {
    const struct ur_row *row; /* if found or malformed; it has only the rules in use */
    struct ur_question question;
    struct ur_call call;        /* for a return address */
    struct ur_link_memo *links; /* where a direct call was found to lead */
    uint8_t status;             /* enum ur_row_status */
    uint8_t root;               /* enum ur_root */
    bool ends_stack;            /* the row leaves the return address undefined */
    bool is_trampoline;
    const struct ur_signal_frame *signal_frame; /* for a trampoline that no table describes */
    const char *problem;
    struct ur_derived derived[UR_WAY_COUNT];
};

/* Zeroed, it is empty. */
struct ur_sites {
    struct ur_map by_module; /* of maps */
    size_t count;
    struct ur_arena arena;
    struct ur_explorer explorer;
};

void ur_sites_deinit(struct ur_sites *sites);
/* Empties the cache if it has grown large. That ends all sites and their maps. */
void ur_sites_trim(struct ur_sites *sites);

struct ur_map *ur_sites_of(struct ur_sites *sites, const struct ur_module *module);
/* `map` is the module's. For an exact pc the mode is worked out, not taken from the point. */
struct ur_site *ur_sites_get(struct ur_sites *sites, struct ur_map *map, const struct ur_code *code,
                             struct ur_point point, bool exact);

const struct ur_derived *ur_site_derive(struct ur_sites *sites, struct ur_site *site,
                                        enum ur_way way);
/* How well the call before `caller` fits `callee`, which is NULL in code without a file. */
enum ur_link ur_site_link(struct ur_sites *sites, struct ur_site *caller,
                          const struct ur_site *callee);
