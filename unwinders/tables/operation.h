/* Decoding of the operators in a DWARF expression. For this folder. */
#pragma once

#include "replay/base/cursor.h"

/* Operators that differ only in how they are written become one: every constant is DW_OP_constu,
 * and every use of a register is DW_OP_bregx. DW_OP_deref becomes DW_OP_deref_size. */
struct ur_operation {
    uint8_t opcode;
    uint64_t reg;
    uint64_t operand; /* two's complement if signed */
};

/* An operator that is cut short fails the cursor. One that is not known gets no operands. */
struct ur_operation ur_operation_decode(struct ur_cursor *cursor, uint8_t word_size);
