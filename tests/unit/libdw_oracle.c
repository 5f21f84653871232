#include "tests/unit/libdw_oracle.h"

#include <dwarf.h>
#include <stdlib.h>

/* libdw gives every rule as an expression. */
static struct ur_rule libdw_rule(Dwarf_Frame *frame, int reg)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, reg, room, &ops, &count))
        return (struct ur_rule){.kind = UINT8_MAX};
    if (!count)
        return (struct ur_rule){.kind = ops ? UR_RULE_UNDEFINED : UR_RULE_SAME};
    bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    if (ops != room)
        return (struct ur_rule){.kind = is_value ? UR_RULE_IS_EXPRESSION : UR_RULE_AT_EXPRESSION};
    if (ops[0].atom == DW_OP_regx)
        return (struct ur_rule){.kind = UR_RULE_REGISTER, .source = (uint16_t)ops[0].number};
    return (struct ur_rule){.kind = is_value ? UR_RULE_IS_CFA : UR_RULE_AT_CFA,
                            .offset = count - is_value > 1 ? (int64_t)ops[1].number : 0};
}

static bool cfa_agrees(Dwarf_Frame *frame, const struct ur_rule *cfa)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) || !count)
        return false;
    if (count > 1 || ops[0].atom != DW_OP_bregx)
        return cfa->kind == UR_RULE_IS_EXPRESSION;
    return cfa->kind == UR_RULE_REGISTER && cfa->source == ops[0].number &&
           cfa->offset == (int64_t)ops[0].number2;
}

bool libdw_agrees(Dwarf_CFI *cfi, const struct ur_arch *arch, uint64_t file_vaddr,
                  const struct ur_row *row)
{
    UR_AUTO_FREE Dwarf_Frame *frame = NULL;
    bool signal;
    if (dwarf_cfi_addrframe(cfi, file_vaddr, &frame) ||
        dwarf_frame_info(frame, NULL, NULL, &signal) != row->ra_column ||
        signal != !!(row->traits & UR_ROW_SIGNAL) || !cfa_agrees(frame, &row->cfa))
        return false;
    const struct ur_rule *ours = row->rules;
    for (int reg = 0; reg < arch->reg_count; reg++) {
        struct ur_rule theirs = libdw_rule(frame, reg);
        if (ours == row->rules + row->rule_count || ours->reg != reg) {
            if (theirs.kind > UR_RULE_SAME && reg != arch->sp)
                return false;
            continue;
        }
        if (ur_rule_is_expression(ours) ? ours->kind != theirs.kind : !ur_rule_equal(ours, &theirs))
            return false;
        ours++;
    }
    return true;
}
