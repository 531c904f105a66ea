// SPDX-License-Identifier: MIT
/* The page's latency histograms, for the functions with the most time. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/stats.h"
#include "analysis/walk.h"
#include "base/units.h"
#include "export/html.h"
#include "export/markup.h"

#define FUNCTIONS_MAX 24
#define NR_BINS 32

enum {
	P50,
	P99,
	NR_PERCENTILES
};

/* Its bins widen by equal factors, from the shortest call to the longest. */
struct chart {
	const struct tc_function_stats *figures;
	uint64_t from_ns[NR_BINS + 1];
	uint64_t counts[NR_BINS];
};

struct charts {
	struct chart items[FUNCTIONS_MAX];
	size_t count;
};

/* A histogram of one call says nothing, so such functions come last. */
static int compare_functions(const void *left, const void *right)
{
	const struct tc_function_stats *a = left, *b = right;

	if ((a->durations.count > 1) != (b->durations.count > 1))
		return a->durations.count > 1 ? -1 : 1;
	if (a->total_ns != b->total_ns)
		return a->total_ns > b->total_ns ? -1 : 1;
	return a->function->index < b->function->index ? -1 : 1;
}

static void plan_chart(struct chart *chart, const struct tc_function_stats *figures)
{
	const uint64_t min = figures->durations.min, max = figures->durations.max;
	const double low = (double)MAX(min, 1), ratio = (double)max / low;

	chart->figures = figures;
	chart->from_ns[0] = min;
	for (int i = 1; i < NR_BINS; i++)
		chart->from_ns[i] = (uint64_t)(low * pow(ratio, (double)i / NR_BINS));
	chart->from_ns[NR_BINS] = max;
}

static void count_duration(struct chart *chart, uint64_t ns)
{
	size_t bin = 0;

	for (size_t step = NR_BINS / 2; step; step /= 2)
		if (ns >= chart->from_ns[bin + step])
			bin += step;
	chart->counts[bin]++;
}

static int take_call(void *context, const struct tc_item *item, uint64_t level)
{
	struct charts *charts = context;

	(void)level;
	if (item->kind != TC_ITEM_CALL || item->call.flags)
		return 0;
	for (size_t i = 0; i < charts->count; i++)
		if (charts->items[i].figures->function == item->call.function)
			count_duration(&charts->items[i], item->call.dur_ns);
	return 0;
}

/* Heights are logarithmic too, so that one slow call among millions still shows. */
static void write_histogram(FILE *out, const struct chart *chart)
{
	uint64_t peak = 0;

	for (size_t i = 0; i < NR_BINS; i++)
		peak = MAX(peak, chart->counts[i]);
	fputs("<div class='histogram'>", out);
	for (size_t i = 0; i < NR_BINS; i++)
		fprintf(out, "<i style='height:%.0f%%' title='%s from %s to %s'></i>",
			100 * log1p((double)chart->counts[i]) / log1p((double)peak),
			tc_count_text(chart->counts[i]).text,
			tc_duration_text(chart->from_ns[i]).text,
			tc_duration_text(chart->from_ns[i + 1]).text);
	fputs("</div><div class='axis'>", out);
	for (size_t i = 0; i <= NR_BINS; i += NR_BINS / 2)
		fprintf(out, "<span>%s</span>", tc_duration_text(chart->from_ns[i]).text);
	fputs("</div>", out);
}

static void write_chart(FILE *out, const struct chart *chart)
{
	const struct tc_function_stats *figures = chart->figures;
	const struct tc_distribution *durations = &figures->durations;
	const char *layer = tc_layer_name(figures->function->layer);

	fprintf(out, "<div class='function %s'><h3 title='", layer);
	tc_markup_name(out, figures->function->name);
	fputs("'>", out);
	tc_markup_name(out, figures->function->name);
	fprintf(out, " <span class='faint'>%s</span></h3><dl>", layer);
	tc_html_figure(out, "calls", tc_count_text(figures->count).text);
	tc_html_figure(out, "total", tc_duration_text(figures->total_ns).text);
	if (durations->count > 1) {
		tc_html_figure(out, "p50",
			       tc_duration_text(tc_distribution_percentile(durations, P50)).text);
		tc_html_figure(out, "p99",
			       tc_duration_text(tc_distribution_percentile(durations, P99)).text);
		tc_html_figure(out, "max", tc_duration_text(durations->max).text);
	}
	fputs("</dl>", out);
	if (durations->count > 1)
		write_histogram(out, chart);
	fputs("</div>\n", out);
}

static void write_charts(FILE *out, const struct charts *charts, size_t nr_functions)
{
	fputs("<p class='faint'>Both axes are logarithmic. Calls that were not seen whole stay out "
	      "of the histograms and percentiles.",
	      out);
	if (nr_functions > charts->count)
		fprintf(out, " These are %zu of %s functions; tracectl report has all.",
			charts->count, tc_count_text(nr_functions).text);
	fputs("</p><div class='functions'>\n", out);
	for (size_t i = 0; i < charts->count; i++)
		write_chart(out, &charts->items[i]);
	fputs("</div>\n", out);
}

int tc_html_functions(const struct tc_export *export, struct tc_error *error)
{
	static const uint32_t wanted[] = { [P50] = 50 * TC_PERCENT, [P99] = 99 * TC_PERCENT };
	struct charts charts = { 0 };
	const struct tc_walk walk = { .filter = export->filter,
				      .context = &charts,
				      .visit = take_call };
	struct tc_stats stats;
	int ret = tc_stats_collect(&stats, export->decoder, export->filter, wanted, NR_PERCENTILES,
				   error);

	if (ret)
		return ret;
	charts.count = MIN(stats.functions.count, FUNCTIONS_MAX);
	if (charts.count)
		qsort(stats.functions.items, stats.functions.count, sizeof(*stats.functions.items),
		      compare_functions);
	for (size_t i = 0; i < charts.count; i++)
		plan_chart(&charts.items[i], &stats.functions.items[i]);
	ret = tc_walk_run(&walk, export->decoder, error);
	if (!ret)
		write_charts(export->out, &charts, stats.functions.count);
	tc_stats_release(&stats);
	return ret;
}
