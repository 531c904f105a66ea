/* SPDX-License-Identifier: MIT */
/* What a thread did in a window, in as much detail as a picture can show. */
#ifndef TC_ANALYSIS_TIMELINE_H
#define TC_ANALYSIS_TIMELINE_H

#include "analysis/executions.h"
#include "analysis/filter.h"

#define TC_TIMELINE_ROWS 14
#define TC_TIMELINE_BARS_MAX 600
#define TC_TIMELINE_MARKS_MAX 20

/* Row 0 holds the thread's states, and the others its calls. Times are cut to the window. */
struct tc_bar {
	uint64_t start_ns, end_ns;
	uint64_t count; /* above 1 for neighbours too short to tell apart */
	uint32_t row;
	bool mixed;			    /* they are not all of one function or state */
	const struct tc_function *function; /* NULL in row 0 */
	enum tc_thread_state state;
};

struct tc_timeline_mark {
	uint64_t ns;
	char *text;
};

/* Starts zeroed but for the first three fields, and is released even after a failure. */
struct tc_timeline {
	uint32_t thread; /* its index */
	struct tc_window window;
	bool inside_only; /* leave out the calls that reach beyond the window */

	TC_ARRAY(struct tc_bar) bars;
	TC_ARRAY(struct tc_timeline_mark) marks;
	uint32_t nr_rows;
	bool cut; /* something had no room */

	uint64_t top_depth;		       /* of the calls in row 1 */
	uint32_t last_short[TC_TIMELINE_ROWS]; /* 1 + the index of a bar that may grow */
};

/* Of @filter, only the threshold applies. @levels is as in struct tc_walk. */
int tc_timelines_fill(struct tc_timeline *timelines, size_t count, const struct tc_trace *trace,
		      struct tc_decoder *decoder, const struct tc_filter *filter, uint64_t levels,
		      struct tc_error *error);
void tc_timeline_release(struct tc_timeline *timeline);

#endif /* TC_ANALYSIS_TIMELINE_H */
