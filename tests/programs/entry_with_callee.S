/* As in glibc for AArch64 and i386, a small callee lies within the FDE that says "no caller". */
	.text
	.globl	_start
	.type	_start, @function
_start:	.cfi_startproc
	.cfi_undefined rip
	xor	%ebp, %ebp
	call	1f
	mov	$60, %eax
	syscall
	hlt
1:	nop
	xor	%edi, %edi
	ret
	.cfi_endproc
	.size	_start, . - _start

	.section .note.GNU-stack, "", @progbits
