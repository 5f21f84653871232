/* cmocka with the headers that it needs first, and a seeded generator for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Declares a test that has no use for cmocka's state. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

static inline uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*seed >> 32) ^ (*seed << 21);
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return (next_random(seed) >> 3) % limit;
}
