/* Stands in for a decoder that is not written yet: no bytes are an instruction. */
#pragma once

#include "replay/arch/arch.h"

static inline bool ur_pending_decode(const uint8_t *code, size_t size, uint64_t file_vaddr,
                                     uint8_t mode, struct ur_insn *insn)
{
    (void)code, (void)size, (void)file_vaddr, (void)mode, (void)insn;
    return false;
}

static inline size_t ur_pending_format(const uint8_t *code, size_t size, uint64_t file_vaddr,
                                       uint8_t mode, struct ur_text *text)
{
    (void)code, (void)size, (void)file_vaddr, (void)mode, (void)text;
    return 0;
}
