// SPDX-License-Identifier: MIT
/*
 * Tells a change of cost from noise. Most functions do not change, so they are the control: their
 * median gives the machine's pace in each run, and their scatter around it the noise that even a
 * single pair of runs has.
 */
#include <math.h>
#include <stdlib.h>

#include "analysis/diff_internal.h"
#include "base/order.h"

/* A witness of the pace has this many calls in every run, and it takes this many witnesses. */
#define WITNESS_CALLS 10
#define WITNESSES_MIN 5
/* A shorter call is mostly the reading of the clock, which has a pace of its own. */
#define BRIEF_NS 50

/* A change must exceed each kind of noise by so many standard deviations. */
#define SAMPLING_SIGMAS 4.0
#define SPREAD_SIGMAS 3.0
#define RUN_SIGMAS 3.0
/* A normal distribution's standard deviation, in median and in mean absolute deviations. */
#define SIGMA_IN_MEDIANS 1.4826
#define SIGMA_IN_MEANS 1.2533

/* Ratios: the least change, with one run a side and with more, and what one call may vary by. */
#define LEAST_ALONE 1.10
#define LEAST_REPEATED 1.05
#define ONE_CALL 1.5
/* Code layout and the steps of the clock move the cost of a call by this much. */
#define LEAST_NS 15
/* A cost of this much that stays within this ratio while the machine drifts follows the clock. */
#define STEADY_NS 1000
#define STEADY 1.02
/* A call this long may have waited for any part of its time. */
#define MAY_WAIT_NS 50000
/* The machine's own pace may vary by these ratios: between runs, and between medians of three. */
#define MACHINE_ALONE 1.9
#define MACHINE_REPEATED 1.25

static int compare_doubles(const void *left, const void *right)
{
	const double a = *(const double *)left, b = *(const double *)right;

	return TC_ORDER(a, b);
}

/* Sorts @values. */
static double median(double *values, size_t count)
{
	if (!count)
		return NAN;
	qsort(values, count, sizeof(*values), compare_doubles);
	return (values[count / 2] + values[(count - 1) / 2]) / 2;
}

struct tc_contrast tc_noise_contrast(const struct tc_noise *noise, const double *values)
{
	double deviations = 0, freedom = 0, weight = 0;
	struct tc_contrast contrast = { 0 };

	for (enum tc_side side = 0; side < TC_NR_SIDES; side++) {
		size_t count = 0;

		for (size_t i = 0; i < noise->diff->nr_runs; i++)
			if (noise->diff->runs[i].side == side && !isnan(values[i]))
				noise->scratch[count++] = values[i];
		contrast.median[side] = median(noise->scratch, count);
		if (!count)
			continue;
		for (size_t i = 0; i < count; i++)
			deviations += fabs(noise->scratch[i] - contrast.median[side]);
		freedom += (double)count - 1;
		weight += 1 / (double)count;
	}
	if (freedom > 0)
		contrast.margin = RUN_SIGMAS * SIGMA_IN_MEANS * deviations / freedom * sqrt(weight);
	return contrast;
}

static double difference(struct tc_contrast contrast)
{
	return contrast.median[TC_AFTER] - contrast.median[TC_BEFORE];
}

static struct tc_contrast contrast_costs(const struct tc_noise *noise,
					 const struct tc_diff_function *function, enum tc_view view,
					 bool less_pace)
{
	for (size_t i = 0; i < noise->diff->nr_runs; i++) {
		const struct tc_diff_sample *sample = &function->samples[i];

		noise->values[i] = sample->nr_whole ? log(sample->cost[view].ns) : NAN;
		if (less_pace)
			noise->values[i] -= noise->pace[view][i];
	}
	return tc_noise_contrast(noise, noise->values);
}

static bool is_witness(const struct tc_noise *noise, const struct tc_diff_function *function)
{
	for (size_t i = 0; i < noise->diff->nr_runs; i++)
		if (function->samples[i].nr_whole < WITNESS_CALLS ||
		    function->samples[i].cost[TC_VIEW_TYPICAL].ns < noise->witness_ns)
			return false;
	return true;
}

static bool has_witnesses(struct tc_noise *noise, double least_ns)
{
	size_t count = 0;

	noise->witness_ns = least_ns;
	for (size_t i = 0; i < noise->diff->functions.count; i++)
		count += is_witness(noise, noise->diff->functions.items[i]);
	return count >= WITNESSES_MIN;
}

/* @ratios has room for a value a function. */
static void measure_view(struct tc_noise *noise, enum tc_view view, double *ratios)
{
	struct tc_diff_function *const *functions = noise->diff->functions.items;
	const struct tc_diff *diff = noise->diff;
	const struct tc_diff_function *function;
	size_t count;

	for (size_t run = 0; run < diff->nr_runs; run++) {
		count = 0;
		for (size_t i = 0; i < diff->functions.count; i++) {
			function = functions[i];
			if (is_witness(noise, function))
				ratios[count++] = log(function->samples[run].cost[view].ns /
						      function->samples[0].cost[view].ns);
		}
		noise->pace[view][run] = median(ratios, count);
	}
	noise->drift[view] = difference(tc_noise_contrast(noise, noise->pace[view]));

	count = 0;
	for (size_t i = 0; i < diff->functions.count; i++) {
		function = functions[i];
		if (is_witness(noise, function))
			ratios[count++] =
				fabs(difference(contrast_costs(noise, function, view, true)));
	}
	noise->spread[view] = SIGMA_IN_MEDIANS * median(ratios, count);
}

int tc_noise_measure(struct tc_noise *noise, const struct tc_diff *diff)
{
	const size_t nr_runs = diff->nr_runs;
	double *room = calloc((2 + TC_NR_VIEWS) * nr_runs + diff->functions.count, sizeof(*room));

	*noise = (struct tc_noise){ .diff = diff, .values = room };
	if (!room)
		return -ENOMEM;
	noise->scratch = room + nr_runs;
	for (size_t i = 0; i < nr_runs; i++)
		noise->nr_runs[diff->runs[i].side]++;
	noise->has_drift = has_witnesses(noise, BRIEF_NS) || has_witnesses(noise, 0);
	for (enum tc_view view = 0; view < TC_NR_VIEWS; view++) {
		noise->pace[view] = room + (2 + view) * nr_runs;
		if (noise->has_drift)
			measure_view(noise, view, room + (2 + TC_NR_VIEWS) * nr_runs);
	}
	return 0;
}

void tc_noise_release(struct tc_noise *noise)
{
	free(noise->values);
}

static bool is_repeated(const struct tc_noise *noise, size_t times)
{
	return noise->nr_runs[TC_BEFORE] >= times && noise->nr_runs[TC_AFTER] >= times;
}

/* A few slow calls raise a mean and its error together, so this compares times, not ratios. */
static bool beats_sampling(const struct tc_noise *noise, const struct tc_diff_function *function,
			   enum tc_view view, double ratio)
{
	struct tc_contrast variance;
	double before, after;

	for (size_t i = 0; i < noise->diff->nr_runs; i++) {
		const struct tc_diff_sample *sample = &function->samples[i];

		noise->values[i] = sample->nr_whole ? sample->cost[view].variance : NAN;
	}
	variance = tc_noise_contrast(noise, noise->values);
	before = variance.median[TC_BEFORE] / (double)noise->nr_runs[TC_BEFORE];
	after = variance.median[TC_AFTER] / (double)noise->nr_runs[TC_AFTER];
	return fabs(ratio - 1) > SAMPLING_SIGMAS * sqrt(before + after * ratio * ratio);
}

/* A few calls may agree by chance, and one shows no spread at all. */
static double scarcity_margin(const struct tc_diff *diff, const struct tc_diff_function *function)
{
	double calls[TC_NR_SIDES] = { 0 };

	for (size_t i = 0; i < diff->nr_runs; i++)
		calls[diff->runs[i].side] += (double)function->samples[i].nr_whole;
	return log(ONE_CALL) / sqrt(fmin(calls[TC_BEFORE], calls[TC_AFTER]));
}

struct tc_cost_change tc_noise_cost_change(const struct tc_noise *noise,
					   const struct tc_diff_function *function,
					   enum tc_view view)
{
	const struct tc_contrast raw = contrast_costs(noise, function, view, false);
	const struct tc_contrast paced = contrast_costs(noise, function, view, true);
	const struct tc_cost_change none = { .ratio = 1 };
	const double cost_ns = exp(raw.median[TC_BEFORE]);
	double change = difference(paced), margin;

	if (isnan(change) || (cost_ns >= STEADY_NS && fabs(difference(raw)) < log(STEADY)))
		return none;
	/* Waits and clock readings keep their own pace, so any part of the drift may apply. */
	if (cost_ns > MAY_WAIT_NS || cost_ns < noise->witness_ns) {
		if (change * difference(raw) < 0)
			return none;
		change = copysign(fmin(fabs(change), fabs(difference(raw))), change);
	}
	margin = log(is_repeated(noise, 2) ? LEAST_REPEATED : LEAST_ALONE);
	margin = fmax(margin, fmin(raw.margin, paced.margin));
	margin = fmax(margin, hypot(SPREAD_SIGMAS * noise->spread[view],
				    scarcity_margin(noise->diff, function)));
	/* The fastest calls speak for the rest only if those went at least half as far. */
	if (view == TC_VIEW_QUIET &&
	    difference(contrast_costs(noise, function, TC_VIEW_TYPICAL, true)) / change < 0.5)
		return none;
	if (fabs(change) <= margin || cost_ns * fabs(expm1(change)) < LEAST_NS)
		return none;
	return (struct tc_cost_change){
		.ratio = exp(change),
		.broad = beats_sampling(noise, function, view, exp(change)),
	};
}

bool tc_noise_drift_is_real(const struct tc_noise *noise)
{
	const struct tc_contrast pace = tc_noise_contrast(noise, noise->pace[TC_VIEW_TYPICAL]);
	const double least = log(is_repeated(noise, 3) ? MACHINE_REPEATED : MACHINE_ALONE);

	/* A slow spell lasts for several runs, so they agree more than chance would have it. */
	return fabs(difference(pace)) > fmax(least, 2 * pace.margin);
}
