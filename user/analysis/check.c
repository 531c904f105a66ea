// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "analysis/check_internal.h"

#define HISTOGRAM_MEMORY (24u << 20)
#define HISTOGRAM_MEMORY_MIN (256u << 10)

const char *tc_verdict_name(enum tc_verdict verdict)
{
	static const char *const names[] = { "pass", "fail", "inconclusive" };

	return names[verdict];
}

const struct tc_doubt_words *tc_doubt_words(enum tc_doubt doubt)
{
	static const struct tc_doubt_words words[] = {
		[TC_DOUBT_REWOUND] = { "rewound", "calls shorter than the threshold were erased",
				       "capture with --threshold 0" },
		[TC_DOUBT_OVERWRITTEN] = { "overwritten", "older events were overwritten",
					   "capture with a larger --buffer and --budget, or with --stream" },
		[TC_DOUBT_WINDOW] = { "window", "the trace leaves out the start of the capture",
				      "dump it without --last" },
		[TC_DOUBT_DROPPED] = { "dropped", "events were dropped while recording",
				       "capture fewer --events, narrow --kernel-fn, or --skip a deep recursion" },
		[TC_DOUBT_DAMAGED] = { "damaged", "part of the trace is missing or damaged",
				       "copy or capture it again" },
		[TC_DOUBT_IN_FLIGHT] = { "in-flight", "events were being written during the dump",
					 "run 'tracectl stop' before the dump" },
		[TC_DOUBT_MUTED] = { "muted", "functions were muted during the capture",
				     "capture without --max-overhead" },
		[TC_DOUBT_PARTIAL] = { "partial", "some calls were seen only in part",
				       "capture from before they begin until they return" },
		[TC_DOUBT_CLOCK] = { "clock", "the TSC jumped during some calls",
				     "capture on a machine with a stable TSC" },
	};

	return &words[doubt];
}

static void free_roles(struct tc_roles *roles)
{
	if (!roles)
		return;
	free(roles->subject_of.items);
	free(roles->scope_of.items);
	free(roles);
}

static struct tc_roles *find_roles(const struct tc_checker *checker,
				   const struct tc_function *function)
{
	struct tc_roles *roles = calloc(1, sizeof(*roles));

	for (uint32_t i = 0; roles && i < checker->count; i++) {
		const struct tc_rule *rule = checker->evidence[i].rule;

		if ((tc_name_matches(rule->subject.pattern, function) &&
		     tc_array_push(&roles->subject_of, i)) ||
		    (rule->scope.pattern && tc_name_matches(rule->scope.pattern, function) &&
		     tc_array_push(&roles->scope_of, i))) {
			free_roles(roles);
			return NULL;
		}
	}
	return roles;
}

const struct tc_roles *tc_check_roles(struct tc_checker *checker,
				      const struct tc_function *function)
{
	if (tc_array_reserve(&checker->roles, (size_t)function->index + 1))
		return NULL;
	if (!checker->roles.items[function->index])
		checker->roles.items[function->index] = find_roles(checker, function);
	return checker->roles.items[function->index];
}

struct tc_place *tc_check_place(struct tc_evidence *evidence, const struct tc_thread *thread)
{
	struct tc_place *place = tc_map_get(&evidence->threads, thread->index);

	if (place)
		return place;
	place = calloc(1, sizeof(*place));
	if (place && tc_map_put(&evidence->threads, thread->index, place)) {
		free(place);
		return NULL;
	}
	return place;
}

static int explain(const struct tc_checker *checker, const struct tc_filter *filter,
		   const struct tc_call *calls, struct tc_outcome *outcomes)
{
	struct tc_why *answers = calloc(filter->names.count, sizeof(*answers));
	struct tc_explainer *explainer;
	int ret;

	if (!answers)
		return tc_fail_memory(checker->error);
	ret = tc_explainer_open(&explainer, checker->trace, checker->decoder, filter,
				checker->error);
	if (!ret) {
		ret = tc_why_explain(explainer, calls, filter->names.count, answers,
				     checker->error);
		tc_explainer_close(explainer);
	}
	for (size_t i = 0, next = 0; !ret && i < checker->count; i++)
		if (outcomes[i].has_offender)
			outcomes[i].offender = answers[next++];
	free(answers);
	return ret;
}

static int judge_all(const struct tc_checker *checker, struct tc_outcome *outcomes)
{
	TC_ARRAY(struct tc_call) offenders = { 0 };
	struct tc_filter filter = { 0 }; /* a name for each of them */
	int ret = 0;

	for (size_t i = 0; !ret && i < checker->count; i++) {
		const struct tc_evidence *evidence = &checker->evidence[i];
		const struct tc_call *call = tc_check_judge(checker, evidence, &outcomes[i]);

		outcomes[i].has_offender = call;
		if (call && (tc_array_push(&offenders, *call) ||
			     tc_array_push(&filter.names, evidence->rule->subject.pattern)))
			ret = tc_fail_memory(checker->error);
	}
	if (!ret && filter.names.count)
		ret = explain(checker, &filter, offenders.items, outcomes);
	free(offenders.items);
	tc_filter_release(&filter);
	return ret;
}

static void release(struct tc_checker *checker)
{
	for (size_t i = 0; i < checker->count; i++) {
		struct tc_evidence *evidence = &checker->evidence[i];

		tc_distribution_release(&evidence->whole, &evidence->percentiles);
		tc_map_clear(&evidence->threads, free);
	}
	for (size_t i = 0; i < checker->roles.capacity; i++)
		free_roles(checker->roles.items[i]);
	free((void *)checker->roles.items);
	free(checker->evidence);
}

int tc_check(const struct tc_trace *trace, struct tc_decoder *decoder, const struct tc_rule *rules,
	     size_t count, struct tc_outcome *outcomes, struct tc_unknown_name *unknown,
	     struct tc_error *error)
{
	struct tc_checker checker = {
		.trace = trace,
		.decoder = decoder,
		.error = error,
		.evidence = calloc(count, sizeof(struct tc_evidence)),
		.count = count,
	};
	int ret;

	if (!checker.evidence)
		return tc_fail_memory(error);
	for (size_t i = 0; i < count; i++) {
		checker.evidence[i].rule = &rules[i];
		checker.evidence[i].flagged_min_ns = TC_UNBOUNDED;
		checker.evidence[i].percentiles = (struct tc_percentiles){
			.wanted = &rules[i].percentile,
			.count = rules[i].figure == TC_FIGURE_PERCENTILE,
			.budget.limit = HISTOGRAM_MEMORY_MIN + HISTOGRAM_MEMORY / count,
		};
	}
	ret = tc_check_survey(&checker) ?: tc_check_names(&checker, unknown);
	ret = ret ?: tc_check_measure(&checker);
	ret = ret ?: judge_all(&checker, outcomes);
	release(&checker);
	return ret;
}

void tc_outcome_release(struct tc_outcome *outcome)
{
	if (outcome->has_offender)
		tc_why_release(&outcome->offender);
}
