/* All that is known of an architecture, as a table. Each has one file, and a line in arch.c.
 *
 * All supported architectures are little-endian, whatever the host is. Every function here may be
 * called from any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "replay/arch/insn.h"
#include "replay/base/text.h"

enum { UR_MAX_REGS = 33, UR_PERF_REG_BITS = 64 };

/* A "mode" is the state that decoding needs beside the bytes. It is 0 but on ARM32, where bit 0
 * means Thumb, as in a return address, and the other bits belong to the decoder. */
enum { UR_MODE_THUMB = 1 };

/* Where the kernel saved the interrupted registers, from sp as a handler's return leaves it. */
struct ur_signal_frame {
    uint64_t saved; /* which registers; always pc and sp */
    uint16_t offsets[UR_MAX_REGS];
};

struct ur_arch {
    const char *name; /* "x86_64", "i386", "aarch64", "arm" */
    uint16_t elf_machine;
    uint8_t word_size;

    /* Registers go by their DWARF numbers, from 0 to reg_count - 1. */
    uint8_t reg_count;
    uint8_t pc, sp;
    uint8_t fp; /* heads the chain of {caller's fp, return address} records, or UR_NO_REG */
    uint8_t lr; /* receives a call's return address, or UR_NO_REG where that is pushed */
    uint64_t callee_saved; /* without sp and lr */
    const char *const *reg_names;

    /* By bit of perf's register mask, on a kernel of this architecture. */
    uint8_t perf_reg_count;
    const uint8_t *perf_regs; /* a DWARF number or UR_NO_REG */
    const char *const *perf_reg_names;

    /* The architecture of this kernel's 32-bit tasks, or NULL, and the same map for them. */
    const struct ur_arch *compat;
    const uint8_t *compat_perf_regs;

    uint64_t pc_mask;      /* the bits of a return address that are the address */
    uint8_t mode_mask;     /* those that are the mode */
    uint64_t user_end;     /* no user address is this high */
    uint16_t red_zone;     /* bytes below sp that a function may use */
    uint8_t call_sizes[8]; /* the lengths that a call can have, likeliest first; ends in 0 */

    uint8_t syscall_reg; /* holds the number of a system call */
    uint16_t execve, execveat, exit;

    /* False if the bytes are no instruction, or are cut short. */
    bool (*decode)(const uint8_t *code, size_t size, uint64_t file_vaddr, uint8_t mode,
                   struct ur_insn *insn);
    /* Adds the instruction in assembler syntax, and returns its size; 0 as above. */
    size_t (*format)(const uint8_t *code, size_t size, uint64_t file_vaddr, uint8_t mode,
                     struct ur_text *text);
    /* The mode of the instruction at `code + at`, judged from the bytes around it. Needed for a
     * sampled pc, since perf records no status register. `file_vaddr` is the instruction's.
     * NULL where there is only one mode. */
    uint8_t (*guess_mode)(const uint8_t *code, size_t size, size_t at, uint64_t file_vaddr);

    /* The frame under the sigreturn trampoline that starts at `code`, or NULL if it is none. */
    const struct ur_signal_frame *(*signal_frame)(const uint8_t *code, size_t size, uint8_t mode);
    /* The same for a trampoline in [sigpage], whose code no file has, from the stack's first
     * bytes. NULL where there is no such page. */
    const struct ur_signal_frame *(*sigpage_frame)(uint32_t first_stack_word);
};

extern const struct ur_arch ur_arch_x86_64, ur_arch_i386, ur_arch_aarch64, ur_arch_arm;

/* By our name or by uname's ("i686", "armv7l", "arm64"). NULL if it is not supported. */
const struct ur_arch *ur_arch_by_name(const char *name);
/* For going through all of them: NULL after the last. */
const struct ur_arch *ur_arch_at(size_t index);

/* Cuts the result of address arithmetic to the word size. */
static inline uint64_t ur_arch_wrap(const struct ur_arch *arch, uint64_t value)
{
    return arch->word_size == 4 ? (uint32_t)value : value;
}
