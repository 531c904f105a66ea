// SPDX-License-Identifier: MIT
#include "analysis/stats.h"

#include <stdlib.h>

#define HISTOGRAM_MEMORY (24u << 20)

struct collector {
	struct tc_stats *stats; /* its functions are by index until the end */
	struct tc_decoder *decoder;
	const struct tc_filter *filter;
	struct tc_error *error;
	struct tc_window window;
	bool *threads; /* by index: selected; NULL for all */
	uint32_t nr_threads;
	TC_ARRAY(bool) named; /* by function: selected */
};

static inline bool is_selected(const struct collector *collector, const struct tc_call *call)
{
	uint32_t thread = call->thread->index;

	if (collector->threads && (thread >= collector->nr_threads || !collector->threads[thread]))
		return false;
	return tc_window_overlaps(&collector->window, call->start_ns,
				  call->start_ns + call->dur_ns);
}

static int meet_function(struct collector *collector, uint32_t index)
{
	const struct tc_function *function = tc_decoder_function(collector->decoder, index);
	struct tc_stats *stats = collector->stats;
	const size_t count = (size_t)index + 1;

	if (tc_array_reserve(&collector->named, count) ||
	    tc_array_reserve(&stats->functions, count))
		return -ENOMEM;
	if (count > stats->functions.count)
		stats->functions.count = count;
	stats->functions.items[index].function = function;
	collector->named.items[index] = tc_filter_function(collector->filter, function);
	return 0;
}

static inline void add_to_sums(struct tc_function_stats *row, const struct tc_timing *timing)
{
	row->count++;
	row->total_ns += timing->dur_ns - timing->nested_ns;
	row->self_ns += timing->self_ns;
	row->recursive |= timing->nested_ns != 0;
}

static int count_timing(struct collector *collector, const struct tc_timing *timing, bool flagged)
{
	struct tc_stats *stats = collector->stats;
	const uint32_t index = timing->function;
	struct tc_function_stats *row;

	if ((index >= stats->functions.count || !stats->functions.items[index].function) &&
	    meet_function(collector, index))
		return tc_fail_memory(collector->error);
	if (!collector->named.items[index])
		return 0;

	row = &stats->functions.items[index];
	add_to_sums(row, timing);
	if (!flagged && tc_distribution_add(&row->durations, timing->dur_ns, &stats->percentiles))
		return tc_fail_memory(collector->error);
	return 0;
}

static int count_call(void *context, const struct tc_call *call)
{
	struct tc_timing timing;

	if (!is_selected(context, call))
		return 0;
	timing = tc_call_timing(call);
	return count_timing(context, &timing, call->flags);
}

/* For a filter without threads or a window. */
static int count_timings(void *context, const struct tc_timing *timings, size_t count)
{
	const struct tc_stats *stats = ((struct collector *)context)->stats;

	for (const struct tc_timing *timing = timings; timing < timings + count; timing++) {
		const uint32_t index = timing->function;

		if (index < stats->functions.count &&
		    tc_distribution_try_add(&stats->functions.items[index].durations,
					    timing->dur_ns))
			add_to_sums(&stats->functions.items[index], timing);
		else if (count_timing(context, timing, false))
			return -ENOMEM;
	}
	return 0;
}

static int refine_call(void *context, const struct tc_call *call)
{
	struct collector *collector = context;
	struct tc_stats *stats = collector->stats;
	uint32_t index = call->function->index;

	if (call->flags || index >= stats->functions.count || !is_selected(collector, call))
		return 0;
	if (tc_distribution_add_again(&stats->functions.items[index].durations, call->dur_ns,
				      &stats->percentiles))
		return tc_fail_memory(collector->error);
	return 0;
}

static int run(struct collector *collector, struct tc_sink sink)
{
	sink.context = collector;
	return tc_decoder_run(collector->decoder, collector->filter->threshold_ns, &sink,
			      collector->error);
}

/* The time of the first event and the threads' final names take a run of their own. */
static int resolve_filter(struct collector *collector)
{
	const struct tc_decoder *decoder = collector->decoder;
	const struct tc_filter *filter = collector->filter;
	int ret;

	collector->window = tc_filter_window(filter, 0);
	if (!filter->from.given && !filter->to.given && !tc_filter_has_threads(filter))
		return 0;
	ret = run(collector, (struct tc_sink){ 0 });
	if (ret)
		return ret;
	collector->window = tc_filter_window(filter, tc_decoder_totals(decoder)->first_ns);
	collector->nr_threads = tc_decoder_nr_threads(decoder);
	collector->threads = calloc((size_t)collector->nr_threads + 1, sizeof(bool));
	if (!collector->threads)
		return tc_fail_memory(collector->error);
	for (uint32_t i = 0; i < collector->nr_threads; i++)
		collector->threads[i] = tc_filter_thread(filter, tc_decoder_thread(decoder, i));
	return 0;
}

/* Returns 1 if some percentile needs another pass. */
static int settle(struct tc_stats *stats, struct tc_error *error)
{
	int again = 0;

	for (size_t i = 0; i < stats->functions.count; i++) {
		int ret = tc_distribution_settle(&stats->functions.items[i].durations,
						 &stats->percentiles);

		if (ret == -ESTALE)
			return tc_fail(error, ret,
				       "the trace changed while it was read; try again");
		if (ret < 0)
			return tc_fail_memory(error);
		again |= ret;
	}
	return again;
}

static void drop_uncalled(struct tc_stats *stats)
{
	size_t count = 0;

	for (size_t i = 0; i < stats->functions.count; i++)
		if (stats->functions.items[i].count)
			stats->functions.items[count++] = stats->functions.items[i];
	stats->functions.count = count;
}

int tc_stats_collect(struct tc_stats *stats, struct tc_decoder *decoder,
		     const struct tc_filter *filter, const uint32_t *wanted, size_t nr_wanted,
		     struct tc_error *error)
{
	struct collector collector = {
		.stats = stats, .decoder = decoder, .filter = filter, .error = error
	};
	int ret;

	*stats = (struct tc_stats){
		.percentiles = { wanted, nr_wanted, { .limit = HISTOGRAM_MEMORY } },
	};
	ret = resolve_filter(&collector);
	if (!ret)
		ret = run(&collector,
			  (struct tc_sink){ .call = count_call,
					    .timings = collector.threads ? NULL : count_timings });
	while (!ret && (ret = settle(stats, error)) > 0)
		ret = run(&collector, (struct tc_sink){ .call = refine_call });
	free(collector.named.items);
	free(collector.threads);
	if (ret)
		tc_stats_release(stats);
	else
		drop_uncalled(stats);
	return ret;
}

void tc_stats_release(struct tc_stats *stats)
{
	for (size_t i = 0; i < stats->functions.count; i++)
		tc_distribution_release(&stats->functions.items[i].durations, &stats->percentiles);
	free(stats->functions.items);
	*stats = (struct tc_stats){ 0 };
}
