// SPDX-License-Identifier: MIT
/* One page that needs nothing else: its frame, its summary and the order of its sections. */
#include "export/html.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/units.h"
#include "export/flame.h"
#include "export/markup.h"

#define FRAMES_MAX 4000

static void write_head(FILE *out, const char *name)
{
	fputs("<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
	      "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
	      "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; "
	      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>",
	      out);
	tc_markup_name(out, name);
	fprintf(out, " - tracecore</title>\n<style>%s</style></head>\n<body><header><h1>",
		tc_asset_page_css);
	tc_markup_name(out, name);
	fputs("</h1><nav><a href='#calls'>Slowest calls</a><a href='#flame'>Flame graph</a>"
	      "<a href='#functions'>Latency by function</a></nav></header>\n",
	      out);
}

static void write_fact(FILE *out, const char *label, const char *text)
{
	if (!text)
		return;
	fprintf(out, "%s <b>", label);
	tc_markup_text(out, text);
	fputs("</b> &ensp;", out);
}

static void write_origin(FILE *out, const struct tc_trace_meta *meta, uint64_t first_ns)
{
	const time_t seconds = (meta->clock.real_ns + first_ns - meta->clock.mono_ns) / 1000000000;
	char date[64];
	struct tm utc;

	fputs("<p class='faint'>", out);
	if (meta->clock.real_ns && gmtime_r(&seconds, &utc) &&
	    strftime(date, sizeof(date), "%F %T UTC", &utc))
		write_fact(out, "began", date);
	write_fact(out, "host", meta->host);
	write_fact(out, "kernel", meta->kernel);
	write_fact(out, "source", meta->source);
	write_fact(out, "trigger", meta->trigger.text);
	if (meta->command) {
		fputs("<br>", out);
		tc_markup_text(out, meta->command);
	}
	fputs("</p>\n", out);
}

static void write_loss(FILE *out, uint64_t count, const char *what)
{
	if (count)
		fprintf(out, "<p class='loss'>%s: %s.</p>\n", what, tc_count_text(count).text);
}

static void write_losses(FILE *out, const struct tc_trace *trace,
			 const struct tc_decode_totals *totals)
{
	size_t nr_muted;

	tc_trace_muted(trace, &nr_muted);
	write_loss(out, totals->overwritten,
		   "Older events overwritten, for want of a larger --buffer");
	write_loss(out, totals->dropped, "Events dropped while recording, so calls may be missing");
	write_loss(out, nr_muted,
		   "Functions muted, whose later calls count as their callers' time");
	for (size_t i = 0; i < tc_trace_nr_problems(trace); i++) {
		fputs("<p class='loss'>", out);
		tc_markup_text(out, tc_trace_problem(trace, i));
		fputs(".</p>\n", out);
	}
	if (tc_trace_meta(trace)->tsc_unstable)
		fputs("<p class='loss'>The machine's TSC was unstable, so times may be wrong.</p>\n",
		      out);
}

static void write_selection(const struct tc_export *export, const struct tc_decode_totals *totals)
{
	const struct tc_filter *filter = export->filter;
	FILE *out = export->out;

	if (totals->threshold_ns)
		fprintf(out,
			"<p class='faint'>Calls under %s were rewound. All figures describe the "
			"calls that were kept.</p>\n",
			tc_duration_text(totals->threshold_ns).text);
	if (tc_trace_meta(export->trace)->estimated)
		fputs("<p class='faint'>Calls' times are estimates between the capture's timing "
		      "packets.</p>\n",
		      out);
	if (tc_filter_has_threads(filter) || filter->names.count || filter->from.given ||
	    filter->to.given || export->levels)
		fputs("<p class='loss'>Filters were given: the sections below show only part of "
		      "the trace.</p>\n",
		      out);
}

static void write_summary(const struct tc_export *export)
{
	const struct tc_decode_totals *totals = tc_decoder_totals(export->decoder);
	FILE *out = export->out;

	write_origin(out, tc_trace_meta(export->trace), totals->first_ns);
	fputs("<dl class='summary'>", out);
	tc_html_figure(out, "length", tc_duration_text(totals->last_ns - totals->first_ns).text);
	tc_html_figure(out, "threads", tc_count_text(tc_decoder_nr_threads(export->decoder)).text);
	tc_html_figure(out, "calls", tc_count_text(totals->calls).text);
	tc_html_figure(out, "events kept", tc_count_text(totals->kept).text);
	tc_html_figure(out, "rewound", tc_count_text(totals->rewound).text);
	tc_html_figure(out, "lost", tc_count_text(totals->overwritten + totals->dropped).text);
	fputs("</dl>\n", out);
	write_losses(out, export->trace, totals);
	write_selection(export, totals);
}

static int write_page(const struct tc_export *export, const struct tc_stacks *stacks,
		      struct tc_error *error)
{
	FILE *out = export->out;
	int ret;

	write_head(out, basename(export->path));
	write_summary(export);
	fputs("<h2 id='calls'>Slowest calls</h2>\n", out);
	ret = tc_html_slow_calls(export, error);
	fputs("<h2 id='flame'>Flame graph</h2>\n", out);
	ret = ret ?: tc_flame_draw(stacks, export, FRAMES_MAX, error);
	fputs("<h2 id='functions'>Latency by function</h2>\n", out);
	ret = ret ?: tc_html_functions(export, error);
	fputs("</body></html>\n", out);
	return ret;
}

int tc_export_html(const struct tc_export *export, struct tc_error *error)
{
	struct tc_stacks stacks;
	const int ret = tc_flame_collect(&stacks, export, error) ?:
								   write_page(export, &stacks, error);

	free(stacks.nodes.items);
	return ret;
}
