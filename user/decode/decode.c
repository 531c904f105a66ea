// SPDX-License-Identifier: MIT
#include "decode/decode.h"

#include <stdlib.h>

#include "decode/run.h"

struct tc_decoder {
	struct tc_trace *trace;
	struct tc_functions functions;
	struct tc_threads threads;
	struct tc_decode_totals totals;
	const struct tc_timeline *line; /* during a run */
};

int tc_decoder_open(struct tc_decoder **decoder, struct tc_trace *trace, struct tc_error *error)
{
	*decoder = calloc(1, sizeof(**decoder));
	if (!*decoder)
		return tc_fail_memory(error);
	(*decoder)->trace = trace;
	(*decoder)->functions.trace = trace;
	return 0;
}

void tc_decoder_close(struct tc_decoder *decoder)
{
	if (!decoder)
		return;
	tc_threads_release(&decoder->threads);
	tc_functions_release(&decoder->functions);
	free(decoder);
}

static void set_clock(struct tc_run *run, uint64_t threshold_ns)
{
	struct tc_output *out = &run->out;

	if (!tc_timeline_init(&out->line, &run->meta->clock))
		tc_trace_add_problem(
			out->trace,
			"the trace has no usable clock, so its times are TSC ticks and not nanoseconds");
	out->totals.threshold_ns = tc_later(threshold_ns, run->meta->threshold_ns);
	out->threshold = tc_clock_ticks(&(struct tc_clock){ .hz = out->line.hz },
					out->totals.threshold_ns);
	out->from_ns = run->meta->from_ns;
}

int tc_decoder_run(struct tc_decoder *decoder, uint64_t threshold_ns, const struct tc_sink *sink,
		   struct tc_error *error)
{
	struct tc_run run = {
		.out = { .sink = *sink, .trace = decoder->trace, .error = error },
		.meta = tc_trace_meta(decoder->trace),
		.functions = &decoder->functions,
		.threads = &decoder->threads,
		/* A cut file may lack whole rings that it never came to declare. */
		.cpu_losses = { .from = tc_trace_is_cut(decoder->trace) ? 0 : TC_NEVER,
				.from_cause = TC_GAP_DAMAGED },
		.first = TC_NEVER,
	};
	struct tc_decode_totals *totals = &run.out.totals;
	int ret;

	run.probe_losses = run.cpu_losses;
	set_clock(&run, threshold_ns);
	tc_threads_reset(&decoder->threads);
	decoder->line = &run.out.line;
	tc_trace_begin_pass(decoder->trace);
	ret = tc_merge(&run) ?: tc_output_timings(&run.out);
	decoder->line = NULL;
	if (ret == -ENOMEM && tc_functions_are_full(&decoder->functions))
		ret = tc_fail(error, -E2BIG, "%s is over the limit of %u different functions",
			      tc_trace_path(decoder->trace), TC_DECODE_FUNCTIONS_MAX);

	if (run.first != TC_NEVER) {
		totals->first_ns = tc_later(tc_timeline_ns(&run.out.line, run.first),
					    run.out.from_ns);
		totals->last_ns = tc_later(tc_timeline_ns(&run.out.line, run.last),
					   totals->first_ns);
	}
	decoder->totals = *totals;
	return ret;
}

static const struct tc_calls *calls_of(const struct tc_thread *thread)
{
	_Static_assert(!offsetof(struct tc_task, thread), "a task begins with its thread");
	return &((const struct tc_task *)thread)->calls;
}

uint32_t tc_thread_depth(const struct tc_thread *thread)
{
	return calls_of(thread)->user.depth + calls_of(thread)->kernel.depth;
}

struct tc_open_call tc_decoder_open_call(const struct tc_decoder *decoder,
					 const struct tc_thread *thread, uint32_t depth)
{
	const struct tc_calls *calls = calls_of(thread);
	const struct tc_frame *frame = depth < calls->user.depth ?
					       &calls->user.frames[depth + 1] :
					       &calls->kernel.frames[depth - calls->user.depth + 1];

	return (struct tc_open_call){ frame->tally->function,
				      tc_timeline_ns(decoder->line, frame->start.time) };
}

const struct tc_decode_totals *tc_decoder_totals(const struct tc_decoder *decoder)
{
	return &decoder->totals;
}

uint32_t tc_decoder_nr_threads(const struct tc_decoder *decoder)
{
	return decoder->threads.count;
}

const struct tc_thread *tc_decoder_thread(const struct tc_decoder *decoder, uint32_t index)
{
	return &decoder->threads.all.items[index]->thread;
}

uint32_t tc_decoder_nr_functions(const struct tc_decoder *decoder)
{
	return (uint32_t)decoder->functions.all.count;
}

const struct tc_function *tc_decoder_function(const struct tc_decoder *decoder, uint32_t index)
{
	return decoder->functions.all.items[index];
}
