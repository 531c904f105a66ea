// SPDX-License-Identifier: MIT
/* Picks the changes that matter, ranks them, and judges them against a limit. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diff_internal.h"

/* A change matters if it explains this share of all time, or is twofold and explains this long. */
#define LEAST_SHARE 0.005
#define LEAST_NS 1e6
/* One that is not sure must explain this share. */
#define LEAST_UNSURE_SHARE 0.1
/* With fewer calls than this on a side, a change below this time may be one stall. */
#define FEW_CALLS 8
#define STALL_NS 50e6
#define ERRATIC_CALLS 50
/* One stall does not move the median of this many runs. */
#define STALL_PROOF_RUNS 3
/* The least change of a count, as a share; and in deviations, for events that come by chance. */
#define LEAST_COUNT 0.05
#define CHANCE_SIGMAS 4

/* One function, in each side's median run. */
struct subject {
	const struct tc_diff_function *function;
	struct tc_contrast count, self_ns, cost[TC_NR_VIEWS];
	bool near;   /* some of its calls may have been erased */
	bool uneven; /* in some run, its calls' costs differ widely */
};

const char *tc_change_kind_name(enum tc_change_kind kind)
{
	static const char *const names[] = {
		"slower", "faster", "more-frequent", "less-frequent", "new", "gone",
	};

	return names[kind];
}

static struct subject describe(const struct tc_noise *noise,
			       const struct tc_diff_function *function)
{
	const struct tc_diff_sample *samples = function->samples;
	const size_t nr_runs = noise->diff->nr_runs;
	struct subject subject = { .function = function };
	double *values = noise->values;

	for (size_t i = 0; i < nr_runs; i++) {
		values[i] = (double)samples[i].count;
		subject.near |= 10 * samples[i].nr_near > samples[i].count;
		subject.uneven |=
			samples[i].cost[TC_VIEW_MEAN].variance * (double)samples[i].nr_whole > 0.25;
	}
	subject.count = tc_noise_contrast(noise, values);
	for (size_t i = 0; i < nr_runs; i++)
		values[i] = (double)samples[i].self_ns;
	subject.self_ns = tc_noise_contrast(noise, values);
	for (enum tc_view view = 0; view < TC_NR_VIEWS; view++) {
		for (size_t i = 0; i < nr_runs; i++)
			values[i] = samples[i].nr_whole ? samples[i].cost[view].ns : NAN;
		subject.cost[view] = tc_noise_contrast(noise, values);
	}
	return subject;
}

/* If no call was seen whole, the spans that were seen stand in. */
static double call_ns(const struct subject *subject, enum tc_side side, enum tc_view view)
{
	if (!isnan(subject->cost[view].median[side]))
		return subject->cost[view].median[side];
	return subject->self_ns.median[side] / fmax(subject->count.median[side], 1);
}

static struct tc_change begin_change(const struct subject *subject, enum tc_view view)
{
	struct tc_change change = { .function = &subject->function->function, .sure = true };

	for (enum tc_side side = 0; side < TC_NR_SIDES; side++) {
		change.count[side] = subject->count.median[side];
		change.call_ns[side] = call_ns(subject, side, view);
	}
	return change;
}

static bool matters(const struct tc_diff *diff, const struct tc_change *change)
{
	const double ns = fabs(change->delta_ns);

	if (!change->sure)
		return ns >= LEAST_UNSURE_SHARE * diff->total_ns[TC_BEFORE];
	return ns >= LEAST_SHARE * diff->total_ns[TC_BEFORE] ||
	       (ns >= LEAST_NS && (change->share >= 1 || change->share <= -0.5));
}

/* Stalls come in some runs and not in others, and differ in length. */
static bool recurs(const struct tc_noise *noise, const struct subject *subject,
		   const struct tc_change *change)
{
	return noise->nr_runs[change->delta_ns > 0 ? TC_AFTER : TC_BEFORE] >= STALL_PROOF_RUNS &&
	       subject->self_ns.margin < fabs(change->delta_ns) / 3;
}

static bool could_be_stall(const struct tc_change *change)
{
	return change->count[change->delta_ns > 0 ? TC_AFTER : TC_BEFORE] < FEW_CALLS &&
	       fabs(change->delta_ns) < STALL_NS;
}

static struct tc_change cost_change(const struct subject *subject, enum tc_view view, double ratio)
{
	struct tc_change change = begin_change(subject, view);
	/* Interruptions only add time, so the lesser of the sides' figures is the truer. */
	const double before_ns = fmin(call_ns(subject, TC_BEFORE, TC_VIEW_MEAN),
				      call_ns(subject, TC_AFTER, TC_VIEW_MEAN) / ratio);

	change.kind = ratio > 1 ? TC_CHANGE_SLOWER : TC_CHANGE_FASTER;
	change.share = ratio - 1;
	/* A view that left out most of the time says little about that time. */
	change.delta_ns = change.share * fmin(before_ns, 2 * change.call_ns[TC_BEFORE]) *
			  change.count[TC_AFTER];
	return change;
}

static int compare_cost(struct tc_diff *diff, const struct tc_noise *noise,
			const struct subject *subject)
{
	static const enum tc_view views[] = { TC_VIEW_MEAN, TC_VIEW_TYPICAL, TC_VIEW_QUIET };
	/* Under a threshold, these may be just the calls that something interrupted. */
	const bool erratic = diff->threshold_ns && subject->uneven &&
			     subject->count.median[TC_BEFORE] != subject->count.median[TC_AFTER] &&
			     fmin(subject->count.median[TC_BEFORE],
				  subject->count.median[TC_AFTER]) < ERRATIC_CALLS;
	struct tc_change change = { 0 };
	bool broad = false;

	for (size_t i = 0; i < TC_ARRAY_SIZE(views) && !broad; i++) {
		const struct tc_cost_change cost = tc_noise_cost_change(noise, subject->function,
									views[i]);

		broad = cost.broad;
		if (broad || views[i] == TC_VIEW_MEAN)
			change = cost_change(subject, views[i], cost.ratio);
	}
	if (!broad && fabs(change.delta_ns) < STALL_NS)
		return 0;
	change.sure = (broad && !could_be_stall(&change) && !erratic) ||
		      recurs(noise, subject, &change);
	return matters(diff, &change) ? tc_array_push(&diff->changes, change) : 0;
}

static bool comes_by_chance(const struct subject *subject)
{
	const enum tc_layer layer = subject->function->function.layer;

	return layer == TC_LAYER_IRQ || layer == TC_LAYER_FAULT;
}

static int compare_count(struct tc_diff *diff, const struct tc_noise *noise,
			 const struct subject *subject)
{
	struct tc_change change = begin_change(subject, TC_VIEW_TYPICAL);
	const double before = change.count[TC_BEFORE], after = change.count[TC_AFTER];
	const enum tc_side busier = after > before ? TC_AFTER : TC_BEFORE;
	const bool one_sided = before == 0 || after == 0;
	/* Under a threshold, a short call is kept whenever something happens to interrupt it. */
	const bool exact = !diff->threshold_ns && !comes_by_chance(subject);
	const double chance = CHANCE_SIGMAS * sqrt(before + after);
	double margin = fmax(LEAST_COUNT * before, subject->count.margin);

	if (comes_by_chance(subject))
		margin = fmax(margin, fmax(fmin(before, after), chance));
	else if (!exact && !one_sided)
		margin = fmax(margin, subject->uneven ? 2 * chance : fmin(before / 2, chance));
	if (fabs(after - before) <= margin || (subject->near && !one_sided))
		return 0;
	if (one_sided) {
		change.kind = busier == TC_AFTER ? TC_CHANGE_NEW : TC_CHANGE_GONE;
		change.delta_ns = copysign(subject->self_ns.median[busier], after - before);
		change.share = change.delta_ns / fmax(diff->total_ns[TC_BEFORE], 1);
	} else {
		change.kind = after > before ? TC_CHANGE_MORE_FREQUENT : TC_CHANGE_LESS_FREQUENT;
		change.delta_ns = (after - before) * call_ns(subject, TC_BEFORE, TC_VIEW_MEAN);
		change.share = after / before - 1;
	}
	change.sure = exact || !could_be_stall(&change) || recurs(noise, subject, &change);
	if (!matters(diff, &change) && !(one_sided && exact))
		return 0;
	return tc_array_push(&diff->changes, change);
}

static int compare_changes(const void *left, const void *right)
{
	const struct tc_change *a = left, *b = right;

	if (fabs(a->delta_ns) != fabs(b->delta_ns))
		return fabs(a->delta_ns) > fabs(b->delta_ns) ? -1 : 1;
	return strcmp(a->function->name, b->function->name)		 ?:
		       (int)a->function->layer - (int)b->function->layer ?:
		       (int)a->kind - (int)b->kind;
}

static void add_up(struct tc_diff *diff, const struct tc_noise *noise)
{
	for (size_t i = 0; i < diff->functions.count; i++) {
		const struct tc_diff_function *function = diff->functions.items[i];
		const struct subject subject = describe(noise, function);

		if (!tc_filter_function(diff->filter, &function->function))
			continue;
		diff->nr_folded += function->folded;
		diff->nr_compared += !isnan(subject.cost[TC_VIEW_MEAN].median[TC_BEFORE]) &&
				     !isnan(subject.cost[TC_VIEW_MEAN].median[TC_AFTER]);
		for (enum tc_side side = 0; side < TC_NR_SIDES; side++)
			diff->total_ns[side] += subject.self_ns.median[side];
	}
	diff->drift.known = noise->has_drift;
	diff->drift.real = tc_noise_drift_is_real(noise);
	diff->drift.share = expm1(noise->drift[TC_VIEW_TYPICAL]);
	diff->drift.delta_ns = diff->drift.share * diff->total_ns[TC_BEFORE];
}

static int find_changes(struct tc_diff *diff, const struct tc_noise *noise)
{
	add_up(diff, noise);
	for (size_t i = 0; i < diff->functions.count; i++) {
		const struct tc_diff_function *function = diff->functions.items[i];
		const struct subject subject = describe(noise, function);

		if (!tc_filter_function(diff->filter, &function->function))
			continue;
		if (compare_cost(diff, noise, &subject) ||
		    (!diff->lossy && compare_count(diff, noise, &subject)))
			return -ENOMEM;
	}
	if (diff->changes.count)
		qsort(diff->changes.items, diff->changes.count, sizeof(struct tc_change),
		      compare_changes);
	return 0;
}

int tc_diff_compare(struct tc_diff *diff, struct tc_error *error)
{
	struct tc_noise noise;
	int ret = tc_diff_collect(diff, error);

	if (ret)
		return ret;
	ret = tc_noise_measure(&noise, diff) ?: find_changes(diff, &noise);
	tc_noise_release(&noise);
	return ret ? tc_fail_memory(error) : 0;
}

const struct tc_function *tc_diff_function(const struct tc_diff *diff, size_t index)
{
	return &diff->functions.items[index]->function;
}

void tc_diff_release(struct tc_diff *diff)
{
	for (size_t i = 0; i < diff->functions.count; i++) {
		free((void *)diff->functions.items[i]->function.name);
		free(diff->functions.items[i]);
	}
	free((void *)diff->functions.items);
	free(diff->changes.items);
}

enum tc_diff_verdict tc_diff_judge(const struct tc_diff *diff, const struct tc_diff_limit *limit)
{
	bool doubt = diff->lossy || !diff->nr_compared;

	if (diff->drift.real && tc_diff_exceeds(limit, diff->drift.share, diff->drift.delta_ns))
		return TC_DIFF_FAIL;
	for (size_t i = 0; i < diff->changes.count; i++) {
		const struct tc_change *change = &diff->changes.items[i];

		if (!tc_diff_exceeds(limit, change->share, change->delta_ns))
			continue;
		if (change->sure)
			return TC_DIFF_FAIL;
		doubt = true;
	}
	return doubt ? TC_DIFF_INCONCLUSIVE : TC_DIFF_PASS;
}
