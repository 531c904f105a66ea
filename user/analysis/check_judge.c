// SPDX-License-Identifier: MIT
/* Bounds each figure by the best and the worst that the trace could be hiding. */
#include <sys/param.h>

#include "analysis/check_internal.h"

enum {
	ERASED,
	LOST,
	STRAYS,
	NR_KINDS
};

/* A rule's calls, and all that may be missing from them. */
struct suspicion {
	const struct tc_evidence *seen;
	struct tc_unsure unsure[NR_KINDS];
	uint64_t self_excess_ns; /* of missing callees, which counts as their callers' own */
};

struct range {
	uint64_t low, high;
};

static uint64_t bounded_product(uint64_t a, uint64_t b)
{
	return __builtin_mul_overflow(a, b, &a) ? TC_UNBOUNDED : a;
}

static unsigned int compare(uint64_t value, uint64_t limit)
{
	if (value == limit)
		return TC_EQUAL;
	return value < limit ? TC_BELOW : TC_ABOVE;
}

/* The unsure calls that could last @least_ns or more, taken together. */
static struct tc_unsure unsure_from(const struct suspicion *suspicion, uint64_t least_ns)
{
	struct tc_unsure all = { 0 };

	for (size_t i = 0; i < NR_KINDS; i++) {
		const struct tc_unsure *kind = &suspicion->unsure[i];

		if (kind->count && kind->max_ns >= least_ns) {
			all.count = tc_bounded_sum(all.count, kind->count);
			all.max_ns = MAX(all.max_ns, kind->max_ns);
		}
	}
	return all;
}

static uint64_t unsure_ns(const struct suspicion *suspicion)
{
	uint64_t ns = suspicion->seen->flagged ? TC_UNBOUNDED : 0;

	for (size_t i = 0; i < NR_KINDS; i++)
		ns = tc_bounded_sum(ns, bounded_product(suspicion->unsure[i].count,
							suspicion->unsure[i].max_ns));
	return ns;
}

/* The figure of the calls that were seen. That of no calls is 0. */
static uint64_t figure_of(const struct tc_evidence *seen)
{
	const struct tc_distribution *whole = &seen->whole;

	switch (seen->rule->figure) {
	case TC_FIGURE_COUNT:
		return whole->count + seen->flagged + seen->halves;
	case TC_FIGURE_MIN:
		return whole->min;
	case TC_FIGURE_MAX:
		return seen->longest_ns;
	case TC_FIGURE_MEAN:
		return whole->count ? tc_distribution_mean(whole) : 0;
	case TC_FIGURE_TOTAL:
		return seen->total_ns;
	case TC_FIGURE_SELF:
		return seen->self_ns;
	default:
		return whole->count ? tc_distribution_percentile(whole, 0) : 0;
	}
}

/* For all but percentiles. */
static struct range range_of(const struct suspicion *suspicion)
{
	const struct tc_evidence *seen = suspicion->seen;
	const struct tc_unsure unsure = unsure_from(suspicion, 0);
	const uint64_t value = figure_of(seen), sure = seen->whole.count + seen->flagged;
	const uint64_t most = tc_bounded_sum(sure, unsure.count);
	const uint64_t longest_ns = seen->flagged ? TC_UNBOUNDED : unsure.max_ns;
	const uint64_t sum_ns = seen->whole.sum + seen->flagged_sum_ns;

	switch (seen->rule->figure) {
	case TC_FIGURE_COUNT:
		return (struct range){ seen->whole.count + MAX(seen->flagged, seen->halves), most };
	case TC_FIGURE_MIN: {
		const uint64_t high = seen->whole.count ? value : longest_ns;

		return (struct range){ unsure.count ? 0 : MIN(high, seen->flagged_min_ns), high };
	}
	case TC_FIGURE_MAX:
		return (struct range){ value, MAX(value, longest_ns) };
	case TC_FIGURE_MEAN:
		return (struct range){
			most ? (uint64_t)(((unsigned __int128)sum_ns + most / 2) / most) : 0,
			MAX(value, longest_ns)
		};
	case TC_FIGURE_SELF:
		return (struct range){ value - MIN(value, suspicion->self_excess_ns),
				       tc_bounded_sum(value, unsure_ns(suspicion)) };
	default:
		return (struct range){ value, tc_bounded_sum(value, unsure_ns(suspicion)) };
	}
}

/* Whether the percentile is among the @first smallest calls, with @others after them. */
static bool ranks_within(const struct tc_rule *rule, unsigned __int128 first,
			 unsigned __int128 others)
{
	return first && first * 100 * TC_PERCENT >= (first + others) * rule->percentile;
}

/* Flagged calls ended as they were last seen, and all the unsure ones took no time. */
static unsigned int lowest_percentile(const struct suspicion *suspicion)
{
	const struct tc_evidence *seen = suspicion->seen;
	const struct tc_rule *rule = seen->rule;
	const unsigned __int128 zeros = unsure_from(suspicion, 0).count;
	const uint64_t sure = seen->whole.count + seen->flagged;
	const uint64_t below = seen->whole_below + seen->flagged_below;
	const uint64_t above = seen->whole_above + seen->flagged_above;

	if (!sure)
		return compare(0, rule->limit);
	if (rule->limit && ranks_within(rule, zeros + below, sure - below))
		return TC_BELOW;
	return ranks_within(rule, zeros + sure - above, above) ? TC_EQUAL : TC_ABOVE;
}

/* Flagged calls never ended, and the only unsure ones are those that can reach the limit. */
static unsigned int highest_percentile(const struct suspicion *suspicion)
{
	const struct tc_evidence *seen = suspicion->seen;
	const struct tc_rule *rule = seen->rule;
	const unsigned __int128 over = (unsigned __int128)seen->flagged + seen->whole_above +
				       unsure_from(suspicion, rule->limit + 1).count;
	const unsigned __int128 reaching = (unsigned __int128)seen->flagged + seen->whole.count -
					   seen->whole_below +
					   unsure_from(suspicion, rule->limit).count;

	if (over && !ranks_within(rule, seen->whole.count - seen->whole_above, over))
		return TC_ABOVE;
	if (!rule->limit || (reaching && !ranks_within(rule, seen->whole_below, reaching)))
		return TC_EQUAL;
	return TC_BELOW;
}

/* The ways in which the true figure may stand to the limit. */
static unsigned int possibilities(const struct suspicion *suspicion)
{
	const struct tc_rule *rule = suspicion->seen->rule;
	unsigned int ends;

	if (rule->figure == TC_FIGURE_PERCENTILE) {
		ends = lowest_percentile(suspicion) | highest_percentile(suspicion);
	} else {
		const struct range range = range_of(suspicion);

		ends = compare(range.low, rule->limit) | compare(range.high, rule->limit);
	}
	return ends == (TC_BELOW | TC_ABOVE) ? ends | TC_EQUAL : ends;
}

static enum tc_verdict verdict_of(const struct tc_rule *rule, unsigned int possible)
{
	if (!(possible & ~rule->allowed))
		return TC_VERDICT_PASS;
	return possible & rule->allowed ? TC_VERDICT_INCONCLUSIVE : TC_VERDICT_FAIL;
}

/* Any function can be a callee. */
static unsigned int callee_doubts(const struct tc_checker *checker, const struct tc_evidence *seen)
{
	const struct tc_named callees = {
		.sides = { [TC_SIDE_USER] = seen->subject.sides[TC_SIDE_USER],
			   [TC_SIDE_KERNEL] = true },
		.muted = checker->has_muted && seen->subject.sides[TC_SIDE_USER],
	};

	return seen->rule->figure == TC_FIGURE_SELF ? tc_check_loss(checker, &callees).doubts : 0;
}

static struct suspicion suspect(const struct tc_checker *checker, const struct tc_evidence *seen,
				struct tc_unsure erased)
{
	const uint64_t lost = tc_check_loss(checker, &seen->subject).events;

	return (struct suspicion){
		.seen = seen,
		.unsure = { [ERASED] = erased,
			    [LOST] = { tc_bounded_sum(lost, seen->halves), TC_UNBOUNDED },
			    [STRAYS] = seen->strays },
		.self_excess_ns = callee_doubts(checker, seen) ?
					  TC_UNBOUNDED :
					  bounded_product(erased.count, erased.max_ns),
	};
}

/* Names rewinding only if it matters, since nearly every trace has some. */
static unsigned int doubts_of(const struct tc_checker *checker, const struct tc_evidence *seen)
{
	const struct suspicion unrewound = suspect(checker, seen, (struct tc_unsure){ 0 });
	const struct suspicion only_rewound = {
		.seen = &(struct tc_evidence){ .rule = seen->rule,
					       .whole = seen->whole,
					       .whole_below = seen->whole_below,
					       .whole_above = seen->whole_above,
					       .flagged_min_ns = TC_UNBOUNDED,
					       .longest_ns = seen->longest_ns,
					       .total_ns = seen->total_ns,
					       .self_ns = seen->self_ns },
		.unsure[ERASED] = checker->erased,
		.self_excess_ns = bounded_product(checker->erased.count, checker->erased.max_ns),
	};
	const unsigned int others = seen->doubts | callee_doubts(checker, seen) |
				    tc_check_loss(checker, &seen->subject).doubts;

	if (verdict_of(seen->rule, possibilities(&unrewound)) != TC_VERDICT_INCONCLUSIVE)
		return TC_DOUBT(REWOUND);
	if (verdict_of(seen->rule, possibilities(&only_rewound)) == TC_VERDICT_INCONCLUSIVE)
		return others | TC_DOUBT(REWOUND);
	return others ?: TC_DOUBT(PARTIAL);
}

/* No call is to blame for a count or a sum that is too small. */
static const struct tc_call *offender_of(const struct tc_evidence *seen, unsigned int possible)
{
	const enum tc_figure figure = seen->rule->figure;
	const bool too_small = possible & TC_BELOW || seen->rule->allowed == TC_ABOVE;
	const struct tc_call *call = too_small ? &seen->least : &seen->greatest;

	if (too_small &&
	    (figure == TC_FIGURE_COUNT || figure == TC_FIGURE_TOTAL || figure == TC_FIGURE_SELF))
		return NULL;
	return call->function ? call : NULL;
}

const struct tc_call *tc_check_judge(const struct tc_checker *checker,
				     const struct tc_evidence *evidence, struct tc_outcome *outcome)
{
	const struct suspicion suspicion = suspect(checker, evidence, checker->erased);
	const unsigned int possible = checker->misread ? TC_BELOW | TC_EQUAL | TC_ABOVE :
							 possibilities(&suspicion);
	const struct tc_rule *rule = evidence->rule;

	*outcome = (struct tc_outcome){
		.verdict = verdict_of(rule, possible),
		.calls = evidence->whole.count + evidence->flagged + evidence->halves,
		.value = figure_of(evidence),
		.tail_out = evidence->tail_out,
		.scope_is_idle = rule->scope.pattern && !evidence->scope.called,
	};
	outcome->has_value = evidence->whole.count || outcome->value ||
			     rule->figure == TC_FIGURE_COUNT;
	if (outcome->verdict == TC_VERDICT_INCONCLUSIVE)
		outcome->doubts = checker->misread ? TC_DOUBT(DAMAGED) :
						     doubts_of(checker, evidence);
	return outcome->verdict == TC_VERDICT_FAIL ? offender_of(evidence, possible) : NULL;
}
