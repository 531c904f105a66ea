/* SPDX-License-Identifier: MIT */
/* Which part of a trace a question is about. */
#ifndef TC_ANALYSIS_FILTER_H
#define TC_ANALYSIS_FILTER_H

#include "base/array.h"
#include "decode/decode.h"

/* A point in time: on the trace's clock, or counted from its first event. */
struct tc_moment {
	uint64_t ns;
	bool given;
	bool absolute;
};

/* Zeroed, it selects everything. An item must meet every kind, and any one value of a kind. */
struct tc_filter {
	tc_id_list pids, tids;
	tc_string_list threads; /* globs */
	tc_string_list names;	/* as tc_name_matches() takes them */
	struct tc_moment from, to;
	uint64_t threshold_ns;
};

void tc_filter_release(struct tc_filter *filter);

/* @pattern is a name or a glob, with "layer:" before it or not. */
bool tc_name_matches(const char *pattern, const struct tc_function *function);

bool tc_filter_has_threads(const struct tc_filter *filter);
/* Threads are renamed, so the answer is final only after a whole run of the decoder. */
bool tc_filter_thread(const struct tc_filter *filter, const struct tc_thread *thread);
bool tc_filter_function(const struct tc_filter *filter, const struct tc_function *function);

/* Both ends belong to it. */
struct tc_window {
	uint64_t from_ns, to_ns;
};

/* @first_ns is the time of the trace's first event. */
struct tc_window tc_filter_window(const struct tc_filter *filter, uint64_t first_ns);

static inline bool tc_window_overlaps(const struct tc_window *window, uint64_t start_ns,
				      uint64_t end_ns)
{
	return start_ns <= window->to_ns && end_ns >= window->from_ns;
}

#endif /* TC_ANALYSIS_FILTER_H */
