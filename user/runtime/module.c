// SPDX-License-Identifier: MIT
/* Linked into every executable and shared library, with module_hooks.S: announces it. */
#include <stddef.h>

#include "runtime/exports.h"
#include "runtime/layout.h"

_Static_assert(offsetof(struct tc_module, cells) == TC_MODULE_CELLS, "layout.h");

#pragma GCC visibility push(hidden)
extern const char __ehdr_start[];
extern const char tracecore_module_enter[], tracecore_module_exit[], tracecore_module_tail[];
struct tc_module tracecore_module;
#pragma GCC visibility pop

static void load(void)
{
	tracecore_module.header = (uintptr_t)__ehdr_start;
	tracecore_module.enter_hook = (uintptr_t)tracecore_module_enter;
	tracecore_module.exit_hook = (uintptr_t)tracecore_module_exit;
	tracecore_module.tail_hook = (uintptr_t)tracecore_module_tail;
	tracecore_v1_load(&tracecore_module);
}

static void unload(void)
{
	tracecore_v1_unload(&tracecore_module);
}

/* Before the module's own constructors, and after its destructors. */
__attribute__((used, section(".init_array.00099"))) static void (*constructor)(void) = load;
__attribute__((used, section(".fini_array.00099"))) static void (*destructor)(void) = unload;
