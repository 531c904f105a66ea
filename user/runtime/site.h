/* SPDX-License-Identifier: MIT */
/* What the slow path can tell from the code around a hook's site. */
#ifndef TC_RUNTIME_SITE_H
#define TC_RUNTIME_SITE_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* The stack, as hooks.S leaves it. */
struct tc_registers {
	uint64_t rbx, rbp, r15, r14, r13, r12, r10, r9, r8, rdi, rsi, rdx, rcx, rax, r11;
	const uint8_t *site;	 /* the instruction after the hook's call */
	uint64_t return_address; /* the function's */
};

/* The cell of the call that returns to @site, or 0. */
uint32_t tc_site_cell(const uint8_t *site);

/* Does the tail call at the site go to a function whose entry is being recorded? */
bool tc_site_jumps_to_traced(const struct tc_registers *registers);

/* Called by hooks.S. @hook is a TC_HOOK_*. */
void tc_hook_slow(int hook, const struct tc_registers *registers);

#pragma GCC visibility pop

#endif /* TC_RUNTIME_SITE_H */
