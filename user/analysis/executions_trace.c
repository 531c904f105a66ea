// SPDX-License-Identifier: MIT
/* Feeds a decoder's events to the threads' histories. */
#include "analysis/executions.h"

#define ENOUGH 1

static int stop_at_sched(void *context, const struct tc_sched *sched)
{
	(void)context;
	(void)sched;
	return ENOUGH;
}

static int take_sched(void *context, const struct tc_sched *sched)
{
	int ret;

	if (sched->kind == TC_SCHED_IN)
		return tc_executions_resume(context, sched->thread, sched->cpu, sched->ts_ns);
	if (sched->kind == TC_SCHED_OUT)
		return tc_executions_out(context, sched->thread, sched->cpu, sched->ts_ns,
					 (uint16_t)sched->detail);
	if (sched->kind == TC_SCHED_SWITCH)
		return tc_executions_out(context, sched->thread, sched->cpu, sched->ts_ns,
					 (uint16_t)sched->detail) ?:
			       tc_executions_in(context, sched->other, sched->cpu, sched->ts_ns);
	ret = tc_executions_seen(context, sched->thread, sched->cpu, sched->ts_ns);
	return ret || sched->kind != TC_SCHED_WAKEUP ? ret : tc_executions_wake(context, sched);
}

static int take_call(void *context, const struct tc_call *call)
{
	/* Only a CPU's own ring vouches for the CPU. */
	if (call->function->layer == TC_LAYER_USER || call->flags & TC_CALL_START_UNKNOWN)
		return 0;
	return tc_executions_seen(context, call->thread, call->cpu, call->start_ns);
}

static int take_gap(void *context, const struct tc_gap *gap)
{
	if (gap->thread || !gap->kernel_side)
		return 0;
	return tc_executions_gap(context, gap->cpu, gap->start_ns, gap->end_ns);
}

/* Rings are copied one after another, so past some point any of them may lack a switch. */
static uint64_t end_of_history(const struct tc_trace *trace, const struct tc_decoder *decoder)
{
	const uint64_t complete = tc_trace_meta(trace)->complete_until_ns;
	const uint64_t last = tc_decoder_totals(decoder)->last_ns;

	return complete && complete < last ? complete : last;
}

int tc_executions_run(const struct tc_trace *trace, struct tc_decoder *decoder,
		      tc_interval_visitor *visit, void *context, struct tc_error *error)
{
	struct tc_sink sink = { .sched = stop_at_sched };
	struct tc_executions *executions;
	/* The start of a run is enough to tell when the trace begins. */
	int ret = tc_decoder_run(decoder, 0, &sink, error);

	if (ret < 0)
		return ret;
	ret = tc_executions_open(&executions, tc_decoder_totals(decoder)->first_ns, visit, context,
				 error);
	if (ret)
		return ret;
	sink = (struct tc_sink){
		.context = executions, .call = take_call, .gap = take_gap, .sched = take_sched
	};
	ret = tc_decoder_run(decoder, 0, &sink, error) ?:
		      tc_executions_finish(executions, end_of_history(trace, decoder));
	tc_executions_close(executions);
	return ret;
}
