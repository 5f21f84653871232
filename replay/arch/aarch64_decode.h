/* Shared by the parts of the AArch64 decoder.
 *
 * It works from the bits, by the encoding classes of the Arm manual. The class says which fields
 * are written, so an instruction that is newer than any disassembler still decodes soundly; the
 * price is that some unallocated encodings decode too. */
#pragma once

#include "replay/arch/aarch64.h"
#include "replay/arch/emit.h"
#include "replay/arch/transfer.h"

/* Where the register fields begin. */
enum { UR_A64_RD = 0, UR_A64_RN = 5, UR_A64_RT2 = 10, UR_A64_RM = 16 };

/* Register 31 is sp in some fields, and reads as zero in the others. */
static inline uint8_t ur_a64_reg_or_sp(uint32_t word, unsigned field)
{
    return (uint8_t)ur_bits(word, field + 4, field);
}

static inline uint8_t ur_a64_reg(uint32_t word, unsigned field)
{
    uint8_t reg = ur_a64_reg_or_sp(word, field);
    return reg == UR_AARCH64_SP ? UR_NO_REG : reg;
}

static inline void ur_a64_clobber_run(struct ur_insn *insn, uint32_t word, unsigned field,
                                      unsigned count)
{
    insn->clobbers |=
        ((UR_BIT(count) - 1) << ur_a64_reg_or_sp(word, field)) & (UR_BIT(UR_AARCH64_SP) - 1);
}

bool ur_a64_load_store(uint32_t word, uint64_t file_vaddr, struct ur_insn *insn);
