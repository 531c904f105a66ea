// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * perf drops a CPU's counters when it goes offline, so one that arrives needs a new one.
 * Opening it can take the hotplug lock, so a work item does that, and not the callback.
 */
#include <linux/cpu.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "../uapi/device.h"
#include "counters.h"
#include "hardware.h"

/* Some kernels give the LBR to sampling counters only, so ours has a period of years. */
#define NEVER BIT_ULL(60)

DEFINE_PER_CPU(struct perf_event *, tc_lbr_counter);

static DEFINE_MUTEX(counters_lock);
static struct perf_event_attr attr;
static perf_overflow_handler_t on_overflow;
static enum cpuhp_state hotplug_state;
static struct cpumask arrived;

static void do_nothing(void *unused)
{
}

static void close_counter(unsigned int cpu)
{
	struct perf_event *counter = per_cpu(tc_lbr_counter, cpu);

	if (!counter)
		return;
	WRITE_ONCE(per_cpu(tc_lbr_counter, cpu), NULL);
	/* Its readers are on that CPU, with interrupts off. */
	smp_call_function_single(cpu, do_nothing, NULL, true);
	perf_event_release_kernel(counter);
}

static int explain_refusal(int err)
{
	if (err == -ENOMEM)
		return err;
	if (err == -EBUSY || err == -EACCES)
		return -EUSERS;
	if (err == -EOPNOTSUPP && attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		return -EPROTONOSUPPORT;
	return -ENODEV;
}

static int open_counter(unsigned int cpu)
{
	struct perf_event *counter;

	close_counter(cpu);
	counter = tc_counter_open(&attr, cpu, on_overflow);
	if (IS_ERR(counter))
		return cpu_active(cpu) ? explain_refusal(PTR_ERR(counter)) : 0;
	/* What becomes of a pinned counter that conflicts with an earlier one. */
	if (READ_ONCE(counter->state) == PERF_EVENT_STATE_ERROR) {
		perf_event_release_kernel(counter);
		return -EUSERS;
	}
	WRITE_ONCE(per_cpu(tc_lbr_counter, cpu), counter);
	return 0;
}

static void open_arrived(struct work_struct *work)
{
	unsigned int cpu;

	mutex_lock(&counters_lock);
	for_each_possible_cpu(cpu) {
		if (cpumask_test_and_clear_cpu(cpu, &arrived) && open_counter(cpu))
			pr_notice(KBUILD_MODNAME ": perf refused the LBR of CPU %u\n", cpu);
	}
	mutex_unlock(&counters_lock);
}

static DECLARE_WORK(arrival_work, open_arrived);

static int on_cpu_online(unsigned int cpu)
{
	cpumask_set_cpu(cpu, &arrived);
	schedule_work(&arrival_work);
	return 0;
}

static void describe_counter(u32 filter, u32 hz)
{
	attr = (struct perf_event_attr){
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = hz ?: NEVER,
		.freq = !!hz,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.pinned = true,
		.exclude_user = !(filter & TRACECORE_LBR_USER),
		.exclude_kernel = !(filter & TRACECORE_LBR_KERNEL),
		.exclude_guest = true,
		.branch_sample_type =
			(filter & TRACECORE_LBR_USER ? PERF_SAMPLE_BRANCH_USER : 0) |
			(filter & TRACECORE_LBR_KERNEL ? PERF_SAMPLE_BRANCH_KERNEL : 0) |
			(filter & TRACECORE_LBR_CALL_STACK ? PERF_SAMPLE_BRANCH_CALL_STACK :
							     PERF_SAMPLE_BRANCH_ANY),
	};
}

int tc_lbr_counters_start(u32 filter, u32 hz, perf_overflow_handler_t on_sample)
{
	unsigned int cpu;
	int state, err = 0;

	describe_counter(filter, hz);
	on_overflow = on_sample;
	cpumask_clear(&arrived);
	state = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "trace/tracecore:lbr", on_cpu_online,
					  NULL);
	if (state < 0)
		return state;
	hotplug_state = state;

	mutex_lock(&counters_lock);
	for_each_online_cpu(cpu)
		err = err ?: open_counter(cpu);
	mutex_unlock(&counters_lock);
	if (err)
		tc_lbr_counters_stop();
	return err;
}

void tc_lbr_counters_stop(void)
{
	unsigned int cpu;

	cpuhp_remove_state_nocalls(hotplug_state);
	cancel_work_sync(&arrival_work);
	for_each_possible_cpu(cpu)
		close_counter(cpu);
}
