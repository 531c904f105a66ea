// SPDX-License-Identifier: MIT
#include "capture/branches/history.h"

#include <stdlib.h>
#include <string.h>
#include <x86intrin.h>

#include "import/namer.h"
#include "trace/encoder.h"

/* Samples use no function ids, so their threads can share an image. */
#define SAMPLE_IMAGE 1
#define BLOCK_SIZE 32768

struct tc_history_sample {
	STAILQ_ENTRY(tc_history_sample) in_history, in_thread;
	struct tc_history_thread *thread;
	uint64_t tsc;
	uint32_t cpu;
	uint32_t size; /* of the payload */
	char payload[];
};

void tc_history_init(struct tc_history *history, uint64_t budget_bytes)
{
	*history = (struct tc_history){ .budget_bytes = budget_bytes };
	STAILQ_INIT(&history->samples);
}

static void overwrite_oldest(struct tc_history *history)
{
	struct tc_history_sample *oldest = STAILQ_FIRST(&history->samples);

	STAILQ_REMOVE_HEAD(&history->samples, in_history);
	STAILQ_REMOVE_HEAD(&oldest->thread->samples, in_thread);
	oldest->thread->nr_overwritten++;
	history->bytes -= sizeof(*oldest) + oldest->size;
	free(oldest);
}

static void free_mapping(const struct tc_trace_mapping *mapping)
{
	free((void *)mapping->path);
	free((void *)mapping->build_id);
}

void tc_history_free(struct tc_history *history)
{
	while (!STAILQ_EMPTY(&history->samples))
		overwrite_oldest(history);
	for (size_t i = 0; i < history->threads.count; i++)
		free(history->threads.items[i]);
	for (size_t i = 0; i < history->mappings.count; i++)
		free_mapping(&history->mappings.items[i]);
	free((void *)history->threads.items);
	free(history->mappings.items);
}

struct tc_history_thread *tc_history_add_thread(struct tc_history *history, uint32_t pid,
						uint32_t tid)
{
	struct tc_history_thread *thread = calloc(1, sizeof(*thread));

	if (!thread || tc_array_push(&history->threads, thread)) {
		free(thread);
		return NULL;
	}
	thread->ring = (struct tc_trace_ring){
		.kind = TC_RING_THREAD, .image = SAMPLE_IMAGE, .pid = pid, .tid = tid
	};
	STAILQ_INIT(&thread->samples);
	return thread;
}

int tc_history_add_mapping(struct tc_history *history, const struct tc_trace_mapping *mapping)
{
	struct tc_trace_mapping copy = *mapping;

	copy.path = strdup(mapping->path);
	copy.build_id = strdup(mapping->build_id);
	if (copy.path && copy.build_id && !tc_array_push(&history->mappings, copy))
		return 0;
	free_mapping(&copy);
	return -ENOMEM;
}

int tc_history_add_sample(struct tc_history *history, struct tc_history_thread *thread,
			  uint32_t cpu, const struct tc_ahead_result *stack)
{
	const struct tracecore_branches header = { .nr_branches = stack->nr_branches,
						   .nr_frames = stack->nr_frames,
						   .flags = TRACECORE_BRANCHES_SOFTWARE,
						   .occasion = TRACECORE_AT_SAMPLE };
	const size_t branches_size = stack->nr_branches * sizeof(*stack->branches);
	const size_t frames_size = stack->nr_frames * sizeof(*stack->frames);
	const size_t size = sizeof(header) + branches_size + frames_size;
	struct tc_history_sample *sample = malloc(sizeof(*sample) + size);
	char *next;

	if (!sample)
		return -ENOMEM;
	*sample = (struct tc_history_sample){
		.thread = thread, .tsc = __rdtsc(), .cpu = cpu, .size = size
	};
	next = mempcpy(sample->payload, &header, sizeof(header));
	next = mempcpy(next, stack->branches, branches_size);
	memcpy(next, stack->frames, frames_size);
	STAILQ_INSERT_TAIL(&history->samples, sample, in_history);
	STAILQ_INSERT_TAIL(&thread->samples, sample, in_thread);
	history->bytes += sizeof(*sample) + size;
	while (history->bytes > history->budget_bytes)
		overwrite_oldest(history);
	return 0;
}

static int write_thread(const struct tc_history_thread *thread, struct tc_trace_writer *writer,
			struct tc_error *error)
{
	const struct tc_history_sample *sample = STAILQ_FIRST(&thread->samples);
	const uint64_t first_tsc = sample ? sample->tsc : __rdtsc();
	struct tc_encoder *encoder;
	const int result = tc_encoder_open(&encoder, writer, &thread->ring, BLOCK_SIZE, error);

	if (result)
		return result;
	/* A block that is left out makes readers count its events as overwritten. */
	for (uint64_t i = 0; i < thread->nr_overwritten; i++) {
		tc_encoder_extended(encoder, first_tsc, TRACECORE_BRANCHES, 0, "", 0);
		tc_encoder_discard(encoder);
	}
	if (!sample && thread->nr_overwritten)
		tc_encoder_lost(encoder, first_tsc, TRACECORE_LOSS_OVERFLOW, 0);
	for (; sample; sample = STAILQ_NEXT(sample, in_thread)) {
		tc_encoder_set_cpu(encoder, sample->cpu);
		tc_encoder_extended(encoder, sample->tsc, TRACECORE_BRANCHES, TRACECORE_SIDE_USER,
				    sample->payload, sample->size);
	}
	return tc_encoder_finish(encoder);
}

int tc_history_write(const struct tc_history *history, struct tc_trace_writer *writer,
		     struct tc_error *error)
{
	struct tc_namer *namer;
	int result = tc_namer_open(&namer, writer, error);

	if (result)
		return result;
	for (size_t i = 0; !result && i < history->mappings.count; i++)
		result = tc_namer_add_mapping(namer, &history->mappings.items[i], error);
	for (size_t i = 0; !result && i < history->threads.count; i++)
		result = write_thread(history->threads.items[i], writer, error);
	if (!result)
		result = tc_namer_finish(namer, NULL, error);
	tc_namer_close(namer);
	return result;
}
