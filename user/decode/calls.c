// SPDX-License-Identifier: MIT
#include "decode/calls.h"

#include <stdlib.h>

#define FRAME_HAS_ARG (1u << 17)
#define FRAME_SYSCALL (1u << 18) /* only ever the kernel's outermost frame */
/* It began or ended while time stood still: its length is known, but cannot be shown. */
#define FRAME_HELD (1u << 19)

#define CALL_FLAGS (TC_FRAME_MARKED - 1)
#define INHERITED_FLAGS (TC_CALL_SPANS_GAP | TC_CALL_BAD_CLOCK | TC_FRAME_MARKED)
#define HALF_SEEN (TC_CALL_START_UNKNOWN | TC_CALL_END_UNKNOWN)

/* In a frame's id, so that no exit from the thread's own ring matches it. */
#define ID_PROBED (TRACECORE_ID_MAX + 1)

#define FIRST_CAPACITY 16
/* How far an exit looks for its enter past calls of the other writer. It bounds the work. */
#define MIXED_SEARCH_MAX 1024

#define always_inline inline __attribute__((always_inline))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

_Static_assert(TRACECORE_EXIT + TC_END_TAIL == TRACECORE_EXIT_TAIL &&
		       TRACECORE_EXIT + TC_END_TAIL_OUT == TRACECORE_EXIT_TAIL_OUT &&
		       TRACECORE_EXIT + TC_END_UNWOUND == TRACECORE_EXIT_UNWOUND,
	       "ends are in the order of exits");

static enum tc_call_end end_of(__u64 exit)
{
	return (enum tc_call_end)(tracecore_record_kind(exit) - TRACECORE_EXIT);
}

/* Ids below this are syscalls. */
static uint32_t syscall_ids(const struct tc_stack *stack)
{
	return stack->image && stack->image->kernel_side ? TRACECORE_ID_SOFTIRQ : 0;
}

static bool in_syscall(const struct tc_stack *stack)
{
	return stack->depth && (stack->frames[1].flags & FRAME_SYSCALL);
}

static void leave_entry(const struct tc_tally *tally)
{
	if (tally->entry && tally->entry->tally == tally)
		tally->entry->tally = NULL;
}

static __attribute__((noinline)) struct tc_tally *find_tally(struct tc_stack *stack,
							     struct tc_image *image, uint32_t id)
{
	const struct tc_function *function = tc_image_function(image, id);
	struct tc_tally *tally;

	if (!function)
		return NULL;
	tally = tc_map_get(&stack->tallies, function->index);
	if (!tally) {
		tally = malloc(sizeof(*tally));
		if (!tally || tc_map_put(&stack->tallies, function->index, tally)) {
			free(tally);
			return NULL;
		}
		*tally = (struct tc_tally){ .function = function, .stack = stack };
	}
	if (id < image->nr_dense) {
		leave_entry(tally);
		tally->entry = &image->dense[id];
		tally->entry->tally = tally;
	}
	return tally;
}

/* Returns NULL without memory. */
static inline struct tc_tally *tally_of(struct tc_stack *stack, struct tc_image *image, uint32_t id)
{
	struct tc_tally *tally = id < image->nr_dense ? image->dense[id].tally : NULL;

	if (unlikely(!tally || tally->stack != stack))
		tally = find_tally(stack, image, id);
	/* The floor moves only while no call is open. */
	if (tally && unlikely(tally->floor_items != stack->floor.items)) {
		tally->floor_items = stack->floor.items;
		tally->value = 0;
	}
	return tally;
}

static void free_tally(void *tally)
{
	leave_entry(tally);
	free(tally);
}

/* Delivers a kept call that ends now. @flags are the frame's, and any more. */
static int deliver(struct tc_output *out, struct tc_calls *calls, const struct tc_frame *frame,
		   enum tc_call_end end, uint32_t flags)
{
	const uint64_t start_ns = tc_timeline_ns(&out->line, frame->start.time);
	const uint64_t end_ns = tc_timeline_ns(&out->line, calls->now.time);
	const uint64_t inside_ns = calls->now.covered_ns - frame->start.covered_ns;
	struct tc_call call = {
		.function = frame->tally->function,
		.thread = calls->thread,
		.start_ns = start_ns,
		.dur_ns = end_ns - start_ns,
		.self_ns = end_ns - start_ns - inside_ns,
		.nr_inside = calls->now.items - frame->start.items,
		.arg = flags & FRAME_HAS_ARG ? frame->arg : 0,
		.tally = &frame->tally->value,
		.tally_at_start = frame->tally_at_start,
		.cpu = frame->cpu,
		.flags = (flags & CALL_FLAGS) | (flags & FRAME_HELD ? TC_CALL_BAD_CLOCK : 0),
		.end = end,
		.has_arg = flags & FRAME_HAS_ARG,
	};

	/* With its exits muted, a call that returns looks to the writer as if it had been left. */
	if (end == TC_END_UNWOUND && !(frame->id & ID_PROBED) &&
	    tc_image_was_muted(frame->tally->stack->image, frame->id,
			       calls->now.time - out->line.domains[0].offset))
		call.flags |= TC_CALL_END_UNKNOWN;
	/* An erased call leaves the sums alone, which moves what it held to its caller. */
	calls->now.covered_ns += call.self_ns;
	if (!tc_output_admit(out, end_ns, flags & HALF_SEEN ? 1 : 2))
		return 0;
	calls->now.items++;
	out->totals.calls++;
	out->totals.flagged_calls += call.flags != 0;
	return out->sink.call ? out->sink.call(out->sink.context, &call) : 0;
}

static const struct tc_frame *pop(struct tc_stack *stack)
{
	const struct tc_frame *frame = &stack->frames[stack->depth--];

	stack->nr_probed -= !!(frame->id & ID_PROBED);
	tc_stack_flag(stack, frame->flags & INHERITED_FLAGS);
	return frame;
}

/* Ends the frames above @depth, whose exits were not seen. */
static int unwind(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		  uint32_t depth, enum tc_call_end end, uint32_t flags)
{
	int ret = 0;

	while (!ret && stack->depth > depth) {
		const struct tc_frame *frame = pop(stack);

		ret = deliver(out, calls, frame, end, frame->flags | flags | TC_CALL_END_UNKNOWN);
	}
	return ret;
}

int tc_calls_abandon(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		     uint32_t flags)
{
	int ret = unwind(out, calls, &calls->kernel, 0, TC_END_OPEN,
			 stack == &calls->kernel ? flags : 0);

	if (!ret && (stack == &calls->user || calls->execing)) {
		ret = unwind(out, calls, &calls->user, 0, TC_END_OPEN,
			     stack == &calls->user ? flags : 0);
		calls->user.floor = calls->now;
		calls->execing = false;
	}
	calls->kernel.floor = calls->now;
	return ret;
}

int tc_calls_exec(struct tc_output *out, struct tc_calls *calls)
{
	calls->execing = true;
	return calls->kernel.depth ? 0 : tc_calls_abandon(out, calls, &calls->user, 0);
}

/* The limit of threads bounds the others. */
static uint32_t counted_frames(uint32_t capacity)
{
	return capacity ? capacity - FIRST_CAPACITY : 0;
}

static int make_room(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack)
{
	uint32_t capacity = stack->capacity ? 2 * stack->capacity : FIRST_CAPACITY;
	struct tc_frame *frames;

	if (stack->depth < stack->capacity)
		return 0;
	if (stack->depth == TC_DECODE_DEPTH_MAX) {
		tc_trace_add_problem(
			out->trace,
			"calls nest more than %u deep in thread %u, so the outer ones are shown in two parts",
			TC_DECODE_DEPTH_MAX, calls->thread->tid);
		return tc_calls_abandon(out, calls, stack, 0);
	}
	capacity = (uint32_t)tc_earlier(capacity, TC_DECODE_DEPTH_MAX);
	out->nr_frames += counted_frames(capacity) - counted_frames(stack->capacity);
	if (out->nr_frames >
	    TC_DECODE_FRAMES_MAX + tc_trace_blocks_size(out->trace) * TC_DECODE_FRAMES_PER_BYTE)
		return tc_fail(
			out->error, -E2BIG,
			"%s is over the limit of %u nested calls in all its threads together, and %u for each byte",
			tc_trace_path(out->trace), TC_DECODE_FRAMES_MAX, TC_DECODE_FRAMES_PER_BYTE);
	frames = reallocarray(stack->frames, capacity + 1, sizeof(*frames));
	if (!frames)
		return tc_fail_memory(out->error);
	frames[0] = (struct tc_frame){ .id = UINT32_MAX };
	stack->frames = frames;
	stack->capacity = capacity;
	return 0;
}

static uint32_t frame_id(const struct tc_call_event *event)
{
	return tracecore_record_id(event->record) | (event->probes ? ID_PROBED : 0);
}

static struct tc_tally *event_tally(struct tc_stack *stack, const struct tc_call_event *event)
{
	return tally_of(stack, event->probes ? event->probes : stack->image,
			tracecore_record_id(event->record));
}

static int enter(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		 const struct tc_call_event *event)
{
	const uint32_t id = frame_id(event);
	const bool syscall = id < syscall_ids(stack);
	struct tc_tally *tally;
	int ret = 0;

	/* It came from user mode, so whatever it did in the kernel before is over. */
	if (syscall) {
		calls->forked = false;
		ret = tc_calls_abandon(out, calls, stack, 0);
	}
	ret = ret ?: make_room(out, calls, stack);
	if (ret)
		return ret;
	tally = event_tally(stack, event);
	if (!tally)
		return tc_fail_memory(out->error);

	calls->now.time = event->time;
	stack->nr_probed += !!event->probes;
	stack->frames[++stack->depth] = (struct tc_frame){
		.id = id,
		.flags = (syscall ? FRAME_SYSCALL : 0) |
			 (event->time != event->reading ? FRAME_HELD : 0),
		.reading = event->reading,
		.start = calls->now,
		.tally = tally,
		.tally_at_start = tally->value,
		.cpu = event->cpu,
	};
	return 0;
}

static int leave_top(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		     const struct tc_call_event *event)
{
	const struct tc_frame *frame = pop(stack);

	if (!(frame->flags & INHERITED_FLAGS) && event->reading - frame->reading < out->threshold) {
		out->totals.rewound += 2;
		return 0;
	}
	return deliver(out, calls, frame, end_of(event->record),
		       frame->flags | (event->time != event->reading ? FRAME_HELD : 0));
}

static int leave_unknown(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
			 const struct tc_call_event *event)
{
	const struct tc_frame frame = {
		.id = frame_id(event),
		.start = stack->depth ? stack->frames[stack->depth].start : stack->floor,
		.tally = event_tally(stack, event),
		.cpu = event->cpu,
	};

	if (!frame.tally)
		return tc_fail_memory(out->error);
	if (calls->forked && frame.id < syscall_ids(stack)) {
		tc_output_admit(out, tc_timeline_ns(&out->line, event->time), 1);
		return 0;
	}
	return deliver(out, calls, &frame, end_of(event->record), TC_CALL_START_UNKNOWN);
}

int tc_calls_enclose(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		     const struct tc_call_event *event, uint32_t flags)
{
	const struct tc_frame frame = {
		.id = frame_id(event),
		.start = stack->floor,
		.tally = event_tally(stack, event),
		.cpu = event->cpu,
	};

	if (!frame.tally)
		return tc_fail_memory(out->error);
	return unwind(out, calls, stack, 0, TC_END_OPEN, flags) ?:
		       deliver(out, calls, &frame, TC_END_OPEN, flags | HALF_SEEN);
}

static int leave(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		 const struct tc_call_event *event)
{
	const uint32_t id = frame_id(event);
	const bool syscall = id < syscall_ids(stack);
	/* Nothing in the kernel encloses a syscall, so only its own exit can end it. */
	const uint32_t bottom = in_syscall(stack);
	uint32_t depth = syscall ? bottom : stack->depth;
	bool matched;
	int ret;

	/* Every frame that the search passes ends, so each is passed once. */
	while (depth > bottom && stack->frames[depth].id != id)
		depth--;
	matched = syscall ? bottom : depth > bottom;
	ret = unwind(out, calls, stack, depth, TC_END_UNWOUND, 0);
	if (ret)
		return ret;

	calls->now.time = event->time;
	ret = matched ? leave_top(out, calls, stack, event) :
			leave_unknown(out, calls, stack, event);
	if (syscall)
		calls->forked = false;
	if (!ret && (syscall || (calls->execing && !calls->kernel.depth)))
		ret = tc_calls_abandon(out, calls, &calls->kernel, 0);
	return ret;
}

/*
 * As leave(), on a stack that uprobes share with the thread's own ring. An exit without an enter
 * shows that its own writer's calls are over, but says nothing of the other's.
 */
static int leave_mixed(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		       const struct tc_call_event *event)
{
	const uint32_t id = frame_id(event);
	uint32_t own = stack->depth, depth;
	bool matched;
	int ret;

	while (own && stack->frames[own].id != id && !((stack->frames[own].id ^ id) & ID_PROBED))
		own--;
	for (depth = own; depth && own - depth < MIXED_SEARCH_MAX; depth--) {
		if (stack->frames[depth].id == id)
			break;
	}
	matched = depth && stack->frames[depth].id == id;
	ret = unwind(out, calls, stack, matched ? depth : own, TC_END_UNWOUND, 0);
	if (ret)
		return ret;

	calls->now.time = event->time;
	if (matched)
		return leave_top(out, calls, stack, event);
	if (end_of(event->record) != TC_END_UNWOUND)
		return leave_unknown(out, calls, stack, event);
	/* The other writer saw the longjmp first, so this call has been delivered. */
	tc_output_admit(out, tc_timeline_ns(&out->line, event->time), 1);
	return 0;
}

int tc_calls_event(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		   const struct tc_call_event *event)
{
	calls->probed |= event->probes != NULL;
	if (tracecore_record_kind(event->record) == TRACECORE_ENTER)
		return enter(out, calls, stack, event);
	if (calls->probed && stack == &calls->user)
		return leave_mixed(out, calls, stack, event);
	return leave(out, calls, stack, event);
}

/*
 * As deliver(), for a call without flags that was asked for. What does not differ among those is
 * in @call already, and the totals are left to the caller.
 */
static always_inline int deliver_plain(struct tc_output *out, struct tc_calls *calls,
				       struct tc_call *call, const struct tc_frame *frame,
				       __u64 exit, uint64_t time, bool timed)
{
	call->function = frame->tally->function;
	call->start_ns = tc_timeline_ns(&out->line, frame->start.time);
	call->dur_ns = tc_timeline_ns(&out->line, time) - call->start_ns;
	call->self_ns = call->dur_ns - (calls->now.covered_ns - frame->start.covered_ns);
	call->nr_inside = calls->now.items++ - frame->start.items;
	call->tally = &frame->tally->value;
	call->tally_at_start = frame->tally_at_start;
	call->cpu = frame->cpu;
	call->end = end_of(exit);
	calls->now.covered_ns += call->self_ns;
	if (!timed)
		return out->sink.call ? out->sink.call(out->sink.context, call) : 0;
	out->timings[out->nr_timings] = tc_call_timing(call);
	return unlikely(++out->nr_timings == TC_ARRAY_SIZE(out->timings)) ? tc_output_timings(out) :
									    0;
}

static inline void open_plain(struct tc_frame *frame, const struct tc_calls *calls,
			      struct tc_tally *tally, uint64_t time, uint32_t cpu)
{
	frame->flags = 0;
	frame->reading = frame->start.time = time;
	frame->start.items = calls->now.items;
	frame->start.covered_ns = calls->now.covered_ns;
	frame->tally = tally;
	frame->tally_at_start = tally->value;
	frame->cpu = cpu;
}

static inline bool is_plain_exit(__u64 record)
{
	return (unsigned int)end_of(record) <= TC_END_TAIL_OUT;
}

/* Is @next the plain exit of @enter's function, and not before it? */
static inline bool returns_at_once(__u64 enter, __u64 next)
{
	return next >> 32 ==
		       tracecore_record(TRACECORE_EXIT, tracecore_record_id(enter), 0) >> 32 &&
	       (uint32_t)next >= (uint32_t)enter;
}

/* It is compiled twice. With @timed, no struct tc_call reaches memory. */
static always_inline int run_plain(struct tc_output *out, struct tc_calls *calls,
				   struct tc_stack *stack, struct tc_stream *stream, uint64_t limit,
				   bool timed)
{
	const uint64_t base = stream->base, threshold = out->threshold, items = calls->now.items;
	const uint32_t first_id = syscall_ids(stack), cpu = stream->cpu;
	const __u64 *next = stream->next, *const end = stream->end;
	struct tc_call call = { .thread = calls->thread };
	struct tc_frame *top, *last;
	uint64_t now = calls->now.time;
	int ret = 0;

	if (!stack->frames || calls->execing || now != stream->reading ||
	    tc_timeline_ns(&out->line, now) < out->from_ns)
		return 0;
	top = &stack->frames[stack->depth];
	last = &stack->frames[stack->capacity];
	/* A reading that has fallen off the timeline's start wraps to beyond this. */
	limit = tc_earlier(limit, INT64_MAX);

	for (; next < end && !ret; next++) {
		const __u64 record = *next;
		const uint64_t time = base + (uint32_t)record;
		const uint32_t id = tracecore_record_id(record);
		struct tc_tally *tally;

		if (unlikely(time < now || time > limit))
			break;
		if (tracecore_record_kind(record) != TRACECORE_ENTER) {
			if (unlikely(!is_plain_exit(record) || top->id != id || top->flags))
				break;
			stack->depth--;
			if (time - top->reading < threshold)
				out->totals.rewound += 2;
			else
				ret = deliver_plain(out, calls, &call, top, record, time, timed);
			top--;
			now = time;
			continue;
		}

		tally = tally_of(stack, stack->image, id);
		if (unlikely(!tally) || unlikely(top == last) || unlikely(id < first_id))
			break;
		/* Most calls hold no other, and their frames need never reach memory. */
		if (next + 1 < end && returns_at_once(record, next[1]) &&
		    base + (uint32_t)next[1] <= limit) {
			struct tc_frame leaf;

			open_plain(&leaf, calls, tally, time, cpu);
			now = base + (uint32_t) * ++next;
			if (now - time < threshold)
				out->totals.rewound += 2;
			else
				ret = deliver_plain(out, calls, &call, &leaf, *next, now, timed);
		} else {
			open_plain(++top, calls, tally, time, cpu);
			top->id = id;
			stack->depth++;
			now = time;
		}
	}

	out->totals.calls += calls->now.items - items;
	out->totals.kept += 2 * (calls->now.items - items);
	calls->now.time = stream->now = stream->reading = now;
	stream->written += (uint64_t)(next - stream->next);
	stream->next = next;
	return ret;
}

int tc_calls_run(struct tc_output *out, struct tc_calls *calls, struct tc_stack *stack,
		 struct tc_stream *stream, uint64_t limit)
{
	return out->sink.timings ? run_plain(out, calls, stack, stream, limit, true) :
				   run_plain(out, calls, stack, stream, limit, false);
}

void tc_stack_set_arg(struct tc_stack *stack, uint64_t arg)
{
	if (!stack->depth)
		return;
	stack->frames[stack->depth].arg = arg;
	stack->frames[stack->depth].flags |= FRAME_HAS_ARG;
}

uint32_t tc_calls_release(struct tc_calls *calls)
{
	struct tc_stack *const stacks[] = { &calls->user, &calls->kernel };
	uint32_t counted = 0;

	for (size_t i = 0; i < TC_ARRAY_SIZE(stacks); i++) {
		counted += counted_frames(stacks[i]->capacity);
		tc_map_clear(&stacks[i]->tallies, free_tally);
		free(stacks[i]->frames);
		stacks[i]->frames = NULL;
		stacks[i]->depth = stacks[i]->capacity = 0;
	}
	return counted;
}
