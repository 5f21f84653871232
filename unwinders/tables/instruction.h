/* Decoding of DW_CFA instructions. Inline, as rows cost little else. For this folder. */
#pragma once

#include <dwarf.h>

#include "unwinders/tables/entry.h"

/* Opcodes that older versions of dwarf.h lack. */
enum { UR_CFA_NEGATE_RA_STATE_WITH_PC = 0x2c, UR_CFA_NEGATE_RA_STATE = 0x2d };

struct ur_cfa_instruction {
    uint8_t opcode; /* without an operand in its low bits */
    uint64_t column;
    uint64_t operand;     /* not yet scaled; two's complement if signed; a block's size */
    const uint8_t *block; /* an expression */
};

static inline uint64_t ur_cfa_read_uleb(struct ur_cursor *cursor)
{
    if (ur_cursor_left(cursor) && cursor->bytes[cursor->at] < 0x80)
        return cursor->bytes[cursor->at++];
    return ur_cursor_uleb(cursor);
}

/* False for an unknown opcode. One that is cut short fails the cursor. */
static inline __attribute__((always_inline)) bool
ur_cfa_decode(struct ur_cfi_reader *reader, const struct ur_pointer_format *address_format,
              struct ur_cfa_instruction *instruction)
{
    struct ur_cursor *cursor = &reader->cursor;
    uint8_t byte = ur_cursor_u8(cursor);
    if (byte & 0xc0) {
        *instruction = (struct ur_cfa_instruction){byte & 0xc0, byte & 0x3f, byte & 0x3f, NULL};
        if (instruction->opcode == DW_CFA_offset)
            instruction->operand = ur_cfa_read_uleb(cursor);
        return true;
    }
    *instruction = (struct ur_cfa_instruction){.opcode = byte};
    switch (byte) {
    case DW_CFA_nop:
    case DW_CFA_remember_state:
    case DW_CFA_restore_state:
    case UR_CFA_NEGATE_RA_STATE:
    case UR_CFA_NEGATE_RA_STATE_WITH_PC:
        return true;
    case DW_CFA_set_loc:
        instruction->operand = ur_cfi_read_pointer(reader, address_format);
        return true;
    case DW_CFA_advance_loc1:
        instruction->operand = ur_cursor_u8(cursor);
        return true;
    case DW_CFA_advance_loc2:
        instruction->operand = ur_cursor_u16(cursor);
        return true;
    case DW_CFA_advance_loc4:
        instruction->operand = ur_cursor_u32(cursor);
        return true;
    case DW_CFA_MIPS_advance_loc8:
        instruction->operand = ur_cursor_u64(cursor);
        return true;
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_def_cfa_register:
        instruction->column = ur_cfa_read_uleb(cursor);
        return true;
    case DW_CFA_offset_extended:
    case DW_CFA_register:
    case DW_CFA_def_cfa:
    case DW_CFA_val_offset:
    case DW_CFA_GNU_negative_offset_extended:
        instruction->column = ur_cfa_read_uleb(cursor);
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset:
    case DW_CFA_GNU_args_size:
        instruction->operand = ur_cfa_read_uleb(cursor);
        return true;
    case DW_CFA_offset_extended_sf:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_val_offset_sf:
        instruction->column = ur_cfa_read_uleb(cursor);
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset_sf:
        instruction->operand = (uint64_t)ur_cursor_sleb(cursor);
        return true;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        instruction->column = ur_cfa_read_uleb(cursor);
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_expression:
        instruction->operand = ur_cfa_read_uleb(cursor);
        instruction->block = ur_cursor_take(cursor, instruction->operand);
        return true;
    default:
        return false;
    }
}
