/* SPDX-License-Identifier: MIT */
/*
 * The hooks' fast paths, and the way to the slow path in calls.c.
 *
 * Each is one restartable sequence whose last instruction stores the block's state.
 * The kernel aborts it before a signal handler or another CPU can run this thread, so
 * handlers are recorded too. Anything unusual, an abort included, goes to C.
 *
 * A module's hook (module_hooks.S) has pushed %r11. All registers are preserved: a
 * site may be in a function of any calling convention, or before a tail call.
 */
#include "runtime/layout.h"

#define RSEQ_SIGNATURE	0x53053053	/* the one that glibc registers */
#define CONTROL(field)	tc_control + field(%rip)
#define FRAME(field)	TC_THREAD_FRAMES + field(%r11, %rdx)

/* After save_scratch. The address of RETURN_SLOT is a frame's key. */
#define SITE		48(%rsp)
#define RETURN_SLOT	56(%rsp)

.macro save register
	push	%\register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %\register, 0
.endm

.macro restore register
	pop	%\register
	.cfi_adjust_cfa_offset -8
	.cfi_restore %\register
.endm

.macro begin_hook name
	.globl	\name
	.type	\name, @function
	.p2align 6
\name:
	.cfi_startproc
	.cfi_def_cfa_offset 16
	.cfi_offset %r11, -16
	endbr64
	.irp register, rax, rcx, rdx, rsi, rdi
	save	\register
	.endr
.endm

.macro return_from_hook
	.cfi_remember_state
	.irp register, rdi, rsi, rdx, rcx, rax, r11
	restore	\register
	.endr
	ret
	.cfi_restore_state
.endm

.macro end_function name
	.cfi_endproc
	.size	\name, . - \name
.endm

/* Uses %rax and \offset, which is left holding the rseq area's offset from %fs. */
.macro begin_sequence name, offset
	.pushsection .data.rel.ro, "aw"
	.p2align 5
.L\name\()_descriptor:
	.long	0, 0
	.quad	.L\name\()_start, .L\name\()_end - .L\name\()_start, .L\name\()_abort
	.popsection
	mov	tc_rseq_offset(%rip), \offset
	lea	.L\name\()_descriptor(%rip), %rax
	mov	%rax, %fs:TC_RSEQ_CS(\offset)
.L\name\()_start:
.endm

.macro abort_label name
	.byte	0x0f, 0xb9, 0x3d	/* with the signature, one ud1 */
	.long	RSEQ_SIGNATURE
.L\name\()_abort:
.endm

/* Leaves the thread in %r11, its block in %rsi, the state in %rcx and the TSC in %rax. */
.macro begin_event name
	mov	tc_self@gottpoff(%rip), %r11
	mov	%fs:(%r11), %r11
	begin_sequence \name, %rsi
	rdtsc
	cmp	TC_THREAD_TSC_HIGH(%r11), %edx
	jne	.L\name\()_abort
	mov	CONTROL(TC_CONTROL_SESSION), %edx
	cmp	TC_THREAD_ARMED(%r11), %edx
	jne	.L\name\()_abort
	mov	%fs:TC_RSEQ_CPU(%rsi), %edx
	cmp	TC_THREAD_CPU(%r11), %edx
	jne	.L\name\()_abort
	mov	TC_THREAD_BLOCK(%r11), %rsi
	mov	TC_BLOCK_STATE(%rsi), %rcx
.endm

/* Makes FRAME() the top frame. */
.macro find_top_frame
	mov	%ecx, %edx
	shr	$TC_DEPTH_SHIFT, %edx
	shl	$TC_FRAME_SHIFT, %edx
.endm

/* Leaves the position in %rdx. */
.macro need_room name
	movzwl	%cx, %edx
	cmp	TC_THREAD_BLOCK_WORDS(%r11), %edx
	jae	.L\name\()_abort
.endm

	.text

/* %r11 holds the module's cells. */
begin_hook tracecore_v1_enter
	mov	SITE, %rdi
	and	$-4, %rdi
	mov	(%rdi, %r11), %edi
	shl	$32, %rdi
	jz	.Lenter_end
	js	.Lenter_abort		/* TC_CELL_WATCHED */
	begin_event enter
	need_room enter
	or	%rdi, %rax
	mov	%rax, (%rsi, %rdx, 8)
	cmp	$TC_DEPTH_MAX << TC_DEPTH_SHIFT, %ecx
	jae	.Lenter_abort
	find_top_frame
	/* A frame at or below this one was left without an exit. */
	lea	RETURN_SLOT, %rax
	cmp	FRAME(TC_FRAME_KEY), %rax
	jae	.Lenter_abort
	mov	%rax, (1 << TC_FRAME_SHIFT) + FRAME(TC_FRAME_KEY)
	mov	%rdi, (1 << TC_FRAME_SHIFT) + FRAME(TC_FRAME_WORD)
	add	$(1 << TC_DEPTH_SHIFT) + 1, %rcx
	mov	%rcx, TC_BLOCK_STATE(%rsi)
.Lenter_end:
	return_from_hook
	abort_label enter
	mov	$TC_HOOK_ENTER, %edi
	jmp	slow_path
end_function tracecore_v1_enter

begin_hook tracecore_v1_exit
	begin_event exit
	find_top_frame
	lea	RETURN_SLOT, %rdi
	cmp	FRAME(TC_FRAME_KEY), %rdi
	jne	.Lexit_abort
	or	FRAME(TC_FRAME_WORD), %rax
	need_room exit
	/* One comparison says: the last word is an enter, of this function, and recent. */
	mov	%rax, %rdi
	sub	-8(%rsi, %rdx, 8), %rdi
	cmp	CONTROL(TC_CONTROL_THRESHOLD), %rdi
	jae	1f
	add	.Lrewind(%rip), %rcx
	jmp	2f
1:	add	.Lenter_to_exit(%rip), %rax
	mov	%rax, (%rsi, %rdx, 8)
	add	$1 - (1 << TC_DEPTH_SHIFT), %rcx
2:	mov	%rcx, TC_BLOCK_STATE(%rsi)
.Lexit_end:
	return_from_hook
	abort_label exit
	mov	$TC_HOOK_EXIT, %edi
	jmp	slow_path
end_function tracecore_v1_exit

begin_hook tracecore_v1_tail
	mov	$TC_HOOK_TAIL, %edi
/* Completes a struct tc_registers on the stack, and calls tc_hook_slow(%edi, it). */
slow_path:
	.irp register, r8, r9, r10, r12, r13, r14, r15, rbp, rbx
	save	\register
	.endr
	mov	%rsp, %rbx
	.cfi_def_cfa_register %rbx
	mov	%rsp, %rsi
	and	$-16, %rsp
	call	tc_hook_slow
	mov	%rbx, %rsp
	.cfi_def_cfa_register %rsp
	.irp register, rbx, rbp, r15, r14, r13, r12, r10, r9, r8
	restore	\register
	.endr
	return_from_hook
end_function tracecore_v1_tail

/* int tc_commit_rseq(struct tc_thread *, const struct tc_commit *); see ring.h. */
	.globl	tc_commit_rseq
	.hidden	tc_commit_rseq
	.type	tc_commit_rseq, @function
tc_commit_rseq:
	.cfi_startproc
	mov	%rsi, %r8
	begin_sequence commit, %rdx
	mov	TC_THREAD_BLOCK(%rdi), %rax
	cmp	TC_COMMIT_BLOCK(%r8), %rax
	jne	3f
	mov	TC_BLOCK_STATE(%rax), %rax
	cmp	TC_COMMIT_STATE(%r8), %rax
	jne	3f
	mov	TC_COMMIT_STORES(%r8), %r9
	mov	TC_COMMIT_NR_STORES(%r8), %r10
1:	mov	(%r9), %rdx
	mov	8(%r9), %rax
	dec	%r10
	jz	2f
	mov	%rax, (%rdx)
	add	$16, %r9
	jmp	1b
2:	mov	TC_COMMIT_DATA_SIZE(%r8), %rcx
	jrcxz	4f
	mov	TC_COMMIT_DATA(%r8), %rsi
	mov	TC_COMMIT_DATA_TO(%r8), %rdi
	rep movsb
4:	mov	%rax, (%rdx)
.Lcommit_end:
	mov	$TC_COMMIT_DONE, %eax
	ret
3:	mov	$TC_COMMIT_STALE, %eax
	ret
	abort_label commit
	mov	$TC_COMMIT_ABORTED, %eax
	ret
end_function tc_commit_rseq

	.section .rodata
	.p2align 3
.Lenter_to_exit:
	.quad	1 << 61
/* One more rewound call, one frame and one word fewer. */
.Lrewind:
	.quad	(1 << 32) - (1 << TC_DEPTH_SHIFT) - 1

	.section .note.GNU-stack, "", @progbits
