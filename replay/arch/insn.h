/* What one machine instruction does to control flow, the registers and the stack, in terms that
 * hold for every architecture. Registers go by their DWARF numbers.
 *
 * A decoder may say less than it knows, but nothing untrue: a register that an instruction writes
 * is either the destination of an operation or is in `clobbers`. Stores are listed only where
 * the address is a register plus a constant and the size is fixed.
 *
 * On 32-bit machines results are to be cut to the word size. ARM32's reads of the pc give file
 * addresses as constants; elsewhere they give unknown values. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { UR_NO_REG = 0xff, UR_MAX_INSN_SIZE = 15, UR_MAX_INSN_OPS = 18 };

enum ur_flow {
    UR_FLOW_NEXT,
    UR_FLOW_JUMP,          /* to `target` */
    UR_FLOW_INDIRECT_JUMP, /* a switch or a tail call */
    UR_FLOW_CALL,          /* to `target`; has no operations: the callee is taken to return */
    UR_FLOW_INDIRECT_CALL,
    UR_FLOW_RETURN,      /* its operations set the pc register, and sp as the caller finds it */
    UR_FLOW_SYSTEM_CALL, /* goes on to the next instruction, if it returns */
    UR_FLOW_TRAP,        /* never goes on: hlt, ud2, brk, udf */
};

/* Operations apply in order, each to the result of the one before. */
enum ur_op_kind {
    UR_OP_ADD,      /* reg = base + offset; without a base, reg = offset */
    UR_OP_ADD_REG,  /* reg = base + index + offset */
    UR_OP_SUB_REG,  /* reg = base - index + offset */
    UR_OP_AND,      /* reg = base & offset */
    UR_OP_INSERT8,  /* the low 8 bits of reg become offset */
    UR_OP_INSERT16, /* bits offset >> 16 and up of reg become the low 16 of offset: movk, movt */
    UR_OP_LOAD,     /* reg = the word at base + offset; without a base, at that file address */
    UR_OP_STORE,    /* the word at base + offset = reg; without a reg, `size` unknown bytes */
};

struct ur_op {
    uint8_t kind; /* enum ur_op_kind */
    uint8_t reg;
    uint8_t base;
    uint8_t index;
    uint32_t size;
    int64_t offset;
};

struct ur_insn {
    uint8_t size;
    uint8_t flow;     /* enum ur_flow */
    bool conditional; /* it may do nothing at all: jcc, cbz, inside an IT block */
    bool padding;     /* a no-op of the kind that fills the gap between functions */
    uint8_t op_count;
    uint8_t target_mode; /* the mode at `target` */
    uint8_t next_mode;   /* the mode of the next instruction; carries the state of an IT block */
    /* A file address. x86's call to the next instruction counts as a push, since it is how code
     * reads its pc; but it may call a function that never returns, so it has a target too. */
    uint64_t target;
    uint64_t clobbers; /* registers left with unknown values, after the operations */
    struct ur_op ops[UR_MAX_INSN_OPS];
};

static inline bool ur_insn_is_call(const struct ur_insn *insn)
{
    return insn->flow == UR_FLOW_CALL || insn->flow == UR_FLOW_INDIRECT_CALL;
}

static inline void ur_insn_add_op(struct ur_insn *insn, enum ur_op_kind kind, uint8_t reg,
                                  uint8_t base, int64_t offset)
{
    insn->ops[insn->op_count++] = (struct ur_op){
        .kind = (uint8_t)kind, .reg = reg, .base = base, .index = UR_NO_REG, .offset = offset};
}
