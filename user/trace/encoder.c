// SPDX-License-Identifier: MIT
#include "trace/encoder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"

#define WORD sizeof(uint64_t)
#define BLOCK_WORDS_MAX 0xffffu
/* The most that precedes a record: a time record and a task record, each with a pad. */
#define CONTEXT_WORDS (4 + (sizeof(struct tracecore_time) + sizeof(struct tracecore_task)) / WORD)

struct tc_encoder {
	struct tc_trace_writer *writer;
	struct tc_error *error;
	int status;
	uint32_t ring;
	bool per_cpu;
	size_t block_words;

	struct tracecore_block header; /* of the open block, or the last one */
	TC_ARRAY(uint64_t) words;      /* of the open block, if there is one */
	uint64_t written, dropped;
	uint64_t tsc; /* of the last record */
	uint32_t cpu, stated_cpu;
	struct tracecore_task task;
	bool task_stated;
};

int tc_encoder_open(struct tc_encoder **result, struct tc_trace_writer *writer,
		    const struct tc_trace_ring *ring, uint32_t block_size, struct tc_error *error)
{
	int index = tc_trace_write_ring(writer, ring, error);
	bool per_cpu = ring->kind == TC_RING_CPU;
	struct tc_encoder *encoder;

	if (index < 0)
		return index;
	encoder = malloc(sizeof(*encoder));
	if (!encoder)
		return tc_fail_memory(error);
	*encoder = (struct tc_encoder){
		.writer = writer,
		.error = error,
		.ring = index,
		.per_cpu = per_cpu,
		.block_words = block_size / WORD < BLOCK_WORDS_MAX ? block_size / WORD :
								     BLOCK_WORDS_MAX,
		.header = { .magic = TRACECORE_BLOCK_MAGIC,
			    .version = TRACECORE_FORMAT_VERSION,
			    .owner = per_cpu ? ring->cpu : ring->tid },
		.cpu = ring->cpu,
	};
	*result = encoder;
	return 0;
}

void tc_encoder_seal(struct tc_encoder *encoder)
{
	if (encoder->words.count && !encoder->status) {
		encoder->header.state = encoder->words.count;
		memcpy(encoder->words.items, &encoder->header, sizeof(encoder->header));
		encoder->status = tc_trace_write_block(encoder->writer, encoder->ring,
						       (void *)encoder->words.items,
						       encoder->error);
	}
	tc_encoder_discard(encoder);
}

void tc_encoder_discard(struct tc_encoder *encoder)
{
	encoder->words.count = 0;
}

int tc_encoder_status(const struct tc_encoder *encoder)
{
	return encoder->status;
}

int tc_encoder_finish(struct tc_encoder *encoder)
{
	int ret;

	tc_encoder_seal(encoder);
	ret = encoder->status;
	free(encoder->words.items);
	free(encoder);
	return ret;
}

void tc_encoder_set_cpu(struct tc_encoder *encoder, uint32_t cpu)
{
	encoder->cpu = cpu & TRACECORE_ARG_MAX;
}

void tc_encoder_set_task(struct tc_encoder *encoder, const struct tracecore_task *task)
{
	if (memcmp(&encoder->task, task, sizeof(*task)) != 0)
		encoder->task_stated = false;
	encoder->task = *task;
}

static void open_block(struct tc_encoder *encoder, uint64_t tsc)
{
	encoder->header.seq++;
	encoder->header.tsc = tsc;
	encoder->header.cpu = encoder->cpu;
	encoder->header.written_before = encoder->written;
	encoder->header.dropped_before = encoder->dropped;
	encoder->words.count = TRACECORE_HEADER_WORDS;
	encoder->stated_cpu = encoder->cpu;
	encoder->task_stated = false;
}

static size_t words_for(size_t size)
{
	return (size + WORD - 1) / WORD;
}

static void put_extended(struct tc_encoder *encoder, enum tracecore_type type, uint32_t arg,
			 const void *payload, size_t size)
{
	uint64_t *at = encoder->words.items + encoder->words.count;
	size_t count = words_for(size);

	at[count] = 0;
	at[0] = tracecore_extended(type, count, arg, (uint32_t)encoder->tsc);
	if (size)
		memcpy(at + 1, payload, size);
	if (tracecore_record_kind(at[count]) == TRACECORE_ENTER)
		at[++count] = tracecore_record(TRACECORE_PAD, 0, 0);
	encoder->words.count += 1 + count;
}

/* Makes room for a record of @count words, and writes what gives it its context. */
static bool prepare(struct tc_encoder *encoder, uint64_t tsc, size_t count)
{
	struct tracecore_time time = { .tsc = tsc };
	bool backward = tsc < encoder->tsc;
	size_t wanted;

	count += CONTEXT_WORDS;
	if (encoder->words.count + count > encoder->block_words)
		tc_encoder_seal(encoder);
	wanted = (encoder->words.count ?: TRACECORE_HEADER_WORDS) + count;
	if (!encoder->status && tc_array_reserve(&encoder->words, wanted))
		encoder->status = tc_fail_memory(encoder->error);
	if (encoder->status)
		return false;

	if (!encoder->words.count) {
		open_block(encoder, tsc);
		encoder->tsc = tsc;
	}
	if (backward || tsc >> 32 != encoder->tsc >> 32) {
		encoder->tsc = tsc;
		put_extended(encoder, TRACECORE_TIME, backward ? TRACECORE_TIME_BACKWARD : 0, &time,
			     sizeof(time));
	}
	encoder->tsc = tsc;
	if (encoder->per_cpu && !encoder->task_stated)
		put_extended(encoder, TRACECORE_TASK, 0, &encoder->task, sizeof(encoder->task));
	if (!encoder->per_cpu && encoder->cpu != encoder->stated_cpu)
		put_extended(encoder, TRACECORE_CPU, encoder->cpu, NULL, 0);
	encoder->task_stated = true;
	encoder->stated_cpu = encoder->cpu;
	return true;
}

void tc_encoder_call(struct tc_encoder *encoder, uint64_t tsc, enum tracecore_kind kind,
		     uint32_t id)
{
	if (!prepare(encoder, tsc, 1))
		return;
	encoder->words.items[encoder->words.count++] = tracecore_record(kind, id & TRACECORE_ID_MAX,
									(uint32_t)tsc);
	encoder->written++;
}

void tc_encoder_extended(struct tc_encoder *encoder, uint64_t tsc, enum tracecore_type type,
			 uint32_t arg, const void *payload, size_t size)
{
	if (!encoder->status &&
	    (size > TRACECORE_PAYLOAD_WORDS_MAX * WORD || arg > TRACECORE_ARG_MAX))
		encoder->status = tc_fail(encoder->error, -E2BIG,
					  "a record of type %u does not fit its format", type);
	if (!prepare(encoder, tsc, words_for(size) + 2))
		return;
	put_extended(encoder, type, arg, payload, size);
	if (type >= TRACECORE_FIRST_EVENT)
		encoder->written++;
	if (type == TRACECORE_SWITCH)
		encoder->task_stated = false;
}

static size_t data_size(size_t size)
{
	return size < TRACECORE_DATA_MAX ? size : TRACECORE_DATA_MAX;
}

void tc_encoder_mark(struct tc_encoder *encoder, uint64_t tsc, uint32_t side, const char *text,
		     size_t size)
{
	tc_encoder_extended(encoder, tsc, TRACECORE_MARK, side, text, data_size(size));
}

void tc_encoder_typed(struct tc_encoder *encoder, uint64_t tsc, uint32_t side, uint32_t type,
		      const void *data, size_t size)
{
	struct tracecore_typed header = { .type = type, .size = data_size(size) };
	uint8_t payload[sizeof(header) + TRACECORE_DATA_MAX];

	memcpy(payload, &header, sizeof(header));
	if (size)
		memcpy(payload + sizeof(header), data, header.size);
	tc_encoder_extended(encoder, tsc, TRACECORE_TYPED, side, payload,
			    sizeof(header) + header.size);
}

void tc_encoder_branches(struct tc_encoder *encoder, uint64_t tsc, uint32_t side,
			 const struct tracecore_branches *header,
			 const struct tracecore_branch *entries, const uint64_t *frames)
{
	uint8_t payload[TRACECORE_PAYLOAD_WORDS_MAX * WORD], *at;
	struct tracecore_branches kept = *header;

	kept.nr_branches = MIN(kept.nr_branches, TRACECORE_BRANCHES_MAX);
	kept.nr_frames = MIN(kept.nr_frames, TRACECORE_FRAMES_MAX);
	at = mempcpy(payload, &kept, sizeof(kept));
	if (kept.nr_branches)
		at = mempcpy(at, entries, kept.nr_branches * sizeof(*entries));
	if (kept.nr_frames)
		at = mempcpy(at, frames, kept.nr_frames * sizeof(*frames));
	tc_encoder_extended(encoder, tsc, TRACECORE_BRANCHES, side, payload,
			    (size_t)(at - payload));
}

void tc_encoder_lost(struct tc_encoder *encoder, uint64_t tsc, enum tracecore_loss cause,
		     uint64_t events)
{
	tc_encoder_extended(encoder, tsc, TRACECORE_LOST, cause, &events, sizeof(events));
	encoder->dropped += events;
}
