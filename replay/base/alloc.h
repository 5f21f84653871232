/* Heap memory, growing arrays and arenas.
 *
 * These never return NULL: without memory the process ends with a message and status 3. So a size
 * that comes from input must be held against a limit before it gets here. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define UR_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define UR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define UR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define UR_BIT(n) (UINT64_C(1) << (n))
/* Three-way comparison, for qsort. */
#define UR_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#define UR_CLEANUP(function) __attribute__((cleanup(function)))
/* Frees a local pointer when its scope ends. */
#define UR_AUTO_FREE UR_CLEANUP(ur_free_indirect)
void ur_free_indirect(void *pointer_to_pointer);

#define UR_NEVER_NULL __attribute__((returns_nonnull))

/* Zeroed. */
void *ur_alloc(size_t count, size_t size) UR_NEVER_NULL;
void *ur_realloc(void *memory, size_t count, size_t size) UR_NEVER_NULL;
char *ur_strdup(const char *string) UR_NEVER_NULL;
void *ur_memdup(const void *bytes, size_t size) UR_NEVER_NULL;

/* Returns `items`, moved if need be, with room for `needed` items. New room is not zeroed. */
void *ur_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) UR_NEVER_NULL;

/* Many small allocations that end together. A zeroed arena is empty. */
struct ur_arena {
    struct ur_arena_block *blocks;
    size_t used; /* of the newest block */
};

/* Aligned for any 64-bit value, and not zeroed. */
void *ur_arena_alloc(struct ur_arena *arena, size_t size) UR_NEVER_NULL;
void *ur_arena_copy(struct ur_arena *arena, const void *bytes, size_t size) UR_NEVER_NULL;
char *ur_arena_strdup(struct ur_arena *arena, const char *string) UR_NEVER_NULL;
/* Ends all allocations, but keeps the newest block for the next ones. */
void ur_arena_reset(struct ur_arena *arena);
void ur_arena_deinit(struct ur_arena *arena);
