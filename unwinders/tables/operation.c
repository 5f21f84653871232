#include "unwinders/tables/operation.h"

#include <dwarf.h>

static uint64_t read_constant(struct ur_cursor *cursor, uint8_t opcode)
{
    switch (opcode) {
    case DW_OP_const1u:
        return ur_cursor_u8(cursor);
    case DW_OP_const1s:
        return (uint64_t)(int8_t)ur_cursor_u8(cursor);
    case DW_OP_const2u:
        return ur_cursor_u16(cursor);
    case DW_OP_const2s:
        return (uint64_t)(int16_t)ur_cursor_u16(cursor);
    case DW_OP_const4u:
        return ur_cursor_u32(cursor);
    case DW_OP_const4s:
        return (uint64_t)(int32_t)ur_cursor_u32(cursor);
    case DW_OP_constu:
        return ur_cursor_uleb(cursor);
    case DW_OP_consts:
        return (uint64_t)ur_cursor_sleb(cursor);
    default:
        return ur_cursor_u64(cursor);
    }
}

static uint64_t read_operand(struct ur_cursor *cursor, uint8_t opcode, uint8_t word_size)
{
    switch (opcode) {
    case DW_OP_addr:
        return ur_cursor_word(cursor, word_size);
    case DW_OP_pick:
    case DW_OP_deref_size:
    case DW_OP_xderef_size:
        return ur_cursor_u8(cursor);
    case DW_OP_plus_uconst:
        return ur_cursor_uleb(cursor);
    case DW_OP_skip:
    case DW_OP_bra:
        return read_constant(cursor, DW_OP_const2s);
    default:
        return 0;
    }
}

struct ur_operation ur_operation_decode(struct ur_cursor *cursor, uint8_t word_size)
{
    uint8_t opcode = ur_cursor_u8(cursor);
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31)
        return (struct ur_operation){DW_OP_constu, 0, (uint64_t)opcode - DW_OP_lit0};
    if (opcode >= DW_OP_const1u && opcode <= DW_OP_consts)
        return (struct ur_operation){DW_OP_constu, 0, read_constant(cursor, opcode)};
    /* Naming a register is not meant for CFI, but libgcc takes it as the register's value. */
    if (opcode >= DW_OP_reg0 && opcode <= DW_OP_reg31)
        return (struct ur_operation){DW_OP_bregx, (uint64_t)opcode - DW_OP_reg0, 0};
    if (opcode == DW_OP_regx)
        return (struct ur_operation){DW_OP_bregx, ur_cursor_uleb(cursor), 0};
    if (opcode == DW_OP_bregx || (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31)) {
        uint64_t reg =
            opcode == DW_OP_bregx ? ur_cursor_uleb(cursor) : (uint64_t)opcode - DW_OP_breg0;
        return (struct ur_operation){DW_OP_bregx, reg, (uint64_t)ur_cursor_sleb(cursor)};
    }
    if (opcode == DW_OP_deref)
        return (struct ur_operation){DW_OP_deref_size, 0, word_size};
    if (opcode == DW_OP_xderef)
        return (struct ur_operation){DW_OP_xderef_size, 0, word_size};
    return (struct ur_operation){opcode, 0, read_operand(cursor, opcode, word_size)};
}
