// SPDX-License-Identifier: MIT
/* The pass that opens a trace: it loads the tables, and notes where each ring's chunks are. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "trace/internal.h"
#include "trace/meta.h"

/* Of all such chunks together, decompressed. They bound the time that opening a file takes. */
#define METAS_SIZE_MAX (16u << 20)
#define TABLES_SIZE_MAX (1u << 30)

/* Returns a new ring, or the one that an earlier chunk described. */
static int get_ring(struct tc_trace *trace, uint32_t number, const struct tc_file_ring *stored,
		    struct tc_ring_index **result, struct tc_error *error)
{
	struct tc_ring_index *index = tc_map_get(&trace->rings_by_number, number);

	*result = index;
	if (index)
		return 0;
	if (number >= TC_RINGS_MAX)
		return tc_fail(error, -E2BIG, "%s is over the limit of %u CPUs and threads",
			       trace->name, TC_RINGS_MAX);
	if (stored->kind > TC_RING_THREAD)
		return -EBADMSG;
	index = calloc(1, sizeof(*index));
	if (!index || tc_map_put(&trace->rings_by_number, number, index)) {
		free(index);
		return tc_fail_memory(error);
	}
	index->number = number;
	index->ring = (struct tc_trace_ring){ .kind = stored->kind,
					      .image = stored->image,
					      .cpu = stored->cpu,
					      .pid = stored->pid,
					      .tid = stored->tid };
	memcpy(index->ring.comm, stored->comm, sizeof(stored->comm));
	*result = index;
	return tc_array_push(&trace->rings, index) ? tc_fail_memory(error) : 0;
}

static int scan_ring(struct tc_trace *trace, uint64_t offset, const struct tc_chunk *chunk,
		     struct tc_error *error)
{
	struct tc_ring_index *index;
	struct tc_file_ring stored;

	return tc_chunk_load(trace, offset, chunk, &stored, sizeof(stored), error) ?:
		       get_ring(trace, chunk->subject, &stored, &index, error);
}

/* Only a ring's first sound chunk is read now; cursors check the others. */
static int scan_blocks(struct tc_trace *trace, uint64_t offset, const struct tc_chunk *chunk,
		       struct tc_error *error)
{
	struct tc_ring_index *index = tc_map_get(&trace->rings_by_number, chunk->subject);
	struct tc_chunk_place place = { offset, chunk->ordinal };

	if (index && chunk->ordinal < index->nr_written)
		return -EBADMSG;
	if (index)
		index->nr_written = chunk->ordinal + 1ull;
	if (!index || !index->chunks.count) {
		struct tc_file_blocks blocks;
		int ret = tc_chunk_load(trace, offset, chunk, &blocks, sizeof(blocks), error);

		if (!ret)
			ret = get_ring(trace, chunk->subject, &blocks.ring, &index, error);
		if (ret)
			return ret;
		index->first = blocks.first;
		index->nr_written = chunk->ordinal + 1ull;
	}
	trace->blocks_size += chunk->size;
	return tc_array_push(&index->chunks, place) ? tc_fail_memory(error) : 0;
}

static int use_meta(struct tc_trace *trace, const char *text, size_t size)
{
	struct json_object *owner = tc_meta_parse(&trace->meta, text, size);

	if (!owner)
		return -EBADMSG;
	json_object_put(trace->meta_owner);
	trace->meta_owner = owner;
	return 0;
}

static void use_end(struct tc_trace *trace, const uint32_t *counts, size_t nr_rings)
{
	for (size_t i = 0; i < nr_rings; i++) {
		struct tc_ring_index *index = tc_map_get(&trace->rings_by_number, i);

		if (index && index->nr_written < counts[i])
			index->nr_written = counts[i];
	}
	trace->whole = true;
}

static int use_muted(struct tc_trace *trace, const struct tc_trace_muted *muted, size_t size,
		     struct tc_error *error)
{
	size_t count = size / sizeof(*muted);

	if (size % sizeof(*muted))
		return -EBADMSG;
	if (trace->muted.count + count > TC_NAMES_MAX)
		return tc_fail(error, -E2BIG, "%s is over the limit of %u muted functions",
			       trace->name, TC_NAMES_MAX);
	for (size_t i = 0; i < count; i++)
		if (tc_array_push(&trace->muted, muted[i]))
			return tc_fail_memory(error);
	return 0;
}

static int count_table(struct tc_trace *trace, const struct tc_chunk *chunk, struct tc_error *error)
{
	trace->tables_size += chunk->unpacked_size;
	if (chunk->type == TC_CHUNK_META)
		trace->metas_size += chunk->unpacked_size;
	if (trace->metas_size > METAS_SIZE_MAX)
		return tc_fail(error, -E2BIG, "%s is over the limit of %u MiB of META chunks",
			       trace->name, METAS_SIZE_MAX >> 20);
	if (trace->tables_size > TABLES_SIZE_MAX)
		return tc_fail(error, -E2BIG, "%s is over the limit of %u MiB of tables",
			       trace->name, TABLES_SIZE_MAX >> 20);
	return 0;
}

static int scan_table(struct tc_trace *trace, uint64_t offset, const struct tc_chunk *chunk,
		      struct tc_error *error)
{
	int ret = tc_chunk_load(trace, offset, chunk, NULL, 0, error) ?:
			  count_table(trace, chunk, error);
	void *data;

	if (ret)
		return ret;
	data = malloc(chunk->unpacked_size + 1);
	if (!data)
		return tc_fail_memory(error);
	ret = tc_chunk_unpack(trace, chunk, data);
	if (!ret && chunk->type == TC_CHUNK_NAMES)
		return tc_names_add(trace, chunk->subject, data, chunk->unpacked_size, error);
	if (!ret && chunk->type == TC_CHUNK_UNNAMED)
		return tc_names_add_unnamed(trace, chunk->subject, data, chunk->unpacked_size,
					    error);
	if (!ret && chunk->type == TC_CHUNK_MAPPINGS)
		return tc_places_add_mappings(trace, data, chunk->unpacked_size, error);
	if (!ret && chunk->type == TC_CHUNK_PLACES)
		return tc_places_add(trace, data, chunk->unpacked_size, error);
	if (!ret && chunk->type == TC_CHUNK_MUTED)
		ret = use_muted(trace, data, chunk->unpacked_size, error);
	if (!ret && chunk->type == TC_CHUNK_META)
		ret = use_meta(trace, data, chunk->unpacked_size);
	if (!ret && chunk->type == TC_CHUNK_END)
		use_end(trace, data, chunk->unpacked_size / sizeof(uint32_t));
	free(data);
	return ret;
}

static int refuse_chunk(struct tc_trace *trace, const struct tc_chunk *chunk,
			struct tc_error *error)
{
	char name[sizeof(chunk->type) + 1] = "";

	for (size_t i = 0; i < sizeof(chunk->type); i++) {
		int letter = (uint8_t)(chunk->type >> 8 * i);

		name[i] = (char)(isgraph(letter) ? letter : '?');
	}
	return tc_fail(
		error, -ENOTSUP,
		"%s needs a chunk of type '%s', which this release cannot read; upgrade tracecore",
		trace->name, name);
}

static int scan_chunk(struct tc_trace *trace, uint64_t offset, const struct tc_chunk *chunk,
		      struct tc_error *error)
{
	switch (chunk->type) {
	case TC_CHUNK_RING:
		return scan_ring(trace, offset, chunk, error);
	case TC_CHUNK_BLOCKS:
		return scan_blocks(trace, offset, chunk, error);
	case TC_CHUNK_META:
	case TC_CHUNK_NAMES:
	case TC_CHUNK_UNNAMED:
	case TC_CHUNK_MUTED:
	case TC_CHUNK_MAPPINGS:
	case TC_CHUNK_PLACES:
	case TC_CHUNK_END:
		return scan_table(trace, offset, chunk, error);
	default:
		return chunk->flags & TC_CHUNK_REQUIRED ? refuse_chunk(trace, chunk, error) : 0;
	}
}

static int scan_chunks(struct tc_trace *trace, struct tc_error *error)
{
	uint64_t offset = sizeof(struct tc_file_header);
	struct tc_chunk chunk;

	while (!trace->whole && offset + sizeof(chunk) <= trace->size) {
		uint64_t next = offset + 1;
		int ret = tc_chunk_read_header(trace, offset, &chunk, error);

		if (ret == -EBADMSG) {
			ret = tc_chunk_find(trace, &next, error) ?: -EBADMSG;
		} else if (!ret) {
			next = offset + sizeof(chunk) + chunk.size;
			if (next > trace->size)
				break;
			ret = scan_chunk(trace, offset, &chunk, error);
		}
		if (ret == -EBADMSG)
			tc_chunk_note_damage(trace, offset);
		else if (ret)
			return ret;
		offset = next;
	}
	if (!trace->whole)
		tc_trace_add_problem(trace,
				     "the file is cut short: what came after byte %" PRIu64
				     " is missing",
				     offset);
	else if (offset < trace->size)
		tc_trace_add_problem(trace, "%" PRIu64 " bytes after the trace's end were ignored",
				     trace->size - offset);
	return 0;
}

static int compare_rings(const void *a, const void *b)
{
	const struct tc_ring_index *const *left = a, *const *right = b;

	return (int)(*left)->number - (int)(*right)->number;
}

int tc_trace_scan(struct tc_trace *trace, struct tc_error *error)
{
	int ret = scan_chunks(trace, error);

	if (ret)
		return ret;
	if (!trace->meta.clock.hz)
		return tc_fail(
			error, -ENODATA,
			"%s is cut short or damaged: its clock is missing, so nothing in it can be read",
			trace->name);
	if (trace->rings.count)
		qsort(trace->rings.items, trace->rings.count, sizeof(struct tc_ring_index *),
		      compare_rings);
	tc_names_sort(trace);
	return tc_places_index(trace, error);
}
