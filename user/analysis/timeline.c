// SPDX-License-Identifier: MIT
#include "analysis/timeline.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/walk.h"
#include "decode/feedback.h"

/* Bars shorter than this part of the window merge with such neighbours. */
#define RESOLUTION 250

struct filler {
	struct tc_timeline *timelines;
	size_t count;
	uint64_t levels;
	struct tc_error *error;
};

static int add_bar(struct tc_timeline *timeline, struct tc_bar bar)
{
	const uint64_t grain_ns = (timeline->window.to_ns - timeline->window.from_ns) / RESOLUTION;
	uint32_t *last_short = &timeline->last_short[bar.row];
	struct tc_bar *last = *last_short ? &timeline->bars.items[*last_short - 1] : NULL;
	bool is_short;

	bar.start_ns = MAX(bar.start_ns, timeline->window.from_ns);
	bar.end_ns = MIN(bar.end_ns, timeline->window.to_ns);
	is_short = bar.end_ns - bar.start_ns < grain_ns;
	if (is_short && last && bar.start_ns < last->end_ns + grain_ns) {
		last->end_ns = bar.end_ns;
		last->count++;
		last->mixed |= last->function != bar.function || last->state != bar.state;
		return 0;
	}
	if (timeline->bars.count == TC_TIMELINE_BARS_MAX) {
		timeline->cut = true;
		return 0;
	}
	bar.count = 1;
	if (tc_array_push(&timeline->bars, bar))
		return -ENOMEM;
	*last_short = is_short ? timeline->bars.count : 0;
	timeline->nr_rows = MAX(timeline->nr_rows, bar.row + 1);
	return 0;
}

static bool covers(const struct tc_timeline *timeline, const struct tc_thread *thread,
		   uint64_t start_ns, uint64_t end_ns)
{
	return thread->index == timeline->thread && start_ns < timeline->window.to_ns &&
	       end_ns > timeline->window.from_ns;
}

static int add_call(struct tc_timeline *timeline, const struct tc_item *item, uint64_t levels)
{
	struct tc_bar bar = { .start_ns = item->call.start_ns,
			      .end_ns = item->call.start_ns + item->call.dur_ns,
			      .function = item->call.function };
	uint64_t level;

	if (!covers(timeline, item->call.thread, bar.start_ns, bar.end_ns))
		return 0;
	if (timeline->inside_only &&
	    (bar.start_ns < timeline->window.from_ns || bar.end_ns > timeline->window.to_ns))
		return 0;
	if (!timeline->nr_rows)
		timeline->top_depth = item->depth;
	level = item->depth - MIN(item->depth, timeline->top_depth);
	if (levels && level >= levels)
		return 0;
	if (level + 1 >= TC_TIMELINE_ROWS) {
		timeline->cut = true;
		return 0;
	}
	bar.row = (uint32_t)level + 1;
	return add_bar(timeline, bar);
}

/* Returns as asprintf() does. */
static int describe_mark(char **text, const struct tc_mark *mark)
{
	struct tc_feedback_news news;

	if (tc_feedback_news_parse(mark, &news))
		return asprintf(text, "%s", tc_feedback_news_text(&news).text);
	if (mark->typed)
		return asprintf(text, "event of type %u", mark->type);
	return asprintf(text, "%.*s", (int)mark->size, mark->data);
}

static int add_mark(struct tc_timeline *timeline, const struct tc_mark *mark)
{
	char *text;

	if (mark->thread->index != timeline->thread ||
	    !tc_window_overlaps(&timeline->window, mark->ts_ns, mark->ts_ns))
		return 0;
	if (timeline->marks.count == TC_TIMELINE_MARKS_MAX) {
		timeline->cut = true;
		return 0;
	}
	if (tc_array_reserve(&timeline->marks, timeline->marks.count + 1) ||
	    describe_mark(&text, mark) < 0)
		return -ENOMEM;
	return tc_array_push(&timeline->marks, (struct tc_timeline_mark){ mark->ts_ns, text });
}

static int take_item(void *context, const struct tc_item *item, uint64_t level)
{
	const struct filler *filler = context;
	int ret = 0;

	(void)level;
	for (size_t i = 0; !ret && i < filler->count; i++) {
		if (item->kind == TC_ITEM_CALL)
			ret = add_call(&filler->timelines[i], item, filler->levels);
		else if (item->kind == TC_ITEM_MARK)
			ret = add_mark(&filler->timelines[i], &item->mark);
	}
	return ret ? tc_fail_memory(filler->error) : 0;
}

static int take_interval(void *context, const struct tc_interval *interval)
{
	const struct filler *filler = context;
	const struct tc_bar bar = { .start_ns = interval->start_ns,
				    .end_ns = interval->end_ns,
				    .state = interval->state };

	for (size_t i = 0; i < filler->count; i++)
		if (covers(&filler->timelines[i], interval->thread, bar.start_ns, bar.end_ns) &&
		    add_bar(&filler->timelines[i], bar))
			return tc_fail_memory(filler->error);
	return 0;
}

int tc_timelines_fill(struct tc_timeline *timelines, size_t count, const struct tc_trace *trace,
		      struct tc_decoder *decoder, const struct tc_filter *filter, uint64_t levels,
		      struct tc_error *error)
{
	const struct tc_filter threshold = { .threshold_ns = filter->threshold_ns };
	struct filler filler = { timelines, count, levels, error };
	const struct tc_walk walk = { .filter = &threshold,
				      .context = &filler,
				      .visit = take_item };
	const int ret = tc_walk_run(&walk, decoder, error);

	if (ret || !(tc_trace_meta(trace)->events & TC_EVENTS_SCHED))
		return ret;
	return tc_executions_run(trace, decoder, take_interval, &filler, error);
}

void tc_timeline_release(struct tc_timeline *timeline)
{
	for (size_t i = 0; i < timeline->marks.count; i++)
		free(timeline->marks.items[i].text);
	free(timeline->marks.items);
	free(timeline->bars.items);
}
