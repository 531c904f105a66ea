// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Syscalls, of the x86-64, x32 and i386 tables. */
#include <asm/syscall.h>
#include <asm/unistd.h>
#include <linux/compat.h>
#include <linux/log2.h>
#include <linux/threads.h>
#include <linux/vmalloc.h>

#include "lbr/lbr.h"
#include "probes.h"
#include "record.h"
#include "sources.h"
#include "watch.h"

#define NR_IDS (TRACECORE_ID_SYSCALL_IA32 + TRACECORE_NR_SYSCALLS)

static bool watched[NR_IDS] __read_mostly;

#define ID_BITS order_base_2(NR_IDS)

/* By tid, a watched syscall's id below its first TSC, or 0. A task has nowhere else to keep it. */
static u64 *began;

/*
 * Some syscalls never exit, as exit_group, and some exits have no enter, as clone's in the
 * child, which may have a dead task's tid. The id keeps the one from ending the other.
 */
static void time_call(enum tracecore_kind kind, u32 id)
{
	u64 *start = &began[current->pid];
	const u64 now = rdtsc();
	const u64 stamp = now << ID_BITS | id;

	if (kind == TRACECORE_EXIT && *start && !((stamp ^ *start) & (BIT_ULL(ID_BITS) - 1)))
		tc_watch_call_ended(id, now - ((s64)(stamp - *start) >> ID_BITS));
	*start = kind == TRACECORE_ENTER ? stamp : 0;
}

static noinline void record_unusual(enum tracecore_kind kind, u32 number)
{
	const u32 table = in_ia32_syscall() ? TRACECORE_ID_SYSCALL_IA32 : TRACECORE_ID_SYSCALL;
	const u32 id = table + min_t(u32, number & ~__X32_SYSCALL_BIT, TRACECORE_NR_SYSCALLS - 1);
	const bool may_fire = kind == TRACECORE_EXIT && watched[id];
	const struct tc_lbr_pause pause = tc_lbr_pause(may_fire ? BIT(TRACECORE_AT_TRIGGER) : 0);
	unsigned long flags;
	struct tc_cpu *cpu = tc_record_begin_calls(&flags, 1);

	if (cpu) {
		tc_record_put_call(cpu, kind, id);
		if (watched[id])
			time_call(kind, id);
		tc_record_end(cpu, flags);
	}
	tc_lbr_resume(pause);
}

static __always_inline void record(enum tracecore_kind kind, u32 number)
{
	if (unlikely(number >= TRACECORE_NR_SYSCALLS || in_ia32_syscall() || watched[number]))
		record_unusual(kind, number);
	else
		tc_record_call(kind, TRACECORE_ID_SYSCALL + number);
}

static void on_enter(void *data, struct pt_regs *regs, long number)
{
	record(TRACECORE_ENTER, number);
}

static void on_exit(void *data, struct pt_regs *regs, long result)
{
	record(TRACECORE_EXIT, syscall_get_nr(current, regs));
}

static struct tc_probe probes[] = {
	{ "sys_enter", on_enter },
	{ "sys_exit", on_exit },
};

static void detach(void)
{
	tc_probes_detach(probes, ARRAY_SIZE(probes));
	/* Only writers use it, and there are none. */
	vfree(began);
	began = NULL;
}

static int attach(const struct tc_config *config)
{
	bool any_watched = false;
	int err;

	if (!(config->start.events & TRACECORE_EVENTS_SYSCALL))
		return 0;
	for (u32 id = 0; id < NR_IDS; id++) {
		watched[id] = tc_watch_covers(id);
		any_watched |= watched[id];
	}
	if (any_watched) {
		began = vzalloc(PID_MAX_LIMIT * sizeof(*began));
		if (!began)
			return -ENOMEM;
	}
	err = tc_probes_attach(probes, ARRAY_SIZE(probes));
	if (err)
		detach();
	return err;
}

const struct tc_source tc_source_syscall = { attach, detach };
