// SPDX-License-Identifier: MIT
/* The first pass of a check: what the trace lacks, and which calls it shows without a start. */
#include "analysis/check_internal.h"

struct survey {
	struct tc_checker *checker;
	uint64_t gap_events;
};

static int note_headless(const struct tc_checker *checker, struct tc_evidence *evidence,
			 const struct tc_call *call)
{
	struct tc_place *place = tc_check_place(evidence, call->thread);

	if (!place)
		return -ENOMEM;
	if (tc_check_may_begin_later(checker, call)) {
		place->lost_headless = true;
		return 0;
	}
	place->lost_headless |= place->has_headless && place->headless.from_ns < call->start_ns;
	place->has_headless = true;
	place->headless = (struct tc_window){ call->start_ns, call->start_ns + call->dur_ns };
	return 0;
}

static int on_call(void *context, const struct tc_call *call)
{
	struct tc_checker *checker = ((struct survey *)context)->checker;
	const struct tc_roles *roles = tc_check_roles(checker, call->function);

	if (!roles)
		return tc_fail_memory(checker->error);
	for (size_t i = 0; i < roles->scope_of.count; i++) {
		struct tc_evidence *evidence = &checker->evidence[roles->scope_of.items[i]];

		evidence->scope.called = true;
		if (call->end == TC_END_TAIL_OUT)
			evidence->tail_out = call->function;
		if (call->flags & TC_CALL_START_UNKNOWN && note_headless(checker, evidence, call))
			return tc_fail_memory(checker->error);
	}
	return 0;
}

static void lose(struct tc_loss *loss, uint64_t events, unsigned int doubts)
{
	loss->events = tc_bounded_sum(loss->events, events);
	loss->doubts |= doubts;
}

static int on_gap(void *context, const struct tc_gap *gap)
{
	static const unsigned int doubts[] = {
		[TC_GAP_OVERWRITTEN] = TC_DOUBT(OVERWRITTEN),
		[TC_GAP_DROPPED] = TC_DOUBT(DROPPED),
		[TC_GAP_DAMAGED] = TC_DOUBT(DAMAGED),
		[TC_GAP_IN_FLIGHT] = TC_DOUBT(IN_FLIGHT),
		[TC_GAP_CLOCK] = TC_DOUBT(CLOCK),
		[TC_GAP_OVERFLOW] = TC_DOUBT(DAMAGED),
		[TC_GAP_NO_BINARY] = TC_DOUBT(DAMAGED),
		[TC_GAP_NO_SWITCH] = TC_DOUBT(DAMAGED),
		[TC_GAP_ENDLESS] = TC_DOUBT(DAMAGED),
	};
	struct survey *survey = context;
	/* The totals have every overwritten event, and a fault of the clock loses none. */
	const bool counted = gap->events || gap->cause == TC_GAP_OVERWRITTEN ||
			     gap->cause == TC_GAP_CLOCK;

	survey->checker->has_gaps = true;
	if (gap->cause == TC_GAP_DAMAGED && tc_trace_meta(survey->checker->trace)->estimated)
		survey->checker->misread = true;
	survey->gap_events = tc_bounded_sum(survey->gap_events, gap->events);
	lose(&survey->checker->losses[gap->kernel_side ? TC_SIDE_KERNEL : TC_SIDE_USER],
	     counted ? gap->events : TC_UNBOUNDED, doubts[gap->cause]);
	return 0;
}

/* What no gap has placed may be missing from either side. */
static struct tc_loss unplaced_loss(const struct survey *survey)
{
	const struct tc_trace *trace = survey->checker->trace;
	const struct tc_decode_totals *totals = tc_decoder_totals(survey->checker->decoder);
	const uint64_t lost = tc_bounded_sum(totals->overwritten, totals->dropped);
	struct tc_loss loss = { 0 };

	/* Threads that ended before the window are not even counted. */
	if (tc_trace_meta(trace)->from_ns)
		lose(&loss, TC_UNBOUNDED, TC_DOUBT(WINDOW));
	else if (lost > survey->gap_events)
		lose(&loss, lost - survey->gap_events,
		     (totals->overwritten ? TC_DOUBT(OVERWRITTEN) : 0) |
			     (totals->dropped ? TC_DOUBT(DROPPED) : 0));
	if (tc_trace_is_cut(trace) || tc_trace_nr_problems(trace))
		lose(&loss, TC_UNBOUNDED, TC_DOUBT(DAMAGED));
	return loss;
}

int tc_check_survey(struct tc_checker *checker)
{
	struct survey survey = { .checker = checker };
	const struct tc_sink sink = { &survey, .call = on_call, .gap = on_gap };
	const struct tc_decode_totals *totals;
	struct tc_loss unplaced;
	size_t nr_uprobes;
	int ret;

	tc_trace_names(checker->trace, TC_IMAGE_UPROBES, &nr_uprobes);
	checker->has_uprobes = nr_uprobes;
	ret = tc_decoder_run(checker->decoder, 0, &sink, checker->error);
	if (ret)
		return ret;
	totals = tc_decoder_totals(checker->decoder);
	unplaced = unplaced_loss(&survey);
	for (enum tc_side side = TC_SIDE_USER; side < TC_NR_SIDES; side++)
		lose(&checker->losses[side], unplaced.events, unplaced.doubts);
	/* A call's ends are rounded apart, so one that was erased can show as the threshold. */
	checker->erased = (struct tc_unsure){ totals->rewound / 2, totals->threshold_ns };
	return 0;
}

struct tc_loss tc_check_loss(const struct tc_checker *checker, const struct tc_named *named)
{
	struct tc_loss loss = { 0 };

	for (enum tc_side side = TC_SIDE_USER; side < TC_NR_SIDES; side++)
		if (named->sides[side])
			lose(&loss, checker->losses[side].events, checker->losses[side].doubts);
	if (named->muted)
		lose(&loss, TC_UNBOUNDED, TC_DOUBT(MUTED));
	return loss;
}
