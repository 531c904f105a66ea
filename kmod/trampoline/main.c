// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Connects the trampoline to tracecore.ko. It has no exit function, so it stays loaded. */
#include <asm/cpufeature.h>
#include <linux/module.h>
#include <linux/rcupdate.h>
#include <linux/static_call.h>

#include "trampoline.h"

static_assert(offsetof(struct tracecore_frame, bp) == TRACECORE_FRAME_LOCALS);

/* Shared with entry.S. */
void tracecore_trampoline_entry(void);
extern const char tracecore_trampoline_return_site[];
extern bool tracecore_enter_by_return;

bool tracecore_enter_by_return __read_mostly;
module_param_named(enter_by_return, tracecore_enter_by_return, bool, 0400);
MODULE_PARM_DESC(enter_by_return, "Enter functions the way that IBT needs, even without IBT");

static int skip(struct tracecore_frame *frame)
{
	return TRACECORE_SKIP;
}

static void ignore(struct tracecore_frame *frame)
{
}

DECLARE_STATIC_CALL(tracecore_enter, skip);
DEFINE_STATIC_CALL(tracecore_enter, skip);
DECLARE_STATIC_CALL(tracecore_exit, ignore);
DEFINE_STATIC_CALL(tracecore_exit, ignore);

static void connect(tracecore_enter_fn *enter, tracecore_exit_fn *exit)
{
	static_call_update(tracecore_exit, exit);
	static_call_update(tracecore_enter, enter);
}

static void disconnect(void)
{
	static_call_update(tracecore_enter, skip);
	static_call_update(tracecore_exit, ignore);
	/* For tasks that were preempted in a handler, and then for idle CPUs. */
	synchronize_rcu_tasks();
	synchronize_rcu_tasks_rude();
}

static u32 next_generation(void)
{
	static atomic_t generation;

	return atomic_inc_return(&generation);
}

const struct tracecore_trampoline tracecore_trampoline_v1 = {
	.entry = (unsigned long)tracecore_trampoline_entry,
	.return_site = (unsigned long)tracecore_trampoline_return_site,
	.connect = connect,
	.disconnect = disconnect,
	.next_generation = next_generation,
};
EXPORT_SYMBOL_GPL(tracecore_trampoline_v1);

static int __init trampoline_init(void)
{
	if (cpu_feature_enabled(X86_FEATURE_IBT))
		tracecore_enter_by_return = true;
	return 0;
}
module_init(trampoline_init);

MODULE_DESCRIPTION("tracecore's function trampoline");
MODULE_LICENSE("Dual MIT/GPL");
