// SPDX-License-Identifier: MIT
/* What each record means for its thread. */
#include "decode/run.h"

/* Since Linux 6.11, a return hook enters the kernel by this syscall. */
#define ID_URETPROBE (TRACECORE_ID_SYSCALL + 335)

static bool is_kernel_side(const struct tc_source *source, __u64 record)
{
	return tc_source_is_kernel(source) &&
	       tracecore_extended_arg(record) == TRACECORE_SIDE_KERNEL;
}

static int put_mark(struct tc_run *run, struct tc_source *source, const __u64 *record)
{
	struct tc_calls *calls = &source->task->calls;
	struct tc_mark mark = {
		.thread = calls->thread,
		.ts_ns = tc_timeline_ns(&run->out.line, calls->now.time),
		.cpu = source->stream.cpu,
		.kernel_side = is_kernel_side(source, *record),
		.typed = tc_record_is(*record, TRACECORE_TYPED),
		.data = (const char *)(record + 1),
	};

	if (mark.typed) {
		struct tracecore_typed typed;

		tc_record_read(record, &typed);
		mark.type = typed.type;
		mark.data += sizeof(typed);
		mark.size = typed.size;
	} else {
		mark.size = strnlen(mark.data, tracecore_extended_words(*record) * sizeof(*record));
	}
	tc_stack_flag(mark.kernel_side ? &calls->kernel : &calls->user, TC_FRAME_MARKED);
	return tc_output_mark(&run->out, &calls->now, &mark);
}

static int put_branches(struct tc_run *run, struct tc_source *source, const __u64 *record)
{
	struct tc_calls *calls = &source->task->calls;
	struct tc_branches branches = {
		.thread = calls->thread,
		.ts_ns = tc_timeline_ns(&run->out.line, calls->now.time),
		.cpu = source->stream.cpu,
		/* An imported thread's ring holds snapshots of both sides. */
		.kernel_side = tracecore_extended_arg(*record) == TRACECORE_SIDE_KERNEL,
	};

	tc_record_branches(record, &branches);
	tc_stack_flag(is_kernel_side(source, *record) ? &calls->kernel : &calls->user,
		      TC_FRAME_MARKED);
	return tc_output_branches(&run->out, &calls->now, &branches);
}

static enum tc_gap_cause cause_of(uint32_t loss)
{
	switch (loss) {
	case TRACECORE_LOSS_DAMAGED:
		return TC_GAP_DAMAGED;
	case TRACECORE_LOSS_CPU_OVERFLOW:
		return TC_GAP_OVERFLOW;
	case TRACECORE_LOSS_NO_BINARY:
		return TC_GAP_NO_BINARY;
	case TRACECORE_LOSS_NO_SWITCH:
		return TC_GAP_NO_SWITCH;
	case TRACECORE_LOSS_ENDLESS:
		return TC_GAP_ENDLESS;
	default:
		return TC_GAP_DROPPED;
	}
}

static struct tc_image *probes_of(const struct tc_source *source)
{
	return tc_source_is_probe(source) ? source->image : NULL;
}

static int put_inside(struct tc_run *run, struct tc_source *source, const __u64 *record)
{
	const struct tc_call_event event = {
		.record = tracecore_record(TRACECORE_EXIT, record[1] & TRACECORE_ID_MAX, 0),
		.cpu = source->stream.cpu,
		.probes = probes_of(source),
	};

	return tc_calls_enclose(&run->out, &source->task->calls, tc_source_stack(source), &event,
				tracecore_extended_arg(*record) ? TC_CALL_SPANS_GAP : 0);
}

static int put_loss(struct tc_run *run, struct tc_source *source, const __u64 *record)
{
	const uint32_t loss = tracecore_extended_arg(*record);
	const struct tc_hole dropped = { .cause = TC_GAP_DROPPED, .events = record[1] };

	source->stream.dropped += record[1];
	/* These two drop whole calls, so the open ones still get their own exits. */
	if (loss == TRACECORE_LOSS_NESTED || loss == TRACECORE_LOSS_STACK) {
		tc_stack_flag(tc_source_stack(source), TC_CALL_SPANS_GAP);
		return tc_continuity_gap(run, source, &dropped, source->task->calls.now.time);
	}
	source->stream.hole = (struct tc_hole){
		.open = true,
		.cause = cause_of(loss),
		.events = record[1],
	};
	return 0;
}

static int put_sched(struct tc_run *run, const struct tc_source *source, const __u64 *record,
		     enum tc_sched_kind kind, const struct tc_task *other)
{
	struct tc_sched sched = {
		.kind = kind,
		.thread = &source->task->thread,
		.other = other ? &other->thread : NULL,
		.ts_ns = tc_timeline_ns(&run->out.line, source->task->calls.now.time),
		.cpu = source->stream.cpu,
		.detail = tracecore_extended_arg(*record),
	};

	return tc_output_sched(&run->out, &sched);
}

/* The other task of a switch, a wake-up, a fork or a renaming. */
static int get_peer(struct tc_run *run, const struct tc_source *source, const __u64 *record,
		    struct tc_task **task)
{
	struct tc_identity who = { .cpu = source->stream.cpu };
	struct tracecore_wakeup wakeup;
	struct tracecore_peer peer;

	if (tc_record_is(*record, TRACECORE_WAKEUP)) {
		tc_record_read(record, &wakeup);
		who.tid = wakeup.tid;
		who.pid = wakeup.pid;
	} else {
		tc_record_read(record, &peer);
		who.tid = peer.tid;
		who.pid = peer.pid;
		who.comm = peer.comm;
	}
	return tc_threads_get(run->threads, &run->out, &who, tc_record_is(*record, TRACECORE_FORK),
			      task);
}

static int put_peer_event(struct tc_run *run, struct tc_source *source, const __u64 *record)
{
	struct tc_task *task = source->task, *other;
	const int ret = get_peer(run, source, record, &other);

	if (ret)
		return ret;
	switch (tracecore_extended_type(*record)) {
	case TRACECORE_WAKEUP:
		return put_sched(run, source, record, TC_SCHED_WAKEUP, other);
	case TRACECORE_FORK:
		other->calls.forked = true;
		return put_sched(run, source, record, TC_SCHED_FORK, other);
	case TRACECORE_SWITCH:
		if ((tracecore_extended_arg(*record) & TRACECORE_OUT_MASK) == TRACECORE_OUT_DEAD)
			task->dead = true;
		return put_sched(run, source, record, TC_SCHED_SWITCH, other) ?:
			       (task->dead ? tc_task_finish(task, &run->out) : 0);
	default:
		tc_output_admit(&run->out, tc_timeline_ns(&run->out.line, task->calls.now.time), 1);
		return 0;
	}
}

/* A uprobe ring tells of an exec only afterwards, in case the kernel's rings have not. */
static int put_late_exec(struct tc_run *run, struct tc_calls *calls)
{
	tc_output_admit(&run->out, tc_timeline_ns(&run->out.line, calls->now.time), 1);
	return calls->user.nr_probed ? tc_calls_abandon(&run->out, calls, &calls->user, 0) : 0;
}

static int put_extended(struct tc_run *run, struct tc_source *source, const __u64 *record)
{
	struct tc_calls *calls = &source->task->calls;

	switch (tracecore_extended_type(*record)) {
	case TRACECORE_LOST:
		return put_loss(run, source, record);
	case TRACECORE_INSIDE:
		return put_inside(run, source, record);
	case TRACECORE_SWITCH_OUT:
		return put_sched(run, source, record, TC_SCHED_OUT, NULL);
	case TRACECORE_SWITCH_IN:
		return put_sched(run, source, record, TC_SCHED_IN, NULL);
	case TRACECORE_ARG:
		tc_stack_set_arg(tc_source_stack(source), record[1]);
		return 0;
	case TRACECORE_MARK:
	case TRACECORE_TYPED:
		return put_mark(run, source, record);
	case TRACECORE_BRANCHES:
		return put_branches(run, source, record);
	case TRACECORE_SWITCH:
	case TRACECORE_WAKEUP:
	case TRACECORE_FORK:
	case TRACECORE_RENAME:
		return put_peer_event(run, source, record);
	case TRACECORE_EXEC:
		if (tc_source_is_probe(source))
			return put_late_exec(run, calls);
		return put_sched(run, source, record, TC_SCHED_EXEC, NULL) ?:
			       tc_calls_exec(&run->out, calls);
	case TRACECORE_TASK_EXIT:
		return put_sched(run, source, record, TC_SCHED_EXIT, NULL);
	default:
		tc_output_admit(&run->out, tc_timeline_ns(&run->out.line, calls->now.time),
				tc_record_is_event(*record));
		return 0;
	}
}

/* If @record is the exec of a thread that has become @tid by it, moves that thread there. */
static int follow_exec(struct tc_run *run, struct tc_source *source, const __u64 *record,
		       uint32_t tid)
{
	const __u64 *end = source->stream.end;
	struct tracecore_exec exec;
	struct tc_task *task;

	while (record < end && tracecore_record_kind(*record) == TRACECORE_PAD)
		record++;
	if (record == end || !tc_record_is(*record, TRACECORE_EXEC) ||
	    !tc_record_length(record, end))
		return 0;
	tc_record_read(record, &exec);
	if (!tid || !exec.old_tid || exec.old_tid == tid)
		return 0;
	task = tc_threads_find(run->threads, exec.old_tid, 0);
	if (!task || task->dead)
		return 0;

	/* If it has already written under its new tid, those records went to another thread. */
	if (source->task && source->task != task && source->task->thread.tid == tid &&
	    !source->task->dead && source->task->migrations == source->migrations)
		tc_stack_flag(&task->calls.kernel, TC_CALL_SPANS_GAP);
	source->task = task;
	return tc_threads_renumber(run->threads, &run->out, task, tid);
}

static int switch_task(struct tc_run *run, struct tc_source *source,
		       const struct tracecore_task *record)
{
	const struct tc_stream *stream = &source->stream;
	const struct tc_identity who = { record->tid, record->pid, stream->cpu, record->comm };
	const struct tc_task *task = source->task;
	const __u64 *after = stream->next + 1 + tracecore_extended_words(*stream->next);

	/* A dead task runs on from its last switch record to the switch itself. */
	if (task && task->dead && task == tc_threads_find(run->threads, who.tid, who.cpu) &&
	    task->thread.pid == who.pid && source->migrations == record->migrations &&
	    task->kernel.holes == source->holes)
		return 0;
	source->migrations = record->migrations;
	return follow_exec(run, source, after, who.tid) ?:
		       tc_threads_get(run->threads, &run->out, &who, false, &source->task);
}

static int bind_thread_ring(struct tc_run *run, struct tc_source *source)
{
	const struct tc_trace_ring *ring = source->stream.ring;
	const struct tc_task *known = tc_threads_find(run->threads, ring->tid, 0);
	/* The kernel's name for it is the one that it had at this time. */
	const bool named = known && !known->dead && known->kernel.source;
	const struct tc_identity who = { ring->tid, ring->pid, source->stream.cpu,
					 named ? NULL : ring->comm };

	return tc_threads_get(run->threads, &run->out, &who, false, &source->task);
}

/* Finds out whose the next record is, and where it was written. It may have to wait instead. */
static int take_context(struct tc_run *run, struct tc_source *source)
{
	struct tc_stream *stream = &source->stream;
	const __u64 *record = stream->next;
	struct tracecore_task task;
	uint64_t until;

	if (!tc_source_is_cpu(source)) {
		if (tc_record_is(*record, TRACECORE_CPU))
			stream->cpu = tracecore_extended_arg(*record);
		return source->task ? 0 : bind_thread_ring(run, source);
	}
	if (tc_record_is(*record, TRACECORE_EXEC))
		return follow_exec(run, source, record, source->task->thread.tid);
	if (!tc_record_is(*record, TRACECORE_TASK))
		return 0;

	tc_record_read(record, &task);
	until = source->waited ? 0 : tc_continuity_wait(run, source, &task);
	source->waited = until != 0;
	if (!source->waited)
		return switch_task(run, source, &task);
	stream->due = stream->now = tc_later(until, stream->due);
	return 0;
}

/*
 * It is no call of the program's, and the exit that it reports lies inside it. Like sigreturn,
 * it leaves under an invalid number.
 */
static bool follow_return_hook(const struct tc_run *run, struct tc_source *source, __u64 record)
{
	const uint32_t id = tracecore_record_id(record);
	const bool was_inside = source->task->in_return_hook;
	const bool enters = tracecore_record_kind(record) == TRACECORE_ENTER;

	if (!run->has_probe_rings || !tc_source_is_kernel(source) ||
	    tracecore_record_kind(record) == TRACECORE_EXTENDED || id >= TRACECORE_ID_SOFTIRQ)
		return false;
	source->task->in_return_hook = enters && id == ID_URETPROBE;
	return id == ID_URETPROBE || (was_inside && !enters);
}

static int put_record(struct tc_run *run, struct tc_source *source)
{
	struct tc_stream *stream = &source->stream;
	struct tc_calls *calls = &source->task->calls;
	const __u64 *record = stream->next;
	const struct tc_call_event event = {
		.record = *record,
		.reading = tc_stream_reading(stream, *record),
		.time = tc_later(stream->due, calls->now.time),
		.cpu = stream->cpu,
		.probes = probes_of(source),
	};
	const int ret = tc_continuity_arrive(run, source, event.time);

	if (ret)
		return ret;
	tc_stream_consume(stream, event.time);
	if (follow_return_hook(run, source, *record)) {
		run->out.totals.rewound++;
		return 0;
	}
	if (tracecore_record_kind(*record) != TRACECORE_EXTENDED)
		return tc_calls_event(&run->out, calls, tc_source_stack(source), &event);
	calls->now.time = event.time;
	return put_extended(run, source, record);
}

int tc_events_run(struct tc_run *run, struct tc_source *source, uint64_t limit)
{
	struct tc_stream *stream = &source->stream;
	int ret;

	do {
		ret = take_context(run, source);
		if (ret || source->waited)
			return ret;
		ret = put_record(run, source);
		if (!ret && !stream->hole.open && !tc_source_is_probe(source))
			ret = tc_calls_run(&run->out, &source->task->calls, tc_source_stack(source),
					   stream, limit);
		run->last = tc_later(run->last, stream->now);
		ret = ret ?: tc_stream_seek(stream, run->out.error);
		if (!ret && (stream->hole.open || stream->ended))
			ret = tc_continuity_after_seek(run, source);
	} while (!ret && !stream->ended && stream->due <= limit);
	return ret;
}
