// SPDX-License-Identifier: MIT
/* Streams one ring's blocks. A cursor holds one chunk's columns and one block. */
#include <stdlib.h>

#include "base/progress.h"
#include "trace/columns.h"
#include "trace/internal.h"

/* Stops a small file from claiming a large chunk for each of many rings. */
#define CURSORS_SIZE_MAX (1u << 30)

struct buffer {
	void *data;
	size_t size;
};

struct tc_trace_cursor {
	struct tc_trace *trace;
	const struct tc_ring_index *index;
	size_t next_chunk;
	uint64_t next_ordinal;
	bool joining;
	struct tc_joiner joiner;
	struct buffer columns, block;
};

/* The content is not kept. */
static int make_room(struct tc_trace *trace, struct buffer *buffer, size_t size,
		     struct tc_error *error)
{
	void *data;

	if (size <= buffer->size)
		return 0;
	if (trace->cursors_size + size - buffer->size > CURSORS_SIZE_MAX)
		return tc_fail(
			error, -E2BIG,
			"%s has too many threads at once: their chunks pass the limit of %u MiB",
			trace->name, CURSORS_SIZE_MAX >> 20);
	data = malloc(size);
	if (!data)
		return tc_fail_memory(error);
	free(buffer->data);
	trace->cursors_size += size - buffer->size;
	*buffer = (struct buffer){ data, size };
	return 0;
}

void tc_trace_begin_pass(struct tc_trace *trace)
{
	trace->nr_passes++;
	trace->nr_chunks = trace->nr_chunks_read = 0;
	for (size_t i = 0; i < trace->rings.count; i++)
		trace->nr_chunks += trace->rings.items[i]->chunks.count;
}

int tc_trace_cursor_open(struct tc_trace_cursor **result, struct tc_trace *trace, uint32_t ring,
			 struct tc_error *error)
{
	struct tc_trace_cursor *cursor = calloc(1, sizeof(*cursor));

	if (!cursor)
		return tc_fail_memory(error);
	cursor->trace = trace;
	cursor->index = trace->rings.items[ring];
	*result = cursor;
	return 0;
}

static int start_chunk(struct tc_trace_cursor *cursor, uint64_t offset, struct tc_error *error)
{
	struct tc_trace *trace = cursor->trace;
	struct tc_file_blocks blocks;
	struct tc_chunk chunk;
	int ret;

	tc_progress(trace->nr_passes > 1 ? "reading again" : "reading", trace->nr_chunks_read++,
		    trace->nr_chunks);
	ret = tc_chunk_read_header(trace, offset, &chunk, error);
	if (!ret)
		ret = tc_chunk_load(trace, offset, &chunk, &blocks, sizeof(blocks), error);
	if (!ret)
		ret = make_room(trace, &cursor->columns, chunk.unpacked_size, error);
	if (!ret)
		ret = tc_chunk_unpack(trace, &chunk, cursor->columns.data);
	if (ret)
		return ret;
	cursor->joining = tc_joiner_start(&cursor->joiner, &blocks, cursor->columns.data,
					  chunk.unpacked_size);
	return cursor->joining ? 0 : -EBADMSG;
}

/* Returns 1 with a block, or 0 at the chunk's end. */
static int join_block(struct tc_trace_cursor *cursor, struct tc_error *error)
{
	int ret = tc_joiner_next(&cursor->joiner);

	if (ret > 0)
		ret = make_room(cursor->trace, &cursor->block, ret * sizeof(uint64_t), error) ?:
			      (tc_joiner_fill(&cursor->joiner, cursor->block.data) ? 1 : -EBADMSG);
	cursor->joining = ret > 0;
	return ret;
}

/* Chunks are missing if the one that comes next is not the one that was due. */
static bool skip_to(struct tc_trace_cursor *cursor, uint64_t ordinal)
{
	bool missing = ordinal > cursor->next_ordinal;

	if (missing && !tc_trace_nr_problems(cursor->trace))
		tc_trace_add_problem(cursor->trace, "chunks are missing from the file's middle");
	cursor->next_ordinal = ordinal + 1;
	return missing;
}

int tc_trace_cursor_next(struct tc_trace_cursor *cursor, const struct tracecore_block **block,
			 bool *after_damage, struct tc_error *error)
{
	const struct tc_ring_index *index = cursor->index;
	int ret = 0;

	*after_damage = false;
	while (!ret) {
		if (cursor->joining) {
			ret = join_block(cursor, error);
		} else if (cursor->next_chunk < index->chunks.count) {
			struct tc_chunk_place place = index->chunks.items[cursor->next_chunk++];

			*after_damage |= skip_to(cursor, place.ordinal);
			ret = start_chunk(cursor, place.offset, error);
		} else {
			*after_damage |= skip_to(cursor, index->nr_written);
			break;
		}
		if (ret == -EBADMSG) {
			tc_chunk_note_damage(cursor->trace,
					     index->chunks.items[cursor->next_chunk - 1].offset);
			*after_damage = true;
			ret = 0;
		}
	}
	if (ret > 0)
		*block = cursor->block.data;
	return ret;
}

void tc_trace_cursor_close(struct tc_trace_cursor *cursor)
{
	if (!cursor)
		return;
	cursor->trace->cursors_size -= cursor->columns.size + cursor->block.size;
	free(cursor->columns.data);
	free(cursor->block.data);
	free(cursor);
}
