/* SPDX-License-Identifier: MIT */
/*
 * why_survey.c finds each function's typical and slowest call, and why_pick.c chooses among
 * those. why_scan.c follows the scheduler and fills in spans (why_span.c). why.c compares the
 * spans and follows their waits, and why_words.c puts the result into words.
 */
#ifndef TC_ANALYSIS_WHY_INTERNAL_H
#define TC_ANALYSIS_WHY_INTERNAL_H

#include "analysis/why.h"
#include "base/map.h"

/* What the survey knows of a function. A call that was not found has no function. */
struct tc_surveyed {
	bool named;
	uint64_t nr_whole, median_ns;
	uint64_t typical_distance;
	struct tc_call typical, slowest, slowest_flagged;
};

struct tc_explainer {
	const struct tc_trace *trace;
	struct tc_decoder *decoder;
	const struct tc_filter *filter;
	struct tc_window window;
	struct tc_surveyed *functions; /* by index */
	bool *threads;		       /* by index: selected */
	uint32_t nr_functions, nr_threads;
};

bool tc_explainer_selects(const struct tc_explainer *explainer, const struct tc_call *call);

/* The times for which one CPU's records, or any CPU's, are missing. */
struct tc_holes {
	TC_ARRAY(struct tc_window) list; /* disjoint, in order */
	uint64_t from_ns;		 /* and everything after this */
};

int tc_holes_add(struct tc_holes *holes, uint64_t from_ns, uint64_t to_ns);
uint64_t tc_holes_overlap(const struct tc_holes *holes, uint64_t from_ns, uint64_t to_ns);

enum tc_activity {
	TC_ACTIVITY_LOST, /* the records do not tell */
	TC_ACTIVITY_RUNNING,
	TC_ACTIVITY_RUNNABLE,
	TC_ACTIVITY_BLOCKED,
};

/* What a thread did from its previous event until this one. */
struct tc_stretch {
	enum tc_activity activity;
	uint64_t end_ns;
	const struct tc_call *ended;  /* the call that ends it, or NULL */
	const struct tc_holes *holes; /* those that bear on it */
	uint32_t events;	      /* TC_EVENTS_* */
};

/* Nodes are numbered from 0, the thread itself, and come after their parents. */
struct tc_span_node {
	const struct tc_function *function;
	uint32_t parent, first_child, next_sibling; /* 0 for none */
	uint64_t count, self_ns, total_ns;
};

struct tc_span_frame {
	struct tc_open_call call;
	uint32_t node;
	enum tc_part part; /* of time on a CPU */
};

/* The waits at one node that had the same end. */
struct tc_span_wait {
	enum tc_link_kind kind;
	const struct tc_thread *thread;
	const struct tc_function *interrupt;
	enum tracecore_context context;
	bool iowait;
	uint32_t node;
	uint64_t count, total_ns;
	struct tc_window longest;
};

static inline bool tc_waits_end_alike(const struct tc_span_wait *a, const struct tc_span_wait *b)
{
	return a->kind == b->kind && a->thread == b->thread && a->interrupt == b->interrupt;
}

#define TC_SPAN_WAITS_MAX 128

/* One thread's time in one window, summed by call path. Starts zeroed but for the first three. */
struct tc_span {
	const struct tc_thread *thread;
	struct tc_window window;
	const struct tc_function *function; /* if the window is a call of it */

	uint64_t time[TC_NR_PARTS], lost_ns;
	TC_ARRAY(struct tc_span_node) nodes;
	TC_ARRAY(struct tc_span_wait) waits;
	tc_why_sites sites;
	uint64_t nr_turns;
	uint32_t root;		   /* the call's node */
	struct tc_thread identity; /* the thread as it was named then */

	bool done;
	uint64_t now_ns;
	uint64_t sure_user_ns; /* the user time up to the last sign of user mode */
	bool lost_since_sure;
	TC_ARRAY(struct tc_span_frame) frames;
	struct tc_map children; /* parent and function to node */
};

/* Those that return an int return 0 or -ENOMEM. */
int tc_span_begin(struct tc_span *span);
/* Call it from the decoder's sink; or after the run, without a @decoder. May set span->done. */
int tc_span_advance(struct tc_span *span, const struct tc_decoder *decoder,
		    const struct tc_stretch *stretch);
/* Adds the part of @wait->longest that is in the window, at the innermost open call. */
int tc_span_add_wait(struct tc_span *span, const struct tc_span_wait *wait,
		     const struct tc_holes *holes);
int tc_span_add_turn(struct tc_span *span, uint64_t ts_ns, const struct tc_feedback_news *news);
void tc_span_finish(struct tc_span *span);
/* 0 if there is none. */
uint32_t tc_span_child(const struct tc_span *span, uint32_t node,
		       const struct tc_function *function);
void tc_span_release(struct tc_span *span);

/* Fills in and finishes @spans, in one run of the decoder. */
int tc_why_scan(const struct tc_explainer *explainer, struct tc_span *spans, size_t count,
		struct tc_error *error);

/* Sets the summary and the notes. */
int tc_why_describe(const struct tc_explainer *explainer, struct tc_why *why);

static inline uint64_t tc_why_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t tc_why_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* How much @a exceeds @b, or 0. */
static inline uint64_t tc_why_excess(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static inline uint64_t tc_window_length(const struct tc_window *window)
{
	return tc_why_excess(window->to_ns, window->from_ns);
}

/* Says how a call came to be chosen after a mark, a request or a death. */
int tc_why_note_firing(struct tc_why *why, const struct tc_trace_trigger *trigger);

#endif /* TC_ANALYSIS_WHY_INTERNAL_H */
