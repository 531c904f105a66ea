/* SPDX-License-Identifier: MIT */
/*
 * Compares two sets of runs, function by function. Every time here is self time, so a change
 * belongs to the callee where it arose. Memory follows the number of functions and runs.
 */
#ifndef TC_ANALYSIS_DIFF_H
#define TC_ANALYSIS_DIFF_H

#include "analysis/filter.h"

enum tc_side {
	TC_BEFORE,
	TC_AFTER,
	TC_NR_SIDES,
};

enum tc_change_kind {
	TC_CHANGE_SLOWER,
	TC_CHANGE_FASTER,
	TC_CHANGE_MORE_FREQUENT,
	TC_CHANGE_LESS_FREQUENT,
	TC_CHANGE_NEW,
	TC_CHANGE_GONE,
};

/* "slower", "more-frequent" and so on. */
const char *tc_change_kind_name(enum tc_change_kind kind);

/* Figures are those of a side's median run. A function may change in cost and in count. */
struct tc_change {
	const struct tc_function *function;
	enum tc_change_kind kind;
	bool sure;	 /* if not, it rests on so few calls that one stall could be the cause */
	double delta_ns; /* the time that it explains in a run */
	double share;	 /* growth of the cost or count, less drift; if new or gone, of all time */
	double count[TC_NR_SIDES], call_ns[TC_NR_SIDES];
};

/* What the cost of most functions did together. */
struct tc_drift {
	bool known;
	bool real; /* more than the machine's own speed explains */
	double share, delta_ns;
};

struct tc_diff_run {
	struct tc_trace *trace;
	enum tc_side side;
	/* Set by the comparison. */
	bool lossy;
	bool damaged; /* it is lossy for another reason than the size of its rings */
};

/* Starts zeroed but for the first three fields, and is released even after a failure. */
struct tc_diff {
	struct tc_diff_run *runs; /* one or more of each side */
	size_t nr_runs;
	const struct tc_filter *filter; /* its names and threshold apply */

	uint64_t threshold_ns; /* the greatest of the runs' and the filter's */
	bool lossy;	       /* so counts were not compared */
	size_t nr_compared;    /* selected functions that both sides called */
	size_t nr_folded;      /* selected functions that count as their callers' time */
	double total_ns[TC_NR_SIDES];
	struct tc_drift drift;
	TC_ARRAY(struct tc_change) changes; /* by the time explained, greatest first */

	TC_ARRAY(struct tc_diff_function *) functions;
};

/* The traces outlive @diff. */
int tc_diff_compare(struct tc_diff *diff, struct tc_error *error);
void tc_diff_release(struct tc_diff *diff);
/* Every function of any run, selected or not. @index is below functions.count. */
const struct tc_function *tc_diff_function(const struct tc_diff *diff, size_t index);

/* The growth that a gate allows: a share, or a time in each run. */
struct tc_diff_limit {
	bool is_share;
	double value;
};

enum tc_diff_verdict {
	TC_DIFF_PASS,
	TC_DIFF_FAIL,
	TC_DIFF_INCONCLUSIVE,
};

static inline bool tc_diff_exceeds(const struct tc_diff_limit *limit, double share, double ns)
{
	/* The slack keeps rounding from failing a change that equals the limit. */
	return (limit->is_share ? share : ns) > limit->value * (1 + 1e-9);
}

enum tc_diff_verdict tc_diff_judge(const struct tc_diff *diff, const struct tc_diff_limit *limit);

#endif /* TC_ANALYSIS_DIFF_H */
