/* Does to the stack what Go, Boost.Context and musl do, with tables that tell as little of it. */
#define BEGIN(name) .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

	.text
	.globl	_start
BEGIN(_start)
	mov	(%rsp), %rdi
	jmp	boot
END(_start)

BEGIN(boot)
	call	on_first_stack
	lea	other_sp(%rip), %rdx
	call	loads_sp
	lea	other_top(%rip), %rdi
	call	is_given_sp
	call	starts_fiber
	lea	task_exit+1(%rip), %rax
	push	%rax
	.cfi_adjust_cfa_offset 8
	jmp	task
END(boot)

BEGIN(loads_sp)
	mov	%rsp, first_sp(%rip)
	mov	(%rdx), %rsp
	call	on_other_stack
	mov	first_sp(%rip), %rsp
	ret
END(loads_sp)

BEGIN(is_given_sp)
	mov	%rsp, first_sp(%rip)
	mov	%rdi, %rsp
	call	on_other_stack
	mov	first_sp(%rip), %rsp
	ret
END(is_given_sp)

BEGIN(starts_fiber)
	mov	%rsp, first_sp(%rip)
	lea	other_top(%rip), %rsp
	lea	1f(%rip), %rax
	push	%rax
	jmp	fiber
1:	mov	first_sp(%rip), %rsp
	ret
END(starts_fiber)

BEGIN(fiber)
	ret
END(fiber)

BEGIN(on_first_stack)
	ret
END(on_first_stack)

BEGIN(on_other_stack)
	ret
END(on_other_stack)

BEGIN(task)
	ret
END(task)

BEGIN(task_exit)
	nop
	jmp	like_clone
END(task_exit)

/* getpid stands in for clone, as only one thread is stepped. */
	.type	like_clone, @function
like_clone:
#ifdef PARENTS_CFI
	.cfi_startproc
#endif
	push	$0x24c000
	lea	thread(%rip), %r9
	mov	$39, %eax
	syscall
	call	*%r9
	xor	%edi, %edi
	xor	%eax, %eax
	mov	$60, %al
	syscall
#ifdef PARENTS_CFI
	.cfi_endproc
#endif
	.size	like_clone, . - like_clone

BEGIN(thread)
	ret
END(thread)

	.data
first_sp:
	.quad	0
other_sp:
	.quad	other_top
	.skip	256
other_top:
	.quad	7
	.skip	8192

	.section .note.GNU-stack, "", @progbits
