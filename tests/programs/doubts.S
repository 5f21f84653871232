/* Wrong rows that lead to a real return address, one frame too far out. */
	.text
	.globl	main
	.type	main, @function
main:	.cfi_startproc
	push	%rax
	.cfi_adjust_cfa_offset 8
	call	calls_then_jumps
	mov	$2, %edi
	call	recursive
	xor	%eax, %eax
	pop	%rcx
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size	main, . - main

/* Its tail call makes main's return address look right for the callee. */
	.type	calls_then_jumps, @function
calls_then_jumps:
	.cfi_startproc
	call	overstated
	jmp	overstated
	.cfi_endproc
	.size	calls_then_jumps, . - calls_then_jumps

	.type	overstated, @function
overstated:
	.cfi_startproc
	push	%rax
	.cfi_adjust_cfa_offset 16
	pop	%rax
	.cfi_adjust_cfa_offset -16
	ret
	.cfi_endproc
	.size	overstated, . - overstated

	.type	recursive, @function
recursive:
	.cfi_startproc
	push	%rax
	.cfi_adjust_cfa_offset 8
	dec	%edi
	js	1f
	call	recursive
	jmp	2f
1:	.cfi_adjust_cfa_offset 16
	mov	%eax, %ecx
2:	.cfi_def_cfa_offset 16
	pop	%rax
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size	recursive, . - recursive

	.section .note.GNU-stack, "", @progbits
