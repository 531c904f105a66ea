/* SPDX-License-Identifier: MIT */
/*
 * diff_collect.c reduces each run to a few figures a function, with diff_costs.c. diff_noise.c
 * measures drift and noise in them, and diff.c picks the changes.
 */
#ifndef TC_ANALYSIS_DIFF_INTERNAL_H
#define TC_ANALYSIS_DIFF_INTERNAL_H

#include "analysis/diff.h"

/* Ways to sum up the cost of a function's calls. */
enum tc_view {
	TC_VIEW_QUIET,	 /* the mean of the fastest tenth, which met the machine at its best */
	TC_VIEW_TYPICAL, /* the mean without the slowest tenth, which interruptions do not move */
	TC_VIEW_MEAN,	 /* the mean of all, which shows a change in a few of the calls */
	TC_NR_VIEWS,
};

struct tc_estimate {
	double ns;	 /* at least 1 */
	double variance; /* of log(ns), from sampling alone */
};

/* Eight buckets to each doubling. Calls of more than 18 minutes share the last. */
#define TC_COST_BITS 3
#define TC_COST_BUCKETS (38 << TC_COST_BITS)

/* Starts zeroed. */
struct tc_costs {
	struct {
		uint64_t count, sum;
	} buckets[TC_COST_BUCKETS];
};

void tc_costs_add(struct tc_costs *costs, uint64_t ns);
/* @count, the number of costs added, is not 0. */
struct tc_estimate tc_costs_estimate(const struct tc_costs *costs, uint64_t count,
				     enum tc_view view);

/* One function in one run. */
struct tc_diff_sample {
	uint64_t count, self_ns;
	uint64_t nr_whole;		      /* calls without flags */
	uint64_t nr_near, nr_clear;	      /* calls near the threshold, and far above it */
	struct tc_estimate cost[TC_NR_VIEWS]; /* of the whole calls */
};

struct tc_diff_function {
	struct tc_function function; /* owns its name */
	bool muted;
	bool folded;			 /* its calls count as their callers' time */
	struct tc_diff_sample samples[]; /* by run */
};

int tc_diff_collect(struct tc_diff *diff, struct tc_error *error);

/* Ratios are kept as their logarithms. */
struct tc_noise {
	const struct tc_diff *diff;
	size_t nr_runs[TC_NR_SIDES];
	bool has_drift;
	double witness_ns;	    /* the least cost of a function that shows the pace */
	double *pace[TC_NR_VIEWS];  /* by run: what most functions cost, against the first run */
	double drift[TC_NR_VIEWS];  /* the second side's pace against the first's */
	double spread[TC_NR_VIEWS]; /* how much functions differ in following the drift */
	double *values, *scratch;   /* room for a value a run, and for one a run or function */
};

/* Returns 0 or -ENOMEM. Release it either way. */
int tc_noise_measure(struct tc_noise *noise, const struct tc_diff *diff);
void tc_noise_release(struct tc_noise *noise);

struct tc_contrast {
	double median[TC_NR_SIDES];
	double margin; /* the difference that run-to-run variation could make */
};

/* Sums up @values, one a run. Those that are NAN are left out; a side without any gets NAN. */
struct tc_contrast tc_noise_contrast(const struct tc_noise *noise, const double *values);

struct tc_cost_change {
	double ratio; /* less drift, and no logarithm; 1 if noise could explain it */
	bool broad;   /* it does not rest on a few of the calls */
};

struct tc_cost_change tc_noise_cost_change(const struct tc_noise *noise,
					   const struct tc_diff_function *function,
					   enum tc_view view);
bool tc_noise_drift_is_real(const struct tc_noise *noise);

#endif /* TC_ANALYSIS_DIFF_INTERNAL_H */
