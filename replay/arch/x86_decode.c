/* Zydis finds the operands. Instructions that move whole words are modelled one by one; of all
 * others it is enough to know what they write. */
#include <Zydis/Zydis.h>

#include "replay/arch/emit.h"
#include "replay/arch/x86.h"

struct machine {
    ZydisDecoder decoder;
    const struct ur_arch *arch;
    uint8_t whole[ZYDIS_REGISTER_MAX_VALUE + 1];     /* DWARF numbers of word-sized registers */
    uint8_t enclosing[ZYDIS_REGISTER_MAX_VALUE + 1]; /* the same, and of their parts too */
};

/* Constant once the program runs. */
static struct machine x86_64, i386_machine;

struct decoding {
    const struct machine *machine;
    struct ur_insn *insn;
    uint8_t sp, word_size;
    ZydisDecodedInstruction zydis;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* `numbers` has the DWARF numbers in the order of the encoding, which starts at `first`. */
static void machine_init(struct machine *machine, const struct ur_arch *arch, ZydisMachineMode mode,
                         ZydisRegister first, const uint8_t *numbers)
{
    machine->arch = arch;
    ZydisDecoderInit(&machine->decoder, mode,
                     arch->word_size == 8 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    for (unsigned reg = 0; reg <= ZYDIS_REGISTER_MAX_VALUE; reg++) {
        unsigned id = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) -
                      (unsigned)ZYDIS_REGISTER_RAX;
        machine->enclosing[reg] = id < arch->pc ? numbers[id] : UR_NO_REG;
        machine->whole[reg] = reg == first + id ? machine->enclosing[reg] : UR_NO_REG;
    }
}

__attribute__((constructor)) static void machines_init(void)
{
    static const uint8_t numbers_64[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    static const uint8_t numbers_32[] = {0, 1, 2, 3, 4, 5, 6, 7};
    machine_init(&x86_64, &ur_arch_x86_64, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_REGISTER_RAX,
                 numbers_64);
    machine_init(&i386_machine, &ur_arch_i386, ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                 ZYDIS_REGISTER_EAX, numbers_32);
}

static uint8_t whole_reg(const struct decoding *d, const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? d->machine->whole[operand->reg.value]
                                                        : UR_NO_REG;
}

static uint8_t enclosing_reg(const struct decoding *d, const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? d->machine->enclosing[operand->reg.value]
                                                        : UR_NO_REG;
}

/* The base of an operand of the form [base + displacement], or UR_NO_REG. */
static uint8_t plain_base(const struct decoding *d, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
        return UR_NO_REG;
    return d->machine->whole[operand->mem.base];
}

static void clobber(struct decoding *d, ZydisRegister reg)
{
    ur_emit_clobber(d->insn, d->machine->enclosing[reg]);
}

static void write_unknown(struct decoding *d, const ZydisDecodedOperand *operand)
{
    uint8_t base = plain_base(d, operand);
    if (base != UR_NO_REG && operand->size >= 8)
        ur_emit_store(d->insn, UR_NO_REG, base, operand->mem.disp.value, operand->size / 8U);
    ur_emit_clobber(d->insn, enclosing_reg(d, operand));
}

/* Copies a word from a register or from memory. */
static bool read_into(struct decoding *d, uint8_t reg, const ZydisDecodedOperand *source)
{
    if (whole_reg(d, source) != UR_NO_REG)
        ur_insn_add_op(d->insn, UR_OP_ADD, reg, whole_reg(d, source), 0);
    else if (plain_base(d, source) != UR_NO_REG && source->size == 8 * d->word_size)
        ur_insn_add_op(d->insn, UR_OP_LOAD, reg, plain_base(d, source), source->mem.disp.value);
    else
        return false;
    return true;
}

/* A write to a 32-bit register clears the upper half; one to a smaller register keeps the rest. */
static bool model_constant(struct decoding *d, uint64_t value)
{
    const ZydisDecodedOperand *to = &d->operands[0];
    if (enclosing_reg(d, to) == UR_NO_REG || to->size < 32)
        return false;
    ur_emit_constant(d->insn, enclosing_reg(d, to), to->size == 32 ? (uint32_t)value : value);
    return true;
}

static bool model_mov(struct decoding *d)
{
    const ZydisDecodedOperand *to = &d->operands[0], *from = &d->operands[1];
    if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return model_constant(d, from->imm.value.u);
    if (whole_reg(d, to) != UR_NO_REG)
        return read_into(d, whole_reg(d, to), from);
    if (plain_base(d, to) == UR_NO_REG || whole_reg(d, from) == UR_NO_REG)
        return false;
    ur_emit_store(d->insn, whole_reg(d, from), plain_base(d, to), to->mem.disp.value, d->word_size);
    return true;
}

static bool model_lea(struct decoding *d)
{
    const ZydisDecodedOperandMem *address = &d->operands[1].mem;
    uint8_t reg = whole_reg(d, &d->operands[0]), base = d->machine->whole[address->base];
    if (reg == UR_NO_REG || base == UR_NO_REG || address->scale > 1)
        return false;
    if (address->index != ZYDIS_REGISTER_NONE)
        ur_emit_combine(d->insn, UR_OP_ADD_REG, reg, base, d->machine->whole[address->index],
                        address->disp.value);
    else if (reg != base || address->disp.value != 0)
        ur_insn_add_op(d->insn, UR_OP_ADD, reg, base, address->disp.value);
    else /* how assemblers pad 32-bit code */
        d->insn->padding = true;
    return true;
}

static bool model_adjust(struct decoding *d, int64_t amount)
{
    uint8_t reg = whole_reg(d, &d->operands[0]);
    if (reg != UR_NO_REG)
        ur_emit_adjust(d->insn, reg, amount);
    return reg != UR_NO_REG;
}

static bool model_sum(struct decoding *d, bool subtract)
{
    const ZydisDecodedOperand *amount = &d->operands[1];
    if (amount->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return model_adjust(d, subtract ? -amount->imm.value.s : amount->imm.value.s);
    uint8_t reg = whole_reg(d, &d->operands[0]), other = whole_reg(d, amount);
    if (reg == UR_NO_REG || other == UR_NO_REG)
        return false;
    ur_emit_combine(d->insn, subtract ? UR_OP_SUB_REG : UR_OP_ADD_REG, reg, reg, other, 0);
    return true;
}

static bool model_and(struct decoding *d)
{
    uint8_t reg = whole_reg(d, &d->operands[0]);
    if (reg == UR_NO_REG || d->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return false;
    /* Zydis leaves some of these immediates without their sign. */
    uint64_t mask = d->operands[1].imm.value.u;
    ur_insn_add_op(d->insn, UR_OP_AND, reg, reg,
                   d->zydis.raw.imm[0].size == 8 ? (int8_t)mask : (int32_t)mask);
    return true;
}

static bool model_zeroing(struct decoding *d)
{
    const ZydisDecodedOperand *a = &d->operands[0], *b = &d->operands[1];
    return a->type == ZYDIS_OPERAND_TYPE_REGISTER && b->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           a->reg.value == b->reg.value && model_constant(d, 0);
}

/* The store comes first, since "push %rsp" saves the old value. */
static bool model_push(struct decoding *d, uint8_t reg, uint32_t size)
{
    ur_emit_store(d->insn, reg, d->sp, -(int64_t)size, size);
    ur_emit_adjust(d->insn, d->sp, -(int64_t)size);
    return true;
}

static void pop_word(struct decoding *d, uint8_t reg, int64_t extra)
{
    ur_insn_add_op(d->insn, UR_OP_LOAD, reg, d->sp, 0);
    if (reg != d->sp)
        ur_emit_adjust(d->insn, d->sp, d->word_size + extra);
}

static bool model_pop(struct decoding *d)
{
    if (whole_reg(d, &d->operands[0]) != UR_NO_REG) {
        pop_word(d, whole_reg(d, &d->operands[0]), 0);
    } else { /* an address that uses sp sees the new value */
        ur_emit_adjust(d->insn, d->sp, d->zydis.operand_width / 8);
        write_unknown(d, &d->operands[0]);
    }
    return true;
}

/* i386 only, where DWARF's order is that of pushal. popal skips the saved sp. */
static bool model_all_registers(struct decoding *d, bool push)
{
    for (uint8_t reg = 0; reg < 8; reg++) {
        if (push)
            ur_emit_store(d->insn, reg, d->sp, -4 - 4 * reg, 4);
        else if (reg != d->sp)
            ur_insn_add_op(d->insn, UR_OP_LOAD, reg, d->sp, 28 - 4 * reg);
    }
    ur_emit_adjust(d->insn, d->sp, push ? -32 : 32);
    return true;
}

static bool is_word_sized(const struct decoding *d)
{
    return d->zydis.operand_width == 8 * d->word_size;
}

static bool model_enter(struct decoding *d)
{
    uint8_t fp = d->machine->arch->fp;
    if (!is_word_sized(d) || d->zydis.raw.imm[1].value.u != 0)
        return false;
    model_push(d, fp, d->word_size);
    ur_insn_add_op(d->insn, UR_OP_ADD, fp, d->sp, 0);
    ur_emit_adjust(d->insn, d->sp, -(int64_t)(uint16_t)d->zydis.raw.imm[0].value.u);
    return true;
}

static bool model_leave(struct decoding *d)
{
    if (!is_word_sized(d))
        return false;
    ur_insn_add_op(d->insn, UR_OP_ADD, d->sp, d->machine->arch->fp, 0);
    pop_word(d, d->machine->arch->fp, 0);
    return true;
}

/* False, with nothing emitted, if the operations cannot express the instruction. */
static bool model_data(struct decoding *d)
{
    uint32_t width = d->zydis.operand_width / 8U;
    switch (d->zydis.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        return model_mov(d);
    case ZYDIS_MNEMONIC_LEA:
        return model_lea(d);
    case ZYDIS_MNEMONIC_ADD:
        return model_sum(d, false);
    case ZYDIS_MNEMONIC_SUB:
        return model_zeroing(d) || model_sum(d, true);
    case ZYDIS_MNEMONIC_INC:
        return model_adjust(d, 1);
    case ZYDIS_MNEMONIC_DEC:
        return model_adjust(d, -1);
    case ZYDIS_MNEMONIC_AND:
        return model_and(d);
    case ZYDIS_MNEMONIC_XOR:
        return model_zeroing(d);
    case ZYDIS_MNEMONIC_OR: /* "or $0, (%rsp)" probes the stack and changes nothing */
        return d->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
               d->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
               d->operands[1].imm.value.u == 0;
    case ZYDIS_MNEMONIC_BTC: /* a bit number in a register can reach beyond the operand */
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        return d->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
               d->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    case ZYDIS_MNEMONIC_PUSH:
        return model_push(d, whole_reg(d, &d->operands[0]), width);
    case ZYDIS_MNEMONIC_PUSHF:
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        return model_push(d, UR_NO_REG, width);
    case ZYDIS_MNEMONIC_POP:
        return model_pop(d);
    case ZYDIS_MNEMONIC_POPF:
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        ur_emit_adjust(d->insn, d->sp, width);
        return true;
    case ZYDIS_MNEMONIC_PUSHAD:
        return model_all_registers(d, true);
    case ZYDIS_MNEMONIC_POPAD:
        return model_all_registers(d, false);
    case ZYDIS_MNEMONIC_ENTER:
        return model_enter(d);
    case ZYDIS_MNEMONIC_LEAVE:
        return model_leave(d);
    default:
        return false;
    }
}

static void model_writes(struct decoding *d)
{
    bool repeats = d->zydis.attributes &
                   (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    bool steps = d->zydis.meta.category == ZYDIS_CATEGORY_STRINGOP ||
                 d->zydis.meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
    for (size_t i = 0; i < d->zydis.operand_count; i++) {
        const ZydisDecodedOperand *operand = &d->operands[i];
        bool in_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
        /* Zydis 4.0 does not list the pointers of every string instruction as written. */
        if (in_memory && steps)
            clobber(d, operand->mem.base);
        /* It gives a push's operand as [sp], and a repeated store has no known extent. */
        if (in_memory && operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
            (repeats || plain_base(d, operand) == d->sp))
            continue;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            write_unknown(d, operand);
    }
}

static bool model_system_call(struct decoding *d)
{
    d->insn->flow = UR_FLOW_SYSTEM_CALL;
    clobber(d, ZYDIS_REGISTER_RAX);
    if (d->zydis.mnemonic != ZYDIS_MNEMONIC_INT) {
        clobber(d, ZYDIS_REGISTER_RCX);
        clobber(d, d->word_size == 8 ? ZYDIS_REGISTER_R11 : ZYDIS_REGISTER_RDX);
    } else if (d->word_size == 8) { /* kernels before 4.17 clear r8 to r11 */
        d->insn->clobbers |= UR_BIT(UR_X86_64_R12) - UR_BIT(UR_X86_64_R8);
    }
    return true;
}

static void model_relative(struct decoding *d, uint64_t file_vaddr)
{
    uint64_t distance = d->zydis.raw.imm[0].value.u;
    uint64_t target = ur_arch_wrap(d->machine->arch, file_vaddr + d->zydis.length + distance);
    if (d->word_size == 4 && d->zydis.operand_width == 16)
        target = (uint16_t)target;
    if (d->zydis.mnemonic != ZYDIS_MNEMONIC_CALL) {
        ur_emit_branch(d->insn, UR_FLOW_JUMP, target);
        d->insn->conditional = d->zydis.mnemonic != ZYDIS_MNEMONIC_JMP;
    } else if (distance != 0) {
        ur_emit_branch(d->insn, UR_FLOW_CALL, target);
    } else {
        d->insn->target = target;
        model_push(d, UR_NO_REG, d->zydis.operand_width / 8U);
    }
}

/* Handles what needs no operands, whose decoding takes as long as the rest. */
static bool model_without_operands(struct decoding *d, uint64_t file_vaddr)
{
    switch (d->zydis.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        d->insn->padding = d->zydis.length > 1;
        return true;
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_ENDBR32:
    case ZYDIS_MNEMONIC_ENDBR64:
        return true;
    case ZYDIS_MNEMONIC_RET:
        if (d->zydis.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || !is_word_sized(d))
            return false;
        d->insn->flow = UR_FLOW_RETURN;
        pop_word(d, d->machine->arch->pc, (uint16_t)d->zydis.raw.imm[0].value.u);
        return true;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
        return model_system_call(d);
    case ZYDIS_MNEMONIC_INT:
        if ((uint8_t)d->zydis.raw.imm[0].value.u == 0x80)
            return model_system_call(d);
        /* fall through */
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
        d->insn->flow = UR_FLOW_TRAP;
        d->insn->padding = d->zydis.mnemonic == ZYDIS_MNEMONIC_INT3;
        return true;
    case ZYDIS_MNEMONIC_CALL:
        if (d->zydis.raw.imm[0].is_relative)
            break;
        d->insn->flow = UR_FLOW_INDIRECT_CALL;
        return true;
    case ZYDIS_MNEMONIC_LOOP:
    case ZYDIS_MNEMONIC_LOOPE:
    case ZYDIS_MNEMONIC_LOOPNE:
        clobber(d, ZYDIS_REGISTER_RCX);
        break;
    case ZYDIS_MNEMONIC_XBEGIN:
        clobber(d, ZYDIS_REGISTER_RAX);
        break;
    default:
        break;
    }
    if (d->zydis.raw.imm[0].is_relative)
        model_relative(d, file_vaddr);
    return d->zydis.raw.imm[0].is_relative;
}

static void model_with_operands(struct decoding *d)
{
    if (d->zydis.mnemonic == ZYDIS_MNEMONIC_JMP) {
        d->insn->flow = UR_FLOW_INDIRECT_JUMP;
        read_into(d, d->machine->arch->pc, &d->operands[0]);
    } else if (!model_data(d)) {
        model_writes(d);
        if (d->zydis.meta.category == ZYDIS_CATEGORY_RET ||
            d->zydis.mnemonic == ZYDIS_MNEMONIC_UIRET) {
            d->insn->flow = UR_FLOW_INDIRECT_JUMP; /* far, or from an interrupt */
            ur_emit_clobber(d->insn, d->sp);
        }
    }
}

static bool decode(const struct machine *machine, const uint8_t *code, size_t size,
                   uint64_t file_vaddr, struct ur_insn *insn)
{
    struct decoding d; /* large, and Zydis clears what it uses */
    ZydisDecoderContext context;
    d.machine = machine;
    d.insn = insn;
    d.sp = machine->arch->sp;
    d.word_size = machine->arch->word_size;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&machine->decoder, &context, code, size, &d.zydis)))
        return false;
    ur_emit_begin(insn, d.zydis.length, 0);
    if (model_without_operands(&d, file_vaddr) || d.zydis.operand_count == 0)
        return true;
    if (ZYAN_FAILED(ZydisDecoderDecodeOperands(&machine->decoder, &context, &d.zydis, d.operands,
                                               d.zydis.operand_count)))
        return false;
    model_with_operands(&d);
    return true;
}

bool ur_x86_64_decode(const uint8_t *code, size_t size, uint64_t file_vaddr, uint8_t mode,
                      struct ur_insn *insn)
{
    (void)mode;
    return decode(&x86_64, code, size, file_vaddr, insn);
}

bool ur_i386_decode(const uint8_t *code, size_t size, uint64_t file_vaddr, uint8_t mode,
                    struct ur_insn *insn)
{
    (void)mode;
    return decode(&i386_machine, code, size, file_vaddr, insn);
}
