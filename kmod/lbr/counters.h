/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Our claim on the LBR: a pinned perf counter with a branch stack on each CPU. perf then
 * programs the filter, arbitrates with its other users and KVM, and restores the registers.
 */
#ifndef TRACECORE_LBR_COUNTERS_H
#define TRACECORE_LBR_COUNTERS_H

#include <linux/percpu.h>
#include <linux/perf_event.h>

DECLARE_PER_CPU(struct perf_event *, tc_lbr_counter);

/* @filter is TRACECORE_LBR_* bits. @on_sample runs @hz times a second on each CPU, in an NMI. */
int tc_lbr_counters_start(u32 filter, u32 hz, perf_overflow_handler_t on_sample);
void tc_lbr_counters_stop(void);

/* Whether this CPU's LBR is ours to read. Interrupts are off. */
static __always_inline bool tc_lbr_counter_active(void)
{
	const struct perf_event *counter = this_cpu_read(tc_lbr_counter);

	return likely(counter) && likely(READ_ONCE(counter->state) == PERF_EVENT_STATE_ACTIVE);
}

#endif /* TRACECORE_LBR_COUNTERS_H */
