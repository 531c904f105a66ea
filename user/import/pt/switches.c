// SPDX-License-Identifier: MIT
/* Pairs each CPU's switch records into executions. Any record may be missing. */
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdlib.h>

#include "base/order.h"
#include "import/pt/reader.h"

/* The kernel's word for the pid and tid of a thread that has been reaped. */
#define REAPED UINT32_MAX

struct cpu {
	uint64_t tsc;	/* of its latest record, or 0 */
	size_t running; /* an execution's index, while @busy */
	bool busy;
	bool awaits_switch; /* tracing began, which is logged just before the switch to a thread */
};

enum tc_pt_switch_kind tc_pt_switch_kind_of(uint16_t misc)
{
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return TC_PT_SWITCH_IN;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? TC_PT_SWITCH_PREEMPTED :
							    TC_PT_SWITCH_OUT;
}

static struct cpu *get_cpu(struct tc_pt_reader *reader, uint32_t id)
{
	struct cpu *cpu = tc_map_get(&reader->cpus, id);

	if (cpu)
		return cpu;
	cpu = calloc(1, sizeof(*cpu));
	if (cpu && tc_map_put(&reader->cpus, id, cpu)) {
		free(cpu);
		return NULL;
	}
	return cpu;
}

/* Starts the record's thread, and bounds the execution of any that was not seen to leave. */
static int begin(struct tc_pt_reader *reader, struct cpu *cpu, const struct tc_pt_switch *record,
		 uint64_t tsc, bool has_start)
{
	struct tc_pt_capture *capture = reader->capture;
	struct tc_pt_execution execution = {
		.start = tsc, .end = UINT64_MAX, .cpu = record->cpu, .has_start = has_start
	};
	const int ret = tc_pt_reader_thread(reader, record->pid, record->tid, record->cpu,
					    &execution.thread);

	if (ret)
		return ret;
	if (cpu->busy)
		capture->executions.items[cpu->running].end = tsc > cpu->tsc ? tsc - 1 : tsc;
	if (!has_start)
		execution.start = cpu->tsc + (cpu->tsc && tsc > cpu->tsc);
	cpu->busy = true;
	cpu->running = capture->executions.count;
	return tc_array_push(&capture->executions, execution) ? tc_fail_memory(reader->error) : 0;
}

static bool is_running(const struct tc_pt_capture *capture, const struct cpu *cpu, uint32_t tid)
{
	return cpu->busy &&
	       capture->threads.items[capture->executions.items[cpu->running].thread].tid == tid;
}

static int take_out(struct tc_pt_reader *reader, struct cpu *cpu, const struct tc_pt_switch *record,
		    uint64_t tsc)
{
	struct tc_pt_execution *execution;

	if (!is_running(reader->capture, cpu, record->tid) &&
	    !(cpu->busy && record->tid == REAPED)) {
		const int ret = begin(reader, cpu, record, tsc, false);

		if (ret)
			return ret;
	}
	execution = &reader->capture->executions.items[cpu->running];
	execution->end = tsc;
	execution->has_end = true;
	execution->preempted = record->kind == TC_PT_SWITCH_PREEMPTED;
	cpu->busy = false;
	return 0;
}

int tc_pt_switches_take(struct tc_pt_reader *reader, const struct tc_pt_switch *record)
{
	const uint64_t tsc = tc_pt_clock_tsc(&reader->capture->clock, record->ns);
	const bool tracing = record->kind == TC_PT_SWITCH_TRACING;
	struct cpu *cpu = get_cpu(reader, record->cpu);
	bool running;
	int ret = 0;

	if (!cpu)
		return tc_fail_memory(reader->error);
	if (tsc < cpu->tsc) {
		reader->nr_disordered++;
		return 0;
	}
	running = is_running(reader->capture, cpu, record->tid);
	if (tracing && running)
		return 0;
	if (!tracing && record->kind != TC_PT_SWITCH_IN)
		ret = take_out(reader, cpu, record, tsc);
	else if (!running || !cpu->awaits_switch)
		ret = begin(reader, cpu, record, tsc, true);
	cpu->awaits_switch = tracing;
	cpu->tsc = tsc;
	return ret;
}

static int compare_executions(const void *a, const void *b)
{
	const struct tc_pt_execution *left = a, *right = b;

	if (left->cpu != right->cpu)
		return left->cpu < right->cpu ? -1 : 1;
	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;
	return TC_ORDER(left->end, right->end);
}

void tc_pt_switches_finish(struct tc_pt_reader *reader)
{
	struct tc_pt_capture *capture = reader->capture;

	if (reader->nr_disordered)
		tc_import_problem(
			reader->import,
			"switch records skipped because their time runs backwards: %" PRIu64,
			reader->nr_disordered);
	if (capture->executions.count)
		qsort(capture->executions.items, capture->executions.count,
		      sizeof(capture->executions.items[0]), compare_executions);
}
