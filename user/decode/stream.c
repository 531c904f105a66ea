// SPDX-License-Identifier: MIT
#include "decode/stream.h"

void tc_stream_init(struct tc_stream *stream, struct tc_trace *trace, uint32_t index,
		    struct tc_timeline *line)
{
	const struct tracecore_block *header = tc_trace_first_header(trace, index);

	*stream = (struct tc_stream){
		.trace = trace,
		.line = line,
		.ring = tc_trace_ring(trace, index),
		.index = index,
		.domain = line->domains[0],
		.now = line->first,
		.due = header ? tc_timeline_earliest(line, header) : line->first,
	};
	stream->cpu = stream->ring->cpu;
}

void tc_stream_close(struct tc_stream *stream)
{
	if (stream->cursor)
		tc_trace_cursor_close(stream->cursor);
	stream->cursor = NULL;
	stream->block = NULL;
	stream->next = stream->end = NULL;
	stream->ended = true;
}

/* Of several causes in a row, the first names the hole. */
static void open_hole(struct tc_stream *stream, enum tc_gap_cause cause)
{
	if (!stream->hole.open)
		stream->hole = (struct tc_hole){ .open = true, .cause = cause };
}

static void skip_malformed(struct tc_stream *stream)
{
	const struct tc_trace_ring *ring = stream->ring;
	const bool per_cpu = ring->kind == TC_RING_CPU;

	tc_trace_add_problem(
		stream->trace,
		"the ring of %s %u holds malformed blocks, which were read only as far as they are sound",
		per_cpu ? "CPU" : "thread", per_cpu ? ring->cpu : ring->tid);
	open_hole(stream, TC_GAP_DAMAGED);
	stream->next = stream->end;
}

static void apply_stamp(struct tc_stream *stream, uint64_t tsc, uint64_t mono_ns, bool backward)
{
	const uint64_t old_offset = stream->domain.offset;
	const struct tc_stamp stamp = {
		.tsc = tsc,
		.mono_ns = mono_ns,
		.next = tc_record_next_time(stream->next, stream->end, tsc),
		.backward = backward || (stream->reading && tsc < stream->reading - old_offset),
	};

	tc_timeline_place(stream->line, &stream->domain, &stamp, stream->now);
	stream->base = tsc - (uint32_t)tsc + stream->domain.offset;
	stream->went_back |= stamp.backward;
	if (stamp.backward || stream->domain.offset != old_offset)
		stream->reading = tsc + stream->domain.offset;
}

static void begin_block(struct tc_stream *stream, const struct tracecore_block *block)
{
	if (block->seq != stream->seq + 1)
		open_hole(stream, block->seq > stream->seq ? TC_GAP_OVERWRITTEN : TC_GAP_DAMAGED);
	if (stream->hole.open && block->written_before > stream->written) {
		stream->hole.events += block->written_before - stream->written;
		stream->missing += block->written_before - stream->written;
	}
	stream->written = block->written_before;
	stream->rewound = block->rewound_before + 2ull * tracecore_state_rewound(block->state);
	stream->dropped = block->dropped_before;

	stream->block = block;
	stream->seq = block->seq;
	stream->next = (const __u64 *)block + TRACECORE_HEADER_WORDS;
	stream->end = (const __u64 *)block + tracecore_state_words(block->state);
	stream->has_task = stream->ring->kind == TC_RING_THREAD;
	if (stream->ring->kind == TC_RING_THREAD)
		stream->cpu = block->cpu;
	apply_stamp(stream, block->tsc, block->mono_ns, false);
}

static int next_block(struct tc_stream *stream, struct tc_error *error)
{
	const struct tracecore_block *block;
	bool after_damage = false;
	int ret;

	if (stream->block && (stream->block->flags & TRACECORE_BLOCK_CUT))
		open_hole(stream, TC_GAP_IN_FLIGHT);
	stream->block = NULL;

	if (!stream->cursor) {
		ret = tc_trace_cursor_open(&stream->cursor, stream->trace, stream->index, error);
		if (ret)
			return ret;
	}
	ret = tc_trace_cursor_next(stream->cursor, &block, &after_damage, error);
	if (ret < 0)
		return ret;
	if (after_damage || (!ret && tc_trace_is_cut(stream->trace)))
		open_hole(stream, TC_GAP_DAMAGED);

	if (!ret)
		tc_stream_close(stream);
	else if (tc_block_is_sound(block))
		begin_block(stream, block);
	else
		skip_malformed(stream);
	return 0;
}

/* A program writes its own rings, and must not rename, end, wake or make up other threads. */
static bool is_forged(const struct tc_stream *stream, __u64 record)
{
	return stream->ring->kind == TC_RING_THREAD &&
	       (tc_record_is(record, TRACECORE_SWITCH) || tc_record_is(record, TRACECORE_WAKEUP) ||
		tc_record_is(record, TRACECORE_FORK) || tc_record_is(record, TRACECORE_RENAME));
}

/* Returns false if it has dealt with the next record itself. */
static bool examine_record(struct tc_stream *stream)
{
	const __u64 *record = stream->next;
	const size_t length = is_forged(stream, *record) ? 0 :
							   tc_record_length(record, stream->end);
	struct tracecore_time time;

	if (tracecore_record_kind(*record) == TRACECORE_PAD) {
		stream->next++;
		return false;
	}
	if (length && tc_record_is(*record, TRACECORE_TIME)) {
		tc_record_read(record, &time);
		stream->next += length;
		apply_stamp(stream, time.tsc, time.mono_ns,
			    tracecore_extended_arg(*record) & TRACECORE_TIME_BACKWARD);
		return false;
	}
	if (length && (stream->has_task || tc_record_is(*record, TRACECORE_TASK)))
		return true;

	if (length && !tc_record_is_event(*record))
		stream->next += length;
	else
		skip_malformed(stream);
	return false;
}

int tc_stream_seek(struct tc_stream *stream, struct tc_error *error)
{
	while (!stream->ended) {
		if (stream->next == stream->end) {
			const int ret = next_block(stream, error);

			if (ret)
				return ret;
		} else if (examine_record(stream)) {
			const uint64_t reading = tc_stream_reading(stream, *stream->next);

			stream->went_back |= reading < stream->reading;
			stream->due = tc_later(reading, stream->now);
			return 0;
		}
	}
	stream->due = TC_NEVER;
	return 0;
}

void tc_stream_consume(struct tc_stream *stream, uint64_t now)
{
	const __u64 record = *stream->next;

	stream->reading = tc_stream_reading(stream, record);
	stream->now = now;
	stream->written += tc_record_is_event(record);
	stream->has_task |= tc_record_is(record, TRACECORE_TASK);
	stream->next++;
	if (tracecore_record_kind(record) == TRACECORE_EXTENDED)
		stream->next += tracecore_extended_words(record);
}
