/* Faults that look like something else, such as rows that lead one frame too far out. */
	.text
	.globl	main
	.type	main, @function
main:	.cfi_startproc
	push	%rax
	.cfi_adjust_cfa_offset 8
	call	calls_then_jumps
	mov	$2, %edi
	call	recursive
	call	saves_rax
	mov	$2, %edi
	call	smashes_in_recursion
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

/* It saves rax as libgcc's unwinder does, but forgets that the push moves sp. */
	.type	saves_rax, @function
saves_rax:
	.cfi_startproc
	push	%rax
	.cfi_offset rax, -16
	pop	%rax
	ret
	.cfi_endproc
	.size	saves_rax, . - saves_rax

/* Its table is right. The innermost call overwrites its return address for a while. */
	.type	smashes_in_recursion, @function
smashes_in_recursion:
	.cfi_startproc
	dec	%edi
	js	1f
	call	smashes_in_recursion
	ret
1:	mov	(%rsp), %rdx
	movq	$0x41414141, (%rsp)
	call	bystander
	mov	%rdx, (%rsp)
	ret
	.cfi_endproc
	.size	smashes_in_recursion, . - smashes_in_recursion

	.type	bystander, @function
bystander:
	.cfi_startproc
	ret
	.cfi_endproc
	.size	bystander, . - bystander

	.section .note.GNU-stack, "", @progbits
