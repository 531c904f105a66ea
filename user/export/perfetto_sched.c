// SPDX-License-Identifier: MIT
/*
 * Threads' histories as the tracepoints from which Perfetto builds its own. They are made from
 * the intervals that `threads` prints, not from the records, so they stay consistent across
 * gaps and filters. A CPU is idle wherever no selected thread is known to run on it.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/executions.h"
#include "base/map.h"
#include "export/perfetto_writer.h"

/* The kernel's values in sched_switch's prev_state. */
enum {
	TASK_RUNNING = 0,
	TASK_SLEEPING = 1,
	TASK_UNINTERRUPTIBLE = 2,
	TASK_STOPPED = 4,
	TASK_DEAD = 16,
};

struct wakeup {
	bool pending;
	uint64_t ns;
	const struct tc_thread *waker; /* NULL if unknown, or an interrupt */
};

struct task {
	char *comm; /* its last, escaped */
	bool selected;
	bool left_runnable; /* its last execution ended so */
	bool has_run;
	uint32_t last_cpu;
	uint64_t left_ns;
	struct wakeup wakeup; /* held until the thread runs, which tells the CPU */
};

struct scheduling {
	struct tc_pf_writer *writer;
	struct tc_window window;
	struct task *tasks; /* by index */
	/* Each CPU's last struct tc_interval, whose end waits to learn who comes next. */
	struct tc_map last_by_cpu;
	uint64_t flows;
};

static struct task *task_of(const struct scheduling *all, const struct tc_thread *thread)
{
	return &all->tasks[thread->index];
}

static void put_tracepoint(struct scheduling *all, uint32_t cpu, Pf__Tracepoint *tracepoint)
{
	Pf__CpuEvent event = TC_PF(Pf__CpuEvent, cpu_event, .cpu = cpu, .tracepoint = tracepoint);

	tc_pf_put(all->writer, &TC_PF_PACKET(.cpu_event = &event));
}

/* Perfetto has no unknown state, so a lane beside the thread says where sleep is a guess. */
static int64_t state_after(const struct tc_interval *execution)
{
	switch (execution->reason & TRACECORE_OUT_MASK) {
	case TRACECORE_OUT_RUNNABLE:
		return TASK_RUNNING;
	case TRACECORE_OUT_UNINTERRUPTIBLE:
		return TASK_UNINTERRUPTIBLE;
	case TRACECORE_OUT_STOPPED:
		return TASK_STOPPED;
	case TRACECORE_OUT_DEAD:
		return TASK_DEAD;
	default:
		return TASK_SLEEPING;
	}
}

/* Either execution may be NULL, for the idle thread. */
static void put_switch(struct scheduling *all, const struct tc_interval *prev,
		       const struct tc_interval *next, uint32_t cpu, uint64_t ns)
{
	const uint32_t tid = prev ? prev->thread->tid : 0;
	Pf__Tracepoint__Switch change =
		TC_PF(Pf__Tracepoint__Switch, tracepoint__switch, .prev_tid = (int32_t)tid,
		      .prev_comm = prev ? task_of(all, prev->thread)->comm : "swapper",
		      .prev_state = prev ? state_after(prev) : TASK_RUNNING,
		      .next_tid = next ? (int32_t)next->thread->tid : 0,
		      .next_comm = next ? task_of(all, next->thread)->comm : "swapper");
	Pf__Tracepoint__Blocked blocked = TC_PF(Pf__Tracepoint__Blocked, tracepoint__blocked,
						.tid = (int32_t)tid, .io_wait = 1);

	put_tracepoint(all, cpu,
		       &TC_PF(Pf__Tracepoint, tracepoint, .timestamp = ns, .tid = tid,
			      .sched_switch = &change));
	if (prev && prev->reason & TRACECORE_OUT_IOWAIT && change.prev_state != TASK_RUNNING)
		put_tracepoint(all, cpu,
			       &TC_PF(Pf__Tracepoint, tracepoint, .timestamp = ns, .tid = tid,
				      .blocked = &blocked));
}

/* Perfetto keeps the order of equal times within a CPU only, which decides the choice of @cpu. */
static void put_waking(struct scheduling *all, const struct tc_thread *thread, uint32_t cpu)
{
	struct task *task = task_of(all, thread);
	const struct wakeup *wakeup = &task->wakeup;
	Pf__Tracepoint__Waking waking = TC_PF(Pf__Tracepoint__Waking, tracepoint__waking,
					      .comm = task->comm, .tid = (int32_t)thread->tid,
					      .target_cpu = (int32_t)cpu);

	put_tracepoint(all, cpu,
		       &TC_PF(Pf__Tracepoint, tracepoint, .timestamp = wakeup->ns,
			      .tid = wakeup->waker ? wakeup->waker->tid : 0, .waking = &waking));
	task->wakeup.pending = false;
}

/* An arrow from the waker's call to where the woken thread runs. */
static void put_flow(struct scheduling *all, const struct wakeup *wakeup,
		     const struct tc_interval *execution)
{
	struct tc_pf_writer *writer = all->writer;
	const uint64_t ns = execution->start_ns;

	if (!wakeup->waker || !task_of(all, wakeup->waker)->selected)
		return;
	all->flows++;
	tc_pf_put_slice(writer, tc_pf_thread_track(writer, wakeup->waker, wakeup->ns), wakeup->ns,
			wakeup->ns,
			&TC_PF(Pf__Event, event, .category = "wakeup", .name = "wakes",
			       .has_flow_from_here = true, .flow_from_here = all->flows));
	tc_pf_put_slice(writer, tc_pf_thread_track(writer, execution->thread, ns), ns, ns,
			&TC_PF(Pf__Event, event, .category = "wakeup", .name = "woken",
			       .has_flow_to_here = true, .flow_to_here = all->flows));
}

/* Returns the execution to switch from at @next's start, or NULL for the idle thread. */
static const struct tc_interval *make_way(struct scheduling *all, const struct tc_interval *last,
					  const struct tc_interval *next)
{
	if (!last->thread)
		return NULL;
	if (last->end_ns >= next->start_ns)
		return last;
	put_switch(all, last, NULL, last->cpu, last->end_ns);
	return NULL;
}

static int take_execution(struct scheduling *all, const struct tc_interval *execution)
{
	struct tc_interval *last = tc_map_get(&all->last_by_cpu, execution->cpu);
	struct task *task = task_of(all, execution->thread);

	if (!last) {
		last = calloc(1, sizeof(*last));
		if (!last || tc_map_put(&all->last_by_cpu, execution->cpu, last)) {
			free(last);
			return tc_pf_fail_memory(all->writer);
		}
	}
	if (task->wakeup.pending) {
		put_flow(all, &task->wakeup, execution);
		put_waking(all, execution->thread, execution->cpu);
	}
	put_switch(all, make_way(all, last, execution), execution, execution->cpu,
		   MAX(execution->start_ns, last->end_ns));
	*last = *execution;
	task->has_run = true;
	task->left_runnable = state_after(execution) == TASK_RUNNING;
	task->left_ns = execution->end_ns;
	task->last_cpu = execution->cpu;
	return 0;
}

/* The thread became runnable as it left its CPU: the wake-up overtook the switch. */
static void wake_at_once(struct scheduling *all, const struct tc_thread *thread)
{
	struct task *task = task_of(all, thread);
	struct tc_interval *last = tc_map_get(&all->last_by_cpu, task->last_cpu);

	if (last->thread == thread) {
		last->reason = TRACECORE_OUT_RUNNABLE;
		task->wakeup.pending = false;
	} else {
		put_waking(all, thread, task->last_cpu);
	}
	task->left_runnable = true;
}

static void take_wait(struct scheduling *all, const struct tc_interval *wait)
{
	struct task *task = task_of(all, wait->thread);

	if (wait->waker) {
		task->wakeup = (struct wakeup){ .pending = true, .ns = wait->end_ns };
		if (wait->wake_context == TRACECORE_IN_TASK)
			task->wakeup.waker = wait->waker;
	} else if (wait->state == TC_STATE_RUNNABLE && !task->left_runnable &&
		   !task->wakeup.pending) {
		task->wakeup = (struct wakeup){ .pending = true, .ns = wait->start_ns };
		if (task->has_run && task->left_ns == wait->start_ns)
			wake_at_once(all, wait->thread);
	}
}

static int take_interval(void *context, const struct tc_interval *interval)
{
	struct scheduling *all = context;
	struct tc_pf_writer *writer = all->writer;
	const struct tc_thread *thread = interval->thread;
	const uint64_t start = interval->start_ns, end = interval->end_ns;

	if (!thread->tid || !task_of(all, thread)->selected ||
	    !tc_window_overlaps(&all->window, start, end))
		return 0;
	tc_pf_thread_track(writer, thread, start);
	if (interval->state == TC_STATE_UNKNOWN)
		tc_pf_put_slice(writer, tc_pf_unknown_track(writer, thread, start), start, end,
				&TC_PF(Pf__Event, event, .category = "sched", .name = "unknown"));
	if (interval->kind != TC_EXECUTION_NONE)
		return take_execution(all, interval) ?: writer->failure;
	take_wait(all, interval);
	return writer->failure;
}

static void finish(struct scheduling *all, const struct tc_decoder *decoder)
{
	for (size_t i = 0; i < all->last_by_cpu.capacity; i++) {
		const struct tc_interval *last = all->last_by_cpu.entries[i].value;

		if (last)
			put_switch(all, last, NULL, last->cpu, last->end_ns);
	}
	for (uint32_t i = 0; i < tc_decoder_nr_threads(decoder); i++)
		if (all->tasks[i].wakeup.pending)
			put_waking(all, tc_decoder_thread(decoder, i), all->tasks[i].last_cpu);
}

/* The next run goes through the threads' earlier names again. */
static int note_threads(struct scheduling *all, const struct tc_export *export)
{
	for (uint32_t i = 0; i < tc_decoder_nr_threads(export->decoder); i++) {
		const struct tc_thread *thread = tc_decoder_thread(export->decoder, i);

		all->tasks[i].selected = tc_filter_thread(export->filter, thread);
		all->tasks[i].comm =
			strdup(tc_pf_text(all->writer, thread->comm, strlen(thread->comm)));
		if (!all->tasks[i].comm)
			return tc_pf_fail_memory(all->writer);
	}
	return 0;
}

int tc_pf_put_scheduling(struct tc_pf_writer *writer)
{
	const struct tc_export *export = writer->export;
	const size_t nr_threads = tc_decoder_nr_threads(export->decoder);
	struct scheduling all = {
		.writer = writer,
		.window = tc_filter_window(export->filter,
					   tc_decoder_totals(export->decoder)->first_ns),
		.tasks = calloc(nr_threads + 1, sizeof(struct task)),
	};
	int ret;

	if (!all.tasks)
		return tc_pf_fail_memory(writer);
	ret = note_threads(&all, export);
	writer->names_in_flux = true;
	if (!ret)
		ret = tc_executions_run(export->trace, export->decoder, take_interval, &all,
					writer->error);
	writer->names_in_flux = false;
	if (!ret)
		finish(&all, export->decoder);
	tc_map_clear(&all.last_by_cpu, free);
	for (size_t i = 0; i < nr_threads; i++)
		free(all.tasks[i].comm);
	free(all.tasks);
	return ret;
}
