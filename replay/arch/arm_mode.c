/* Tells ARM code from Thumb code by its looks.
 *
 * Each aligned word is evidence for one or the other: most ARM instructions have the condition
 * "always" in their top four bits, where Thumb has 14 in about one halfword of ten. The evidence
 * is summed towards the address from both sides. The sums are capped, since the next function may
 * be of the other kind, and so what is near outweighs what is far. */
#include "replay/arch/arm.h"
#include "replay/base/cursor.h"

/* Weights are roughly the logarithm of the odds, and positive for ARM. */
enum { CAP = 16, CAP_AFTER_END = 4, REACH = 64 };

struct pattern {
    uint32_t mask, value;
    int weight;
};

/* The first that matches counts. */
static const struct pattern words[] = {
    {0xffffffff, 0x00000000, 0}, /* a gap, or data */
    {0xfff00000, 0x00000000, 0}, /* small numbers in a literal pool */
    {0xfff00000, 0xfff00000, 0},  {0x0ffffff0, 0x012fff10, 10}, /* bx */
    {0xffff0000, 0xe92d0000, 2}, /* push and pop, which Thumb has too */
    {0xffff0000, 0xe8bd0000, 2},  {0xd000f800, 0xd000f000, -7}, /* Thumb's bl */
    {0xff000000, 0xe1000000, 6}, /* ARM's commonest: mov, cmp, add, ldr, str */
    {0xfe000000, 0xe2000000, 6},  {0xff000000, 0xe5000000, 6},
    {0xff000000, 0xe7000000, 0}, /* in Thumb, a branch backwards */
    {0xfeff0000, 0xeaff0000, 8}, /* near b and bl */
    {0xfefe0000, 0xea000000, 5},  {0xf0000000, 0xe0000000, 2},
    {0x0fff8000, 0x0aff8000, 7},                               /* near conditional branches */
    {0x0ffff000, 0x0a000000, 6},  {0x0def0000, 0x01a00000, 4}, /* conditional mov */
    {0xfe000000, 0xf2000000, 0}, /* vector instructions and preloads */
    {0xfe000000, 0xf4000000, 0},  {0x0e000e00, 0x0c000a00, 1}, /* conditional floating point */
    {0x0f000e00, 0x0e000a00, 1},  {0xf0000000, 0xf0000000, -5},
    {0xe0000000, 0x00000000, -1}, /* eq and ne */
    {0xff000000, 0x46000000, -7}, /* Thumb's mov */
    {0x00000000, 0x00000000, -3},
};

static int weigh(uint32_t word)
{
    const struct pattern *pattern = words;
    while ((word & pattern->mask) != pattern->value)
        pattern++;
    return pattern->weight;
}

static bool ends_thumb(uint32_t half)
{
    return half == 0x4770 || half >> 8 == 0xbd || half == 0xbf00; /* bx lr, pop {pc}, nop */
}

/* Whether a function may well end with this word. */
static bool is_end(uint32_t word)
{
    return word == 0 || word == 0xe12fff1e || (word & 0xffff8000) == 0xe8bd8000 ||
           word == 0xe320f000 || ends_thumb(word >> 16);
}

/* What is left of `sum` on the other side of the boundary that follows `word`. */
static int carry(int sum, uint32_t word)
{
    int cap = is_end(word) ? CAP_AFTER_END : CAP;
    return UR_MAX(-cap, UR_MIN(sum, cap));
}

static uint32_t word_at(const uint8_t *code, size_t at)
{
    struct ur_cursor cursor = ur_cursor_over(code + at, 4, false);
    return ur_cursor_u32(&cursor);
}

uint8_t ur_arm_guess_mode(const uint8_t *code, size_t size, size_t at, uint64_t file_vaddr)
{
    if ((file_vaddr + at) % 4 != 0 || size < 4 || at > size - 4)
        return UR_MODE_THUMB;
    int before = 0, after = 0;
    for (size_t i = at - UR_MIN(at & ~(size_t)3, (size_t)REACH); i < at; i += 4)
        before = carry(before + weigh(word_at(code, i)), word_at(code, i));
    for (size_t i = at + UR_MIN((size - 4 - at) & ~(size_t)3, (size_t)REACH); i > at; i -= 4)
        after = carry(after + weigh(word_at(code, i)), word_at(code, i - 4));
    return before + weigh(word_at(code, at)) + after > 0 ? 0 : UR_MODE_THUMB;
}
