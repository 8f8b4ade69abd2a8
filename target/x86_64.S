	.text

/* Unwinders know a signal's trampoline by these very bytes, and look one byte before it. */
	.globl	return_from_signal
	.hidden	return_from_signal
	.type	return_from_signal, @function
	nop
return_from_signal:
	movq	$15, %rax		/* rt_sigreturn */
	syscall
	.size	return_from_signal, . - return_from_signal

/* The child runs on the parent's stack and overwrites the return address, so that is kept in a
 * register across the system call. Both then return through after_vfork(). */
	.globl	vfork
	.type	vfork, @function
vfork:
	.cfi_startproc
	movq	replaced_vfork(%rip), %rax
	testq	%rax, %rax
	jz	1f
	jmp	*%rax
1:	popq	%rdi
	.cfi_adjust_cfa_offset -8
	.cfi_register %rip, %rdi
	movl	$58, %eax		/* vfork */
	syscall
	pushq	%rdi
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rip, -8
	movq	%rax, %rdi
	jmp	after_vfork
	.cfi_endproc
	.size	vfork, . - vfork

	.section .note.GNU-stack, "", @progbits
