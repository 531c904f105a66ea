// SPDX-License-Identifier: MIT
#include "import/pt/convert.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/map.h"
#include "import/pt/stack.h"

#define BLOCK_SIZE 16384

struct conversion {
	struct tc_import *import;
	struct tc_error *error;
	struct tc_pt_capture *capture;
	struct tc_pt_functions *functions;
	struct tc_map threads; /* by index */
	struct tc_map firsts;  /* the first block with a time, by owner_key() */
	int status;
};

struct thread {
	struct conversion *conversion;
	uint32_t index, pid, cpu;
	uint64_t tsc; /* of the latest timing packet */
	struct tc_pt_timing timing;
	struct tc_pt_stack stack;
};

/* The trace counts nanoseconds, so that its times are perf's own to the last digit. */
static uint64_t ns_of(const struct tc_pt_capture *capture, uint64_t tsc)
{
	return capture->clock.mult && tsc ? tc_pt_clock_ns(&capture->clock, tsc) : tsc;
}

static int find_function(void *context, uint64_t address, struct tc_pt_function *result)
{
	const struct thread *thread = context;

	return tc_pt_functions_find(thread->conversion->functions, thread->pid, thread->timing.ns,
				    address, result);
}

/* When @thread next left its CPU after its latest timing packet, or UINT64_MAX. */
static uint64_t switched_out_at(const struct thread *thread)
{
	const struct tc_pt_capture *capture = thread->conversion->capture;
	const struct tc_pt_execution *executions = capture->executions.items, *found;
	size_t low = 0, high = capture->executions.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		found = &executions[middle];
		if (found->cpu != thread->cpu ? found->cpu < thread->cpu :
						found->start <= thread->tsc)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return UINT64_MAX;
	found = &executions[low - 1];
	if (found->cpu != thread->cpu || found->thread != thread->index || !found->has_end)
		return UINT64_MAX;
	return ns_of(capture, found->end);
}

static void advance(struct thread *thread, uint32_t cpu, uint64_t tsc)
{
	const uint64_t ns = ns_of(thread->conversion->capture, tsc);
	const uint64_t out_ns = switched_out_at(thread);

	tc_pt_timing_settle(&thread->timing, MIN(ns, out_ns), ns);
	tc_encoder_set_cpu(thread->timing.encoder, cpu == TC_PT_NONE ? 0 : cpu);
	thread->cpu = cpu;
	thread->tsc = tsc;
}

static int open_thread(struct conversion *conversion, uint32_t index, struct thread **result)
{
	const struct tc_pt_thread *who = &conversion->capture->threads.items[index];
	struct tc_trace_ring ring = {
		.kind = TC_RING_THREAD, .image = TC_IMPORT_IMAGE, .pid = who->pid, .tid = who->tid
	};
	struct thread *thread = malloc(sizeof(*thread));

	if (!thread || tc_map_put(&conversion->threads, index, thread)) {
		free(thread);
		return tc_fail_memory(conversion->error);
	}
	*thread = (struct thread){
		.conversion = conversion,
		.index = index,
		.pid = who->pid,
		.cpu = TC_PT_NONE,
		.stack = { .find = find_function, .context = thread, .timing = &thread->timing },
	};
	*result = thread;
	memcpy(ring.comm, who->comm, sizeof(ring.comm));
	return tc_encoder_open(&thread->timing.encoder, conversion->import->writer, &ring,
			       BLOCK_SIZE, conversion->error);
}

static void finish_thread(void *value)
{
	struct thread *thread = value;
	struct conversion *conversion = thread->conversion;

	if (thread->timing.encoder) {
		int ret;

		tc_pt_stack_finish(&thread->stack);
		tc_pt_timing_settle(&thread->timing, switched_out_at(thread), 0);
		ret = tc_encoder_finish(thread->timing.encoder);
		if (!ret && thread->timing.failed)
			ret = tc_fail_memory(conversion->error);
		conversion->status = conversion->status ?: ret;
	}
	free(thread->stack.frames.items);
	free(thread->timing.waiting.items);
	free(thread);
}

static int take_steps(void *context, uint32_t index, uint32_t cpu, const struct tc_pt_step *steps,
		      size_t count)
{
	struct conversion *conversion = context;
	struct thread *thread = tc_map_get(&conversion->threads, index);
	const int ret = thread ? 0 : open_thread(conversion, index, &thread);

	if (ret)
		return ret;
	for (size_t at = 0, end; at < count; at = end) {
		if (steps[at].tsc != thread->tsc || cpu != thread->cpu)
			advance(thread, cpu, steps[at].tsc);
		for (end = at + 1; end < count && steps[end].tsc == steps[at].tsc;)
			end++;
		tc_pt_stack_follow(&thread->stack, steps + at, end - at);
	}
	return thread->timing.failed ? tc_fail_memory(conversion->error) :
				       tc_encoder_status(thread->timing.encoder);
}

static uint64_t owner_key(uint32_t cpu, uint32_t thread)
{
	return (uint64_t)cpu << 32 | thread;
}

static int find_firsts(struct conversion *conversion)
{
	const struct tc_pt_capture *capture = conversion->capture;

	for (size_t i = 0; i < capture->blocks.count; i++) {
		struct tc_pt_block *block = &capture->blocks.items[i];
		const struct tc_pt_buffer *buffer = &capture->buffers.items[block->buffer];
		const uint64_t key = owner_key(buffer->cpu, buffer->thread);

		if (block->tsc && !tc_map_get(&conversion->firsts, key) &&
		    tc_map_put(&conversion->firsts, key, block))
			return tc_fail_memory(conversion->error);
	}
	return 0;
}

/* The time of the first block of @cpu, or for TC_PT_NONE of @thread; 0 if there is none. */
static uint64_t first_tsc(const struct conversion *conversion, uint32_t cpu, uint32_t thread)
{
	const struct tc_pt_block *block = tc_map_get(&conversion->firsts, owner_key(cpu, thread));

	return block ? block->tsc : 0;
}

static void write_execution(struct tc_encoder *encoder, const struct conversion *conversion,
			    const struct tc_pt_execution *execution, bool is_first)
{
	const struct tc_pt_capture *capture = conversion->capture;
	const uint64_t seen = is_first ? first_tsc(conversion, execution->cpu, TC_PT_NONE) : 0;
	const struct tc_pt_thread *who = &capture->threads.items[execution->thread];
	struct tracecore_task task = { .tid = who->tid, .pid = who->pid, .inner_tid = who->tid };

	memcpy(task.comm, who->comm, sizeof(task.comm));
	tc_encoder_set_task(encoder, &task);
	/* The trace begins at the same time, whichever threads are decoded. */
	if (seen && !execution->has_start && seen < execution->end)
		tc_encoder_extended(encoder, ns_of(capture, seen), TRACECORE_SEEN, 0, NULL, 0);
	if (execution->has_start)
		tc_encoder_extended(encoder, ns_of(capture, execution->start), TRACECORE_SWITCH_IN,
				    0, NULL, 0);
	if (execution->has_end)
		tc_encoder_extended(encoder, ns_of(capture, execution->end), TRACECORE_SWITCH_OUT,
				    execution->preempted ? TRACECORE_OUT_RUNNABLE :
							   TRACECORE_OUT_SLEEPING,
				    NULL, 0);
}

static int write_switches(const struct conversion *conversion)
{
	const struct tc_pt_capture *capture = conversion->capture;
	const struct tc_pt_execution *executions = capture->executions.items;
	int ret = 0;

	for (size_t i = 0; !ret && i < capture->executions.count;) {
		const struct tc_trace_ring ring = { .kind = TC_RING_CPU, .cpu = executions[i].cpu };
		struct tc_encoder *encoder;

		ret = tc_encoder_open(&encoder, conversion->import->writer, &ring, BLOCK_SIZE,
				      conversion->error);
		if (ret)
			return ret;
		for (const size_t first = i;
		     i < capture->executions.count && executions[i].cpu == ring.cpu; i++)
			write_execution(encoder, conversion, &executions[i], i == first);
		ret = tc_encoder_finish(encoder);
	}
	return ret;
}

static int describe(const struct conversion *conversion)
{
	const struct tc_pt_capture *capture = conversion->capture;
	const struct tc_trace_meta meta = {
		.source = "intel-pt",
		.clock.hz = 1000000000,
		.events = TC_EVENTS_SYSCALL | TC_EVENTS_IRQ | TC_EVENTS_FAULT |
			  (capture->executions.count ? TC_EVENTS_SCHED : 0),
		.estimated = true,
		.uncalibrated = !capture->clock.mult,
	};

	return tc_trace_write_meta(conversion->import->writer, &meta, conversion->error);
}

/* In a per-thread capture, this shows the threads that are not decoded, and when they began. */
static int write_threads(struct conversion *conversion)
{
	const struct tc_pt_capture *capture = conversion->capture;

	for (size_t i = 0; i < capture->buffers.count; i++) {
		const uint32_t index = capture->buffers.items[i].thread;
		struct thread *thread;
		int ret;

		if (index == TC_PT_NONE || tc_map_get(&conversion->threads, index))
			continue;
		ret = open_thread(conversion, index, &thread);
		if (ret)
			return ret;
		advance(thread, TC_PT_NONE, first_tsc(conversion, TC_PT_NONE, index));
		if (thread->tsc)
			tc_pt_timing_add(&thread->timing, TC_PT_EVENT_SEEN, 0);
	}
	return 0;
}

static int write_calls(struct conversion *conversion)
{
	const struct tc_pt_flow_sink sink = { .context = conversion,
					      .steps = take_steps,
					      .with_starts = true };
	struct tc_import *import = conversion->import;
	struct tc_pt_flow_totals totals;
	int ret;

	conversion->functions = tc_pt_functions_open(conversion->capture, import->options->sysroot);
	if (!conversion->functions)
		return tc_fail_memory(conversion->error);
	ret = write_threads(conversion) ?:
					  tc_pt_flow_run(conversion->capture, import, &sink, &totals,
							 conversion->error);
	tc_map_clear(&conversion->threads, finish_thread);
	ret = ret ?: conversion->status;
	ret = ret   ?:
		      tc_pt_functions_write(conversion->functions, import->writer,
					    conversion->error);
	tc_pt_functions_close(conversion->functions);
	return ret;
}

int tc_pt_convert(struct tc_import *import, struct tc_error *error)
{
	struct conversion conversion = { .import = import, .error = error };
	int ret = tc_pt_capture_open(&conversion.capture, import, error);

	if (ret)
		return ret;
	ret = describe(&conversion) ?: find_firsts(&conversion);
	ret = ret ?: write_switches(&conversion) ?: write_calls(&conversion);
	tc_map_clear(&conversion.firsts, NULL);
	tc_pt_capture_close(conversion.capture);
	return ret;
}
