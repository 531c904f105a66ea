// SPDX-License-Identifier: MIT
/* The page's slowest calls, each with its explanation, its time split and its timeline. */
#include <stdlib.h>

#include "analysis/timeline.h"
#include "analysis/why.h"
#include "base/units.h"
#include "export/html.h"
#include "export/markup.h"

#define CALLS_MAX 8
#define LINKS_MAX 8
#define AXIS_STEPS 4
#define LABEL_PERCENT_MIN 3

/* A call's own timeline, and that of the thread that it waited for most. */
enum {
	OWN,
	OTHER,
	NR_LANES
};

static const struct tc_thread *waited_for(const struct tc_why *why)
{
	const struct tc_why_link *link = why->links.items;

	return why->links.count && tc_link_is_thread(link) ? &link->thread : NULL;
}

static void write_thread(FILE *out, const struct tc_thread *thread)
{
	tc_markup_name(out, tc_thread_name(thread->comm));
	fprintf(out, " (tid %u)", thread->tid);
}

static void write_heading(FILE *out, const struct tc_why *why, uint64_t first_ns)
{
	const struct tc_call *call = &why->call;

	fprintf(out, "<summary><b>%s%s</b><span><b>", call->flags ? "&ge;" : "",
		tc_duration_text(call->dur_ns).text);
	tc_markup_name(out, call->function->name);
	fputs("</b> <span class='faint'>in ", out);
	write_thread(out, call->thread);
	fprintf(out, ", %s into the trace",
		tc_duration_text(call->start_ns > first_ns ? call->start_ns - first_ns : 0).text);
	if (why->cause != TC_PART_UNKNOWN)
		fprintf(out, "; cause: %s", tc_part_name(why->cause));
	fputs("</span></span><span class='split'>", out);
	for (enum tc_part part = TC_PART_USER; part < TC_NR_PARTS; part++)
		if (why->time[part])
			fprintf(out,
				"<i class='%1$s' style='width:%2$.3f%%' title='%1$s %3$s'></i>",
				tc_part_name(part), tc_percent_of(why->time[part], call->dur_ns),
				tc_duration_text(why->time[part]).text);
	fputs("</span></summary>\n", out);
}

static void write_parts(FILE *out, const struct tc_why *why)
{
	fputs("<dl class='parts'>", out);
	for (enum tc_part part = TC_PART_USER; part < TC_NR_PARTS; part++) {
		if (!why->time[part] && !why->typical_time[part])
			continue;
		fprintf(out, "<div><dt class='key %1$s'>%1$s%2$s</dt><dd>%3$s</dd>",
			tc_part_name(part), part == why->cause ? " (cause)" : "",
			tc_duration_text(why->time[part]).text);
		if (why->compared)
			fprintf(out, "<span class='faint'>typically %s</span>",
				tc_duration_text(why->typical_time[part]).text);
		fputs("</div>", out);
	}
	fputs("</dl>\n", out);
}

static void write_bar(FILE *out, const struct tc_bar *bar, const struct tc_window *window)
{
	const uint64_t length_ns = window->to_ns - window->from_ns;
	const double percent = tc_percent_of(bar->end_ns - bar->start_ns, length_ns);
	const char *kind = bar->function ? tc_layer_name(bar->function->layer) :
					   tc_thread_state_name(bar->state);
	const char *name = bar->function ? bar->function->name : kind;
	char count[40] = "";

	if (bar->mixed) {
		kind = "mixed";
		name = bar->function ? "short calls" : "short states";
	}
	if (bar->count > 1)
		snprintf(count, sizeof(count), " x %s", tc_count_text(bar->count).text);
	fprintf(out, "<i class='%s' style='--row:%u;left:%.3f%%;width:%.3f%%' title='", kind,
		bar->row, tc_percent_of(bar->start_ns - window->from_ns, length_ns), percent);
	tc_markup_name(out, name);
	fprintf(out, "%s: %s from +%s'>", count, tc_duration_text(bar->end_ns - bar->start_ns).text,
		tc_duration_text(bar->start_ns - window->from_ns).text);
	if (percent >= LABEL_PERCENT_MIN) {
		tc_markup_name(out, name);
		fputs(count, out);
	}
	fputs("</i>\n", out);
}

static void write_lane(FILE *out, const struct tc_timeline *lane, const struct tc_thread *thread)
{
	const struct tc_window *window = &lane->window;

	if (!lane->nr_rows)
		return;
	fputs(lane->inside_only ? "<h4>" : "<h4>Meanwhile, ", out);
	write_thread(out, thread);
	if (lane->cut)
		fputs(" <span class='faint'>Not all fits here; tracectl show has the rest.</span>",
		      out);
	fprintf(out, "</h4><div class='lane' style='--rows:%u'>", lane->nr_rows);
	for (size_t i = 0; i < lane->bars.count; i++)
		write_bar(out, &lane->bars.items[i], window);
	for (size_t i = 0; i < lane->marks.count; i++) {
		const struct tc_timeline_mark *mark = &lane->marks.items[i];

		fprintf(out, "<i class='mark' style='--row:0;left:%.3f%%;width:4px' title='",
			tc_percent_of(mark->ns - window->from_ns, window->to_ns - window->from_ns));
		tc_markup_name(out, mark->text);
		fputs("'></i>", out);
	}
	fputs("</div>\n", out);
}

static int write_links(FILE *out, const struct tc_why *why)
{
	fputs("<ul class='chain'>", out);
	for (size_t i = 0; i < why->links.count && i < LINKS_MAX; i++) {
		const struct tc_why_link *link = &why->links.items[i];
		char *text = tc_why_link_text(link);

		if (!text)
			return -ENOMEM;
		fprintf(out, "<li style='margin-left:%uem'>Waited <b>%s</b>, ", link->depth,
			tc_duration_text(link->wait_ns).text);
		tc_markup_text(out, text);
		fputs("</li>", out);
		free(text);
	}
	if (why->links.count > LINKS_MAX)
		fputs("<li class='faint'>tracectl why lists more waits.</li>", out);
	fputs("</ul>\n", out);
	return 0;
}

static int write_details(FILE *out, const struct tc_why *why, const struct tc_timeline *lanes)
{
	fputs("<p class='why'>", out);
	tc_markup_text(out, why->summary);
	fputs(".</p>\n", out);
	write_parts(out, why);
	write_lane(out, &lanes[OWN], why->call.thread);
	if (waited_for(why))
		write_lane(out, &lanes[OTHER], waited_for(why));
	fputs("<div class='axis'>", out);
	for (uint64_t i = 0; i <= AXIS_STEPS; i++)
		fprintf(out, "<span>%s</span>",
			tc_duration_text(why->call.dur_ns * i / AXIS_STEPS).text);
	fputs("</div>\n", out);
	if (write_links(out, why))
		return -ENOMEM;
	for (size_t i = 0; i < why->sites.count; i++) {
		fputs("<p>", out);
		tc_markup_text(out, why->sites.items[i].words.text);
		fputs("</p>\n", out);
	}
	for (size_t i = 0; i < why->notes.count; i++) {
		fputs("<p class='faint'>Note: ", out);
		tc_markup_text(out, why->notes.items[i]);
		fputs(".</p>\n", out);
	}
	return 0;
}

static void plan_lanes(struct tc_timeline *lanes, const struct tc_why *why)
{
	const struct tc_call *call = &why->call;
	const struct tc_window window = { call->start_ns, call->start_ns + call->dur_ns };
	const struct tc_thread *other = waited_for(why);

	lanes[OWN] = (struct tc_timeline){ .thread = call->thread->index,
					   .window = window,
					   .inside_only = true };
	lanes[OTHER] = (struct tc_timeline){ .thread = other ? other->index : UINT32_MAX,
					     .window = window };
}

static int write_calls(const struct tc_export *export, const struct tc_why *answers, size_t count,
		       struct tc_error *error)
{
	struct tc_timeline lanes[CALLS_MAX * NR_LANES];
	FILE *out = export->out;
	bool cut = false;
	int ret;

	for (size_t i = 0; i < count; i++)
		plan_lanes(&lanes[i * NR_LANES], &answers[i]);
	ret = tc_timelines_fill(lanes, count * NR_LANES, export->trace, export->decoder,
				export->filter, export->levels, error);
	for (size_t i = 0; !ret && i < count; i++) {
		fprintf(out, "<details class='call'%s>", i ? "" : " open");
		write_heading(out, &answers[i], tc_decoder_totals(export->decoder)->first_ns);
		if (write_details(out, &answers[i], &lanes[i * NR_LANES]))
			ret = tc_fail_memory(error);
		fputs("</details>\n", out);
	}
	for (size_t i = 0; i < count * NR_LANES; i++) {
		cut |= lanes[i].cut;
		tc_timeline_release(&lanes[i]);
	}
	if (cut)
		export->warn(
			"some timelines have no room for every call or mark; a higher --threshold leaves fewer, and 'tracectl show' has all");
	return ret;
}

int tc_html_slow_calls(const struct tc_export *export, struct tc_error *error)
{
	struct tc_why answers[CALLS_MAX];
	struct tc_explainer *explainer;
	int count, ret;

	ret = tc_explainer_open(&explainer, export->trace, export->decoder, export->filter, error);
	if (ret)
		return ret;
	count = tc_why_list_slow(explainer, answers, CALLS_MAX, error);
	tc_explainer_close(explainer);
	if (count == -ENOENT) {
		fputs("<p>No call was selected.</p>\n", export->out);
		return 0;
	}
	if (count < 0)
		return count;
	if (!export->filter->names.count)
		fputs("<p class='faint'>First the call that fired the trigger, or the most unusual "
		      "one. Then other slow calls, none inside another.</p>\n",
		      export->out);
	ret = write_calls(export, answers, count, error);
	for (int i = 0; i < count; i++)
		tc_why_release(&answers[i]);
	return ret;
}
