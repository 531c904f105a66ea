// SPDX-License-Identifier: MIT
/*
 * Frames are told apart by the stack pointer: a live caller's return address lies above
 * its callee's. Every signal handler leaves the frames as it found them or never returns,
 * so a step that loses its commit is simply tried again.
 */
#include "runtime/calls.h"

#include "runtime/process.h"
#include "runtime/watch.h"

/* Past this depth a tail call ends its chain, so that an endless one takes no more frames. */
#define CHAIN_DEPTH_MAX 4096

static uint64_t sp_of(struct tc_frame frame)
{
	return frame.key == UINT64_MAX ? frame.key : frame.key + (frame.key & 1);
}

static struct tc_frame make_frame(uint64_t sp, uint32_t id, uint32_t flags)
{
	return (struct tc_frame){ flags ? (sp - 1) | 1 : sp,
				  tracecore_record(TRACECORE_ENTER, id, flags) };
}

static void drop(struct tc_thread *thread, enum tracecore_loss cause, uint32_t events)
{
	__atomic_add_fetch(&thread->dropped[cause], events, __ATOMIC_RELAXED);
}

static void push(struct tc_thread *thread, struct tc_frame frame)
{
	struct tc_view view;

	do
		tc_ring_view(thread, &view, 0);
	while (view.depth < TC_DEPTH_MAX && !tc_ring_push(thread, &view, frame));
}

/* Ends the frame at @depth, unless a signal handler has. */
static void pop(struct tc_thread *thread, uint32_t depth, enum tracecore_kind kind)
{
	const uint64_t start = thread->starts[depth];
	struct tc_view view;

	do {
		tc_ring_view(thread, &view, 0);
		if (view.depth != depth || !depth)
			return;
	} while (!tc_ring_pop(thread, &view, kind, TC_READ_ONCE(tc_control.threshold)));
	if (view.top.word & TC_FRAME_ENDED)
		__atomic_sub_fetch(&thread->nr_ended_spans, 1, __ATOMIC_RELAXED);
	if (view.top.word & (TC_FRAME_SPAN | TC_FRAME_WATCHED))
		tc_watch_ended(thread, view.top, view.tsc - start);
}

static void pop_unwound(struct tc_thread *thread, const struct tc_view *view)
{
	if (view->top.word & TC_FRAME_ENDED) {
		pop(thread, view->depth, TRACECORE_EXIT);
		return;
	}
	if (!(view->top.word & TC_FRAME_SPAN) && sp_of(view->top) > thread->highest_unwound)
		thread->highest_unwound = sp_of(view->top);
	pop(thread, view->depth, TRACECORE_EXIT_UNWOUND);
}

static void pop_ended_spans(struct tc_thread *thread)
{
	struct tc_view view;

	while (tc_ring_peek(thread, &view), view.depth && view.top.word & TC_FRAME_ENDED)
		pop(thread, view.depth, TRACECORE_EXIT);
}

/* The frames up to this depth belong to code that a handler has interrupted. */
static uint32_t floor_of(const struct tc_thread *thread)
{
	return thread->signal_stack_size ? thread->signal_stack_depth : 0;
}

/* A signal stack may lie above the frames, and then moving to it looks like a longjmp. */
static bool enter_signal_stack(struct tc_thread *thread, const struct tc_view *view)
{
	stack_t stack = { 0 };

	if (thread->signal_stack_size || tc_syscall(sigaltstack, NULL, &stack) ||
	    !(stack.ss_flags & SS_ONSTACK) ||
	    view->top.key - (uintptr_t)stack.ss_sp < stack.ss_size)
		return false;
	TC_WRITE_ONCE(thread->armed, 0);
	thread->signal_stack_low = (uintptr_t)stack.ss_sp;
	thread->signal_stack_depth = view->depth;
	tc_barrier();
	thread->signal_stack_size = stack.ss_size;
	return true;
}

static void leave_signal_stack(struct tc_thread *thread)
{
	struct tc_view view;

	while (tc_ring_peek(thread, &view), view.depth > thread->signal_stack_depth)
		pop(thread, view.depth, TRACECORE_EXIT_UNWOUND);
	thread->signal_stack_size = 0;
}

struct tc_thread *tc_calls_begin(uint64_t sp, uint32_t events)
{
	struct tc_thread *thread = tc_thread_get();

	if (!thread)
		return NULL;
	if (tc_ring_is_busy(thread)) {
		drop(thread, TRACECORE_LOSS_NESTED, events);
		return NULL;
	}
	if (thread->signal_stack_size && sp - thread->signal_stack_low >= thread->signal_stack_size)
		leave_signal_stack(thread);
	return thread;
}

static bool is_stale(const struct tc_thread *thread, const struct tc_view *view, uint64_t sp)
{
	return view->depth > floor_of(thread) && sp_of(view->top) <= sp;
}

void tc_calls_unwind(struct tc_thread *thread, uint64_t sp)
{
	struct tc_view view;

	tc_ring_peek(thread, &view);
	if (!is_stale(thread, &view, sp) || enter_signal_stack(thread, &view))
		return;
	do
		pop_unwound(thread, &view);
	while (tc_ring_peek(thread, &view), is_stale(thread, &view, sp));
}

void tc_calls_enter(struct tc_thread *thread, uint64_t sp, uint32_t cell)
{
	const uint32_t watch = (cell >> TC_CELL_WATCH_SHIFT) % TC_WATCHES_MAX;
	const uint32_t flags = cell & TC_CELL_WATCHED ?
				       TC_FRAME_WATCHED | watch << TC_FRAME_WATCH_SHIFT :
				       0;
	const uint32_t id = tc_cell_id(cell);
	struct tc_view view;

	tc_ring_peek(thread, &view);
	if (view.top.word & TC_FRAME_JUMPED && sp_of(view.top) == sp) {
		push(thread, make_frame(sp, id, flags | TC_FRAME_CHAINED));
		return;
	}
	tc_calls_unwind(thread, sp);
	tc_ring_peek(thread, &view);
	if (view.depth == TC_DEPTH_MAX)
		drop(thread, TRACECORE_LOSS_STACK, 2);
	else
		push(thread, make_frame(sp, id, flags));
}

/*
 * A function returns with a span open. If nothing has happened in the span, the function
 * is a wrapper: take the span back, and return its id, to begin it again in the caller.
 */
static uint32_t take_back_span(struct tc_thread *thread, uint64_t sp)
{
	struct tc_view view;

	do {
		tc_ring_view(thread, &view, 0);
		if ((uint32_t)view.top.word != TC_FRAME_SPAN || sp_of(view.top) != sp)
			return 0;
		if (!tc_ring_top_is_last(&view))
			return 0;
	} while (!tc_ring_pop(thread, &view, TRACECORE_EXIT, 1ull << 32));
	return tracecore_record_id(view.top.word);
}

/* Unwinds to the call that returns through @sp. Returns false if it has no frame. */
static bool find_call(struct tc_thread *thread, uint64_t sp, struct tc_view *view)
{
	tc_calls_unwind(thread, sp - 1);
	while (tc_ring_peek(thread, view), is_stale(thread, view, sp)) {
		if (!(view->top.word & TC_FRAME_SPAN))
			return true;
		pop_unwound(thread, view);
	}
	return false;
}

/*
 * Its entry came before the ring did only if it lies outside all that the ring has seen.
 * Otherwise it was dropped, or muted, or taken for unwound when its coroutine was left.
 */
static void exit_without_frame(struct tc_thread *thread, uint64_t sp, enum tracecore_kind kind,
			       uint32_t id)
{
	struct tc_view view;

	tc_ring_peek(thread, &view);
	if (!id || view.depth || sp <= thread->highest_unwound)
		return;
	do
		tc_ring_view(thread, &view, 0);
	while (!tc_ring_put_exit(thread, &view, kind, id));
}

void tc_calls_exit(struct tc_thread *thread, uint64_t sp, enum tracecore_kind kind, uint32_t id)
{
	struct tc_view view;
	uint32_t span = 0;

	tc_ring_peek(thread, &view);
	if (view.top.word & TC_FRAME_SPAN)
		span = take_back_span(thread, sp);
	if (!find_call(thread, sp, &view)) {
		exit_without_frame(thread, sp, kind, id);
		return;
	}
	pop(thread, view.depth, kind);
	while (view.depth > 1 && view.top.word & TC_FRAME_CHAINED) {
		view.top = thread->frames[--view.depth];
		pop(thread, view.depth, TRACECORE_EXIT_TAIL);
	}
	pop_ended_spans(thread);
	if (span)
		tc_calls_begin_span(thread, span);
}

void tc_calls_jump(struct tc_thread *thread, uint64_t sp, uint32_t id)
{
	struct tc_frame *frame;
	struct tc_view view;

	if (!find_call(thread, sp, &view) || view.depth >= CHAIN_DEPTH_MAX) {
		tc_calls_exit(thread, sp, TRACECORE_EXIT_TAIL_OUT, id);
		return;
	}
	frame = &thread->frames[view.depth];
	frame->key = sp - 1;
	tc_barrier();
	frame->word |= TC_FRAME_JUMPED;
}

void tc_calls_begin_span(struct tc_thread *thread, uint32_t id)
{
	struct tc_view view;

	tc_ring_peek(thread, &view);
	if (view.depth < TC_DEPTH_MAX) {
		push(thread, (struct tc_frame){ (sp_of(view.top) - 1) | 1,
						make_frame(0, id, TC_FRAME_SPAN).word });
		return;
	}
	thread->spans_skipped++;
	drop(thread, TRACECORE_LOSS_STACK, 2);
}

/* Calls may be open inside the span, as a destructor is. It then ends when they have. */
void tc_calls_end_span(struct tc_thread *thread)
{
	struct tc_view view;

	if (thread->spans_skipped) {
		thread->spans_skipped--;
		return;
	}
	tc_ring_peek(thread, &view);
	for (uint32_t depth = view.depth; depth; depth--) {
		struct tc_frame *frame = &thread->frames[depth];

		if ((uint32_t)frame->word == TC_FRAME_SPAN) {
			__atomic_add_fetch(&thread->nr_ended_spans, 1, __ATOMIC_RELAXED);
			frame->word |= TC_FRAME_ENDED;
			break;
		}
	}
	pop_ended_spans(thread);
}
