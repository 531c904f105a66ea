// SPDX-License-Identifier: MIT
/*
 * Follows the scheduling of the threads that have spans. What a thread did between two of its
 * events is settled at the second, which must agree with the first: otherwise a record is
 * missing, and the time is unknown.
 */
#include <stdlib.h>

#include "analysis/why_internal.h"
#include "base/order.h"

/* How many switches back a CPU remembers who had it. */
#define TURNS 1024

struct turn {
	const struct tc_thread *thread;
	uint64_t from_ns;
};

struct cpu {
	struct tc_holes holes;
	uint64_t nr_turns;
	struct turn turns[TURNS];
};

struct watched {
	struct tc_span **spans; /* by start: those in progress, then those not begun */
	size_t nr_begun, count;

	enum tc_activity activity;
	uint64_t since_ns;
	struct cpu *cpu;  /* where it runs or was preempted, if that is known */
	bool woken_early; /* it was still on its CPU, perhaps on its way out */
	bool iowait;
};

struct scan {
	const struct tc_explainer *explainer;
	struct watched *threads; /* by index */
	struct tc_map cpus;
	struct tc_holes holes; /* of all CPUs */
	uint32_t events;
	bool begun; /* there has been an event */
};

static struct watched *watched(const struct scan *scan, const struct tc_thread *thread)
{
	if (thread->index >= scan->explainer->nr_threads || !scan->threads[thread->index].count)
		return NULL;
	return &scan->threads[thread->index];
}

/* Any ring may lack what lies outside the times that the dump vouches for. */
static int init_holes(const struct scan *scan, struct tc_holes *holes)
{
	const struct tc_trace_meta *meta = tc_trace_meta(scan->explainer->trace);

	holes->from_ns = meta->complete_until_ns ?: UINT64_MAX;
	return meta->from_ns ? tc_holes_add(holes, 0, meta->from_ns) : 0;
}

static void free_cpu(void *cpu)
{
	free(((struct cpu *)cpu)->holes.list.items);
	free(cpu);
}

static struct cpu *get_cpu(struct scan *scan, uint32_t number)
{
	struct cpu *cpu = tc_map_get(&scan->cpus, number);

	if (cpu)
		return cpu;
	cpu = calloc(1, sizeof(*cpu));
	if (cpu && (init_holes(scan, &cpu->holes) || tc_map_put(&scan->cpus, number, cpu))) {
		free_cpu(cpu);
		return NULL;
	}
	return cpu;
}

/* A running thread's next record is on its CPU. Any CPU can wake or run a waiting one. */
static const struct tc_holes *holes_of(const struct scan *scan, const struct watched *thread)
{
	return thread->activity == TC_ACTIVITY_RUNNING && thread->cpu ? &thread->cpu->holes :
									&scan->holes;
}

/* What the thread was last known to do may have ended in a hole. */
static void forget_if_stale(const struct scan *scan, struct watched *thread, uint64_t now_ns)
{
	if (tc_holes_overlap(holes_of(scan, thread), thread->since_ns, now_ns)) {
		thread->activity = TC_ACTIVITY_LOST;
		thread->cpu = NULL;
		thread->woken_early = thread->iowait = false;
	}
}

static int advance(const struct scan *scan, struct watched *thread, enum tc_activity activity,
		   uint64_t now_ns, const struct tc_call *ended)
{
	const struct tc_stretch stretch = { activity, now_ns, ended, holes_of(scan, thread),
					    scan->events };

	while (thread->nr_begun < thread->count &&
	       thread->spans[thread->nr_begun]->window.from_ns <= now_ns)
		thread->nr_begun++;
	for (size_t i = 0; i < thread->nr_begun; i++)
		if (tc_span_advance(thread->spans[i], scan->explainer->decoder, &stretch))
			return -ENOMEM;
	return 0;
}

/* Ends an event: the spans that it completed go, and the thread begins @activity. */
static void settle(struct watched *thread, enum tc_activity activity, uint64_t now_ns)
{
	for (size_t i = 0; i < thread->nr_begun;) {
		if (!thread->spans[i]->done) {
			i++;
			continue;
		}
		tc_span_finish(thread->spans[i]);
		thread->spans[i] = thread->spans[0];
		thread->spans++;
		thread->nr_begun--;
		thread->count--;
	}
	thread->activity = activity;
	thread->since_ns = now_ns;
}

static int add_wait(const struct scan *scan, const struct watched *thread,
		    const struct tc_span_wait *wait)
{
	for (size_t i = 0; i < thread->nr_begun; i++)
		if (tc_span_add_wait(thread->spans[i], wait, &scan->holes))
			return -ENOMEM;
	return 0;
}

static bool is_off_cpu(const struct watched *thread)
{
	return thread->activity == TC_ACTIVITY_RUNNABLE || thread->activity == TC_ACTIVITY_BLOCKED;
}

/* The thread wrote a record, so it is running. */
static int see_running(const struct scan *scan, struct watched *thread, uint64_t now_ns,
		       const struct tc_call *ended)
{
	int ret;

	forget_if_stale(scan, thread, now_ns);
	if (is_off_cpu(thread))
		thread->cpu = NULL;
	ret = advance(scan, thread, is_off_cpu(thread) ? TC_ACTIVITY_LOST : TC_ACTIVITY_RUNNING,
		      now_ns, ended);
	settle(thread, TC_ACTIVITY_RUNNING, now_ns);
	return ret;
}

static int on_call(void *context, const struct tc_call *call)
{
	struct scan *scan = context;
	struct watched *thread = watched(scan, call->thread);
	const uint64_t now_ns = call->start_ns + call->dur_ns;
	int ret;

	scan->begun = true;
	if (!thread)
		return 0;
	if (thread->activity == TC_ACTIVITY_RUNNING && !thread->nr_begun &&
	    now_ns < thread->spans[0]->window.from_ns)
		return 0;
	/*
	 * The scheduler's own functions run on after the switch record, and a call that never
	 * ended is delivered at the thread's last event, whatever that was.
	 */
	if (!is_off_cpu(thread) ||
	    (call->function->layer != TC_LAYER_KERNEL && call->end != TC_END_OPEN))
		return see_running(scan, thread, now_ns, call);
	ret = advance(scan, thread, thread->activity, now_ns, call);
	settle(thread, thread->activity, tc_why_max(now_ns, thread->since_ns));
	return ret;
}

static int on_mark(void *context, const struct tc_mark *mark)
{
	const struct watched *thread = watched(context, mark->thread);
	struct tc_feedback_news news;

	if (!thread || !tc_feedback_news_parse(mark, &news) || !news.changed ||
	    news.state == TRACECORE_FEEDBACK_MONOMORPHIC)
		return 0;
	for (size_t i = 0; i < thread->count; i++)
		if (tc_span_add_turn(thread->spans[i], mark->ts_ns, &news))
			return -ENOMEM;
	return 0;
}

/* Credits the thread's wait for @cpu, which ends now, to those that had it meanwhile. */
static int add_turns(const struct scan *scan, const struct watched *thread, const struct cpu *cpu,
		     uint64_t now_ns)
{
	const uint64_t oldest = tc_why_excess(cpu->nr_turns, TURNS);
	int ret = 0;

	for (uint64_t i = cpu->nr_turns; !ret && i-- > oldest && now_ns > thread->since_ns;) {
		const struct turn *turn = &cpu->turns[i % TURNS];
		const struct tc_span_wait wait = {
			.kind = turn->thread->tid ? TC_LINK_PREEMPTOR : TC_LINK_IDLE,
			.thread = turn->thread->tid ? turn->thread : NULL,
			.longest = { tc_why_max(turn->from_ns, thread->since_ns), now_ns },
		};

		ret = add_wait(scan, thread, &wait);
		now_ns = turn->from_ns;
	}
	return ret;
}

static int switch_in(const struct scan *scan, struct watched *thread, struct cpu *cpu,
		     uint64_t now_ns)
{
	bool runnable;
	int ret;

	forget_if_stale(scan, thread, now_ns);
	runnable = thread->activity == TC_ACTIVITY_BLOCKED ?
			   thread->woken_early :
			   thread->activity != TC_ACTIVITY_RUNNING;
	ret = advance(scan, thread, runnable ? TC_ACTIVITY_RUNNABLE : TC_ACTIVITY_LOST, now_ns,
		      NULL);
	if (!ret && runnable && thread->nr_begun)
		ret = add_turns(scan, thread, thread->cpu ?: cpu, now_ns);
	settle(thread, TC_ACTIVITY_RUNNING, now_ns);
	thread->cpu = cpu;
	thread->woken_early = false;
	return ret;
}

static void switch_out(const struct scan *scan, const struct tc_sched *sched, struct cpu *cpu)
{
	struct watched *from = watched(scan, sched->thread);

	if (from && (sched->detail & TRACECORE_OUT_MASK) == TRACECORE_OUT_RUNNABLE) {
		from->activity = TC_ACTIVITY_RUNNABLE;
	} else if (from) {
		from->activity = TC_ACTIVITY_BLOCKED;
		from->iowait = sched->detail & TRACECORE_OUT_IOWAIT;
		from->cpu = NULL;
	}
	if (!cpu->nr_turns)
		cpu->turns[cpu->nr_turns++] = (struct turn){ sched->thread, 0 };
}

static int begin_turn(const struct scan *scan, const struct tc_thread *thread, struct cpu *cpu,
		      uint64_t now_ns)
{
	struct watched *to = watched(scan, thread);
	const int ret = to ? switch_in(scan, to, cpu, now_ns) : 0;

	cpu->turns[cpu->nr_turns++ % TURNS] = (struct turn){ thread, now_ns };
	return ret;
}

/* No wake-up divides the wait, so a thread that slept counts as blocked until it runs. */
static int on_switch_in(const struct scan *scan, const struct tc_sched *sched, struct cpu *cpu)
{
	struct watched *thread = watched(scan, sched->thread);

	if (thread && thread->activity == TC_ACTIVITY_BLOCKED) {
		if (advance(scan, thread, TC_ACTIVITY_BLOCKED, sched->ts_ns, NULL))
			return -ENOMEM;
		settle(thread, TC_ACTIVITY_RUNNABLE, sched->ts_ns);
	}
	return begin_turn(scan, sched->thread, cpu, sched->ts_ns);
}

static const struct tc_function *open_interrupt(const struct scan *scan,
						const struct tc_thread *thread)
{
	for (uint32_t depth = tc_thread_depth(thread); depth--;) {
		const struct tc_function *function =
			tc_decoder_open_call(scan->explainer->decoder, thread, depth).function;

		if (function->layer != TC_LAYER_KERNEL)
			return function->layer == TC_LAYER_IRQ ? function : NULL;
	}
	return NULL;
}

static struct tc_span_wait wait_ended_by(const struct scan *scan, const struct watched *thread,
					 const struct tc_sched *wakeup)
{
	struct tc_span_wait wait = {
		.kind = TC_LINK_WAKER,
		.context = (enum tracecore_context)wakeup->detail,
		.iowait = thread->iowait,
		.longest = { thread->since_ns, wakeup->ts_ns },
	};

	if (wakeup->detail == TRACECORE_IN_TASK) {
		wait.thread = wakeup->thread;
	} else {
		wait.kind = TC_LINK_INTERRUPT;
		wait.interrupt = open_interrupt(scan, wakeup->thread);
	}
	return wait;
}

/* Has it entered a call at a time from which a switch out would have been seen? */
static bool has_just_entered(const struct scan *scan, const struct tc_thread *thread,
			     uint64_t now_ns)
{
	const uint32_t depth = tc_thread_depth(thread);

	return depth &&
	       !tc_holes_overlap(
		       &scan->holes,
		       tc_decoder_open_call(scan->explainer->decoder, thread, depth - 1).start_ns,
		       now_ns);
}

static int on_wakeup(const struct scan *scan, struct watched *thread, const struct tc_sched *sched)
{
	struct tc_span_wait wait;
	int ret;

	forget_if_stale(scan, thread, sched->ts_ns);
	if (thread->activity == TC_ACTIVITY_RUNNING || thread->activity == TC_ACTIVITY_RUNNABLE ||
	    (thread->activity == TC_ACTIVITY_LOST &&
	     has_just_entered(scan, sched->other, sched->ts_ns))) {
		thread->woken_early = true;
		return 0;
	}
	wait = wait_ended_by(scan, thread, sched);
	ret = advance(scan, thread, TC_ACTIVITY_BLOCKED, sched->ts_ns, NULL) ?:
		      add_wait(scan, thread, &wait);
	settle(thread, TC_ACTIVITY_RUNNABLE, sched->ts_ns);
	return ret;
}

static int on_sched(void *context, const struct tc_sched *sched)
{
	struct scan *scan = context;
	struct watched *thread = watched(scan, sched->thread);
	struct cpu *cpu = get_cpu(scan, sched->cpu);
	int ret;

	scan->begun = true;
	if (cpu && sched->kind == TC_SCHED_IN)
		return on_switch_in(scan, sched, cpu);
	if (!cpu || (thread && see_running(scan, thread, sched->ts_ns, NULL)))
		return -ENOMEM;
	if (thread)
		thread->cpu = cpu;
	if (sched->kind == TC_SCHED_SWITCH || sched->kind == TC_SCHED_OUT)
		switch_out(scan, sched, cpu);
	if (sched->kind == TC_SCHED_SWITCH)
		return begin_turn(scan, sched->other, cpu, sched->ts_ns);

	thread = sched->other ? watched(scan, sched->other) : NULL;
	if (!thread)
		return 0;
	if (sched->kind == TC_SCHED_WAKEUP)
		return on_wakeup(scan, thread, sched);
	/* It is born now, and waits for its first wake-up. */
	ret = advance(scan, thread, TC_ACTIVITY_LOST, sched->ts_ns, NULL);
	settle(thread, TC_ACTIVITY_BLOCKED, sched->ts_ns);
	return ret;
}

static int on_cpu_gap(struct scan *scan, const struct tc_gap *gap)
{
	struct cpu *cpu = get_cpu(scan, gap->cpu);
	const uint64_t from_ns = scan->begun ? gap->start_ns : 0;
	/* A ring whose end is missing has no later record to end the gap. */
	const bool endless = gap->start_ns == gap->end_ns && gap->cause != TC_GAP_OVERWRITTEN;
	const uint64_t to_ns = endless ? UINT64_MAX : gap->end_ns;

	if (!cpu)
		return -ENOMEM;
	return tc_holes_add(&cpu->holes, from_ns, to_ns) ?:
							   tc_holes_add(&scan->holes, from_ns, to_ns);
}

static int on_gap(void *context, const struct tc_gap *gap)
{
	struct scan *scan = context;
	struct watched *thread;
	int ret;

	if (!gap->kernel_side)
		return 0;
	if (!gap->thread)
		return on_cpu_gap(scan, gap);
	thread = watched(scan, gap->thread);
	if (!thread || gap->start_ns == gap->end_ns)
		return 0;
	ret = is_off_cpu(thread) ? 0 : see_running(scan, thread, gap->start_ns, NULL);
	ret = ret ?: advance(scan, thread, TC_ACTIVITY_LOST, gap->end_ns, NULL);
	settle(thread, TC_ACTIVITY_RUNNING, gap->end_ns);
	thread->cpu = NULL;
	return ret;
}

static int compare_spans(const void *left, const void *right)
{
	const struct tc_span *a = *(struct tc_span *const *)left;
	const struct tc_span *b = *(struct tc_span *const *)right;

	if (a->thread != b->thread)
		return a->thread->index < b->thread->index ? -1 : 1;
	return TC_ORDER(a->window.from_ns, b->window.from_ns);
}

static int watch(struct scan *scan, struct tc_span *spans, struct tc_span **order, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		order[i] = &spans[i];
		if (tc_span_begin(&spans[i]))
			return -ENOMEM;
	}
	qsort((void *)order, count, sizeof(*order), compare_spans);
	for (size_t i = 0; i < count; i++) {
		struct watched *thread = &scan->threads[order[i]->thread->index];

		if (!thread->count++)
			thread->spans = &order[i];
	}
	return init_holes(scan, &scan->holes);
}

/* No event came to say what a thread did in the rest of these. */
static int finish_rest(const struct scan *scan, struct tc_span *spans, size_t count)
{
	const struct tc_stretch rest = { TC_ACTIVITY_LOST, UINT64_MAX, NULL, &scan->holes,
					 scan->events };

	for (size_t i = 0; i < count; i++) {
		if (spans[i].done)
			continue;
		if (tc_span_advance(&spans[i], NULL, &rest))
			return -ENOMEM;
		tc_span_finish(&spans[i]);
	}
	return 0;
}

int tc_why_scan(const struct tc_explainer *explainer, struct tc_span *spans, size_t count,
		struct tc_error *error)
{
	struct scan scan = {
		.explainer = explainer,
		.threads = calloc((size_t)explainer->nr_threads + 1, sizeof(struct watched)),
		.events = tc_trace_meta(explainer->trace)->events,
	};
	const struct tc_sink sink = { &scan, .call = on_call, .mark = on_mark, .gap = on_gap,
				      .sched = on_sched };
	struct tc_span **order = (struct tc_span **)calloc(count + 1, sizeof(*order));
	int ret = scan.threads && order ? watch(&scan, spans, order, count) : -ENOMEM;

	ret = ret   ?:
		      tc_decoder_run(explainer->decoder, explainer->filter->threshold_ns, &sink,
				     error);
	ret = ret ?: finish_rest(&scan, spans, count);
	tc_map_clear(&scan.cpus, free_cpu);
	free(scan.holes.list.items);
	free(scan.threads);
	free((void *)order);
	return ret == -ENOMEM ? tc_fail_memory(error) : ret;
}
