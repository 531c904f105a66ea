// SPDX-License-Identifier: MIT
#include "import/pt/cut.h"

#include <stdlib.h>
#include <sys/param.h>

#include "import/pt/flow.h"
#include "trace/trace.h"

#define DROP_SIZE (256UL * 1024)
/* No CPU switches so often within TC_PT_SLACK_NS of one time, unless its clock stands still. */
#define NEAR_SWITCHES_MAX 256

static uint64_t slack_of(const struct tc_pt_capture *capture)
{
	const struct tc_pt_clock *clock = &capture->clock;

	return clock->mult ? ((uint64_t)TC_PT_SLACK_NS << MIN(clock->shift, 40)) / clock->mult : 0;
}

/* Between two ranges of time; 0 if they meet. */
static uint64_t distance(uint64_t from, uint64_t to, uint64_t other_from, uint64_t other_to)
{
	if (to < other_from)
		return other_from - to;
	return from > other_to ? from - other_to : 0;
}

/* @reached is the last execution of earlier blocks, on any CPU. */
static void find_executions(const struct tc_pt_capture *capture, uint32_t cpu, uint32_t reached,
			    struct tc_pt_span *span)
{
	const struct tc_pt_execution *all = capture->executions.items;
	const uint64_t slack = slack_of(capture), from = span->from - MIN(span->from, slack);
	size_t low = 0, high = capture->executions.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (all[middle].cpu < cpu || (all[middle].cpu == cpu && all[middle].end < from))
			low = middle + 1;
		else
			high = middle;
	}
	if (reached != TC_PT_NONE && all[reached].cpu == cpu && reached > low + NEAR_SWITCHES_MAX)
		low = reached - NEAR_SWITCHES_MAX;
	for (size_t i = low; i < capture->executions.count && all[i].cpu == cpu; i++) {
		if (distance(span->from, span->to, all[i].start, all[i].end) > slack)
			break;
		span->first = low;
		span->last = i;
		span->order = MIN(span->from, all[low].end);
	}
}

static const struct tc_pt_buffer *buffer_of(const struct tc_pt_capture *capture, size_t block)
{
	return &capture->buffers.items[capture->blocks.items[block].buffer];
}

/* Whether the block after @block exists, and is of the same CPU or thread. */
static bool continues(const struct tc_pt_capture *capture, size_t block)
{
	return block + 1 < capture->blocks.count &&
	       buffer_of(capture, block)->cpu == buffer_of(capture, block + 1)->cpu &&
	       buffer_of(capture, block)->thread == buffer_of(capture, block + 1)->thread;
}

/* Blocks in a row that have no usable time all span the same executions. */
static void follow_bad_time(struct tc_pt_span *span, const struct tc_pt_span *before)
{
	span->covered = before->covered || before->first != before->last;
	if (span->covered)
		return;
	span->first = span->last = before->first;
	span->order = before->order;
}

struct tc_pt_span *tc_pt_spans(const struct tc_pt_capture *capture)
{
	const struct tc_pt_block *blocks = capture->blocks.items;
	struct tc_pt_span *spans = calloc(capture->blocks.count + 1, sizeof(*spans));
	uint32_t reached = TC_PT_NONE;

	if (!spans)
		return NULL;
	for (size_t i = 0; i < capture->blocks.count; i++) {
		const uint64_t before = i && continues(capture, i - 1) ? spans[i - 1].from : 0;
		const uint64_t after = continues(capture, i) ? blocks[i + 1].tsc : 0;
		const uint64_t tsc = blocks[i].tsc;

		spans[i].bad_time = tsc < before || (after && after >= before && tsc > after);
		spans[i].from = spans[i].bad_time ? before : tsc;
	}
	for (size_t i = capture->blocks.count; i--;) {
		struct tc_pt_span *span = &spans[i];

		span->block = i;
		span->order = span->from;
		span->first = span->last = TC_PT_NONE;
		span->to = UINT64_MAX;
		if (continues(capture, i))
			span->to = span[1].bad_time ? span[1].to : span[1].from;
	}
	for (size_t i = 0; i < capture->blocks.count; i++) {
		if (spans[i].bad_time && i && continues(capture, i - 1) && spans[i - 1].bad_time)
			follow_bad_time(&spans[i], &spans[i - 1]);
		else if (buffer_of(capture, i)->thread == TC_PT_NONE && spans[i].from)
			find_executions(capture, buffer_of(capture, i)->cpu, reached, &spans[i]);
		/* Not this block's own: it shares its time with the next, if that has none. */
		if (i && spans[i - 1].last != TC_PT_NONE)
			reached = spans[i - 1].last;
	}
	return spans;
}

struct pt_config tc_pt_block_config(const struct tc_pt_capture *capture, uint32_t block)
{
	struct pt_config config = capture->config;

	config.begin = (uint8_t *)buffer_of(capture, block)->data +
		       capture->blocks.items[block].offset;
	config.end = config.begin + capture->blocks.items[block].size;
	return config;
}

void tc_pt_block_drop(const struct tc_pt_capture *capture, uint32_t block)
{
	const struct tc_pt_block *place = &capture->blocks.items[block];
	const struct tc_pt_buffer *buffer = buffer_of(capture, block);
	const uint64_t end = place->offset + place->size;
	/* A fault maps the pages around it too, so some that were dropped have come back. */
	const uint64_t start = place->offset - MIN(place->offset, 2 * DROP_SIZE);

	if (place->offset / DROP_SIZE != end / DROP_SIZE || end == buffer->size)
		tc_pt_drop_pages(buffer->data + start, end - start);
}

/* libipt tells of a new mode before a plain branch, but after a header, an enable or an interrupt. */
static void change_mode(struct tc_pt_mark *mark, struct tc_pt_mark *last,
			const struct pt_event *event)
{
	mark->mode = event->variant.exec_mode.mode;
	if (!event->ip_suppressed && last->ip == event->variant.exec_mode.ip)
		last->mode = mark->mode;
}

static void describe_event(struct tc_pt_mark *mark, const struct pt_event *event)
{
	if (event->status_update)
		return;
	switch (event->type) {
	case ptev_enabled:
		mark->kind = TC_PT_MARK_ENABLE;
		mark->ip = event->variant.enabled.ip;
		break;
	case ptev_disabled:
	case ptev_async_disabled:
		mark->kind = TC_PT_MARK_DISABLE;
		break;
	case ptev_paging:
	case ptev_async_paging:
		mark->kind = TC_PT_MARK_PAGING;
		break;
	case ptev_async_branch:
		mark->kind = TC_PT_MARK_BRANCH;
		mark->ip = event->ip_suppressed ? 0 : event->variant.async_branch.to;
		break;
	default:
		break;
	}
}

/* Takes whatever comes next: without the code, nothing says which kind of branch to ask for. */
static int next_mark(struct pt_query_decoder *decoder, int status, struct tc_pt_mark *mark,
		     struct tc_pt_mark *last)
{
	struct pt_event event;
	int taken;

	pt_qry_get_offset(decoder, &mark->at);
	if (status & pts_event_pending) {
		status = pt_qry_event(decoder, &event, sizeof(event));
		if (status >= 0) {
			if (event.type == ptev_exec_mode)
				change_mode(mark, last, &event);
			describe_event(mark, &event);
			mark->tsc = event.tsc;
		}
	} else {
		status = pt_qry_cond_branch(decoder, &taken);
		if (status == -pte_bad_query) {
			mark->kind = TC_PT_MARK_BRANCH;
			status = pt_qry_indirect_branch(decoder, &mark->ip);
		}
		pt_qry_time(decoder, &mark->tsc, NULL, NULL);
	}
	pt_qry_get_offset(decoder, &mark->after);
	return status;
}

static void link_marks(struct tc_pt_cut *cut)
{
	uint32_t enable = cut->marks.count, disable = cut->marks.count;

	for (size_t i = cut->marks.count; i--;) {
		struct tc_pt_mark *mark = &cut->marks.items[i];

		mark->next_enable = enable;
		mark->next_disable = disable;
		if (mark->kind == TC_PT_MARK_ENABLE)
			enable = i;
		else if (mark->kind == TC_PT_MARK_DISABLE)
			disable = i;
	}
}

int tc_pt_cut_scan(struct tc_pt_cut *cut, const struct tc_pt_capture *capture,
		   const struct tc_pt_span *span)
{
	const struct pt_config config = tc_pt_block_config(capture, span->block);
	struct tc_pt_mark mark = { .tsc = span->from, .mode = ptem_64bit };
	struct pt_query_decoder *decoder;
	int status, ret;

	if (cut->marks.count)
		return 0;
	decoder = pt_qry_alloc_decoder(&config);
	if (!decoder)
		return -ENOMEM;
	status = pt_qry_sync_set(decoder, &mark.ip, 0);
	ret = tc_array_push(&cut->marks, mark);
	while (!ret && status >= 0 && cut->marks.count < UINT32_MAX) {
		const uint64_t before = mark.tsc;

		mark = (struct tc_pt_mark){ .kind = TC_PT_MARK_TIME, .mode = mark.mode };
		status = next_mark(decoder, status, &mark, &cut->marks.items[cut->marks.count - 1]);
		mark.tsc = MAX(before, MIN(mark.tsc, span->to));
		if (status >= 0 && (mark.kind != TC_PT_MARK_TIME || mark.tsc != before))
			ret = tc_array_push(&cut->marks, mark);
	}
	link_marks(cut);
	cut->damaged = status != -pte_eos;
	pt_qry_free_decoder(decoder);
	return ret;
}

/* Whether nothing is traced from @mark to the next enable. */
static bool stops(const struct tc_pt_mark *mark)
{
	return mark->kind == TC_PT_MARK_DISABLE || (mark->kind == TC_PT_MARK_START && !mark->ip);
}

/* Where the pause began that the mark at @index ends, or else @index. */
static size_t find_pause(struct tc_pt_cut *cut, size_t index)
{
	const struct tc_pt_mark *marks = cut->marks.items;

	if (marks[index].kind != TC_PT_MARK_ENABLE)
		return index;
	for (size_t i = index; i-- && marks[i].kind != TC_PT_MARK_ENABLE; cut->searched++)
		if (!i || stops(&marks[i]))
			return i;
	return index;
}

/* Whether the block begins in kernel code that turns tracing off before the switch at @in. */
static bool is_leaving(const struct tc_pt_cut *cut, uint64_t in)
{
	const size_t stop = cut->marks.items[0].next_disable;

	return tc_address_is_kernel(cut->marks.items[0].ip) && stop < cut->marks.count &&
	       cut->marks.items[stop].tsc <= in;
}

/*
 * The mark, from @index on, at which a switch that lasted from @out to @in shows in the packets.
 * Timing packets are sparse, so a pause or a change of page tables nearby says more than they do.
 */
static size_t find_switch(struct tc_pt_cut *cut, const struct tc_pt_span *span, size_t index,
			  uint64_t out, uint64_t in, uint64_t slack)
{
	const struct tc_pt_mark *marks = cut->marks.items;
	const uint64_t middle = out + (in - out) / 2;
	size_t best = SIZE_MAX, by_time = cut->marks.count;
	uint64_t least = slack;

	/* A PSB's time is exact, so the switch is a later block's. */
	if (span->to <= middle)
		return cut->marks.count;
	for (size_t i = index; i < cut->marks.count; i++, cut->searched++) {
		uint64_t from = marks[i].tsc, to = from, away;
		size_t at = i;

		if (from > middle && span->to > in)
			by_time = MIN(by_time, i);
		if (from > in && from - in > least)
			break;
		if (stops(&marks[i])) {
			at = marks[i].next_enable;
			to = at < cut->marks.count ? marks[at].tsc : span->to;
		} else if (!i && from > middle && !is_leaving(cut, in)) {
			return 0;
		} else if (marks[i].kind != TC_PT_MARK_PAGING || span->to <= in) {
			continue;
		}
		away = distance(from, to, out, in);
		if (away < least || (away == least && (best == SIZE_MAX || from <= out))) {
			least = away;
			best = at;
		}
		i = MAX(i + 1, at) - 1;
	}
	/* The switch may as well lie among the packets that damage has hidden. */
	if (cut->damaged && marks[cut->marks.count - 1].tsc <= out && least)
		return cut->marks.count;
	return best == SIZE_MAX ? by_time : best;
}

static bool overlap(const struct tc_pt_execution *a, const struct tc_pt_execution *b)
{
	return a->cpu == b->cpu && !a->has_end && !b->has_start && b->start < a->end;
}

bool tc_pt_execution_is_contested(const struct tc_pt_capture *capture, uint32_t execution)
{
	const struct tc_pt_execution *it = &capture->executions.items[execution];

	return (execution && overlap(it - 1, it)) ||
	       (execution + 1 < capture->executions.count && overlap(it, it + 1));
}

static int add_piece(struct tc_pt_cut *cut, const struct tc_pt_capture *capture,
		     const struct tc_pt_mark *mark, uint32_t execution)
{
	struct tc_pt_piece piece = { *mark, execution, TC_PT_NONE };

	if (cut->pieces.count && cut->pieces.items[cut->pieces.count - 1].execution == execution)
		return 0;
	if (execution != TC_PT_NONE && !tc_pt_execution_is_contested(capture, execution))
		piece.thread = capture->executions.items[execution].thread;
	return tc_array_push(&cut->pieces, piece);
}

/* Gives @execution the marks from @index to @end, but for what ran far from its time. */
static int add_pieces(struct tc_pt_cut *cut, const struct tc_pt_capture *capture,
		      const struct tc_pt_span *span, uint32_t execution, size_t index, size_t end)
{
	const struct tc_pt_execution *owner = &capture->executions.items[execution];
	const struct tc_pt_mark *marks = cut->marks.items;
	int ret = 0;

	if (index < end && stops(&marks[index]))
		index = marks[index].next_enable;
	for (; !ret && index < end; index = marks[index].next_enable) {
		const size_t stop = marks[index].next_disable;
		const uint64_t to = stop < cut->marks.count ? marks[stop].tsc : span->to;
		const bool near = distance(marks[index].tsc, to, owner->start, owner->end) <=
				  slack_of(capture);

		ret = add_piece(cut, capture, &marks[index], near ? execution : TC_PT_NONE);
	}
	return ret;
}

/* After damage, only the switch records say whose the block was, @from that time on. */
static int add_unread(struct tc_pt_cut *cut, const struct tc_pt_capture *capture,
		      const struct tc_pt_span *span, uint64_t from)
{
	int ret = 0;

	for (uint32_t i = span->first; !ret && i <= span->last; i++) {
		const struct tc_pt_execution *it = &capture->executions.items[i];
		const struct tc_pt_mark mark = { .at = UINT64_MAX,
						 .after = UINT64_MAX,
						 .tsc = MAX(from, it->start) };

		if (it->end > from && it->start < span->to)
			ret = add_piece(cut, capture, &mark, i);
	}
	return ret;
}

static int cut_at_switches(struct tc_pt_cut *cut, const struct tc_pt_capture *capture,
			   const struct tc_pt_span *span)
{
	int ret = tc_pt_cut_scan(cut, capture, span);
	size_t index = 0;

	for (uint32_t i = span->first; !ret && i <= span->last; i++) {
		const struct tc_pt_execution *it = &capture->executions.items[i];
		size_t end = cut->marks.count;

		if (index < end &&
		    cut->searched / NEAR_SWITCHES_MAX > end + span->last - span->first)
			return add_piece(cut, capture, &cut->marks.items[index], TC_PT_NONE);
		/* The search starts one mark back, at the pause that may cover this switch too. */
		if (i < span->last && index < end) {
			end = find_switch(cut, span, find_pause(cut, index),
					  MIN(it->end, it[1].start), it[1].start,
					  slack_of(capture));
			end = MAX(end, index);
		}
		ret = add_pieces(cut, capture, span, i, index, end);
		index = end;
	}
	if (ret || !cut->damaged)
		return ret;
	return add_unread(cut, capture, span, cut->marks.items[cut->marks.count - 1].tsc);
}

int tc_pt_cut_block(struct tc_pt_cut *cut, const struct tc_pt_capture *capture,
		    const struct tc_pt_span *span)
{
	const struct tc_pt_mark start = { .tsc = span->from };
	const struct tc_pt_execution *only;
	int ret = 0;

	cut->marks.count = cut->pieces.count = cut->searched = 0;
	if (span->first == TC_PT_NONE)
		return tc_array_push(&cut->pieces,
				     (struct tc_pt_piece){
					     start, TC_PT_NONE,
					     buffer_of(capture, span->block)->thread });
	only = &capture->executions.items[span->first];
	if (span->bad_time && span->first != span->last)
		ret = add_unread(cut, capture, span, span->from);
	else if (span->first != span->last || span->from < only->start || span->to > only->end)
		ret = cut_at_switches(cut, capture, span);
	return ret ?: cut->pieces.count ? 0 : add_piece(cut, capture, &start, span->first);
}

void tc_pt_cut_release(struct tc_pt_cut *cut)
{
	free(cut->marks.items);
	free(cut->pieces.items);
}

int tc_pt_flow_attribute(const struct tc_pt_capture *capture, struct tc_pt_attribution *result,
			 struct tc_error *error)
{
	struct tc_pt_span *spans = tc_pt_spans(capture);
	struct tc_pt_cut cut = { 0 };
	int ret = spans ? 0 : -ENOMEM;

	*result = (struct tc_pt_attribution){ 0 };
	for (size_t i = 0; !ret && i < capture->blocks.count; i++) {
		size_t owned = 0;

		ret = tc_pt_cut_block(&cut, capture, &spans[i]);
		for (size_t j = 0; j < cut.pieces.count; j++)
			owned += cut.pieces.items[j].thread != TC_PT_NONE;
		result->attributed += owned > 0;
		result->unattributed += !owned;
		result->partly += owned && owned < cut.pieces.count;
		result->split += owned > 1;
		tc_pt_block_drop(capture, i);
	}
	tc_pt_cut_release(&cut);
	free(spans);
	return ret ? tc_fail_memory(error) : 0;
}
