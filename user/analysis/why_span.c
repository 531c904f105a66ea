// SPDX-License-Identifier: MIT
/* Gives each nanosecond of a window to one part and one call path, so the sums are exact. */
#include <stdlib.h>
#include <string.h>

#include "analysis/why_internal.h"

/* Past these, new paths count as their callers, and holes merge. */
#define NODES_MAX 65536
#define HOLES_MAX 1024

int tc_holes_add(struct tc_holes *holes, uint64_t from_ns, uint64_t to_ns)
{
	while (holes->list.count) {
		const struct tc_window *last = &holes->list.items[holes->list.count - 1];

		if (last->to_ns < from_ns && holes->list.count < HOLES_MAX)
			break;
		from_ns = tc_why_min(from_ns, last->from_ns);
		to_ns = tc_why_max(to_ns, last->to_ns);
		holes->list.count--;
	}
	return tc_array_push(&holes->list, (struct tc_window){ from_ns, to_ns });
}

uint64_t tc_holes_overlap(const struct tc_holes *holes, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t sum = tc_why_excess(to_ns, tc_why_max(from_ns, holes->from_ns));

	to_ns -= sum;
	for (size_t i = holes->list.count; i-- && holes->list.items[i].to_ns > from_ns;)
		sum += tc_why_excess(tc_why_min(to_ns, holes->list.items[i].to_ns),
				     tc_why_max(from_ns, holes->list.items[i].from_ns));
	return sum;
}

static enum tc_part part_inside(const struct tc_function *function, enum tc_part outside)
{
	switch (function->layer) {
	case TC_LAYER_USER:
		return TC_PART_USER;
	case TC_LAYER_IRQ:
		return TC_PART_IRQ;
	case TC_LAYER_FAULT:
		return TC_PART_FAULT;
	case TC_LAYER_KERNEL:
		return outside == TC_PART_USER ? TC_PART_KERNEL : outside;
	default:
		return TC_PART_KERNEL;
	}
}

/* frames[0] stands for the thread, so frames[N] is the decoder's open call N - 1. */
int tc_span_begin(struct tc_span *span)
{
	const struct tc_span_frame bottom = { .part = TC_PART_USER };

	span->now_ns = span->window.from_ns;
	return tc_array_push(&span->nodes, (struct tc_span_node){ 0 }) ?:
		       tc_array_push(&span->frames, bottom);
}

static struct tc_span_frame *top(const struct tc_span *span)
{
	return &span->frames.items[span->frames.count - 1];
}

static enum tc_part classify(const struct tc_stretch *stretch, enum tc_part running)
{
	/* An interrupt cannot be switched out. Any other call can, unseen. */
	if (!(stretch->events & TC_EVENTS_SCHED))
		return running == TC_PART_IRQ ? running : TC_PART_UNKNOWN;
	switch (stretch->activity) {
	case TC_ACTIVITY_RUNNING:
		/* User time is what is left over, so it takes every layer to know it. */
		if (running == TC_PART_USER && (stretch->events & TC_EVENTS_ALL) != TC_EVENTS_ALL)
			return TC_PART_UNKNOWN;
		return running;
	case TC_ACTIVITY_RUNNABLE:
		return TC_PART_RUNNABLE;
	case TC_ACTIVITY_BLOCKED:
		return TC_PART_BLOCKED;
	default:
		return TC_PART_UNKNOWN;
	}
}

/* What has looked like user time may have been spent in a call whose entry was lost. */
static void doubt_user_time(struct tc_span *span)
{
	const uint64_t ns = span->time[TC_PART_USER] - span->sure_user_ns;

	span->time[TC_PART_USER] -= ns;
	span->time[TC_PART_UNKNOWN] += ns;
	span->lost_ns += ns;
}

static void charge(struct tc_span *span, const struct tc_stretch *stretch, uint64_t until_ns)
{
	const uint64_t ns = tc_why_excess(tc_why_min(until_ns, span->window.to_ns), span->now_ns);
	uint64_t lost = ns;

	if (!ns)
		return;
	if (stretch->activity != TC_ACTIVITY_LOST)
		lost = tc_holes_overlap(stretch->holes, span->now_ns, span->now_ns + ns);
	/* Between two holes, both ends of a syscall can go missing. */
	if (lost && span->lost_since_sure)
		doubt_user_time(span);
	span->lost_since_sure |= lost != 0;
	span->time[classify(stretch, top(span)->part)] += ns - lost;
	span->time[TC_PART_UNKNOWN] += lost;
	span->lost_ns += lost;
	span->nodes.items[top(span)->node].self_ns += ns;
	span->now_ns += ns;
}

static uint64_t child_key(uint32_t node, const struct tc_function *function)
{
	return (uint64_t)node << 32 | function->index;
}

uint32_t tc_span_child(const struct tc_span *span, uint32_t node,
		       const struct tc_function *function)
{
	return (uint32_t)(uintptr_t)tc_map_get(&span->children, child_key(node, function));
}

static int add_child(struct tc_span *span, uint32_t parent, const struct tc_function *function)
{
	const uint32_t index = (uint32_t)span->nodes.count;
	const struct tc_span_node node = {
		.function = function,
		.parent = parent,
		.next_sibling = span->nodes.items[parent].first_child,
	};

	if (tc_array_push(&span->nodes, node))
		return -ENOMEM;
	span->nodes.items[parent].first_child = index;
	return tc_map_put(&span->children, child_key(parent, function), (void *)(uintptr_t)index);
}

/* Only user mode begins and ends these calls. */
static void see_boundary(struct tc_span *span, const struct tc_function *function)
{
	if (function->layer != TC_LAYER_USER && function->layer != TC_LAYER_SYSCALL)
		return;
	span->sure_user_ns = span->time[TC_PART_USER];
	span->lost_since_sure = false;
}

static void see_end(struct tc_span *span, const struct tc_call *call)
{
	if (call->function->layer != TC_LAYER_USER && (call->flags & TC_CALL_START_UNKNOWN))
		doubt_user_time(span);
	if (!(call->flags & TC_CALL_END_UNKNOWN))
		see_boundary(span, call->function);
	else if (span->lost_since_sure)
		doubt_user_time(span);
}

static int enter(struct tc_span *span, const struct tc_stretch *stretch, struct tc_open_call call)
{
	const uint32_t parent = top(span)->node;
	struct tc_span_frame frame = {
		.call = call,
		.node = tc_span_child(span, parent, call.function),
		.part = part_inside(call.function, top(span)->part),
	};

	charge(span, stretch, call.start_ns);
	if (!(stretch->ended && stretch->ended->flags & TC_CALL_START_UNKNOWN))
		see_boundary(span, call.function);
	if (!frame.node && span->nodes.count < NODES_MAX) {
		frame.node = (uint32_t)span->nodes.count;
		if (add_child(span, parent, call.function))
			return -ENOMEM;
	}
	if (frame.node)
		span->nodes.items[frame.node].count++;
	else
		frame.node = parent;
	return tc_array_push(&span->frames, frame);
}

static bool is_the_call(const struct tc_span *span, const struct tc_call *call)
{
	return call && call->function == span->function && call->start_ns == span->window.from_ns &&
	       call->start_ns + call->dur_ns == span->window.to_ns;
}

/* The thread's calls just before the stretch ends: the open ones, then the one that ends it. */
static struct tc_open_call call_at(const struct tc_span *span, const struct tc_decoder *decoder,
				   const struct tc_call *ended, uint32_t depth)
{
	if (ended && depth == tc_thread_depth(span->thread))
		return (struct tc_open_call){ ended->function, ended->start_ns };
	return tc_decoder_open_call(decoder, span->thread, depth);
}

/* Leaves the frames that the decoder has erased since the last event, and enters the new ones. */
static int follow_stack(struct tc_span *span, const struct tc_decoder *decoder,
			const struct tc_stretch *stretch, const struct tc_call *ended)
{
	const uint32_t depth = tc_thread_depth(span->thread) + (ended != NULL);
	uint32_t same = (uint32_t)tc_why_min(depth, span->frames.count - 1);
	int ret = 0;

	for (; same; same--) {
		const struct tc_open_call call = call_at(span, decoder, ended, same - 1);
		const struct tc_open_call *known = &span->frames.items[same].call;

		if (known->function == call.function && known->start_ns == call.start_ns)
			break;
	}
	span->frames.count = same + 1;
	for (; !ret && same < depth; same++)
		ret = enter(span, stretch, call_at(span, decoder, ended, same));
	return ret;
}

int tc_span_advance(struct tc_span *span, const struct tc_decoder *decoder,
		    const struct tc_stretch *stretch)
{
	const struct tc_call *ended = stretch->ended;
	const bool last = is_the_call(span, ended);

	/* What such a call held has gone to its caller's node, which then stands for it. */
	if (last && (ended->flags & TC_CALL_START_UNKNOWN))
		ended = NULL;
	if (decoder && follow_stack(span, decoder, stretch, ended))
		return -ENOMEM;
	charge(span, stretch, stretch->end_ns);
	if (last)
		span->root = top(span)->node;
	if (stretch->ended)
		see_end(span, stretch->ended);
	if (ended)
		span->frames.count--;
	span->done = span->function ? last : stretch->end_ns >= span->window.to_ns;
	return 0;
}

static void merge_waits(const struct tc_span *span, struct tc_span_wait *old,
			const struct tc_span_wait *new)
{
	for (uint32_t node = new->node; node != old->node;)
		if (node > old->node)
			node = span->nodes.items[node].parent;
		else
			old->node = span->nodes.items[old->node].parent;
	old->count += new->count;
	old->total_ns += new->total_ns;
	if (tc_window_length(&new->longest) > tc_window_length(&old->longest)) {
		old->longest = new->longest;
		old->iowait = new->iowait;
	}
}

/* In a full table the least wait gives way, and joins one that ended alike if it can. */
static void squeeze_in(struct tc_span *span, struct tc_span_wait new)
{
	struct tc_span_wait *const waits = span->waits.items, *least = waits, *alike = NULL;

	for (size_t i = 1; i < span->waits.count; i++)
		if (waits[i].total_ns < least->total_ns)
			least = &waits[i];
	if (least->total_ns < new.total_ns) {
		const struct tc_span_wait evicted = *least;

		*least = new;
		new = evicted;
	}
	for (size_t i = 0; i < span->waits.count; i++)
		if (tc_waits_end_alike(&waits[i], &new) &&
		    (!alike || waits[i].total_ns < alike->total_ns))
			alike = &waits[i];
	if (alike)
		merge_waits(span, alike, &new);
}

int tc_span_add_wait(struct tc_span *span, const struct tc_span_wait *wait,
		     const struct tc_holes *holes)
{
	struct tc_span_wait new = *wait;
	struct tc_window *window = &new.longest;

	window->from_ns = tc_why_max(window->from_ns, span->window.from_ns);
	window->to_ns = tc_why_max(tc_why_min(window->to_ns, span->window.to_ns), window->from_ns);
	new.total_ns = tc_window_length(window) -
		       tc_holes_overlap(holes, window->from_ns, window->to_ns);
	new.count = 1;
	new.node = top(span)->node;
	if (!new.total_ns)
		return 0;

	for (size_t i = 0; i < span->waits.count; i++) {
		struct tc_span_wait *old = &span->waits.items[i];

		if (old->node == new.node && tc_waits_end_alike(old, &new)) {
			merge_waits(span, old, &new);
			return 0;
		}
	}
	if (span->waits.count < TC_SPAN_WAITS_MAX)
		return tc_array_push(&span->waits, new);
	squeeze_in(span, new);
	return 0;
}

/* Drops the latest site that is in a lesser state than @state, if there is one. */
static void make_room(tc_why_sites *sites, enum tracecore_feedback_state state)
{
	for (size_t i = sites->count; i--;) {
		if (sites->items[i].state < state) {
			sites->count--;
			memmove(&sites->items[i], &sites->items[i + 1],
				(sites->count - i) * sizeof(*sites->items));
			return;
		}
	}
}

int tc_span_add_turn(struct tc_span *span, uint64_t ts_ns, const struct tc_feedback_news *news)
{
	if (!span->function || ts_ns < span->window.from_ns || ts_ns > span->window.to_ns)
		return 0;
	span->nr_turns++;
	if (span->sites.count == TC_WHY_SITES_MAX)
		make_room(&span->sites, news->state);
	if (span->sites.count == TC_WHY_SITES_MAX)
		return 0;
	return tc_array_push(&span->sites, (struct tc_why_site){ ts_ns, news->state,
								 tc_feedback_news_text(news) });
}

void tc_span_finish(struct tc_span *span)
{
	for (size_t i = span->nodes.count; i--;) {
		struct tc_span_node *node = &span->nodes.items[i];

		node->total_ns += node->self_ns;
		if (i)
			span->nodes.items[node->parent].total_ns += node->total_ns;
	}
	span->identity = *span->thread;
	span->done = true;
}

void tc_span_release(struct tc_span *span)
{
	free(span->nodes.items);
	free(span->waits.items);
	free(span->sites.items);
	free(span->frames.items);
	tc_map_clear(&span->children, NULL);
}
