/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * An ftrace direct trampoline that calls the function's body, so that it sees the
 * return without replacing a return address. Stack traces stay whole.
 */
#include <linux/linkage.h>
#include <linux/objtool.h>
#include <asm/nospec-branch.h>
#include <asm/unwind_hints.h>

#include "trampoline.h"

/* struct tracecore_frame, from %rbp. */
#define ARG(n)		(8 * (n) - TRACECORE_FRAME_LOCALS)(%rbp)
#define BODY		8(%rbp)
#define PARENT_OFFSET	16

/* objtool lists the static calls below only if it sees their keys. */
	.globl	__SCK__tracecore_enter, __SCK__tracecore_exit

.macro load_args
	movq	ARG(0), %rdi
	movq	ARG(1), %rsi
	movq	ARG(2), %rdx
	movq	ARG(3), %rcx
	movq	ARG(4), %r8
	movq	ARG(5), %r9
.endm

	.text

SYM_FUNC_START(tracecore_trampoline_entry)
	CALL_DEPTH_ACCOUNT
	pushq	%rbp
	movq	%rsp, %rbp
	subq	$TRACECORE_FRAME_LOCALS, %rsp
	movq	%rdi, ARG(0)
	movq	%rsi, ARG(1)
	movq	%rdx, ARG(2)
	movq	%rcx, ARG(3)
	movq	%r8, ARG(4)
	movq	%r9, ARG(5)
	movq	%rsp, %rdi
	call	__SCT__tracecore_enter
	testl	%eax, %eax
	jnz	.Lunusual

.Lcall:
	load_args
	movq	BODY, %r11
	call	tracecore_enter_body
SYM_INNER_LABEL(tracecore_trampoline_return_site, SYM_L_GLOBAL)
	ANNOTATE_NOENDBR
	movq	%rax, ARG(0)
	movq	%rdx, ARG(1)
	leaq	ARG(0), %rdi
	call	__SCT__tracecore_exit
	movq	ARG(0), %rax
	movq	ARG(1), %rdx
	leave
	/* The body has run, so drop its address and return to the function's caller. */
	addq	$8, %rsp
	UNWIND_HINT_FUNC
	RET

.Lunusual:
	js	.Lskip
	movl	%eax, %eax
1:	pushq	PARENT_OFFSET(%rbp, %rax, 8)
	decl	%eax
	jnz	1b
	jmp	.Lcall

.Lskip:
	load_args
	leave
	RET
SYM_FUNC_END(tracecore_trampoline_entry)

/*
 * Jumps to %r11. A function's body does not begin with ENDBR, so under IBT the
 * jump has to be a return. That is always mispredicted, so it is not the default.
 */
SYM_START(tracecore_enter_body, SYM_L_LOCAL, SYM_A_ALIGN)
	cmpb	$0, tracecore_enter_by_return(%rip)
	jne	1f
	JMP_NOSPEC r11
1:	ANNOTATE_INTRA_FUNCTION_CALL
	call	2f
	int3
2:	movq	%r11, (%rsp)
	/* To objtool this is a plain return, as it is in the kernel's retpolines. */
	UNWIND_HINT_FUNC
	RET
SYM_FUNC_END(tracecore_enter_body)
