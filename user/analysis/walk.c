// SPDX-License-Identifier: MIT
#include "analysis/walk.h"

#include <stdlib.h>

#include "base/order.h"
#include "base/progress.h"

#define NO_MATCH UINT64_MAX
#define ITEMS_PER_PROGRESS 4096

struct walker {
	const struct tc_walk *walk;
	struct tc_window window;
	bool *named;	      /* by function: the filter names it */
	uint64_t match_depth; /* of the outermost named call that is open */
	uint64_t nr_seen, nr_items;
};

static bool in_window(const struct tc_window *window, const struct tc_item *item)
{
	if (item->kind == TC_ITEM_CALL)
		return tc_window_overlaps(window, item->call.start_ns,
					  item->call.start_ns + item->call.dur_ns);
	if (item->kind == TC_ITEM_MARK)
		return tc_window_overlaps(window, item->mark.ts_ns, item->mark.ts_ns);
	if (item->kind == TC_ITEM_BRANCHES)
		return tc_window_overlaps(window, item->branches.ts_ns, item->branches.ts_ns);
	return tc_window_overlaps(window, item->gap.start_ns, item->gap.end_ns);
}

static int select_item(void *context, const struct tc_item *item)
{
	struct walker *walker = context;
	const struct tc_walk *walk = walker->walk;
	uint64_t level = item->depth;

	if (walker->nr_seen++ % ITEMS_PER_PROGRESS == 0)
		tc_progress("writing", walker->nr_seen - 1, walker->nr_items);
	if (walk->filter->names.count) {
		if (item->depth <= walker->match_depth) {
			bool named = item->kind == TC_ITEM_CALL &&
				     walker->named[item->call.function->index];

			walker->match_depth = named ? item->depth : NO_MATCH;
			if (!named)
				return 0;
		}
		level -= walker->match_depth;
	}
	if ((walk->levels && level >= walk->levels) || !in_window(&walker->window, item))
		return 0;
	return walk->visit(walk->context, item, level);
}

static int compare_threads(const void *left, const void *right)
{
	const struct tc_thread *a = *(const struct tc_thread *const *)left;
	const struct tc_thread *b = *(const struct tc_thread *const *)right;

	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return TC_ORDER(a->index, b->index);
}

const struct tc_thread **tc_walk_threads(const struct tc_decoder *decoder)
{
	size_t count = tc_decoder_nr_threads(decoder);
	const struct tc_thread **threads = calloc(count + 1, sizeof(const struct tc_thread *));

	if (!threads)
		return NULL;
	for (uint32_t i = 0; i < count; i++)
		threads[i] = tc_decoder_thread(decoder, i);
	qsort((void *)threads, count, sizeof(const struct tc_thread *), compare_threads);
	return threads;
}

static int replay(const struct tc_walk *walk, const struct tc_decoder *decoder,
		  struct tc_ordered *ordered, struct tc_error *error)
{
	const struct tc_thread **threads = tc_walk_threads(decoder);
	const struct tc_decode_totals *totals = tc_decoder_totals(decoder);
	uint32_t nr_functions = tc_decoder_nr_functions(decoder);
	struct walker walker = {
		.walk = walk,
		.window = tc_filter_window(walk->filter, totals->first_ns),
		.named = calloc((size_t)nr_functions + 1, sizeof(bool)),
		.match_depth = NO_MATCH,
		.nr_items = totals->calls + totals->marks + totals->snapshots + totals->gaps,
	};
	int ret = threads && walker.named ? 0 : tc_fail_memory(error);

	for (uint32_t i = 0; !ret && i < nr_functions; i++)
		walker.named[i] = tc_filter_function(walk->filter, tc_decoder_function(decoder, i));
	if (!ret && !tc_filter_has_threads(walk->filter))
		ret = tc_ordered_replay(ordered, NULL, select_item, &walker);
	for (size_t i = 0; !ret && threads[i]; i++)
		if (tc_filter_thread(walk->filter, threads[i]))
			ret = tc_ordered_replay(ordered, threads[i], select_item, &walker);
	free(walker.named);
	free((void *)threads);
	return ret;
}

int tc_walk_run(const struct tc_walk *walk, struct tc_decoder *decoder, struct tc_error *error)
{
	struct tc_ordered *ordered;
	struct tc_sink sink;
	int ret = tc_ordered_open(&ordered, error);

	if (ret)
		return ret;
	sink = tc_ordered_sink(ordered);
	ret = tc_decoder_run(decoder, walk->filter->threshold_ns, &sink, error);
	if (!ret)
		ret = replay(walk, decoder, ordered, error);
	tc_ordered_close(ordered);
	return ret;
}
