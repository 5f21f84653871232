/* The demo's x86-64 assembly. */
    .text

    .globl _start
    .type _start, @function
_start:
    .cfi_startproc
    .cfi_undefined rip
    xor %ebp, %ebp
    call main
    mov %eax, %edi
    mov $60, %eax /* exit */
    syscall
    hlt
    .cfi_endproc
    .size _start, . - _start

/* Keeps its frame in rbx while it aligns the stack, as glibc's lazy binding does. */
    .globl call_aligned
    .type call_aligned, @function
call_aligned:
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset rbx, -16
    mov %rsp, %rbx
    .cfi_def_cfa_register rbx
    and $-64, %rsp
    call *%rdi
    mov %rbx, %rsp
    .cfi_def_cfa_register rsp
    pop %rbx
    .cfi_def_cfa_offset 8
    .cfi_restore rbx
    ret
    .cfi_endproc
    .size call_aligned, . - call_aligned

/* A CRC in the manner of much hand-written code: no CFI, and rbp used as a plain register. */
    .globl checksum
    .type checksum, @function
checksum:
    push %rbp
    push %rbx
    mov $-1, %eax
1:  xor (%rdi), %eax
    mov $8, %ebp
2:  shr %eax
    sbb %ebx, %ebx
    and $0xedb88320, %ebx
    xor %ebx, %eax
    dec %ebp
    jnz 2b
    add $4, %rdi
    dec %rsi
    jnz 1b
    pop %rbx
    pop %rbp
    ret
    .size checksum, . - checksum

    .section .note.GNU-stack, "", @progbits
