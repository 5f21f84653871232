#include "replay/diagnose/judge.h"

#include "replay/diagnose/hazard.h"
#include "replay/diagnose/verdict.h"
#include "unwinders/reference/trace.h"

enum { X86_64_RBX = 3 };

const char *ur_backend_status_name(enum ur_backend_status status)
{
    static const char *const names[] = {"ran", "skipped", "unavailable", "crashed", "timed-out"};
    return names[status];
}

static void rule(struct ur_ruling *ruling, enum ur_cause cause, enum ur_reason reason)
{
    ruling->cause = cause;
    ruling->reason = reason;
}

static bool is_guess(uint8_t method)
{
    return method == UR_METHOD_GUESS || method == UR_METHOD_FRAME_POINTER ||
           method == UR_METHOD_LINK_REGISTER;
}

/* Whether libunwind guessed a real frame, gave it a wrong sp, and so missed the next one. */
static bool lost_sp_in_guess(const struct ur_result *result, const struct ur_ruling *ruling)
{
    const struct ur_walk *walk = &result->walk;
    uint32_t index = ur_result_table_frames(result);
    while (index + 1 < ruling->testimony.frame_count &&
           !is_guess(ruling->testimony.frames[index].method))
        index++;
    const struct ur_backend_frame *guess = &ruling->testimony.frames[index];
    uint32_t ours = ur_result_table_frames(result);
    while (ours + 1 < walk->count && walk->frames[ours].pc != guess->pc)
        ours++;
    if (ruling->backend->family != UR_FAMILY_LIBUNWIND || !is_guess(guess->method) ||
        ours + 1 >= walk->count || !guess->sp || guess->sp >= walk->frames[ours].sp ||
        walk->frames[ours + 1].method != UR_METHOD_CFI)
        return false;
    return index + 1 == ruling->testimony.frame_count || guess[1].pc != walk->frames[ours + 1].pc;
}

/* The backend has every frame that the tables give. */
static void judge_beyond_tables(const struct ur_result *result, struct ur_ruling *ruling)
{
    const struct ur_testimony *testimony = &ruling->testimony;
    uint32_t end = ur_result_table_frames(result);
    rule(ruling, result->verdict.cause, UR_REASON_NONE);
    ruling->frame = end - 1;
    if (testimony->frame_count == end)
        return;
    const struct ur_backend_frame *extra = &testimony->frames[end];
    if (result->verdict.cause == UR_CAUSE_COMPLETE) {
        bool has_table = result->walk.halt.table != UR_TABLE_NONE;
        rule(ruling, has_table ? UR_CAUSE_BACKEND_BUG : UR_CAUSE_NO_CFI, UR_REASON_PAST_THE_END);
    } else if (lost_sp_in_guess(result, ruling)) {
        ruling->reason = UR_REASON_SP_AFTER_GUESS;
    } else if (ruling->backend->family == UR_FAMILY_PERF /* it tells no methods */
                   ? result->walk.halt.table == UR_TABLE_NONE
                   : is_guess(extra->method)) {
        ruling->reason = UR_REASON_FRAME_POINTER_GUESS;
    }
}

static const struct ur_outcome *change_of(const struct ur_trace_step *step, uint8_t reg)
{
    for (uint8_t i = 0; step && step->has_move && i < step->move.change_count; i++)
        if (step->move.changes[i].reg == reg)
            return &step->move.changes[i];
    return NULL;
}

/* Whether a register's value in `frame` is the live one that stood in for a popped slot. */
static bool was_popped(const struct ur_trace *trace, uint32_t frame, uint8_t reg)
{
    const struct ur_outcome *change = NULL;
    while (!change && frame--)
        change = change_of(ur_trace_find(trace, frame), reg);
    return change && change->popped;
}

/* The register that a CFA comes from. Expressions for it start with DW_OP_bregN. */
static uint8_t cfa_base(const struct ur_row *row, const struct ur_arch *arch)
{
    enum { BREG0 = 0x70 };
    uint32_t reg = row->cfa.source;
    if (ur_rule_is_expression(&row->cfa))
        reg = row->cfa.expression_size ? (uint32_t)row->cfa.expression[0] - BREG0 : UR_NO_REG;
    return reg < arch->reg_count ? (uint8_t)reg : UR_NO_REG;
}

static enum ur_reason libunwind_limit(const struct ur_trace_step *step, const struct ur_arch *arch)
{
    const struct ur_row *row = &step->row;
    if (row->table == UR_TABLE_DEBUG_FRAME)
        return UR_REASON_NO_DEBUG_FRAME;
    if (row->traits & UR_ROW_SIGNED_RA)
        return UR_REASON_POINTER_AUTH;
    if (row->traits & UR_ROW_VAL_OFFSET)
        return UR_REASON_VAL_OFFSET;
    if (row->traits & UR_ROW_OTHER_COLUMNS)
        return UR_REASON_EXTRA_REGISTERS;
    const struct ur_outcome *fp = arch->fp == UR_NO_REG ? NULL : change_of(step, arch->fp);
    if (fp && (fp->loss == UR_LOSS_UNDEFINED || (arch->lr != UR_NO_REG && !fp->value)))
        return UR_REASON_NULL_FRAME_POINTER;
    return UR_REASON_NONE;
}

/* libdw looks up the byte before a signal trampoline, which not every FDE for one covers. On ARM,
 * libunwind looks up a return address itself, which after a function's last call is past it. */
static bool looks_beside_entry(const struct ur_result *result, const struct ur_trace_step *step,
                               enum ur_backend_family family)
{
    const struct ur_frame *frame = &result->walk.frames[step->frame];
    if (frame->exact)
        return false;
    if (family == UR_FAMILY_LIBDW)
        return frame->file_vaddr == step->row.start;
    return family == UR_FAMILY_LIBUNWIND && step->row.table == UR_TABLE_EXIDX &&
           frame->file_vaddr == step->row.end;
}

/* Why a library would get a caller's register wrong by this row, if it would. */
static enum ur_reason mishandles(const struct ur_row *row, uint8_t reg, const struct ur_arch *arch,
                                 enum ur_backend_family family)
{
    const struct ur_rule *rule = ur_row_rule(row, reg);
    if (family == UR_FAMILY_LIBDW && arch == &ur_arch_x86_64 && reg == X86_64_RBX && !rule)
        return UR_REASON_RBX_CFA;
    if (family != UR_FAMILY_LIBUNWIND)
        return UR_REASON_NONE;
    /* It skips the opcode, and runs the operands as instructions. */
    if (row->traits & UR_ROW_VAL_OFFSET)
        return UR_REASON_VAL_OFFSET;
    /* It applies the rules in place, from the lowest register up. */
    const struct ur_rule *source = rule && rule->kind == UR_RULE_REGISTER && rule->source < reg
                                       ? ur_row_rule(row, (uint8_t)rule->source)
                                       : NULL;
    return source && source->kind != UR_RULE_SAME ? UR_REASON_REGISTER_ORDER : UR_REASON_NONE;
}

/* The frame's own register that holds its caller's `reg`, as a bit, or 0. */
static uint64_t holder_of(const struct ur_row *row, uint8_t reg, const struct ur_arch *arch)
{
    const struct ur_rule *rule = ur_row_rule(row, reg);
    if (!rule || rule->kind == UR_RULE_SAME)
        return UR_BIT(reg);
    return rule->kind == UR_RULE_REGISTER && rule->source < arch->reg_count ? UR_BIT(rule->source)
                                                                            : 0;
}

/* Follows the registers that a failed step needs back through its callees. */
static void explain_inputs(const struct ur_trace *trace, const struct ur_arch *arch,
                           struct ur_ruling *ruling)
{
    uint64_t wanted = 0;
    for (uint32_t frame = ruling->frame + 1; frame--;) {
        const struct ur_trace_step *step = ur_trace_find(trace, frame);
        if (!step || !step->has_row)
            return;
        if (frame == ruling->frame && step->row.ra_column < arch->reg_count)
            wanted = UR_BIT(step->row.ra_column);
        uint8_t base = cfa_base(&step->row, arch);
        uint64_t inputs = base == UR_NO_REG || base == arch->sp ? 0 : UR_BIT(base);
        for (uint8_t reg = 0; reg < arch->reg_count; reg++) {
            if (!(wanted & UR_BIT(reg)))
                continue;
            enum ur_reason reason = mishandles(&step->row, reg, arch, ruling->backend->family);
            if (reason) {
                bool is_limit = reason == UR_REASON_VAL_OFFSET;
                rule(ruling, is_limit ? UR_CAUSE_BACKEND_LIMIT : UR_CAUSE_BACKEND_BUG, reason);
                return;
            }
            inputs |= holder_of(&step->row, reg, arch);
        }
        wanted = inputs;
    }
}

static void explain_step(const struct ur_result *result, const struct ur_trace *trace,
                         struct ur_ruling *ruling)
{
    const struct ur_arch *arch = result->snapshot.arch;
    const struct ur_trace_step *step = ur_trace_find(trace, ruling->frame);
    enum ur_backend_family family = ruling->backend->family;
    if (family == UR_FAMILY_PERF && ruling->backend->built_on != UR_FAMILY_OTHER)
        family = ruling->backend->built_on;
    if (!step->has_row) {
        rule(ruling, UR_CAUSE_BACKEND_LIMIT, UR_REASON_NO_SIGNAL_FRAME);
        return;
    }
    uint8_t base = cfa_base(&step->row, arch);
    enum ur_reason limit = family == UR_FAMILY_LIBUNWIND || family == UR_FAMILY_PERF
                               ? libunwind_limit(step, arch)
                               : UR_REASON_NONE;
    if (base != UR_NO_REG && was_popped(trace, ruling->frame, base)) {
        rule(ruling, UR_CAUSE_BACKEND_LIMIT, UR_REASON_POPPED_REGISTER);
        ruling->reg = base;
    } else if (looks_beside_entry(result, step, family)) {
        rule(ruling, UR_CAUSE_BACKEND_BUG, UR_REASON_LOOKUP_OFF_BY_ONE);
    } else if (limit) {
        rule(ruling, UR_CAUSE_BACKEND_LIMIT, limit);
    } else if (family != UR_FAMILY_LIBUNWIND && family != UR_FAMILY_OTHER &&
               arch == &ur_arch_x86_64 && base == X86_64_RBX && ruling->frame) {
        /* libdw's default rules keep register 0 where they mean 3. */
        rule(ruling, UR_CAUSE_BACKEND_BUG, UR_REASON_RBX_CFA);
        ruling->reg = base;
    } else {
        explain_inputs(trace, arch, ruling);
        /* libunwind also stops where that fault leaves the frame pointer undefined. */
        if (ruling->reason == UR_REASON_UNEXPLAINED &&
            mishandles(&step->row, arch->fp, arch, family) == UR_REASON_REGISTER_ORDER)
            rule(ruling, UR_CAUSE_BACKEND_BUG, UR_REASON_REGISTER_ORDER);
    }
}

/* A guess can be right by luck, and leave the registers wrong for a later step. */
static uint32_t first_bad_step(const struct ur_ruling *ruling)
{
    for (uint32_t i = 1; i < ruling->right; i++)
        if (ruling->backend->family != UR_FAMILY_PERF &&
            is_guess(ruling->testimony.frames[i].method))
            return i - 1;
    return ruling->right - 1;
}

static void judge_shortfall(struct ur_walker *walker, const struct ur_result *result,
                            struct ur_ruling *ruling)
{
    rule(ruling, UR_CAUSE_BACKEND_BUG, UR_REASON_UNEXPLAINED);
    if (ruling->backend->family == UR_FAMILY_PERF && ur_hazard_explains(result, ruling))
        return;
    if (!ruling->right)
        return;
    ruling->frame = first_bad_step(ruling);
    if (ruling->backend->family == UR_FAMILY_LIBDW &&
        (result->walk.frames[ruling->frame + 1].method == UR_METHOD_EXIDX ||
         (result->walk.frames[ruling->frame + 1].method == UR_METHOD_SIGNAL &&
          result->snapshot.arch == &ur_arch_arm && result->walk.frames[ruling->frame].located))) {
        rule(ruling, UR_CAUSE_BACKEND_LIMIT, UR_REASON_NO_EXIDX);
        return;
    }
    UR_CLEANUP(ur_trace_deinit) struct ur_trace trace = {0};
    ur_result_trace(walker, result, &trace);
    explain_step(result, &trace, ruling);
    if (ruling->reason == UR_REASON_UNEXPLAINED && ruling->testimony.met_left_out)
        rule(ruling, UR_CAUSE_STACK_TRUNCATED, UR_REASON_LEFT_OUT);
}

static void judge_one(struct ur_walker *walker, const struct ur_result *result,
                      struct ur_ruling *ruling)
{
    const struct ur_testimony *testimony = &ruling->testimony;
    uint32_t shared = UR_MIN(testimony->frame_count, result->walk.count);
    ruling->reg = UR_NO_REG;
    ruling->right = 0;
    while (ruling->right < shared &&
           testimony->frames[ruling->right].pc == result->walk.frames[ruling->right].pc)
        ruling->right++;
    ruling->frame = ruling->right ? ruling->right - 1 : 0;

    if (testimony->status == UR_BACKEND_CRASHED)
        rule(ruling, UR_CAUSE_BACKEND_BUG, UR_REASON_CRASH);
    else if (testimony->status == UR_BACKEND_TIMED_OUT)
        rule(ruling, UR_CAUSE_BACKEND_BUG, UR_REASON_HANG);
    else if (testimony->endless)
        rule(ruling, UR_CAUSE_BACKEND_BUG, UR_REASON_ENDLESS_WALK);
    else if (result->walked && ruling->right >= ur_result_table_frames(result))
        judge_beyond_tables(result, ruling);
    else if (!result->walked || !result->walk.frames[ruling->right].trusted) /* nor do we get on */
        rule(ruling, result->verdict.cause, UR_REASON_NONE);
    else
        judge_shortfall(walker, result, ruling);
}

static uint32_t first_difference(const struct ur_testimony *one, const struct ur_testimony *other)
{
    uint32_t shared = UR_MIN(one->frame_count, other->frame_count);
    for (uint32_t i = 0; i < shared; i++)
        if (one->frames[i].pc != other->frames[i].pc)
            return i;
    return one->frame_count == other->frame_count ? UR_NO_FRAME : shared;
}

void ur_judge(struct ur_walker *walker, struct ur_result *result)
{
    const struct ur_testimony *first = NULL;
    result->first_difference = UR_NO_FRAME;
    for (size_t i = 0; i < result->ruling_count; i++) {
        struct ur_ruling *ruling = &result->rulings[i];
        if (ur_ruling_has_stop(ruling))
            judge_one(walker, result, ruling);
        if (ruling->testimony.status != UR_BACKEND_RAN)
            continue;
        if (!first)
            first = &ruling->testimony;
        else
            result->first_difference =
                UR_MIN(result->first_difference, first_difference(first, &ruling->testimony));
    }
}

bool ur_ruling_is_right_at(const struct ur_result *result, const struct ur_ruling *ruling,
                           uint32_t frame)
{
    return ruling->right > frame ||
           (ruling->right == result->walk.count && ruling->testimony.frame_count == ruling->right);
}
