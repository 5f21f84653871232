/* Applies rules to a frame's registers and stack. Judges nothing. */
#include "unwinders/reference/walker.h"
#include "unwinders/tables/expression.h"

static struct ur_outcome read_stack(const struct ur_walker *walker,
                                    const struct ur_position *position, uint64_t address,
                                    size_t size)
{
    struct ur_outcome outcome = {.address = ur_arch_wrap(walker->arch, address),
                                 .lost_in = (uint16_t)position->depth,
                                 .lost_reg = UR_NO_REG};
    enum ur_read read =
        ur_stack_read(&walker->snapshot->stack, outcome.address, size, &outcome.value);
    if (read != UR_READ_OK)
        outcome.loss = read == UR_READ_OUTSIDE ? UR_LOSS_UNREADABLE : UR_LOSS_LEFT_OUT;
    else if (walker->options.used_stack)
        walker->options.used_stack(walker->options.context, outcome.address, size);
    return outcome;
}

struct ur_outcome ur_read_slot(const struct ur_walker *walker, const struct ur_position *position,
                               uint64_t address, uint8_t reg)
{
    struct ur_outcome outcome = read_stack(walker, position, address, walker->arch->word_size);
    outcome.reg = reg;
    return outcome;
}

static struct ur_outcome lost(const struct ur_position *position, enum ur_loss loss, uint8_t reg)
{
    return (struct ur_outcome){
        .loss = (uint8_t)loss, .lost_in = (uint16_t)position->depth, .lost_reg = reg};
}

static struct ur_outcome read_register(const struct ur_walker *walker,
                                       const struct ur_position *position, uint64_t reg)
{
    if (reg >= walker->arch->reg_count)
        return lost(position, UR_LOSS_MALFORMED, UR_NO_REG);
    if (position->regs.known & UR_BIT(reg))
        return (struct ur_outcome){.value = position->regs.value[reg]};
    return (struct ur_outcome){.address = position->regs.value[reg],
                               .lost_in = position->lost_in[reg],
                               .loss = position->loss[reg],
                               .lost_reg = (uint8_t)reg};
}

struct evaluation {
    const struct ur_walker *walker;
    const struct ur_position *position;
    struct ur_outcome last;
};

static bool expression_register(void *context, uint64_t reg, uint64_t *value)
{
    struct evaluation *evaluation = context;
    struct ur_outcome outcome = read_register(evaluation->walker, evaluation->position, reg);
    if (outcome.loss)
        evaluation->last = outcome;
    *value = outcome.value;
    return !outcome.loss;
}

static bool expression_memory(void *context, uint64_t address, size_t size, uint64_t *value)
{
    struct evaluation *evaluation = context;
    evaluation->last = read_stack(evaluation->walker, evaluation->position, address, size);
    *value = evaluation->last.value;
    return !evaluation->last.loss;
}

static struct ur_outcome evaluate(const struct ur_walker *walker,
                                  const struct ur_position *position, const struct ur_rule *rule,
                                  const uint64_t *cfa, struct ur_move *move)
{
    struct evaluation evaluation = {walker, position, {0}};
    struct ur_expression_inputs inputs = {expression_register, expression_memory, &evaluation,
                                          walker->arch->word_size, position->spot.place.bias};
    uint64_t value = 0;
    if (ur_expression_run(rule, &inputs, cfa, &value, &move->problem) == UR_EXPRESSION_MALFORMED)
        return lost(position, UR_LOSS_MALFORMED, UR_NO_REG);
    evaluation.last.value = value;
    return evaluation.last;
}

static struct ur_outcome apply_rule(const struct ur_walker *walker,
                                    const struct ur_position *position, const struct ur_rule *rule,
                                    const uint64_t *cfa, struct ur_move *move)
{
    struct ur_outcome outcome;
    uint64_t from_cfa = (cfa ? *cfa : 0) + (uint64_t)rule->offset;
    switch (rule->kind) {
    case UR_RULE_AT_CFA:
        return ur_read_slot(walker, position, from_cfa, rule->reg);
    case UR_RULE_REGISTER:
        outcome = read_register(walker, position, rule->source);
        outcome.value = ur_arch_wrap(walker->arch, outcome.value + (uint64_t)rule->offset);
        return outcome;
    case UR_RULE_SAME:
        return read_register(walker, position, rule->reg);
    case UR_RULE_IS_CFA:
        return (struct ur_outcome){.value = ur_arch_wrap(walker->arch, from_cfa)};
    case UR_RULE_AT_EXPRESSION:
        outcome = evaluate(walker, position, rule, cfa, move);
        return outcome.loss ? outcome : ur_read_slot(walker, position, outcome.value, rule->reg);
    case UR_RULE_IS_EXPRESSION:
        return evaluate(walker, position, rule, cfa, move);
    default:
        return lost(position, UR_LOSS_UNDEFINED, rule->reg);
    }
}

/* Compilers leave a register's rule in place after its pop. But a slot below sp may also be a save
 * in the red zone, so only the code can show that the register has its value back. */
static void recover_popped(struct ur_walker *walker, const struct ur_position *position,
                           struct ur_outcome *outcome)
{
    uint8_t reg = outcome->reg;
    if (position->depth || outcome->address >= walker->snapshot->stack.sp ||
        !(position->regs.known & walker->arch->callee_saved & UR_BIT(reg)))
        return;
    const struct ur_row *row =
        ur_site_derive(&walker->sites, position->spot.site, UR_WAY_GLANCE)->row;
    if (row && !ur_row_rule(row, reg)) {
        outcome->value = position->regs.value[reg];
        outcome->loss = UR_LOSS_NONE;
        outcome->popped = true;
    }
}

/* In a frame that it has realigned, gcc finds the saved registers from the frame pointer, and
 * leaves those rules in place after the epilogue has given the frame pointer back to the caller. */
static bool outlives_its_frame(const struct ur_walker *walker, const struct ur_position *position,
                               const struct ur_row *row, const struct ur_rule *rule, uint64_t cfa)
{
    enum { BREG0 = 0x70 };
    uint8_t fp = walker->arch->fp;
    if (rule->kind != UR_RULE_AT_EXPRESSION || !position->spot.exact || fp == UR_NO_REG ||
        !rule->expression_size || rule->expression[0] != BREG0 + fp ||
        !(position->regs.known & UR_BIT(fp)) || rule->reg == row->ra_column ||
        !(walker->arch->callee_saved & UR_BIT(rule->reg)) || row->cfa.kind != UR_RULE_REGISTER ||
        row->cfa.source == fp)
        return false;
    uint64_t frame = position->regs.value[fp];
    return frame >= cfa || frame < position->regs.value[walker->arch->sp];
}

static bool apply_rules(struct ur_walker *walker, const struct ur_position *position,
                        const struct ur_row *row, struct ur_move *move)
{
    move->sp = (struct ur_outcome){.value = move->cfa.value};
    move->change_count = row->rule_count;
    bool has_pc = false;
    for (uint8_t i = 0; i < row->rule_count; i++) {
        const struct ur_rule *rule = &row->rules[i];
        struct ur_outcome *outcome = &move->changes[i];
        if (outlives_its_frame(walker, position, row, rule, move->cfa.value)) {
            *outcome = read_register(walker, position, rule->reg);
            outcome->popped = !outcome->loss;
        } else {
            *outcome = apply_rule(walker, position, rule, &move->cfa.value, move);
        }
        outcome->reg = rule->reg;
        if (rule->reg == row->ra_column) {
            move->pc = *outcome;
            has_pc = true;
        } else if (rule->reg == walker->arch->sp) {
            /* Some CIEs say "same value" of sp, and all unwinders take the CFA instead. */
            if (rule->kind != UR_RULE_SAME && rule->kind != UR_RULE_UNDEFINED)
                move->sp = *outcome;
        } else if (outcome->loss == UR_LOSS_UNREADABLE) {
            recover_popped(walker, position, outcome);
        }
    }
    if (!has_pc)
        move->pc = read_register(walker, position, row->ra_column);
    return !move->pc.loss && !move->sp.loss;
}

bool ur_apply_row(struct ur_walker *walker, const struct ur_position *position,
                  const struct ur_row *row, struct ur_move *move)
{
    move->problem = NULL;
    move->cfa = apply_rule(walker, position, &row->cfa, NULL, move);
    if (!move->cfa.loss)
        return apply_rules(walker, position, row, move);
    move->pc = move->sp = move->cfa;
    move->change_count = 0;
    return false;
}

bool ur_apply_row_at(struct ur_walker *walker, const struct ur_position *position,
                     const struct ur_row *row, uint64_t cfa, struct ur_move *move)
{
    move->problem = NULL;
    move->cfa = (struct ur_outcome){.value = cfa};
    return apply_rules(walker, position, row, move);
}

bool ur_apply_signal_frame(const struct ur_walker *walker, const struct ur_position *position,
                           const struct ur_signal_frame *frame, struct ur_move *move)
{
    const struct ur_arch *arch = walker->arch;
    move->problem = NULL;
    move->change_count = 0;
    move->pc = move->sp = move->cfa = read_register(walker, position, arch->sp);
    for (uint8_t reg = 0; reg < arch->reg_count && !move->cfa.loss; reg++) {
        if (!(frame->saved & UR_BIT(reg)))
            continue;
        struct ur_outcome saved =
            ur_read_slot(walker, position, move->cfa.value + frame->offsets[reg], reg);
        move->changes[move->change_count++] = saved;
        if (reg == arch->pc)
            move->pc = saved;
        else if (reg == arch->sp)
            move->sp = saved;
    }
    return !move->pc.loss && !move->sp.loss;
}

bool ur_apply_slot(const struct ur_walker *walker, uint64_t slot,
                   const struct ur_position *position, struct ur_move *move)
{
    move->problem = NULL;
    move->change_count = 0;
    move->cfa = move->sp = (struct ur_outcome){.value = slot + walker->arch->word_size};
    move->pc = ur_read_slot(walker, position, slot, walker->arch->pc);
    return !move->pc.loss;
}
