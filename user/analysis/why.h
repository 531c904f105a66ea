/* SPDX-License-Identifier: MIT */
/*
 * Explains slow calls. An explainer surveys a trace once, and then answers for any number of
 * its calls together, in one run of the decoder and one more for each step along the wakers.
 */
#ifndef TC_ANALYSIS_WHY_H
#define TC_ANALYSIS_WHY_H

#include "analysis/filter.h"
#include "decode/feedback.h"

enum tc_part {
	TC_PART_USER,
	TC_PART_KERNEL,
	TC_PART_IRQ,
	TC_PART_FAULT,
	TC_PART_RUNNABLE,
	TC_PART_BLOCKED,
	TC_PART_UNKNOWN,
	TC_NR_PARTS,
};

/* "user", "kernel" and so on. */
const char *tc_part_name(enum tc_part part);

/* All the calls of one function at one place in a call tree. */
struct tc_why_step {
	const struct tc_function *function;
	uint64_t count, total_ns;
	uint64_t typical_count, typical_ns; /* in the typical call, if it was compared */
};

typedef TC_ARRAY(struct tc_why_step) tc_why_path;

enum tc_link_kind {
	TC_LINK_WAKER,	   /* a thread ended the wait */
	TC_LINK_INTERRUPT, /* an interrupt did */
	TC_LINK_PREEMPTOR, /* a thread had the CPU */
	TC_LINK_IDLE,	   /* nobody had it */
};

/* What a thread waited for. */
struct tc_why_link {
	enum tc_link_kind kind;
	uint32_t depth; /* 0 if the call waited; else the nearest earlier link one less deep did */
	uint64_t wait_ns, nr_waits;
	bool iowait;

	/* TC_LINK_INTERRUPT */
	enum tracecore_context context;
	const struct tc_function *interrupt; /* NULL if its call was not captured */

	/* The other thread, and what it did during the longest of the waits. */
	struct tc_thread thread;
	struct tc_window window;
	enum tc_part part; /* the greatest; TC_PART_USER stands for all time on a CPU */
	tc_why_path path;
};

static inline bool tc_link_is_thread(const struct tc_why_link *link)
{
	return link->kind == TC_LINK_WAKER || link->kind == TC_LINK_PREEMPTOR;
}

/* A site of a language runtime that became polymorphic or megamorphic during a call. */
struct tc_why_site {
	uint64_t ts_ns;
	enum tracecore_feedback_state state;
	struct tc_feedback_text words;
};

#define TC_WHY_SITES_MAX 8

typedef TC_ARRAY(struct tc_why_site) tc_why_sites;

/* Its pointers to functions and threads live as long as the decoder. */
struct tc_why {
	struct tc_call call;
	uint64_t time[TC_NR_PARTS]; /* adds up to call.dur_ns */
	uint64_t lost_ns;	    /* the unknown time that is due to missing records */

	uint64_t nr_calls;	/* of its function, kept and seen whole */
	struct tc_call typical; /* the median of those, if there are any */
	/* The call is slower than that. If not, cause and path follow the most time. */
	bool compared;
	uint64_t typical_time[TC_NR_PARTS];

	enum tc_part cause;
	tc_why_path path;		    /* begins with the call */
	TC_ARRAY(struct tc_why_link) links; /* each chain in turn, the weightiest first */

	tc_why_sites sites; /* in time order. Where there are too many, the megamorphic stay */
	uint64_t nr_turns;  /* with those left out */

	/* Plain words. They hold users' text: escape them to print them. */
	char *summary;
	TC_ARRAY(char *) notes; /* what limits the answer, and how to lift that */
};

void tc_why_release(struct tc_why *why);

/* One link in plain words, such as: woken by "flusher", which was blocked in flush > fsync. */
char *tc_why_link_text(const struct tc_why_link *link); /* for free(); NULL without memory */

struct tc_explainer;

/*
 * Only functions that @filter names can be explained. Its threads and window narrow the search
 * for slow calls, and not for typical ones. All three arguments outlive the explainer.
 */
int tc_explainer_open(struct tc_explainer **result, const struct tc_trace *trace,
		      struct tc_decoder *decoder, const struct tc_filter *filter,
		      struct tc_error *error);
void tc_explainer_close(struct tc_explainer *explainer);

/* The slowest call that was seen whole, or else the slowest flagged one, or else NULL. */
const struct tc_call *tc_explainer_slowest(const struct tc_explainer *explainer,
					   const struct tc_function *function);

/* @calls are copies of what the decoder delivered. On success, release each of the @answers. */
int tc_why_explain(struct tc_explainer *explainer, const struct tc_call *calls, size_t count,
		   struct tc_why *answers, struct tc_error *error);

#define TC_WHY_NTH_MAX 10000

/* These choose among the calls that the filter selects. Without any, they give -ENOENT. */
int tc_why_nth_slowest(struct tc_explainer *explainer, uint64_t nth, struct tc_why *answer,
		       struct tc_error *error);
/* The call that made a trigger save the trace, or the innermost one open at another firing. */
int tc_why_fired(struct tc_explainer *explainer, struct tc_why *answer, struct tc_error *error);
/* The call that most exceeds its function's median, and is no wait for work. */
int tc_why_most_unusual(struct tc_explainer *explainer, struct tc_why *answer,
			struct tc_error *error);
/*
 * Up to @limit calls for an overview, and returns how many. With names in the filter, they are
 * the slowest. Without, the one that fired or is most unusual leads slow ones apart from it.
 */
int tc_why_list_slow(struct tc_explainer *explainer, struct tc_why *answers, size_t limit,
		     struct tc_error *error);

#endif /* TC_ANALYSIS_WHY_H */
