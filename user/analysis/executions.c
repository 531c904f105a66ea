// SPDX-License-Identifier: MIT
#include "analysis/executions.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/map.h"

struct cpu {
	uint32_t id;
	const struct tc_thread *thread;	 /* switched in, and not yet out; or NULL */
	const struct tc_thread *witness; /* seen here while there has been no switch */
	uint64_t since;			 /* its last switch, or where its history (re)starts */
	bool has_switched;
	bool unbroken; /* no switch can be missing after @since, as none is known before it */
	bool silent;   /* its history may have ended early */
};

struct history {
	/* Since its last execution. The thread is NULL before the first record about it. */
	struct tc_interval wait;
	struct cpu *cpu; /* that it is switched in on, or NULL */
	uint64_t told_until;
	bool woken_early; /* while it was still on its CPU */
	bool dead;
};

struct tc_executions {
	tc_interval_visitor *visit;
	void *context;
	struct tc_error *error;
	uint64_t first_ns;
	uint64_t lost_until; /* the end of the latest gap in any CPU */
	uint32_t nr_silent;
	struct tc_map cpu_by_id;
	TC_ARRAY(struct cpu *) cpus;
	TC_ARRAY(struct history) threads; /* by index */
};

static uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static struct cpu *get_cpu(struct tc_executions *all, uint32_t id)
{
	struct cpu *cpu = tc_map_get(&all->cpu_by_id, id);

	if (cpu)
		return cpu;
	cpu = malloc(sizeof(*cpu));
	if (!cpu || tc_array_push(&all->cpus, cpu)) {
		free(cpu);
		return NULL;
	}
	*cpu = (struct cpu){ .id = id, .since = all->first_ns, .unbroken = true };
	return tc_map_put(&all->cpu_by_id, id, cpu) ? NULL : cpu;
}

/* This may move the other threads' histories. */
static struct history *get_history(struct tc_executions *all, const struct tc_thread *thread)
{
	if (tc_array_reserve(&all->threads, (size_t)thread->index + 1))
		return NULL;
	return &all->threads.items[thread->index];
}

static int tell(struct tc_executions *all, struct history *history, struct tc_interval *interval)
{
	interval->start_ns = later(interval->start_ns, history->told_until);
	interval->end_ns = later(interval->end_ns, interval->start_ns);
	history->told_until = interval->end_ns;
	return all->visit(all->context, interval);
}

static void begin_wait(struct history *history, const struct tc_thread *thread,
		       enum tc_thread_state state, uint64_t ns, uint16_t reason)
{
	history->wait = (struct tc_interval){
		.thread = thread, .state = state, .start_ns = ns, .reason = reason
	};
}

static int end_wait(struct tc_executions *all, struct history *history, uint64_t ns)
{
	struct tc_interval *wait = &history->wait;

	if (!wait->thread || !wait->thread->tid || history->dead || ns <= wait->start_ns)
		return 0;
	/* It may have been woken, and have run, on a CPU whose records are missing. */
	if (wait->start_ns < all->lost_until || all->nr_silent)
		wait->state = TC_STATE_UNKNOWN;
	if (wait->state != TC_STATE_BLOCKED)
		wait->waker = NULL;
	wait->end_ns = ns;
	return tell(all, history, wait);
}

static int end_execution(struct tc_executions *all, struct tc_interval *execution)
{
	struct history *history = &all->threads.items[execution->thread->index];
	const uint16_t reason = execution->reason & TRACECORE_OUT_MASK;
	enum tc_thread_state next = TC_STATE_BLOCKED;
	const int ret = tell(all, history, execution);

	if (reason == TRACECORE_OUT_RUNNABLE)
		next = TC_STATE_RUNNABLE;
	else if (reason == TC_OUT_UNKNOWN)
		next = TC_STATE_UNKNOWN;
	history->cpu = NULL;
	history->dead = reason == TRACECORE_OUT_DEAD;
	begin_wait(history, execution->thread, next, execution->end_ns, execution->reason);
	return ret;
}

/* Ends the execution that is open on @cpu, if any. */
static int vacate(struct tc_executions *all, struct cpu *cpu, enum tc_execution_kind kind,
		  enum tc_thread_state state, uint64_t ns, uint16_t reason)
{
	struct tc_interval execution = {
		.thread = cpu->thread,
		.start_ns = cpu->since,
		.end_ns = ns,
		.state = state,
		.kind = kind,
		.cpu = cpu->id,
		.reason = reason,
	};

	cpu->thread = NULL;
	return execution.thread ? end_execution(all, &execution) : 0;
}

/* A record at @ns shows that the thread on @cpu, which may be NULL, has left unseen. */
static int contradict(struct tc_executions *all, struct cpu *cpu, uint64_t ns)
{
	if (!cpu)
		return 0;
	return vacate(all, cpu, TC_EXECUTION_HINTED_END, TC_STATE_UNKNOWN, ns ? ns - 1 : 0,
		      TC_OUT_UNKNOWN);
}

static void note_switch(struct tc_executions *all, struct cpu *cpu, uint64_t ns)
{
	all->nr_silent -= cpu->silent;
	cpu->silent = false;
	cpu->has_switched = true;
	cpu->unbroken = false;
	cpu->witness = NULL;
	cpu->since = ns;
}

static int switch_in(struct tc_executions *all, const struct tc_thread *thread, uint32_t cpu_id,
		     uint64_t ns, bool has_wakeups)
{
	struct history *history = get_history(all, thread);
	struct cpu *cpu = get_cpu(all, cpu_id);
	int ret;

	if (!history || !cpu)
		return tc_fail_memory(all->error);
	ret = contradict(all, cpu, ns) ?: contradict(all, history->cpu, ns);

	/* A wake-up can overtake the switch that puts a thread to sleep. Otherwise one is lost. */
	if (has_wakeups && history->wait.state == TC_STATE_BLOCKED)
		history->wait.state = history->woken_early ? TC_STATE_RUNNABLE : TC_STATE_UNKNOWN;
	ret = ret ?: end_wait(all, history, ns);
	note_switch(all, cpu, ns);
	cpu->thread = thread;
	history->cpu = cpu;
	history->woken_early = false;
	return ret;
}

int tc_executions_in(struct tc_executions *all, const struct tc_thread *thread, uint32_t cpu_id,
		     uint64_t ns)
{
	return switch_in(all, thread, cpu_id, ns, true);
}

int tc_executions_resume(struct tc_executions *all, const struct tc_thread *thread, uint32_t cpu_id,
			 uint64_t ns)
{
	return switch_in(all, thread, cpu_id, ns, false);
}

/* Ends an execution whose switch-in is missing. */
static int end_unbegun(struct tc_executions *all, const struct cpu *cpu,
		       const struct tc_thread *thread, enum tc_execution_kind kind, uint64_t ns,
		       uint16_t reason)
{
	struct history *history = &all->threads.items[thread->index];
	const uint64_t start = cpu->since + !cpu->unbroken;
	struct tc_interval execution = {
		.thread = thread,
		.start_ns = start < ns ? start : ns,
		.end_ns = ns,
		.state = cpu->unbroken ? TC_STATE_RUNNING : TC_STATE_UNKNOWN,
		.kind = kind,
		.cpu = cpu->id,
		.reason = reason,
	};
	const int ret = contradict(all, history->cpu, ns);

	history->wait.state = TC_STATE_UNKNOWN;
	return ret ?: end_wait(all, history, execution.start_ns) ?: end_execution(all, &execution);
}

int tc_executions_out(struct tc_executions *all, const struct tc_thread *thread, uint32_t cpu_id,
		      uint64_t ns, uint16_t reason)
{
	struct cpu *cpu = get_cpu(all, cpu_id);
	enum tc_execution_kind kind;
	int ret;

	if (!cpu || !get_history(all, thread))
		return tc_fail_memory(all->error);
	kind = cpu->has_switched ? TC_EXECUTION_HINTED_START : TC_EXECUTION_ONLY_END;
	if (cpu->thread == thread)
		ret = vacate(all, cpu, TC_EXECUTION_COMPLETE, TC_STATE_RUNNING, ns, reason);
	else
		ret = contradict(all, cpu, ns) ?: end_unbegun(all, cpu, thread, kind, ns, reason);
	note_switch(all, cpu, ns);
	return ret;
}

int tc_executions_wake(struct tc_executions *all, const struct tc_sched *wakeup)
{
	struct history *history = get_history(all, wakeup->other);
	int ret;

	if (!history)
		return tc_fail_memory(all->error);
	history->woken_early = true;
	if (history->cpu || history->wait.state == TC_STATE_RUNNABLE)
		return 0;
	history->wait.waker = wakeup->thread;
	history->wait.wake_context = (uint16_t)wakeup->detail;
	ret = end_wait(all, history, wakeup->ts_ns);
	begin_wait(history, wakeup->other, TC_STATE_RUNNABLE, wakeup->ts_ns, TC_OUT_UNKNOWN);
	return ret;
}

int tc_executions_seen(struct tc_executions *all, const struct tc_thread *thread, uint32_t cpu_id,
		       uint64_t ns)
{
	struct cpu *cpu = get_cpu(all, cpu_id);

	if (!cpu || !get_history(all, thread))
		return tc_fail_memory(all->error);
	if (cpu->unbroken && ns >= cpu->since)
		cpu->witness = thread;
	return 0;
}

/* Ends an execution of which neither switch is known. */
static int end_witnessed(struct tc_executions *all, struct cpu *cpu, uint64_t ns)
{
	const struct tc_thread *thread = cpu->witness;

	cpu->witness = NULL;
	if (!thread)
		return 0;
	return end_unbegun(all, cpu, thread, TC_EXECUTION_HINTED_START, ns, TC_OUT_UNKNOWN);
}

int tc_executions_gap(struct tc_executions *all, uint32_t cpu_id, uint64_t start_ns,
		      uint64_t end_ns)
{
	struct cpu *cpu = get_cpu(all, cpu_id);
	int ret;

	if (!cpu)
		return tc_fail_memory(all->error);
	ret = vacate(all, cpu, TC_EXECUTION_HINTED_END, TC_STATE_RUNNING, start_ns, TC_OUT_UNKNOWN) ?:
		      end_witnessed(all, cpu, start_ns);
	if (start_ns == end_ns && cpu->has_switched && !cpu->silent) {
		cpu->silent = true;
		all->nr_silent++;
	}
	cpu->since = later(end_ns, cpu->since);
	cpu->unbroken = true;
	all->lost_until = later(all->lost_until, end_ns);
	return ret;
}

int tc_executions_finish(struct tc_executions *all, uint64_t last_ns)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < all->cpus.count; i++)
		ret = vacate(all, all->cpus.items[i], TC_EXECUTION_ONLY_START, TC_STATE_RUNNING,
			     last_ns, TC_OUT_UNKNOWN);
	for (size_t i = 0; !ret && i < all->cpus.count; i++)
		ret = end_witnessed(all, all->cpus.items[i], last_ns);
	for (size_t i = 0; !ret && i < all->threads.capacity; i++)
		ret = end_wait(all, &all->threads.items[i], last_ns);
	return ret;
}

int tc_executions_open(struct tc_executions **executions, uint64_t first_ns,
		       tc_interval_visitor *visit, void *context, struct tc_error *error)
{
	*executions = malloc(sizeof(**executions));
	if (!*executions)
		return tc_fail_memory(error);
	**executions = (struct tc_executions){
		.visit = visit, .context = context, .error = error, .first_ns = first_ns
	};
	return 0;
}

void tc_executions_close(struct tc_executions *all)
{
	for (size_t i = 0; i < all->cpus.count; i++)
		free(all->cpus.items[i]);
	tc_map_clear(&all->cpu_by_id, NULL);
	free((void *)all->cpus.items);
	free(all->threads.items);
	free(all);
}

const char *tc_thread_state_name(enum tc_thread_state state)
{
	static const char *const names[] = {
		[TC_STATE_RUNNING] = "running",
		[TC_STATE_RUNNABLE] = "runnable",
		[TC_STATE_BLOCKED] = "blocked",
		[TC_STATE_UNKNOWN] = "unknown",
	};

	return names[state];
}

const char *tc_execution_kind_name(enum tc_execution_kind kind)
{
	static const char *const names[] = {
		[TC_EXECUTION_NONE] = "none",
		[TC_EXECUTION_COMPLETE] = "complete",
		[TC_EXECUTION_HINTED_START] = "hinted-start",
		[TC_EXECUTION_HINTED_END] = "hinted-end",
		[TC_EXECUTION_ONLY_START] = "only-start",
		[TC_EXECUTION_ONLY_END] = "only-end",
	};

	return names[kind];
}
