/* SPDX-License-Identifier: MIT */
/*
 * The program that the stored samples and packets are of. It has each way to enter and leave a
 * function that the importers tell apart. The inputs hold its addresses, so it is written in
 * assembly, which every toolchain lays out alike. Add to it only at the end.
 */
	.macro	function name
	.type	\name, @function
\name:
	.pushsection xray_instr_map, "a"
	.quad	\name, \name, 0, 0
	.popsection
	.endm

	.macro	end name
	.size	\name, . - \name
	.endm

	.text
	.globl	_start
function _start
	mov	$2, %ebx
1:	mov	$3, %edi
	call	recurse
	call	tail_call
	lea	leaf(%rip), %rax
	call	*%rax
	call	__x86_indirect_thunk_rax
	call	leaf_stub
	call	split
	call	attempt
	call	swapcontext
	dec	%ebx
	jnz	1b
	mov	$60, %eax	/* exit */
	xor	%edi, %edi
	syscall
end _start

function leaf
	nop
	nop
	nop
	nop
	ret
end leaf

function recurse
	push	%rbp
	mov	%rsp, %rbp
	dec	%edi
	jz	1f
	call	recurse
1:	nop
	nop
	pop	%rbp
	ret
end recurse

function tail_call
	mov	$110, %eax	/* getppid */
	syscall
	jmp	leaf
end tail_call

function __x86_indirect_thunk_rax
	call	2f
1:	pause
	jmp	1b
2:	mov	%rax, (%rsp)
	ret
end __x86_indirect_thunk_rax

function split
	test	$1, %bl
	jnz	split.cold
.Lwarm:	ret
end split

function split.cold
	call	leaf
	jmp	.Lwarm
end split.cold

function attempt
	call	setjmp
	test	%eax, %eax
	jnz	1f
	call	longjmp
1:	ret
end attempt

function setjmp
	mov	(%rsp), %r12
	lea	8(%rsp), %r13
	xor	%eax, %eax
	ret
end setjmp

function longjmp
	mov	%r13, %rsp
	mov	$1, %eax
	jmp	*%r12
end longjmp

function swapcontext
	ret
end swapcontext

/* It never runs, but packets can lead here. */
function _Unwind_Resume
	jz	1f
	call	*%rax
	jmp	*%rax
1:	mov	%rax, %cr3
	jz	2f
	iretq
2:	jz	3f
	sysretq
3:	int	$0x80
	call	_Unwind_Resume
end _Unwind_Resume

	.section .plt, "ax"
.Lbind:	jmp	*%rax
leaf_stub:
	jmp	*.Lslot(%rip)
	jmp	.Lbind

	.section .rodata
.Lslot:	.quad	leaf

	.section .note.GNU-stack, ""
