// SPDX-License-Identifier: MIT
/* Finds each function's typical call and its slowest. */
#include <stdlib.h>

#include "analysis/stats.h"
#include "analysis/why_internal.h"

struct survey {
	struct tc_explainer *explainer;
	uint64_t horizon_ns; /* the end of the latest hole in the kernel's rings */
};

bool tc_explainer_selects(const struct tc_explainer *explainer, const struct tc_call *call)
{
	return call->function->index < explainer->nr_functions &&
	       explainer->functions[call->function->index].named &&
	       call->thread->index < explainer->nr_threads &&
	       explainer->threads[call->thread->index] &&
	       tc_window_overlaps(&explainer->window, call->start_ns,
				  call->start_ns + call->dur_ns);
}

static void offer_typical(const struct survey *survey, struct tc_surveyed *row,
			  const struct tc_call *call)
{
	uint64_t distance = tc_why_max(call->dur_ns, row->median_ns) -
			    tc_why_min(call->dur_ns, row->median_ns);

	/* A call near the median whose time can be split is better than the median without. */
	if (call->start_ns < survey->horizon_ns)
		distance += row->median_ns / 4 + 1;
	if (!row->typical.function || distance < row->typical_distance) {
		row->typical = *call;
		row->typical_distance = distance;
	}
}

static int on_call(void *context, const struct tc_call *call)
{
	const struct survey *survey = context;
	const struct tc_explainer *explainer = survey->explainer;
	struct tc_surveyed *row;
	struct tc_call *slowest;

	if (call->function->index >= explainer->nr_functions)
		return 0;
	row = &explainer->functions[call->function->index];
	if (!row->named || call->thread->index >= explainer->nr_threads)
		return 0;
	if (!call->flags)
		offer_typical(survey, row, call);
	slowest = call->flags ? &row->slowest_flagged : &row->slowest;
	if ((!slowest->function || call->dur_ns > slowest->dur_ns) &&
	    tc_explainer_selects(explainer, call))
		*slowest = *call;
	return 0;
}

static int on_gap(void *context, const struct tc_gap *gap)
{
	struct survey *survey = context;

	if (!gap->thread && gap->kernel_side)
		survey->horizon_ns = tc_why_max(survey->horizon_ns, gap->end_ns);
	return 0;
}

static int make_tables(struct tc_explainer *explainer, const struct tc_stats *stats)
{
	const struct tc_decoder *decoder = explainer->decoder;

	explainer->window = tc_filter_window(explainer->filter,
					     tc_decoder_totals(decoder)->first_ns);
	explainer->nr_functions = tc_decoder_nr_functions(decoder);
	explainer->nr_threads = tc_decoder_nr_threads(decoder);
	explainer->functions = calloc(explainer->nr_functions + 1ull, sizeof(struct tc_surveyed));
	explainer->threads = calloc(explainer->nr_threads + 1ull, sizeof(bool));
	if (!explainer->functions || !explainer->threads)
		return -ENOMEM;

	for (uint32_t i = 0; i < explainer->nr_threads; i++)
		explainer->threads[i] = tc_filter_thread(explainer->filter,
							 tc_decoder_thread(decoder, i));
	for (size_t i = 0; i < stats->functions.count; i++) {
		const struct tc_function_stats *figures = &stats->functions.items[i];
		struct tc_surveyed *row = &explainer->functions[figures->function->index];

		row->named = true;
		row->nr_whole = figures->durations.count;
		if (row->nr_whole)
			row->median_ns = tc_distribution_percentile(&figures->durations, 0);
	}
	return 0;
}

static int run_survey(struct tc_explainer *explainer, struct tc_error *error)
{
	static const uint32_t median = 50 * TC_PERCENT;
	const struct tc_filter names = { .names = explainer->filter->names,
					 .threshold_ns = explainer->filter->threshold_ns };
	struct survey survey = { .explainer = explainer };
	const struct tc_sink sink = { &survey, .call = on_call, .gap = on_gap };
	struct tc_stats stats;
	int ret = tc_stats_collect(&stats, explainer->decoder, &names, &median, 1, error);

	if (ret)
		return ret;
	ret = make_tables(explainer, &stats);
	tc_stats_release(&stats);
	if (ret)
		return tc_fail_memory(error);
	return tc_decoder_run(explainer->decoder, names.threshold_ns, &sink, error);
}

int tc_explainer_open(struct tc_explainer **result, const struct tc_trace *trace,
		      struct tc_decoder *decoder, const struct tc_filter *filter,
		      struct tc_error *error)
{
	struct tc_explainer *explainer = malloc(sizeof(*explainer));
	int ret;

	if (!explainer)
		return tc_fail_memory(error);
	*explainer = (struct tc_explainer){ .trace = trace, .decoder = decoder, .filter = filter };
	ret = run_survey(explainer, error);
	if (ret)
		tc_explainer_close(explainer);
	else
		*result = explainer;
	return ret;
}

void tc_explainer_close(struct tc_explainer *explainer)
{
	free(explainer->functions);
	free(explainer->threads);
	free(explainer);
}

const struct tc_call *tc_explainer_slowest(const struct tc_explainer *explainer,
					   const struct tc_function *function)
{
	const struct tc_surveyed *row;

	if (function->index >= explainer->nr_functions)
		return NULL;
	row = &explainer->functions[function->index];
	if (row->slowest.function)
		return &row->slowest;
	return row->slowest_flagged.function ? &row->slowest_flagged : NULL;
}
