// SPDX-License-Identifier: MIT
#include "import/pt/holes.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/order.h"

struct search {
	const struct tc_pt_capture *capture;
	tc_pt_holes *holes;
	struct tc_map firsts, lasts; /* spans, by CPU */
	/* By pid. Switch records also name kernel threads and processes that were not traced. */
	struct tc_map traced;
	struct tc_pt_cut cut;
};

static int index_capture(struct search *search, const struct tc_pt_span *spans)
{
	const struct tc_pt_capture *capture = search->capture;
	int ret = 0;

	for (size_t i = 0; !ret && i < capture->blocks.count; i++) {
		const uint32_t cpu = capture->buffers.items[capture->blocks.items[i].buffer].cpu;

		if (!tc_map_get(&search->firsts, cpu))
			ret = tc_map_put(&search->firsts, cpu, (void *)&spans[i]);
		ret = ret ?: tc_map_put(&search->lasts, cpu, (void *)&spans[i]);
	}
	for (size_t i = 0; !ret && i < capture->mappings.count; i++)
		if (!capture->mappings.items[i].ns)
			ret = tc_map_put(&search->traced, capture->mappings.items[i].pid, search);
	return ret;
}

static int add_hole(struct search *search, uint32_t execution, uint64_t tsc, bool after_start)
{
	const struct tc_pt_capture *capture = search->capture;
	const struct tc_pt_execution *it = &capture->executions.items[execution];
	const bool traced = tc_map_get(&search->traced, capture->threads.items[it->thread].pid);

	return tc_array_push(search->holes, (struct tc_pt_hole){ tsc, it->thread, it->cpu,
								 after_start && traced });
}

static bool ends_while_tracing(const struct tc_pt_cut *cut)
{
	size_t i = cut->marks.count - 1;

	while (i && cut->marks.items[i].kind != TC_PT_MARK_DISABLE && !cut->marks.items[i].ip)
		i--;
	return cut->marks.items[i].ip;
}

/* Takes the executions before @end that follow the packets of a CPU's @last block. */
static int search_tail(struct search *search, const struct tc_pt_span *last, uint32_t end)
{
	const struct tc_pt_execution *all = search->capture->executions.items;
	struct tc_pt_cut *cut = &search->cut;
	uint32_t owner = last->first;
	int ret = tc_pt_cut_block(cut, search->capture, last) ?:
			  tc_pt_cut_scan(cut, search->capture, last);

	/* Damage gives gaps of its own. */
	if (ret || cut->damaged)
		return ret;
	for (size_t i = 0; i < cut->pieces.count; i++)
		if (cut->pieces.items[i].execution != TC_PT_NONE)
			owner = cut->pieces.items[i].execution;
	if (all[owner].has_end && ends_while_tracing(cut))
		ret = add_hole(search, owner, all[owner].end, true);
	/* A block without instructions may be given to an execution that has long ended. */
	for (uint32_t i = owner + 1; !ret && i < end; i++)
		if (all[i].has_end && all[i].end > last->from)
			ret = add_hole(search, i, all[i].start, true);
	return ret;
}

/* Takes one CPU's executions, from @begin to before @end. */
static int search_cpu(struct search *search, uint32_t begin, uint32_t end)
{
	const struct tc_pt_execution *all = search->capture->executions.items;
	const struct tc_pt_span *first = tc_map_get(&search->firsts, all[begin].cpu);
	const struct tc_pt_span *last = tc_map_get(&search->lasts, all[begin].cpu);
	int ret = 0;

	if (!search->capture->may_be_cut) {
		/* perf states its losses, and stops tracing before the switch records end. */
		last = NULL;
		if (!first)
			return 0;
	}
	for (uint32_t i = begin; !ret && i < end && (!first || all[i].end < first->from); i++)
		if (all[i].has_start && all[i].has_end)
			ret = add_hole(search, i, all[i].start, !first);
	return ret || !last || last->first == TC_PT_NONE ? ret : search_tail(search, last, end);
}

static int search_cpus(struct search *search)
{
	const struct tc_pt_execution *all = search->capture->executions.items;
	const size_t count = search->capture->executions.count;
	int ret = 0;

	for (uint32_t begin = 0, end = 0; !ret && begin < count; begin = end) {
		while (end < count && all[end].cpu == all[begin].cpu)
			end++;
		ret = search_cpu(search, begin, end);
	}
	return ret;
}

/* A thread's packets are saved while it is stopped, so they end with tracing off. */
static int search_threads(struct search *search, const struct tc_pt_span *spans)
{
	const struct tc_pt_capture *capture = search->capture;
	struct tc_pt_cut *cut = &search->cut;
	int ret = 0;

	for (size_t i = 0; !ret && capture->may_be_cut && i < capture->blocks.count; i++) {
		const struct tc_pt_block *block = &capture->blocks.items[i];
		const struct tc_pt_buffer *buffer = &capture->buffers.items[block->buffer];

		if (block->offset + block->size < buffer->size || buffer->thread == TC_PT_NONE)
			continue;
		ret = tc_pt_cut_block(cut, capture, &spans[i]) ?:
			      tc_pt_cut_scan(cut, capture, &spans[i]);
		if (!ret && !cut->damaged && ends_while_tracing(cut))
			ret = tc_array_push(search->holes,
					    (struct tc_pt_hole){
						    cut->marks.items[cut->marks.count - 1].tsc,
						    buffer->thread, buffer->cpu, true });
	}
	return ret;
}

static int compare_holes(const void *left, const void *right)
{
	const struct tc_pt_hole *a = left, *b = right;

	if (a->tsc != b->tsc)
		return a->tsc < b->tsc ? -1 : 1;
	return TC_ORDER(a->thread, b->thread);
}

int tc_pt_holes_find(tc_pt_holes *holes, const struct tc_pt_capture *capture,
		     const struct tc_pt_span *spans)
{
	struct search search = { .capture = capture, .holes = holes };
	int ret = index_capture(&search, spans);

	if (!ret && tc_map_get(&search.firsts, TC_PT_NONE))
		ret = search_threads(&search, spans);
	else if (!ret)
		ret = search_cpus(&search);
	if (holes->count)
		qsort(holes->items, holes->count, sizeof(*holes->items), compare_holes);
	tc_pt_cut_release(&search.cut);
	tc_map_clear(&search.firsts, NULL);
	tc_map_clear(&search.lasts, NULL);
	tc_map_clear(&search.traced, NULL);
	return ret;
}
