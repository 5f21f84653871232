/* Hash tables from keys to non-NULL pointers, which they do not own. A zeroed one is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "replay/base/alloc.h"

static inline uint64_t ur_hash_u64(uint64_t key)
{
    key = (key ^ (key >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ (key >> 29);
}

/* Keyed by a number. */
struct ur_map {
    struct ur_map_slot {
        uint64_t key;
        void *value; /* NULL in a free slot */
    } * slots;
    size_t capacity; /* zero or a power of two */
    size_t count;
};

static inline void *ur_map_get(const struct ur_map *map, uint64_t key)
{
    if (!map->capacity)
        return NULL;
    size_t mask = map->capacity - 1;
    size_t at = (size_t)ur_hash_u64(key) & mask;
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & mask;
    return map->slots[at].value;
}

/* These two return the value that was there, or NULL. */
void *ur_map_put(struct ur_map *map, uint64_t key, void *value);
void *ur_map_remove(struct ur_map *map, uint64_t key);
/* The next value from `*position`, which starts at 0; NULL after the last. */
void *ur_map_next(const struct ur_map *map, size_t *position);
void ur_map_deinit(struct ur_map *map);

/* Keyed by bytes, of which it keeps a copy. */
struct ur_dict {
    struct ur_map chains;
    struct ur_arena entries;
};

void *ur_dict_get(const struct ur_dict *dict, const void *key, size_t size);
void ur_dict_put(struct ur_dict *dict, const void *key, size_t size, void *value);
/* The dictionary's own copy of `string`: equal strings give the same pointer. */
const char *ur_dict_intern(struct ur_dict *dict, const char *string);
void ur_dict_deinit(struct ur_dict *dict);
