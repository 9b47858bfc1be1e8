/* Assembly with no unwind information, which uses the frame pointer as an ordinary register. */
	.text

/* asm_outer(callback, rounds) calls asm_leaf(rounds), then callback(). */
	.globl	asm_outer
	.type	asm_outer, @function
asm_outer:
	push	%rbx
	push	%rbp
	sub	$40, %rsp
	mov	%rdi, %rbx
	mov	$12345, %ebp
	mov	%rsi, %rdi
	call	asm_leaf
	call	*%rbx
	add	$40, %rsp
	pop	%rbp
	pop	%rbx
	ret
	.size	asm_outer, . - asm_outer

/* Its stack is at another depth at each instruction of the loop. */
	.type	asm_leaf, @function
asm_leaf:
	mov	%rbp, -8(%rsp)
	lea	-8(%rsp), %rsp
1:	push	%rdi
	pushq	$7
	pop	%rbp
	pop	%rdi
	dec	%rdi
	jnz	1b
	pop	%rbp
	ret
	.size	asm_leaf, . - asm_leaf

	.section .note.GNU-stack, "", @progbits
