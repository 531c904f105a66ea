// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/why.h"

/* Of a longer path, only this many steps are printed at each end. */
#define PATH_END 16

static void print_call(FILE *out, const struct tc_why *why, uint64_t first_ns)
{
	const struct tc_call *call = &why->call;

	fputs("Call: in \"", out);
	tc_text_print(out, tc_thread_name(call->thread->comm));
	fprintf(out, "\" (tid %u), %s into the trace", call->thread->tid,
		tc_duration_text(call->start_ns > first_ns ? call->start_ns - first_ns : 0).text);
	if (why->compared)
		fprintf(out, ", against the median of %s", tc_count_text(why->nr_calls).text);
	fputc('\n', out);
}

static void print_heading(FILE *out, const struct tc_why *why, const char *subject)
{
	fprintf(out, "\n%10s", "THIS CALL");
	if (why->compared)
		fprintf(out, "%10s%11s", "TYPICAL", "CHANGE");
	fprintf(out, "  %s\n", subject);
}

static void print_times(FILE *out, const struct tc_why *why, uint64_t ns, uint64_t typical_ns)
{
	char change[40] = "-";

	fprintf(out, "%10s", ns ? tc_duration_text(ns).text : "-");
	if (ns != typical_ns)
		snprintf(
			change, sizeof(change), "%c%s", ns > typical_ns ? '+' : '-',
			tc_duration_text(ns > typical_ns ? ns - typical_ns : typical_ns - ns).text);
	if (why->compared)
		fprintf(out, "%10s%11s", typical_ns ? tc_duration_text(typical_ns).text : "-",
			change);
	fputs("  ", out);
}

static void print_parts(FILE *out, const struct tc_why *why)
{
	print_heading(out, why, "TIME");
	for (enum tc_part part = TC_PART_USER; part < TC_NR_PARTS; part++) {
		if (!why->time[part] && !why->typical_time[part])
			continue;
		print_times(out, why, why->time[part], why->typical_time[part]);
		fprintf(out, "%s%s\n", tc_part_name(part), part == why->cause ? "  <- cause" : "");
	}
}

static void print_path(FILE *out, const struct tc_why *why)
{
	print_heading(out, why, "PATH");
	for (size_t i = 0, level = 0; i < why->path.count; i++, level++) {
		const struct tc_why_step *step;

		if (i == PATH_END && why->path.count > 2 * PATH_END) {
			i = why->path.count - PATH_END;
			fprintf(out, "%10s  [%s more steps; --json has all]\n", "...",
				tc_count_text(i - PATH_END).text);
		}
		step = &why->path.items[i];
		print_times(out, why, step->total_ns, step->typical_ns);
		fprintf(out, "%*s", 2 * (int)level, "");
		tc_text_print(out, step->function->name);
		if (step->function->layer != TC_LAYER_USER)
			fprintf(out, " [%s]", tc_layer_name(step->function->layer));
		if (step->count > 1)
			fprintf(out, " x %s", tc_count_text(step->count).text);
		if (why->compared && step->typical_count && step->typical_count != step->count)
			fprintf(out, " (typically x %s)", tc_count_text(step->typical_count).text);
		fputc('\n', out);
	}
}

static int print_links(FILE *out, const struct tc_why *why)
{
	if (why->links.count)
		fprintf(out, "\n%10s  %s\n", "WAITED", "CHAIN");
	for (size_t i = 0; i < why->links.count; i++) {
		const struct tc_why_link *link = &why->links.items[i];
		char *text = tc_why_link_text(link);

		if (!text)
			return -ENOMEM;
		fprintf(out, "%10s  %*s", tc_duration_text(link->wait_ns).text,
			2 * (int)link->depth, "");
		tc_text_print(out, text);
		if (link->nr_waits > 1)
			fprintf(out, " (%s waits)", tc_count_text(link->nr_waits).text);
		fputc('\n', out);
		free(text);
	}
	return 0;
}

static void print_sites(FILE *out, const struct tc_why *why)
{
	if (why->sites.count)
		fprintf(out, "\n%10s  %s\n", "AFTER", "TYPE FEEDBACK");
	for (size_t i = 0; i < why->sites.count; i++) {
		const struct tc_why_site *site = &why->sites.items[i];

		fprintf(out, "%10s  ", tc_duration_text(site->ts_ns - why->call.start_ns).text);
		tc_text_print(out, site->words.text);
		fputc('\n', out);
	}
	if (why->nr_turns > why->sites.count)
		fprintf(out, "%10s  [%s more; 'tracectl show' has all]\n", "...",
			tc_count_text(why->nr_turns - why->sites.count).text);
}

int tc_why_print(FILE *out, const struct tc_why *why, uint64_t first_ns)
{
	tc_text_print(out, why->summary);
	fputs(".\n\n", out);
	print_call(out, why, first_ns);
	if (why->call.dur_ns) {
		print_parts(out, why);
		print_path(out, why);
	}
	if (print_links(out, why))
		return -ENOMEM;
	print_sites(out, why);
	for (size_t i = 0; i < why->notes.count; i++) {
		fputs(i ? "Note: " : "\nNote: ", out);
		tc_text_print(out, why->notes.items[i]);
		fputs(".\n", out);
	}
	return 0;
}
