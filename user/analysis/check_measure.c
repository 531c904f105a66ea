// SPDX-License-Identifier: MIT
/* Gathers each rule's calls. */
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/check_internal.h"

/* One call, and one of the rules whose subject it is. */
struct sighting {
	const struct tc_call *call;
	struct tc_evidence *evidence;
	uint32_t rule;
	struct tc_place *place; /* NULL if the rule does not care what is open around the call */
	bool in_scope;
	bool nested; /* in another call that the rule counts */
};

struct pass {
	struct tc_checker *checker;
	bool refines; /* it only narrows the search for percentiles */
};

static int compare_ids(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

static bool lists(const tc_id_list *rules, uint32_t rule)
{
	return rules->count &&
	       bsearch(&rule, rules->items, rules->count, sizeof(rule), compare_ids);
}

/* Looks only at the calls opened since the last scan, so deep stacks cost no more. */
static int scan_stack(struct tc_checker *checker, const struct sighting *sighting)
{
	const struct tc_thread *thread = sighting->call->thread;
	const uint32_t depth = tc_thread_depth(thread);
	struct tc_place *place = sighting->place;
	uint32_t old = depth;

	while (old && tc_decoder_open_call(checker->decoder, thread, old - 1).start_ns >=
			      place->scanned_ns)
		old--;
	if (place->scope > old)
		place->scope = 0;
	if (place->subject > old)
		place->subject = 0;
	if (place->subject_in_scope > old)
		place->subject_in_scope = 0;

	for (uint32_t i = old; i < depth; i++) {
		const struct tc_roles *roles = tc_check_roles(
			checker, tc_decoder_open_call(checker->decoder, thread, i).function);

		if (!roles)
			return -ENOMEM;
		if (lists(&roles->subject_of, sighting->rule)) {
			place->subject = place->subject ?: i + 1;
			if (place->scope)
				place->subject_in_scope = place->subject_in_scope ?: i + 1;
		}
		if (!place->scope && lists(&roles->scope_of, sighting->rule))
			place->scope = i + 1;
	}
	place->scanned_ns = sighting->call->start_ns + sighting->call->dur_ns;
	return 0;
}

/* A call that fills the window may be that call itself, or one around it. */
static bool is_in_headless(const struct tc_place *place, const struct tc_call *call)
{
	return place->has_headless && call->start_ns >= place->headless.from_ns &&
	       call->start_ns + call->dur_ns <= place->headless.to_ns &&
	       !(call->flags && call->dur_ns == place->headless.to_ns - place->headless.from_ns);
}

static int locate(struct tc_checker *checker, struct sighting *sighting)
{
	const struct tc_rule *rule = sighting->evidence->rule;
	struct tc_place *place;

	sighting->in_scope = !rule->scope.pattern;
	if (sighting->in_scope && rule->figure != TC_FIGURE_TOTAL)
		return 0;
	place = sighting->place = tc_check_place(sighting->evidence, sighting->call->thread);
	if (!place || scan_stack(checker, sighting))
		return -ENOMEM;
	sighting->in_scope |= is_in_headless(place, sighting->call);
	sighting->nested = sighting->in_scope ? place->subject : place->subject_in_scope;
	sighting->in_scope |= place->scope != 0;
	return 0;
}

/* The least that a call can have lasted. One that was found unwound may have ended long before. */
static uint64_t least_ns(const struct tc_checker *checker, const struct tc_call *call)
{
	if (call->flags & TC_CALL_BAD_CLOCK || tc_check_may_begin_later(checker, call) ||
	    (call->flags & TC_CALL_END_UNKNOWN && call->end == TC_END_UNWOUND))
		return 0;
	return call->dur_ns;
}

/* Why a call outside any call of the scope that was seen might still lie in one. */
static unsigned int stray_doubts(const struct tc_checker *checker, const struct sighting *sighting)
{
	unsigned int doubts = tc_check_loss(checker, &sighting->evidence->scope).doubts;

	if (checker->erased.count && least_ns(checker, sighting->call) <= checker->erased.max_ns)
		doubts |= TC_DOUBT(REWOUND);
	if (sighting->place->lost_headless)
		doubts |= TC_DOUBT(PARTIAL);
	return doubts;
}

static void add_stray(const struct tc_checker *checker, const struct sighting *sighting)
{
	const unsigned int doubts = stray_doubts(checker, sighting);
	struct tc_evidence *evidence = sighting->evidence;
	const struct tc_call *call = sighting->call;

	if (!doubts)
		return;
	evidence->doubts |= doubts;
	evidence->strays.count++;
	evidence->strays.max_ns = MAX(evidence->strays.max_ns,
				      call->flags ? TC_UNBOUNDED : call->dur_ns);
}

static void add_flagged(const struct tc_checker *checker, struct tc_evidence *evidence,
			const struct tc_call *call)
{
	const uint64_t ns = least_ns(checker, call);
	/* Losses have their own fix, and how long a call lasted does not change a count. */
	const bool explained = tc_check_loss(checker, &evidence->subject).doubts ||
			       evidence->rule->figure == TC_FIGURE_COUNT;

	if (!explained)
		evidence->doubts |= call->flags & TC_CALL_BAD_CLOCK ? TC_DOUBT(CLOCK) :
								      TC_DOUBT(PARTIAL);
	if (call->flags & TC_CALL_START_UNKNOWN && checker->has_gaps) {
		evidence->halves++;
		return;
	}
	evidence->flagged++;
	evidence->flagged_below += ns < evidence->rule->limit;
	evidence->flagged_above += ns > evidence->rule->limit;
	evidence->flagged_sum_ns += ns;
	evidence->flagged_min_ns = MIN(evidence->flagged_min_ns, ns);
}

static int add_whole(struct tc_evidence *evidence, const struct tc_call *call)
{
	evidence->whole_below += call->dur_ns < evidence->rule->limit;
	evidence->whole_above += call->dur_ns > evidence->rule->limit;
	if (!evidence->least.function || call->dur_ns < evidence->least.dur_ns)
		evidence->least = *call;
	return tc_distribution_add(&evidence->whole, call->dur_ns, &evidence->percentiles);
}

/* Whether @call, which lasted @ns, does more to put the figure over its limit than any before it. */
static bool is_greatest(const struct tc_evidence *evidence, const struct tc_call *call, uint64_t ns)
{
	const uint64_t before = evidence->whole.count + evidence->flagged + evidence->halves;

	if (!evidence->greatest.function)
		return true;
	if (evidence->rule->figure == TC_FIGURE_COUNT)
		return before + !(evidence->rule->allowed & TC_EQUAL) == evidence->rule->limit;
	if (evidence->rule->figure == TC_FIGURE_SELF)
		return call->self_ns > evidence->greatest.self_ns;
	return ns > evidence->longest_ns;
}

static int add(const struct tc_checker *checker, const struct sighting *sighting)
{
	struct tc_evidence *evidence = sighting->evidence;
	const struct tc_call *call = sighting->call;
	const uint64_t ns = least_ns(checker, call), end_ns = call->start_ns + call->dur_ns;

	if (call->end == TC_END_TAIL_OUT)
		evidence->tail_out = call->function;
	if (is_greatest(evidence, call, ns))
		evidence->greatest = *call;
	evidence->longest_ns = MAX(evidence->longest_ns, ns);
	evidence->self_ns += MIN(call->self_ns, ns);
	/* A call without a start was on no stack, so calls inside it have been counted. */
	if (sighting->place && !sighting->nested && end_ns > sighting->place->counted_ns) {
		evidence->total_ns += MIN(ns, end_ns - sighting->place->counted_ns);
		sighting->place->counted_ns = end_ns;
	}
	if (!call->flags)
		return add_whole(evidence, call);
	add_flagged(checker, evidence, call);
	return 0;
}

static int sight(const struct pass *pass, uint32_t rule, const struct tc_call *call)
{
	struct tc_evidence *evidence = &pass->checker->evidence[rule];
	struct sighting sighting = { .call = call, .evidence = evidence, .rule = rule };

	if (locate(pass->checker, &sighting))
		return -ENOMEM;
	if (pass->refines)
		return !sighting.in_scope || call->flags ?
			       0 :
			       tc_distribution_add_again(&evidence->whole, call->dur_ns,
							 &evidence->percentiles);
	if (sighting.in_scope)
		return add(pass->checker, &sighting);
	add_stray(pass->checker, &sighting);
	return 0;
}

static int on_call(void *context, const struct tc_call *call)
{
	const struct pass *pass = context;
	const struct tc_roles *roles = tc_check_roles(pass->checker, call->function);
	int ret = roles ? 0 : -ENOMEM;

	for (size_t i = 0; !ret && i < roles->subject_of.count; i++)
		ret = sight(pass, roles->subject_of.items[i], call);
	return ret ? tc_fail_memory(pass->checker->error) : 0;
}

static void forget_stacks(const struct tc_map *places)
{
	for (size_t i = 0; i < places->capacity; i++) {
		struct tc_place *place = places->entries[i].value;

		if (place)
			place->scanned_ns = 0;
	}
}

/* Returns 1 if some percentile needs another pass. */
static int end_pass(const struct tc_checker *checker)
{
	int again = 0;

	for (size_t i = 0; again >= 0 && i < checker->count; i++) {
		struct tc_evidence *evidence = &checker->evidence[i];

		forget_stacks(&evidence->threads);
		again = tc_distribution_settle(&evidence->whole, &evidence->percentiles) ?: again;
	}
	if (again == -ESTALE)
		return tc_fail(checker->error, again,
			       "the trace changed while it was read; try again");
	return again < 0 ? tc_fail_memory(checker->error) : again;
}

int tc_check_measure(struct tc_checker *checker)
{
	struct pass pass = { .checker = checker };
	const struct tc_sink sink = { &pass, .call = on_call };
	int ret;

	do {
		ret = tc_decoder_run(checker->decoder, 0, &sink, checker->error) ?:
										   end_pass(checker);
		pass.refines = true;
	} while (ret > 0);
	return ret;
}
