/* Named ranges of addresses: filled, finished, and then read by any thread. A zeroed one is empty.
 *
 * Where ranges nest, the innermost wins. One without a size reaches to the next, and counts for
 * nothing inside one that has a size. Of aliases, the name that users know is kept. */
#pragma once

#include <pthread.h>

#include "replay/base/alloc.h"
#include "replay/modules/names.h"

enum ur_binding { UR_BINDING_GLOBAL, UR_BINDING_WEAK, UR_BINDING_LOCAL };

struct ur_symbol_entry {
    uint64_t start;
    uint64_t end;     /* unless `sized`: the furthest that it may reach */
    const char *name; /* not copied; "" only ends the entry before */
    uint8_t binding;  /* enum ur_binding */
    uint8_t mode;
    bool sized;
    uint32_t outer; /* set by the table: 1 + the index of an entry that covers `start`, or 0 */
};

struct ur_symbol_table {
    struct ur_symbol_entry *entries;
    size_t count, capacity;
    struct ur_symbol_names *names; /* of each entry, made at first use */
    pthread_mutex_t strings_lock;
    struct ur_arena strings; /* until it is finished, whoever fills the table may use it too */
};

void ur_symbol_table_deinit(struct ur_symbol_table *table);
void ur_symbol_table_add(struct ur_symbol_table *table, struct ur_symbol_entry entry);
void ur_symbol_table_finish(struct ur_symbol_table *table);

/* The last entry that starts at or before `address`, or NULL. */
const struct ur_symbol_entry *ur_symbol_table_before(const struct ur_symbol_table *table,
                                                     uint64_t address);
bool ur_symbol_table_find(struct ur_symbol_table *table, uint64_t address, bool demangle,
                          struct ur_symbol *symbol);
