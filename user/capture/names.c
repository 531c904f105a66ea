// SPDX-License-Identifier: MIT
#include "capture/names.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define IRQ_DIRECTORY "/sys/kernel/irq"

static const char *const syscalls_64[TRACECORE_NR_SYSCALLS] = {
#include "syscalls_64.inc"
};

static const char *const syscalls_32[TRACECORE_NR_SYSCALLS] = {
#include "syscalls_32.inc"
};

/* Newer than the oldest headers that we build with. Both ABIs number these alike. */
static const char *const recent_syscalls[TRACECORE_NR_SYSCALLS] = {
	[451] = "cachestat",	     [452] = "fchmodat2",	 [453] = "map_shadow_stack",
	[454] = "futex_wake",	     [455] = "futex_wait",	 [456] = "futex_requeue",
	[457] = "statmount",	     [458] = "listmount",	 [459] = "lsm_get_self_attr",
	[460] = "lsm_set_self_attr", [461] = "lsm_list_modules", [462] = "mseal",
};

/* Only x86-64 has this one, under a number that i386 has long used. */
#define NR_URETPROBE 335

static const char *const softirqs[] = {
	"softirq_hi",	    "softirq_timer",   "softirq_net_tx", "softirq_net_rx",  "softirq_block",
	"softirq_irq_poll", "softirq_tasklet", "softirq_sched",	 "softirq_hrtimer", "softirq_rcu",
};

static const char *const vectors[TRACECORE_NR_VECTORS] = {
	[TRACECORE_VECTOR_LOCAL_TIMER] = "local_timer",
	[TRACECORE_VECTOR_RESCHEDULE] = "reschedule",
	[TRACECORE_VECTOR_CALL_FUNCTION] = "call_function",
	[TRACECORE_VECTOR_CALL_FUNCTION_SINGLE] = "call_function_single",
	[TRACECORE_VECTOR_IRQ_WORK] = "irq_work",
	[TRACECORE_VECTOR_PLATFORM_IPI] = "x86_platform_ipi",
	[TRACECORE_VECTOR_THERMAL] = "thermal_apic",
};

struct names {
	TC_ARRAY(struct tc_trace_name) list; /* owns its strings */
	bool out_of_memory;
};

static void add(struct names *names, uint32_t id, enum tc_layer layer, const char *text)
{
	char *copy = strdup(text);
	const struct tc_trace_name name = { .id = id, .layer = layer, .name = copy };

	if (!copy || tc_array_push(&names->list, name)) {
		names->out_of_memory = true;
		free(copy);
	}
}

const char *tc_names_syscall(uint32_t id)
{
	const bool ia32 = id >= TRACECORE_ID_SYSCALL_IA32;
	const uint32_t nr = id - (ia32 ? TRACECORE_ID_SYSCALL_IA32 : TRACECORE_ID_SYSCALL);
	const char *name;

	if (nr >= TRACECORE_NR_SYSCALLS)
		return NULL;
	name = (ia32 ? syscalls_32 : syscalls_64)[nr] ?: recent_syscalls[nr];
	return !name && nr == NR_URETPROBE ? "uretprobe" : name;
}

static void add_syscalls(struct names *names, uint32_t first_id)
{
	for (uint32_t nr = 0; nr < TRACECORE_NR_SYSCALLS - 1; nr++) {
		const char *name = tc_names_syscall(first_id + nr);
		char numbered[32];

		if (!name) {
			snprintf(numbered, sizeof(numbered), "syscall_%u", nr);
			name = numbered;
		}
		add(names, first_id + nr, TC_LAYER_SYSCALL, name);
	}
	add(names, first_id + TRACECORE_NR_SYSCALLS - 1, TC_LAYER_SYSCALL, "syscall_invalid");
}

static void add_device_irq(struct names *names, uint32_t irq)
{
	char path[64], name[256] = "";
	FILE *actions;

	snprintf(path, sizeof(path), IRQ_DIRECTORY "/%u/actions", irq);
	actions = fopen(path, "re");
	if (actions) {
		if (fgets(name, sizeof(name), actions))
			*strchrnul(name, '\n') = '\0';
		fclose(actions);
	}
	if (!*name)
		snprintf(name, sizeof(name), "irq_%u", irq);
	add(names, TRACECORE_ID_IRQ + irq, TC_LAYER_IRQ, name);
}

static void add_irqs(struct names *names)
{
	struct dirent **entries = NULL;
	const int count = scandir(IRQ_DIRECTORY, &entries, NULL, versionsort);

	for (uint32_t i = 0; i < TC_ARRAY_SIZE(softirqs); i++)
		add(names, TRACECORE_ID_SOFTIRQ + i, TC_LAYER_IRQ, softirqs[i]);
	for (uint32_t i = 0; i < TC_ARRAY_SIZE(vectors); i++)
		add(names, TRACECORE_ID_VECTOR + i, TC_LAYER_IRQ, vectors[i]);
	for (int i = 0; i < count; i++) {
		char *end;
		const unsigned long irq = strtoul(entries[i]->d_name, &end, 10);

		if (!*end && irq < TRACECORE_NR_IRQS - 1)
			add_device_irq(names, irq);
		free(entries[i]);
	}
	free((void *)entries);
	add(names, TRACECORE_ID_IRQ + TRACECORE_NR_IRQS - 1, TC_LAYER_IRQ, "irq_other");
}

int tc_names_write_events(struct tc_trace_writer *writer, uint32_t events, struct tc_error *error)
{
	struct names names = { 0 };
	int result = 0;

	if (events & TC_EVENTS_SYSCALL) {
		add_syscalls(&names, TRACECORE_ID_SYSCALL);
		add_syscalls(&names, TRACECORE_ID_SYSCALL_IA32);
	}
	if (events & TC_EVENTS_IRQ)
		add_irqs(&names);

	if (names.out_of_memory)
		result = tc_fail_memory(error);
	else if (names.list.count)
		result = tc_trace_write_names(writer, TC_IMAGE_KERNEL, names.list.items,
					      names.list.count, error);
	for (size_t i = 0; i < names.list.count; i++)
		free((void *)names.list.items[i].name);
	free(names.list.items);
	return result;
}
