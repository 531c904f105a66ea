// SPDX-License-Identifier: MIT
#include "import/pt/branches.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "import/pt/flow.h"
#include "import/pt/functions.h"

#define SAMPLE_BRANCHES 64
/* A deeper stack forgets its outer half. */
#define MAX_DEPTH 4096

struct thread {
	const struct tc_pt_thread *who;
	/* The last @nr_branches are in use, newest first. */
	struct tracecore_branch branches[SAMPLE_BRANCHES];
	uint32_t nr_branches;
	bool continues;		    /* the oldest was in the sample before */
	struct tc_pt_step last;	    /* a branch whose target is yet to be seen, or else STRAIGHT */
	uint64_t expected;	    /* where a straight run goes on; 0 if unknown */
	TC_ARRAY(uint64_t) returns; /* of the open calls, outermost first */
	struct tc_pt_function function; /* of the latest jump */
	size_t next_mapping;		/* among its process's */
	uint64_t next_mapping_tsc;
};

struct reader {
	const struct tc_pt_capture *capture;
	const struct tc_sample_sink *sink;
	struct tc_pt_functions *functions;
	struct thread **threads;
	bool *delivered; /* for each mapping */
};

/* The newest branch stays, as the start of the next sample's first range. */
static int flush(const struct reader *reader, struct thread *thread)
{
	const struct tc_sample_sink *sink = reader->sink;
	uint64_t frames[TRACECORE_FRAMES_MAX];
	struct tc_sample sample = {
		.pid = thread->who->pid,
		.tid = thread->who->tid,
		.comm = thread->who->comm,
		.flags = TC_SAMPLE_EXACT_STACK | (thread->continues ? TC_SAMPLE_CONTINUES : 0),
		.count = 1,
		.branches = thread->branches + SAMPLE_BRANCHES - thread->nr_branches,
		.nr_branches = thread->nr_branches,
		.frames = frames,
	};
	int ret;

	if (thread->nr_branches == thread->continues)
		return 0;
	frames[sample.nr_frames++] = sample.branches[0].to;
	for (size_t i = thread->returns.count; i && sample.nr_frames < TC_ARRAY_SIZE(frames); i--)
		frames[sample.nr_frames++] = thread->returns.items[i - 1];
	ret = sink->sample ? sink->sample(sink->context, &sample) : 0;
	thread->branches[SAMPLE_BRANCHES - 1] = sample.branches[0];
	thread->nr_branches = 1;
	thread->continues = true;
	return ret;
}

/* No range may reach across this point. */
static int cut(const struct reader *reader, struct thread *thread)
{
	const int ret = flush(reader, thread);

	thread->nr_branches = 0;
	thread->continues = false;
	thread->last.kind = TC_PT_STEP_STRAIGHT;
	return ret;
}

static int push_call(struct thread *thread, uint64_t return_address)
{
	if (thread->returns.count == MAX_DEPTH) {
		thread->returns.count /= 2;
		memcpy(thread->returns.items, thread->returns.items + MAX_DEPTH / 2,
		       MAX_DEPTH / 2 * sizeof(uint64_t));
	}
	return tc_array_push(&thread->returns, return_address);
}

/* A return that matches no call, as a signal handler's does, ends none. */
static void pop_call(struct thread *thread, uint64_t target)
{
	for (size_t i = thread->returns.count; i--;) {
		if (thread->returns.items[i] == target) {
			thread->returns.count = i;
			return;
		}
	}
}

static int find_function(const struct reader *reader, const struct thread *thread, uint64_t address,
			 struct tc_pt_function *function)
{
	return tc_pt_functions_find(reader->functions, thread->who->pid,
				    tc_pt_clock_ns(&reader->capture->clock, thread->last.tsc),
				    address, function);
}

/* A jump into the middle of a caller, as by longjmp or an exception, lowers @depth to its own. */
static int find_landing(const struct reader *reader, struct thread *thread, uint64_t target,
			size_t *depth)
{
	struct tc_pt_function *here = &thread->function, there, caller;
	int ret = 0;

	if (thread->last.last - here->start >= here->size)
		ret = find_function(reader, thread, thread->last.last, here);
	if (ret || target - here->start < here->size)
		return ret;
	ret = find_function(reader, thread, target, &there);
	if (ret || target == there.start || there.id == here->id || there.role == TC_PT_ROLE_STUB)
		return ret;
	for (size_t i = thread->returns.count; !ret && i--;) {
		ret = find_function(reader, thread, thread->returns.items[i] - 1, &caller);
		if (!ret && caller.id == there.id) {
			*depth = i;
			break;
		}
	}
	return ret;
}

static void add_branch(struct thread *thread, uint64_t target)
{
	thread->branches[SAMPLE_BRANCHES - ++thread->nr_branches] =
		(struct tracecore_branch){ .from = thread->last.last, .to = target };
}

/* No stack can be played backwards through a leap, so it gets a sample of its own. */
static int leap(const struct reader *reader, struct thread *thread, uint64_t target, size_t depth)
{
	int ret = flush(reader, thread);

	add_branch(thread, target);
	ret = ret ?: flush(reader, thread);
	thread->returns.count = depth;
	return ret;
}

static int arrive(const struct reader *reader, struct thread *thread, uint64_t address)
{
	const struct tc_pt_step *last = &thread->last;
	size_t depth = thread->returns.count;

	if (last->kind == TC_PT_STEP_STRAIGHT)
		return address == thread->expected ? 0 : cut(reader, thread);
	if (last->kind == TC_PT_STEP_JUMP && find_landing(reader, thread, address, &depth))
		return -ENOMEM;
	if (depth < thread->returns.count)
		return leap(reader, thread, address, depth);
	if (last->kind == TC_PT_STEP_CALL && push_call(thread, last->last + last->last_size))
		return -ENOMEM;
	if (last->kind == TC_PT_STEP_RETURN)
		pop_call(thread, address);
	add_branch(thread, address);
	return thread->nr_branches == SAMPLE_BRANCHES ? flush(reader, thread) : 0;
}

static bool replaces_another(const struct tc_pt_capture *capture, const tc_id_list *own,
			     size_t index)
{
	const struct tc_trace_mapping *mapping = &capture->mappings.items[own->items[index]];

	for (size_t i = 0; i < index; i++) {
		const struct tc_trace_mapping *old = &capture->mappings.items[own->items[i]];

		if (old->start < mapping->start + mapping->size &&
		    mapping->start < old->start + old->size)
			return true;
	}
	return false;
}

/* Times are estimates, so only a mapping that replaces another waits for its own. */
static int deliver_mappings(const struct reader *reader, struct thread *thread, uint64_t tsc)
{
	const struct tc_pt_capture *capture = reader->capture;
	const struct tc_sample_sink *sink = reader->sink;
	const tc_id_list *own = tc_pt_mappings_of(capture, thread->who->pid);
	int ret = 0;

	for (; !ret && thread->next_mapping < own->count; thread->next_mapping++) {
		const uint32_t index = own->items[thread->next_mapping];
		const struct tc_trace_mapping *mapping = &capture->mappings.items[index];

		if (reader->delivered[index])
			continue;
		if (mapping->ns > tc_pt_clock_ns(&capture->clock, tsc) &&
		    replaces_another(capture, own, thread->next_mapping)) {
			thread->next_mapping_tsc = tc_pt_clock_tsc(&capture->clock, mapping->ns);
			return 0;
		}
		reader->delivered[index] = true;
		ret = flush(reader, thread);
		if (!ret && sink->mapping)
			ret = sink->mapping(sink->context, mapping);
	}
	thread->next_mapping_tsc = UINT64_MAX;
	return ret;
}

/* The kernel's steps are left out, so a range goes on through a syscall or an interrupt. */
static int take_step(const struct reader *reader, struct thread *thread,
		     const struct tc_pt_step *step)
{
	int ret;

	if (step->kind == TC_PT_STEP_GAP) {
		ret = cut(reader, thread);
		thread->returns.count = 0;
		return ret;
	}
	/* A branch that ends tracing went to untraced code, and not to where tracing resumes. */
	if (step->kind == TC_PT_STEP_PAUSE && !step->first)
		return thread->last.kind == TC_PT_STEP_STRAIGHT ? 0 : cut(reader, thread);
	if (tc_address_is_kernel(step->first))
		return 0;
	if (step->tsc >= thread->next_mapping_tsc) {
		ret = deliver_mappings(reader, thread, step->tsc);
		if (ret)
			return ret;
	}
	ret = arrive(reader, thread, step->first);
	thread->last = *step;
	thread->expected = step->nr_instructions ? step->last + step->last_size : step->first;
	if (step->kind != TC_PT_STEP_JUMP && step->kind != TC_PT_STEP_CALL &&
	    step->kind != TC_PT_STEP_RETURN)
		thread->last.kind = TC_PT_STEP_STRAIGHT;
	return ret;
}

static int take_steps(void *context, uint32_t index, uint32_t cpu, const struct tc_pt_step *steps,
		      size_t count)
{
	const struct reader *reader = context;
	struct thread *thread = reader->threads[index];
	int ret = 0;

	(void)cpu;
	if (!thread) {
		thread = calloc(1, sizeof(*thread));
		if (!thread)
			return -ENOMEM;
		thread->who = &reader->capture->threads.items[index];
		reader->threads[index] = thread;
	}
	for (size_t i = 0; !ret && i < count; i++)
		ret = take_step(reader, thread, &steps[i]);
	return ret;
}

static int read_threads(struct reader *reader, struct tc_import *import, struct tc_error *error)
{
	const struct tc_pt_flow_sink sink = { .context = reader, .steps = take_steps };
	struct tc_pt_flow_totals totals = { 0 };
	int ret = tc_pt_flow_run(reader->capture, import, &sink, &totals, error);

	for (size_t i = 0; i < reader->capture->threads.count; i++) {
		struct thread *thread = reader->threads[i];

		if (!thread)
			continue;
		ret = ret ?: flush(reader, thread);
		free(thread->returns.items);
		free(thread);
	}
	if (totals.gaps)
		tc_import_problem(
			import,
			"gaps, where nothing is counted: %s; 'tracectl show' gives their causes",
			tc_count_text(totals.gaps).text);
	return ret;
}

int tc_pt_branches_read(struct tc_import *import, const struct tc_sample_sink *sink,
			struct tc_error *error)
{
	struct reader reader = { .sink = sink };
	struct tc_pt_capture *capture;
	int ret = tc_pt_capture_open(&capture, import, error);

	if (ret)
		return ret;
	reader.capture = capture;
	reader.threads = (struct thread **)calloc(capture->threads.count + 1, sizeof(void *));
	reader.delivered = calloc(capture->mappings.count + 1, sizeof(*reader.delivered));
	reader.functions = tc_pt_functions_open(capture, import->options->sysroot);
	ret = reader.threads && reader.delivered && reader.functions ?
		      read_threads(&reader, import, error) :
		      -ENOMEM;
	if (reader.functions)
		tc_pt_functions_close(reader.functions);
	free(reader.delivered);
	free((void *)reader.threads);
	tc_pt_capture_close(capture);
	return ret == -ENOMEM ? tc_fail_memory(error) : ret;
}
