// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Syscalls, of the x86-64, x32 and i386 tables. */
#include <asm/syscall.h>
#include <asm/unistd.h>
#include <linux/compat.h>

#include "probes.h"
#include "record.h"
#include "sources.h"

static __always_inline u32 syscall_id(u32 number)
{
	const u32 table = in_ia32_syscall() ? TRACECORE_ID_SYSCALL_IA32 : TRACECORE_ID_SYSCALL;

	return table + min_t(u32, number & ~__X32_SYSCALL_BIT, TRACECORE_NR_SYSCALLS - 1);
}

static void on_enter(void *data, struct pt_regs *regs, long number)
{
	tc_record_call(TRACECORE_ENTER, syscall_id(number));
}

static void on_exit(void *data, struct pt_regs *regs, long result)
{
	tc_record_call(TRACECORE_EXIT, syscall_id(syscall_get_nr(current, regs)));
}

static struct tc_probe probes[] = {
	{ "sys_enter", on_enter },
	{ "sys_exit", on_exit },
};

static int attach(const struct tc_config *config)
{
	if (!(config->start.events & TRACECORE_EVENTS_SYSCALL))
		return 0;
	return tc_probes_attach(probes, ARRAY_SIZE(probes));
}

static void detach(void)
{
	tc_probes_detach(probes, ARRAY_SIZE(probes));
}

const struct tc_source tc_source_syscall = { attach, detach };
