/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * All kernel drift. The other files are written for the newest supported kernel;
 * Kbuild force-includes this one and defines TC_HAVE_* from the kernel's headers.
 */
#ifndef TRACECORE_COMPAT_H
#define TRACECORE_COMPAT_H

#ifndef CONFIG_X86_64
#error "tracecore needs x86-64"
#endif
#ifndef CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS
#error "tracecore needs CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS"
#endif

#ifdef __ASSEMBLY__

#include <asm/nospec-branch.h>

/* 6.2 added call depth tracking. */
#ifndef CALL_DEPTH_ACCOUNT
#define CALL_DEPTH_ACCOUNT
#endif

#else

#include <linux/ftrace.h>
#include <linux/mm.h>

/* 6.4 gave the _multi functions the names of the single-function ones that it removed. */
#ifdef TC_HAVE_DIRECT_MULTI
#define register_ftrace_direct register_ftrace_direct_multi
#define unregister_ftrace_direct(ops, addr, free_filters) unregister_ftrace_direct_multi(ops, addr)
/*
 * These kernels double their table of direct calls after 65, 129, 257... entries, and
 * free only one old table for each registration. So a batch spans one doubling. Past
 * 8192 entries the table stops growing, and is copied and leaked for each new one.
 */
#define tc_direct_batch_size(done) ((done) ? (done)-1 : 65u)
#define TC_FUNCTIONS_MAX 8192u
#else
#define TC_FUNCTIONS_MAX (1u << 18)
#define tc_direct_batch_size(done) TC_FUNCTIONS_MAX
#endif

/* 6.3 made vm_flags private. */
#ifndef TC_HAVE_VM_FLAGS_MOD
static inline void vm_flags_mod(struct vm_area_struct *vma, vm_flags_t set, vm_flags_t clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#endif /* __ASSEMBLY__ */
#endif /* TRACECORE_COMPAT_H */
