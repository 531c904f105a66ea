/* SPDX-License-Identifier: MIT */
/*
 * The code that `tracectl cc` links into every executable and shared library. Sites
 * reach only 2 GB, and the runtime may be further away, so they call these.
 */
#include "runtime/layout.h"

#define CLONE_VM	0x100
#define CLONE_VFORK	0x4000
#define CLONE_SETTLS	0x80000

.macro begin_function name
	.globl	\name
	.hidden	\name
	.type	\name, @function
\name:
	.cfi_startproc
.endm

.macro end_function name
	.cfi_endproc
	.size	\name, . - \name
.endm

.macro hook kind, load_cells=0
	.balign	TC_HOOK_SIZE
begin_function tracecore_module_\kind
	push	%r11
	.cfi_adjust_cfa_offset 8
	.if \load_cells
	mov	tracecore_module + TC_MODULE_CELLS(%rip), %r11
	.endif
	jmp	*tracecore_v1_\kind@GOTPCREL(%rip)
	.org	tracecore_module_\kind + TC_HOOK_LABEL, 0xcc
	.quad	TC_HOOK_MAGIC
	.quad	tracecore_module - .
end_function tracecore_module_\kind
.endm

	.text

hook enter, load_cells=1
hook exit
hook tail

/*
 * The linker sends the module's vfork() and clone() here. Their child may run with this
 * thread's memory and thread pointer, and must not be taken for it. These end in a jump,
 * since vfork() returns twice.
 */
begin_function __wrap_vfork
	endbr64
	push	%rax
	.cfi_adjust_cfa_offset 8
	xor	%edi, %edi
	call	*tracecore_v1_share_thread@GOTPCREL(%rip)
	pop	%rax
	.cfi_adjust_cfa_offset -8
	jmp	*__real_vfork@GOTPCREL(%rip)
end_function __wrap_vfork

begin_function __wrap_clone
	endbr64
	mov	%edx, %eax
	and	$CLONE_VM | CLONE_SETTLS, %eax
	cmp	$CLONE_VM, %eax
	jne	1f
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax
	push	%\register
	.cfi_adjust_cfa_offset 8
	.endr
	xor	%edi, %edi
	test	$CLONE_VFORK, %edx
	setz	%dil
	call	*tracecore_v1_share_thread@GOTPCREL(%rip)
	.irp register, rax, r9, r8, rcx, rdx, rsi, rdi
	pop	%\register
	.cfi_adjust_cfa_offset -8
	.endr
1:	jmp	*__real_clone@GOTPCREL(%rip)
end_function __wrap_clone

	.section .note.GNU-stack, "", @progbits
