/* Registers and stack slots as formulas in the registers at some starting point.
 *
 * A formula that is not known is never guessed: where two paths disagree, the value is unknown.
 * Two things are taken on trust: a callee keeps the ABI, and a store through a pointer that is not
 * derived from sp or the frame pointer leaves the saved registers alone. */
#pragma once

#include <string.h>

#include "unwinders/code/code.h"

enum { UR_VALUE_DEPTH = 2, UR_MAX_SLOTS = 24 };

/* A base is a register's starting value, by its number, or one of these. */
enum {
    UR_BASE_ZERO = 0xfd,
    UR_BASE_OPAQUE, /* an sp moved by an unknown amount, at the instruction inner[0] */
    UR_BASE_UNKNOWN,
};

/* A step is a load, or else the number of low bits that are cleared. */
enum { UR_STEP_LOAD = 0xff };

/* step[1](step[0](base + inner[0]) + inner[1]) + offset, with `depth` steps. Unused fields are
 * zero, so equal formulas have equal bytes. */
struct ur_value {
    uint8_t base;
    uint8_t depth;
    uint8_t steps[UR_VALUE_DEPTH];
    int32_t inner[UR_VALUE_DEPTH];
    int32_t offset;
};

struct ur_state {
    uint32_t slot_count;
    struct ur_value regs[UR_MAX_REGS];
    struct ur_slot {
        struct ur_value address, value;
    } slots[UR_MAX_SLOTS];
};

static inline bool ur_value_is_known(struct ur_value value)
{
    return value.base != UR_BASE_UNKNOWN;
}

/* Whether they differ by a constant, if at all. */
static inline bool ur_value_is_near(struct ur_value one, struct ur_value other)
{
    return ur_value_is_known(one) && memcmp(&one, &other, offsetof(struct ur_value, offset)) == 0;
}

static inline bool ur_value_equals(struct ur_value one, struct ur_value other)
{
    return ur_value_is_near(one, other) && one.offset == other.offset;
}

static inline struct ur_value ur_value_of(uint8_t base)
{
    return (struct ur_value){.base = base};
}

struct ur_value ur_value_add(struct ur_value value, int64_t amount);
/* For a formula whose last step is a load: where it loads from. */
struct ur_value ur_value_address(struct ur_value loaded);

/* Every register holds its own starting value. */
void ur_state_init(struct ur_state *state);
void ur_state_copy(struct ur_state *to, const struct ur_state *from);
/* Runs an instruction, whatever its condition. A call is run to its return. */
void ur_state_run(struct ur_state *state, const struct ur_code *code, const struct ur_insn *insn,
                  uint64_t file_vaddr);
/* Keeps what `other` agrees with. Returns whether anything was lost. */
bool ur_state_merge(struct ur_state *state, const struct ur_state *other,
                    const struct ur_arch *arch);
/* The word at an address: what was stored there, else what it held at the start. */
struct ur_value ur_state_load(const struct ur_state *state, struct ur_value address);
