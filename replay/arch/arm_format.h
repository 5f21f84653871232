/* AArch64 and ARM32 in assembler syntax, by Capstone. See struct ur_arch.
 *
 * An instruction that Capstone does not know, or any if it is not installed, is shown as the
 * ".inst" directive that assembles to it. */
#pragma once

#include "replay/arch/arch.h"

size_t ur_aarch64_format(const uint8_t *code, size_t size, uint64_t file_vaddr, uint8_t mode,
                         struct ur_text *text);
size_t ur_arm_format(const uint8_t *code, size_t size, uint64_t file_vaddr, uint8_t mode,
                     struct ur_text *text);
