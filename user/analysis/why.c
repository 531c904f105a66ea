// SPDX-License-Identifier: MIT
/* Compares calls with typical ones, and follows their waits from thread to thread. */
#include <stdlib.h>
#include <string.h>

#include "analysis/why_internal.h"

#define CHAIN_DEPTH_MAX 8
#define CHAINS_MAX 3 /* of wakers, and as many of preemptors */
/* A lesser wait is followed only if it is at least this fraction of the whole. */
#define MINOR_SHARE 5

typedef TC_ARRAY(struct tc_span) span_list;

const char *tc_part_name(enum tc_part part)
{
	static const char *const names[TC_NR_PARTS] = {
		"user", "kernel", "irq", "fault", "runnable", "blocked", "unknown",
	};

	return names[part];
}

static void release_spans(span_list *spans)
{
	for (size_t i = 0; i < spans->count; i++)
		tc_span_release(&spans->items[i]);
	spans->count = 0;
}

/* A node of a span, with its counterpart in the typical call if there is one. */
struct place {
	uint32_t node;
	const struct tc_span_node *typical;
};

static struct place find_child(const struct tc_span *span, const struct tc_span *typical,
			       const struct place *parent, uint32_t child)
{
	struct place place = { .node = child };
	uint32_t twin = 0;

	if (parent->typical)
		twin = tc_span_child(typical, (uint32_t)(parent->typical - typical->nodes.items),
				     span->nodes.items[child].function);
	if (twin)
		place.typical = &typical->nodes.items[twin];
	return place;
}

/* Moves to the child that grew most, unless the node's own time grew more. */
static bool descend(const struct tc_span *span, const struct tc_span *typical, struct place *place)
{
	const struct tc_span_node *nodes = span->nodes.items;
	const struct place parent = *place;
	uint64_t most = tc_why_excess(nodes[parent.node].self_ns,
				      parent.typical ? parent.typical->self_ns : 0);

	most -= most != 0;
	for (uint32_t i = nodes[parent.node].first_child; i; i = nodes[i].next_sibling) {
		const struct place child = find_child(span, typical, &parent, i);
		const uint64_t growth = tc_why_excess(nodes[i].total_ns,
						      child.typical ? child.typical->total_ns : 0);

		if (growth > most) {
			most = growth;
			*place = child;
		}
	}
	return place->node != parent.node;
}

/* Adds the steps below the span's root, and gives the node of the last. */
static int trace_path(const struct tc_span *span, const struct tc_span *typical, tc_why_path *path,
		      uint32_t *last)
{
	struct place place = { span->root, typical ? &typical->nodes.items[typical->root] : NULL };

	while (descend(span, typical, &place)) {
		const struct tc_span_node *node = &span->nodes.items[place.node];
		const struct tc_why_step step = {
			.function = node->function,
			.count = node->count,
			.total_ns = node->total_ns,
			.typical_count = place.typical ? place.typical->count : 0,
			.typical_ns = place.typical ? place.typical->total_ns : 0,
		};

		if (tc_array_push(path, step))
			return -ENOMEM;
	}
	*last = place.node;
	return 0;
}

static bool is_inside(const struct tc_span *span, uint32_t node, uint32_t ancestor)
{
	while (node > ancestor)
		node = span->nodes.items[node].parent;
	return node == ancestor;
}

static bool is_for_cpu(enum tc_link_kind kind)
{
	return kind == TC_LINK_PREEMPTOR || kind == TC_LINK_IDLE;
}

/* Sums those of the @chosen waits that ended as @like did. */
static struct tc_why_link sum_waits(const struct tc_span *span, const bool *chosen,
				    const struct tc_span_wait *like)
{
	struct tc_why_link link = {
		.kind = like->kind,
		.context = like->context,
		.interrupt = like->interrupt,
	};

	if (like->thread)
		link.thread = *like->thread;
	for (size_t i = 0; i < span->waits.count; i++) {
		const struct tc_span_wait *wait = &span->waits.items[i];

		if (!chosen[i] || !tc_waits_end_alike(wait, like))
			continue;
		link.wait_ns += wait->total_ns;
		link.nr_waits += wait->count;
		if (tc_window_length(&wait->longest) > tc_window_length(&link.window)) {
			link.window = wait->longest;
			link.iowait = wait->iowait;
		}
	}
	return link;
}

static bool is_listed(const struct tc_why *why, const struct tc_why_link *link)
{
	if (tc_link_is_thread(link) && link->thread.index == why->call.thread->index)
		return true;
	for (size_t i = 0; i < why->links.count; i++) {
		const struct tc_why_link *other = &why->links.items[i];

		if (other->kind != link->kind)
			continue;
		if (tc_link_is_thread(link) ?
			    other->thread.index == link->thread.index :
			    !link->depth && !other->depth && other->interrupt == link->interrupt)
			return true;
	}
	return false;
}

/* The greatest wait of @part inside @node. Its wait_ns is 0 if there is none. */
static struct tc_why_link greatest_wait(const struct tc_span *span, uint32_t node,
					enum tc_part part, const struct tc_why *unless_in)
{
	const struct tc_span_wait *waits = span->waits.items;
	struct tc_why_link best = { 0 };
	bool chosen[TC_SPAN_WAITS_MAX];

	for (size_t i = 0; i < span->waits.count; i++)
		chosen[i] = is_for_cpu(waits[i].kind) == (part == TC_PART_RUNNABLE) &&
			    is_inside(span, waits[i].node, node);
	for (size_t i = 0; i < span->waits.count; i++) {
		const struct tc_why_link link = sum_waits(span, chosen, &waits[i]);

		if (link.wait_ns > best.wait_ns && !(unless_in && is_listed(unless_in, &link)))
			best = link;
	}
	return best;
}

static uint64_t growth_of(const struct tc_why *why, enum tc_part part)
{
	return tc_why_excess(why->time[part], why->typical_time[part]);
}

/* The waits at the end of the path are those that grew. Failing them, widen the search. */
static uint32_t where_it_waited(const struct tc_span *span, uint32_t node, enum tc_part part,
				uint64_t wanted_ns)
{
	/* Ever longer strides keep this quick in a deep recursion. */
	for (uint32_t stride = 1;
	     node > span->root &&
	     greatest_wait(span, node, part, NULL).wait_ns <= wanted_ns / MINOR_SHARE;
	     stride *= 2)
		for (uint32_t i = 0; i < stride && node > span->root; i++)
			node = span->nodes.items[node].parent;
	return node;
}

static int begin_chains(struct tc_why *why, const struct tc_span *span, uint32_t node,
			enum tc_part part)
{
	const uint64_t growth = growth_of(why, part);

	if (!growth || growth < growth_of(why, why->cause) / 2)
		return 0;
	node = where_it_waited(span, node, part, growth);
	for (int i = 0; i < CHAINS_MAX; i++) {
		const struct tc_why_link link = greatest_wait(span, node, part, why);

		if (!link.wait_ns || (i && link.wait_ns < growth / MINOR_SHARE))
			break;
		if (tc_array_push(&why->links, link))
			return -ENOMEM;
	}
	return 0;
}

static int compare(struct tc_why *why, const struct tc_span *span, const struct tc_span *typical)
{
	const struct tc_why_step first = { why->call.function, 1, why->call.dur_ns, typical != NULL,
					   typical ? why->typical.dur_ns : 0 };
	bool runnable;
	uint32_t node;

	memcpy(why->time, span->time, sizeof(why->time));
	why->lost_ns = span->lost_ns;
	why->nr_turns = span->nr_turns;
	for (size_t i = 0; i < span->sites.count; i++)
		if (tc_array_push(&why->sites, span->sites.items[i]))
			return -ENOMEM;
	if (typical)
		memcpy(why->typical_time, typical->time, sizeof(why->time));
	why->cause = TC_PART_UNKNOWN;
	for (enum tc_part part = TC_PART_USER; part < TC_NR_PARTS; part++)
		if (growth_of(why, part) > growth_of(why, why->cause))
			why->cause = part;

	if (tc_array_push(&why->path, first) || trace_path(span, typical, &why->path, &node))
		return -ENOMEM;
	runnable = growth_of(why, TC_PART_RUNNABLE) >= growth_of(why, TC_PART_BLOCKED);
	return begin_chains(why, span, node, runnable ? TC_PART_RUNNABLE : TC_PART_BLOCKED) ?:
		       begin_chains(why, span, node, runnable ? TC_PART_BLOCKED : TC_PART_RUNNABLE);
}

static int add_call(span_list *spans, const struct tc_call *call)
{
	const struct tc_span span = {
		.thread = call->thread,
		.window = { call->start_ns, call->start_ns + call->dur_ns },
		.function = call->function,
	};

	return tc_array_push(spans, span);
}

/* Span N is answer N's call. Each function's typical call follows once, at @typical[index]. */
static int plan_calls(const struct tc_explainer *explainer, struct tc_why *answers, size_t count,
		      span_list *spans, size_t *typical)
{
	for (size_t i = 0; i < count; i++)
		if (add_call(spans, &answers[i].call))
			return -ENOMEM;
	for (struct tc_why *why = answers; why < answers + count; why++) {
		const uint32_t index = why->call.function->index;
		const struct tc_surveyed *row = &explainer->functions[index];

		why->nr_calls = row->nr_whole;
		why->typical = row->typical;
		why->compared = row->typical.function && why->call.dur_ns > row->typical.dur_ns;
		if (!why->compared || typical[index])
			continue;
		typical[index] = spans->count;
		if (add_call(spans, &row->typical))
			return -ENOMEM;
	}
	return 0;
}

static int explain_calls(const struct tc_explainer *explainer, struct tc_why *answers, size_t count,
			 span_list *spans, struct tc_error *error)
{
	size_t *typical = calloc(explainer->nr_functions + 1ull, sizeof(*typical));
	int ret = typical ? plan_calls(explainer, answers, count, spans, typical) : -ENOMEM;

	ret = ret ?: tc_why_scan(explainer, spans->items, spans->count, error);
	for (size_t i = 0; !ret && i < count; i++) {
		const size_t twin = typical[answers[i].call.function->index];

		ret = compare(&answers[i], &spans->items[i],
			      answers[i].compared ? &spans->items[twin] : NULL);
	}
	free(typical);
	return ret;
}

/* A thread outside the capture's filter has no calls, so its time on a CPU is not split. */
static enum tc_part greatest_part(const struct tc_span *span)
{
	const uint64_t runnable = span->time[TC_PART_RUNNABLE];
	const uint64_t blocked = span->time[TC_PART_BLOCKED];
	const uint64_t running = tc_window_length(&span->window) - runnable - blocked -
				 span->lost_ns;

	if (span->lost_ns > tc_why_max(running, tc_why_max(runnable, blocked)))
		return TC_PART_UNKNOWN;
	if (running >= tc_why_max(runnable, blocked))
		return TC_PART_USER;
	return runnable > blocked ? TC_PART_RUNNABLE : TC_PART_BLOCKED;
}

/* Says what link @at's thread did and, if it mostly waited too, puts the next link after it. */
static int extend_chain(struct tc_why *why, size_t at, const struct tc_span *span)
{
	struct tc_why_link *link = &why->links.items[at], next;
	uint32_t node;

	link->thread = span->identity;
	link->part = greatest_part(span);
	if (trace_path(span, NULL, &link->path, &node))
		return -ENOMEM;
	if ((link->part != TC_PART_BLOCKED && link->part != TC_PART_RUNNABLE) ||
	    link->depth + 1 == CHAIN_DEPTH_MAX)
		return 0;
	node = where_it_waited(span, node, link->part, span->time[link->part]);
	next = greatest_wait(span, node, link->part, NULL);
	next.depth = link->depth + 1;
	if (!next.wait_ns || is_listed(why, &next))
		return 0;

	if (tc_array_push(&why->links, next))
		return -ENOMEM;
	link = &why->links.items[at + 1];
	memmove(link + 1, link, (why->links.count - at - 2) * sizeof(*link));
	*link = next;
	return 0;
}

static bool is_due(const struct tc_why_link *link, uint32_t depth)
{
	return link->depth == depth && tc_link_is_thread(link);
}

static int plan_links(const struct tc_explainer *explainer, const struct tc_why *why,
		      uint32_t depth, span_list *spans)
{
	for (size_t i = 0; i < why->links.count; i++) {
		const struct tc_why_link *link = &why->links.items[i];
		struct tc_span span = { .window = link->window };

		if (!is_due(link, depth))
			continue;
		span.thread = tc_decoder_thread(explainer->decoder, link->thread.index);
		if (tc_array_push(spans, span))
			return -ENOMEM;
	}
	return 0;
}

/* Leaves no @spans if no chain is that deep. */
static int follow_links(const struct tc_explainer *explainer, struct tc_why *answers, size_t count,
			uint32_t depth, span_list *spans, struct tc_error *error)
{
	size_t next = 0;
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++)
		ret = plan_links(explainer, &answers[i], depth, spans);
	if (ret || !spans->count)
		return ret;
	ret = tc_why_scan(explainer, spans->items, spans->count, error);
	for (struct tc_why *why = answers; why < answers + count; why++)
		for (size_t i = 0; !ret && i < why->links.count; i++)
			if (is_due(&why->links.items[i], depth))
				ret = extend_chain(why, i, &spans->items[next++]);
	return ret;
}

int tc_why_explain(struct tc_explainer *explainer, const struct tc_call *calls, size_t count,
		   struct tc_why *answers, struct tc_error *error)
{
	span_list spans = { 0 };
	int ret;

	for (size_t i = 0; i < count; i++) {
		answers[i] = (struct tc_why){ .call = calls[i] };
		answers[i].call.tally = NULL;
	}
	ret = explain_calls(explainer, answers, count, &spans, error);
	for (uint32_t depth = 0; !ret && spans.count; depth++) {
		release_spans(&spans);
		ret = follow_links(explainer, answers, count, depth, &spans, error);
	}
	release_spans(&spans);
	free(spans.items);

	for (size_t i = 0; !ret && i < count; i++)
		ret = tc_why_describe(explainer, &answers[i]);
	for (size_t i = 0; ret && i < count; i++)
		tc_why_release(&answers[i]);
	return ret == -ENOMEM ? tc_fail_memory(error) : ret;
}

void tc_why_release(struct tc_why *why)
{
	for (size_t i = 0; i < why->links.count; i++)
		free(why->links.items[i].path.items);
	for (size_t i = 0; i < why->notes.count; i++)
		free(why->notes.items[i]);
	free(why->links.items);
	free((void *)why->notes.items);
	free(why->path.items);
	free(why->sites.items);
	free(why->summary);
	*why = (struct tc_why){ 0 };
}
