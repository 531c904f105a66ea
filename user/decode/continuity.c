// SPDX-License-Identifier: MIT
/*
 * Decides whether a thread's next record follows on from its last. An enter must
 * never be paired with an exit across records that are missing or out of order.
 */
#include "decode/run.h"

/* How far to look ahead in another ring, in words: one of the kernel's blocks. */
#define LOOKAHEAD 512

static struct tc_gap gap_of(const struct tc_run *run, const struct tc_source *source,
			    const struct tc_hole *hole, uint64_t start, uint64_t end)
{
	return (struct tc_gap){
		.start_ns = tc_timeline_ns(&run->out.line, start),
		.end_ns = tc_timeline_ns(&run->out.line, tc_later(start, end)),
		.events = hole->events,
		.cpu = source->stream.cpu,
		.cause = hole->cause,
		.kernel_side = tc_source_is_kernel(source),
	};
}

int tc_continuity_gap(struct tc_run *run, const struct tc_source *source,
		      const struct tc_hole *hole, uint64_t end)
{
	struct tc_task *task = source->task;
	struct tc_gap gap = gap_of(run, source, hole, task->calls.now.time, end);

	gap.thread = &task->thread;
	return tc_output_gap(&run->out, &task->calls.now, &gap);
}

/* Nothing before @time on the source's side of its task can be paired with what comes after. */
static int cut(struct tc_run *run, const struct tc_source *source, const struct tc_hole *hole,
	       uint64_t time)
{
	struct tc_calls *calls = &source->task->calls;
	struct tc_stack *stack = tc_source_stack(source);
	const int ret = tc_calls_abandon(&run->out, calls, stack, TC_CALL_SPANS_GAP) ?:
				tc_continuity_gap(run, source, hole, time);

	calls->forked = false;
	stack->floor = calls->now;
	stack->floor.time = time;
	return ret;
}

/* As cut(), for a hole in the uprobe rings. */
static int cut_probes(struct tc_run *run, const struct tc_source *source,
		      const struct tc_hole *hole, uint64_t time)
{
	struct tc_stack *stack = tc_source_stack(source);

	if (stack->nr_probed || !stack->depth)
		return cut(run, source, hole, time);
	/* The open calls are all instrumented, so their exits are in a ring that is whole. */
	tc_stack_flag(stack, TC_CALL_SPANS_GAP);
	return tc_continuity_gap(run, source, hole, time);
}

/* Those of all rings of the source's kind. */
static struct tc_losses *shared_losses(struct tc_run *run, const struct tc_source *source)
{
	return tc_source_is_probe(source) ? &run->probe_losses : &run->cpu_losses;
}

static void lose_until(struct tc_losses *losses, uint64_t time, enum tc_gap_cause cause)
{
	if (time > losses->until) {
		losses->until = time;
		losses->until_cause = cause;
	}
}

static void lose_from(struct tc_losses *losses, uint64_t time, enum tc_gap_cause cause)
{
	if (time < losses->from) {
		losses->from = time;
		losses->from_cause = cause;
	}
}

static int note_cpu_hole(struct tc_run *run, struct tc_source *source)
{
	struct tc_stream *stream = &source->stream;
	const struct tc_hole hole = stream->hole;
	/* A ring's lost past is shown from where the trace begins. */
	const uint64_t start = source->task ?
				       stream->now :
				       tc_earlier(stream->due, tc_earlier(run->first, run->last));
	const struct tc_gap gap = gap_of(run, source, &hole, start,
					 stream->ended ? start : stream->due);

	stream->hole.open = false;
	if (stream->ended) {
		lose_from(&source->losses, stream->now, hole.cause);
		lose_from(shared_losses(run, source), stream->now, hole.cause);
	} else {
		lose_until(&source->losses, stream->due, hole.cause);
		lose_until(shared_losses(run, source), stream->due, hole.cause);
	}
	source->losses.until_cause = hole.cause;
	source->holes++;
	return tc_output_gap(&run->out, NULL, &gap);
}

static int after_cpu_seek(struct tc_run *run, struct tc_source *source)
{
	if (source->stream.ended && run->meta->complete_until_ns) {
		const uint64_t from =
			tc_later(source->stream.now,
				 tc_timeline_ticks(&run->out.line, run->meta->complete_until_ns));

		lose_from(&source->losses, from, TC_GAP_IN_FLIGHT);
		lose_from(shared_losses(run, source), from, TC_GAP_IN_FLIGHT);
	}
	return source->stream.hole.open ? note_cpu_hole(run, source) : 0;
}

int tc_continuity_after_seek(struct tc_run *run, struct tc_source *source)
{
	struct tc_stream *stream = &source->stream;
	struct tc_task *task = source->task;
	int ret = 0;

	if (tc_source_is_cpu(source))
		return after_cpu_seek(run, source);
	if (!task)
		return 0;

	/* The calls end here, lest they take in kernel work. The gap waits for the next record. */
	if (stream->hole.open && stream->ended)
		ret = cut(run, source, &stream->hole, task->calls.now.time);
	else if (stream->hole.open)
		ret = tc_calls_abandon(&run->out, &task->calls, &task->calls.user,
				       TC_CALL_SPANS_GAP);
	if (!ret && stream->ended && !run->has_cpu_rings)
		ret = tc_task_finish(task, &run->out);
	return ret;
}

static bool overlaps(const struct tc_losses *losses, uint64_t start, uint64_t end,
		     enum tc_gap_cause *cause)
{
	*cause = losses->until > start ? losses->until_cause : losses->from_cause;
	return losses->until > start || losses->from < end;
}

/* Might the task have written to a per-CPU ring, since its last event, something that we lack? */
static bool may_have_lost(const struct tc_run *run, const struct tc_source *source, uint64_t time,
			  enum tc_gap_cause *cause)
{
	const struct tc_task *task = source->task;
	const struct tc_source *previous = task->kernel.source;
	const uint32_t moves = source->migrations - task->migrations;
	const uint64_t since = task->calls.now.time;

	/* The count tells where it can have run: here, here and there, or anywhere. */
	if (previous->holes != task->kernel.holes && !task->in_user && previous == source) {
		*cause = source->losses.until_cause;
		return true;
	}
	if (moves != (previous != source))
		return overlaps(&run->cpu_losses, since, time, cause);
	return overlaps(&source->losses, since, time, cause) ||
	       overlaps(&previous->losses, since, time, cause);
}

static int arrive_in_kernel(struct tc_run *run, struct tc_source *source, uint64_t time)
{
	struct tc_task *task = source->task;
	struct tc_hole hole = { .cause = TC_GAP_CLOCK };

	if (task->in_user)
		task->calls.kernel.floor = task->calls.now;
	if (!task->kernel.source)
		return 0;
	if ((int32_t)(source->migrations - task->migrations) < 0) {
		task->skewed = true;
		tc_stack_flag(&task->calls.kernel, TC_CALL_BAD_CLOCK);
		return cut(run, source, &hole, time);
	}
	return may_have_lost(run, source, time, &hole.cause) ? cut(run, source, &hole, time) : 0;
}

/* As may_have_lost(), for the uprobe rings. */
static bool may_have_lost_probes(const struct tc_run *run, const struct tc_source *source,
				 uint64_t time, enum tc_gap_cause *cause)
{
	const struct tc_task *task = source->task;
	const struct tc_source *previous = task->probe.source;

	if (previous == source && previous->holes != task->probe.holes) {
		*cause = source->losses.until_cause;
		return true;
	}
	if (source->migrations - task->probe_migrations != (previous != source))
		return overlaps(&run->probe_losses, task->probed_at, time, cause);
	return overlaps(&source->losses, task->probed_at, time, cause) ||
	       overlaps(&previous->losses, task->probed_at, time, cause);
}

static int arrive_at_probe(struct tc_run *run, struct tc_source *source, uint64_t time)
{
	struct tc_task *task = source->task;
	struct tc_hole hole = { .cause = TC_GAP_CLOCK };
	int ret = 0;

	task->calls.forked = false;
	if (!task->in_user)
		ret = tc_calls_abandon(&run->out, &task->calls, &task->calls.kernel, 0);
	if (!ret && task->probe.source &&
	    ((int32_t)(source->migrations - task->probe_migrations) < 0 ||
	     may_have_lost_probes(run, source, time, &hole.cause)))
		ret = cut_probes(run, source, &hole, time);
	task->probed_at = time;
	task->probe_migrations = source->migrations;
	return ret;
}

static int arrive_in_user(struct tc_run *run, struct tc_source *source, uint64_t time)
{
	struct tc_task *task = source->task;
	struct tc_calls *calls = &task->calls;
	int ret = 0;

	calls->forked = false;
	if (task->user.source && task->user.source != source) {
		ret = tc_calls_abandon(&run->out, calls, &calls->user, 0);
		/* Nothing says what was open between its two rings. */
		calls->user.floor.time = time;
	} else if (!task->in_user) {
		ret = tc_calls_abandon(&run->out, calls, &calls->kernel, 0);
	}
	if (ret || !source->stream.hole.open)
		return ret;
	source->stream.hole.open = false;
	return cut(run, source, &source->stream.hole, time);
}

static int take_image(struct tc_run *run, const struct tc_source *source)
{
	struct tc_stack *stack = tc_source_stack(source);
	int ret = 0;

	if (stack->depth > stack->nr_probed && stack->image != source->image)
		ret = tc_calls_abandon(&run->out, &source->task->calls, stack, 0);
	stack->image = source->image;
	return ret;
}

/* Can the task's last event and this one be timed against each other? */
static bool clocks_agree(const struct tc_run *run, const struct tc_source *source,
			 const struct tc_visit *visit, uint64_t time)
{
	const struct tc_task *task = source->task;
	const struct tc_stream *stream = &source->stream;
	const bool moved = visit->source &&
			   (visit->cpu != stream->cpu || (tc_source_is_kernel(source) &&
							  source->migrations != task->migrations));

	if (task->clock_offset != stream->domain.offset)
		return false;
	if (visit->source && visit->source->steps != visit->steps)
		return false;
	if (source->stepped_at > task->calls.now.time)
		return false;
	return !moved || !(run->meta->tsc_unstable || task->skewed ||
			   time != tc_stream_reading(stream, *stream->next));
}

int tc_continuity_arrive(struct tc_run *run, struct tc_source *source, uint64_t time)
{
	const bool kernel_side = tc_source_is_kernel(source);
	struct tc_stream *stream = &source->stream;
	struct tc_task *task = source->task;
	struct tc_calls *calls = &task->calls;
	struct tc_visit *visit = kernel_side ? &task->kernel : &task->user;
	int ret;

	if (stream->went_back) {
		stream->went_back = false;
		source->steps++;
		source->stepped_at = time;
	}
	if (!task->seen) {
		task->seen = true;
		calls->now.time = time;
		calls->user.floor = calls->kernel.floor = calls->now;
	}

	if (tc_source_is_probe(source)) {
		visit = &task->probe;
		ret = arrive_at_probe(run, source, time);
	} else {
		ret = kernel_side ? arrive_in_kernel(run, source, time) :
				    arrive_in_user(run, source, time);
		ret = ret ?: take_image(run, source);
	}

	if (!clocks_agree(run, source, visit, time)) {
		tc_stack_flag(&calls->user, TC_CALL_BAD_CLOCK);
		tc_stack_flag(&calls->kernel, TC_CALL_BAD_CLOCK);
	}
	*visit = (struct tc_visit){ source, source->holes, source->steps, stream->cpu };
	task->clock_offset = stream->domain.offset;
	task->in_user = !kernel_side;
	if (kernel_side)
		task->migrations = source->migrations;
	return ret;
}

/*
 * If this CPU's TSC is behind, a task can appear here while its earlier records are
 * still to come in the ring that it left. Their lower migration count gives them away.
 */
uint64_t tc_continuity_wait(const struct tc_run *run, const struct tc_source *source,
			    const struct tracecore_task *record)
{
	const struct tc_task *task = tc_threads_find(run->threads, record->tid, source->stream.cpu);
	const struct tc_source *left = task ? task->kernel.source : NULL;
	const __u64 *next, *end;
	uint64_t until = 0;
	bool earlier;

	if (!left || left == source || tc_source_is_probe(source) || left->stream.ended ||
	    task->dead || (int32_t)(record->migrations - task->migrations) <= 0)
		return 0;
	next = left->stream.next;
	end = left->stream.end;
	earlier = left->task == task;

	for (size_t length; next < end && next - left->stream.next < LOOKAHEAD; next += length) {
		struct tracecore_task other;

		length = tc_record_length(next, end);
		if (!length || tc_record_is(*next, TRACECORE_TIME))
			break;
		if (tc_record_is(*next, TRACECORE_TASK)) {
			tc_record_read(next, &other);
			earlier = other.tid == record->tid &&
				  (int32_t)(other.migrations - record->migrations) < 0;
		}
		if (earlier && tracecore_record_kind(*next) != TRACECORE_PAD)
			until = tc_later(tc_stream_reading(&left->stream, *next),
					 left->stream.due) +
				1;
	}
	return until;
}
