/* Steps that rest on a convention which the code may not keep. */
#include "unwinders/reference/walker.h"

static void begin_guess(struct ur_step *step, enum ur_method method)
{
    step->method = method;
    step->row = NULL;
    step->has_move = true;
    step->proven = false;
}

bool ur_step_by_link_register(struct ur_walker *walker, const struct ur_position *position,
                              struct ur_step *step)
{
    const struct ur_arch *arch = walker->arch;
    if (arch->lr == UR_NO_REG || !position->spot.exact ||
        !(position->regs.known & UR_BIT(arch->lr)))
        return false;
    begin_guess(step, UR_METHOD_LINK_REGISTER);
    struct ur_outcome sp = {.value = position->regs.value[arch->sp]};
    step->move = (struct ur_move){
        .cfa = sp, .sp = sp, .pc = {.value = position->regs.value[arch->lr], .reg = arch->lr}};
    /* After a call of its own, a function finds itself in the link register. */
    return ur_check_return(walker, position, step) && step->next.site &&
           step->next.site->call.kind >= UR_CALL_INDIRECT;
}

/* AArch64 may put the record anywhere in a frame, so its end is only a bound on the caller's sp.
 * The caller's table says how far above that one's own record sp lies. */
static void place_sp_by_record(const struct ur_arch *arch, struct ur_step *step, uint64_t next_fp)
{
    const struct ur_site *site = step->next.site;
    if (arch->lr == UR_NO_REG || !site || site->status != UR_ROW_FOUND)
        return;
    const struct ur_rule *cfa = &site->row->cfa, *saved = ur_row_rule(site->row, arch->fp);
    if (!saved || saved->kind != UR_RULE_AT_CFA || cfa->kind != UR_RULE_REGISTER ||
        cfa->source != arch->sp)
        return;
    uint64_t sp = next_fp - (uint64_t)saved->offset - (uint64_t)cfa->offset;
    step->move.sp.value = UR_MAX(step->move.sp.value, sp);
}

bool ur_step_by_frame_pointer(struct ur_walker *walker, const struct ur_position *position,
                              struct ur_step *step)
{
    const struct ur_arch *arch = walker->arch;
    if (arch->fp == UR_NO_REG || !(position->regs.known & UR_BIT(arch->fp)))
        return false;
    uint64_t fp = position->regs.value[arch->fp];
    if (fp < position->regs.value[arch->sp] || fp % arch->word_size)
        return false;
    begin_guess(step, UR_METHOD_FRAME_POINTER);
    struct ur_move *move = &step->move;
    if (!ur_apply_slot(walker, fp + arch->word_size, position, move) ||
        !ur_check_return(walker, position, step))
        return false;
    move->changes[move->change_count++] = ur_read_slot(walker, position, fp, arch->fp);
    place_sp_by_record(arch, step, move->changes[0].value);
    return true;
}
