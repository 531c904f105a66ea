// SPDX-License-Identifier: MIT
#include "trace/writer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

#include "base/array.h"
#include "base/outfile.h"
#include "trace/columns.h"
#include "trace/format.h"
#include "trace/meta.h"

#define COMPRESSION_LEVEL 1
/* A chunk is what damage costs, and what a reader holds for each ring. */
#define CHUNK_WORDS (16u << 10)
#define NAMES_CHUNK_SIZE (128u << 10)
/* Room for pending blocks, over all rings. */
#define PENDING_WORDS_MAX (2u << 20)

struct ring {
	struct tc_file_ring description;
	TC_ARRAY(uint64_t) pending; /* whole blocks */
	uint32_t nr_chunks;
};

struct tc_trace_writer {
	int fd;
	char *name;
	ZSTD_CCtx *zstd;
	struct json_object *meta;
	TC_ARRAY(struct ring) rings;
	size_t pending_words; /* the capacity of all rings' pending arrays */
	size_t nr_names, names_size, nr_muted, nr_mappings, nr_places;
	tc_block_watcher *watcher;
	void *watcher_context;
	struct tc_columns columns;
	TC_ARRAY(uint8_t) unpacked, stored;
};

struct part {
	const void *data;
	size_t size;
	bool noisy; /* what repeats in it does so by chance */
};

/* Chance matches save nothing and are slow to decode, so noise gets a table too small to find them. */
static size_t compress(ZSTD_CCtx *zstd, void *to, size_t room, const struct part *part)
{
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, 7);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, part->noisy ? 6 : 0);
	return ZSTD_compress2(zstd, to, room, part->data, part->size);
}

static int write_all(struct tc_trace_writer *writer, const void *data, size_t size,
		     struct tc_error *error)
{
	if (tc_write_all(writer->fd, data, size))
		return tc_fail_errno(error, "cannot write %s", writer->name);
	return 0;
}

static bool is_optional(enum tc_chunk_type type)
{
	return type == TC_CHUNK_UNNAMED || type == TC_CHUNK_MUTED || type == TC_CHUNK_MAPPINGS ||
	       type == TC_CHUNK_PLACES;
}

/* Each part gets a zstd frame, and so statistics, of its own. */
static int write_chunk(struct tc_trace_writer *writer, struct tc_chunk chunk, const void *plain,
		       const struct part *parts, size_t nr_parts, struct tc_error *error)
{
	size_t room = chunk.plain_size;
	uint8_t *body;

	for (size_t i = 0; i < nr_parts; i++)
		room += ZSTD_compressBound(parts[i].size);
	if (tc_array_reserve(&writer->stored, sizeof(chunk) + room))
		return tc_fail_memory(error);
	body = writer->stored.items + sizeof(chunk);
	if (plain)
		memcpy(body, plain, chunk.plain_size);
	chunk.size = chunk.plain_size;
	for (size_t i = 0; i < nr_parts; i++) {
		size_t size;

		if (!parts[i].size)
			continue;
		size = compress(writer->zstd, body + chunk.size, room - chunk.size, &parts[i]);
		if (ZSTD_isError(size))
			return tc_fail(error, -ENOMEM, "cannot compress %s: %s", writer->name,
				       ZSTD_getErrorName(size));
		chunk.size += size;
		chunk.unpacked_size += parts[i].size;
	}
	chunk.magic = TC_CHUNK_MAGIC;
	if (!is_optional(chunk.type))
		chunk.flags = TC_CHUNK_REQUIRED;
	chunk.body_check = XXH3_64bits(body, chunk.size);
	chunk.header_check = tc_chunk_header_check(&chunk);
	memcpy(writer->stored.items, &chunk, sizeof(chunk));
	return write_all(writer, writer->stored.items, sizeof(chunk) + chunk.size, error);
}

static int write_packed(struct tc_trace_writer *writer, enum tc_chunk_type type, uint32_t subject,
			struct part part, struct tc_error *error)
{
	struct tc_chunk chunk = { .type = type, .subject = subject };

	return write_chunk(writer, chunk, NULL, &part, 1, error);
}

int tc_trace_writer_open(struct tc_trace_writer **result, int fd, const char *name,
			 struct tc_error *error)
{
	struct tc_file_header header = { .version = TC_FILE_VERSION };
	struct tc_trace_writer *writer = calloc(1, sizeof(*writer));
	int ret;

	if (!writer)
		return tc_fail_memory(error);
	writer->fd = fd;
	writer->name = strdup(name);
	writer->zstd = ZSTD_createCCtx();
	memcpy(header.magic, TC_FILE_MAGIC, sizeof(header.magic));
	ret = writer->name && writer->zstd ? write_all(writer, &header, sizeof(header), error) :
					     tc_fail_memory(error);
	if (ret) {
		tc_trace_writer_free(writer);
		return ret;
	}
	*result = writer;
	return 0;
}

static int write_meta(struct tc_trace_writer *writer, struct tc_error *error)
{
	struct part part = { 0 };

	part.data = json_object_to_json_string_length(writer->meta, JSON_C_TO_STRING_PLAIN,
						      &part.size);
	if (!part.data)
		return tc_fail_memory(error);
	return write_packed(writer, TC_CHUNK_META, 0, part, error);
}

int tc_trace_write_meta(struct tc_trace_writer *writer, const struct tc_trace_meta *meta,
			struct tc_error *error)
{
	json_object_put(writer->meta);
	writer->meta = tc_meta_to_json(meta);
	return writer->meta ? write_meta(writer, error) : tc_fail_memory(error);
}

static int append(struct tc_trace_writer *writer, const void *data, size_t size)
{
	if (tc_array_reserve(&writer->unpacked, writer->unpacked.count + size + 1))
		return -ENOMEM;
	memcpy(writer->unpacked.items + writer->unpacked.count, data, size);
	writer->unpacked.count += size;
	return 0;
}

static int append_text(struct tc_trace_writer *writer, const char *text)
{
	return append(writer, text, strnlen(text, TC_TEXT_MAX)) ?: append(writer, "", 1);
}

static struct part appended(const struct tc_trace_writer *writer)
{
	return (struct part){ .data = writer->unpacked.items, .size = writer->unpacked.count };
}

static int count_names(struct tc_trace_writer *writer, struct tc_error *error)
{
	writer->names_size += writer->unpacked.count;
	if (writer->nr_names > TC_NAMES_MAX || writer->names_size > TC_NAMES_SIZE_MAX)
		return tc_fail(
			error, -E2BIG,
			"%s would pass the limit of %u names or %u MiB of them; trace fewer functions",
			writer->name, TC_NAMES_MAX, TC_NAMES_SIZE_MAX >> 20);
	return 0;
}

static int write_unnamed(struct tc_trace_writer *writer, uint32_t image,
			 const struct tc_trace_name *names, size_t count, struct tc_error *error)
{
	size_t i = 0;
	int ret = 0;

	while (i < count && !ret) {
		writer->unpacked.count = 0;
		for (; i < count && writer->unpacked.count < NAMES_CHUNK_SIZE; i++) {
			struct tc_file_unnamed stored = { .id = names[i].id,
							  .offset = names[i].offset };

			if (names[i].build_id && (append(writer, &stored, sizeof(stored)) ||
						  append_text(writer, names[i].build_id)))
				return tc_fail_memory(error);
		}
		if (writer->unpacked.count)
			ret = count_names(writer, error) ?:
				      write_packed(writer, TC_CHUNK_UNNAMED, image,
						   appended(writer), error);
	}
	return ret;
}

int tc_trace_write_names(struct tc_trace_writer *writer, uint32_t image,
			 const struct tc_trace_name *names, size_t count, struct tc_error *error)
{
	size_t i = 0;
	int ret = 0;

	while (i < count && !ret) {
		writer->unpacked.count = 0;
		for (; i < count && writer->unpacked.count < NAMES_CHUNK_SIZE; i++) {
			struct tc_file_name name = { names[i].id, names[i].layer, names[i].line };

			if (append(writer, &name, sizeof(name)) ||
			    append_text(writer, names[i].name) ||
			    append_text(writer, names[i].file ?: ""))
				return tc_fail_memory(error);
			writer->nr_names++;
		}
		ret = count_names(writer, error) ?:
			      write_packed(writer, TC_CHUNK_NAMES, image, appended(writer), error);
	}
	return ret ?: write_unnamed(writer, image, names, count, error);
}

int tc_trace_write_muted(struct tc_trace_writer *writer, const struct tc_trace_muted *muted,
			 size_t count, struct tc_error *error)
{
	const size_t most = NAMES_CHUNK_SIZE / sizeof(*muted);
	int ret = 0;

	writer->nr_muted += count;
	if (writer->nr_muted > TC_NAMES_MAX)
		return tc_fail(error, -E2BIG, "%s would pass the limit of %u muted functions",
			       writer->name, TC_NAMES_MAX);
	for (size_t i = 0; i < count && !ret; i += most) {
		struct part part = { .data = muted + i,
				     .size = MIN(count - i, most) * sizeof(*muted) };

		ret = write_packed(writer, TC_CHUNK_MUTED, 0, part, error);
	}
	return ret;
}

/* Adds @fixed and two strings to a table, and writes a chunk of it when full or at the @last. */
static int write_entry(struct tc_trace_writer *writer, enum tc_chunk_type type, struct part fixed,
		       const char *first, const char *second, bool last, struct tc_error *error)
{
	int ret;

	if (append(writer, fixed.data, fixed.size) || append_text(writer, first ?: "") ||
	    append_text(writer, second ?: ""))
		return tc_fail_memory(error);
	if (!last && writer->unpacked.count < NAMES_CHUNK_SIZE)
		return 0;
	ret = count_names(writer, error) ?: write_packed(writer, type, 0, appended(writer), error);
	writer->unpacked.count = 0;
	return ret;
}

int tc_trace_write_mappings(struct tc_trace_writer *writer, const struct tc_trace_mapping *mappings,
			    size_t count, struct tc_error *error)
{
	int ret = 0;

	writer->nr_mappings += count;
	if (writer->nr_mappings > TC_MAPPINGS_MAX)
		return tc_fail(error, -E2BIG,
			       "%s would pass the limit of %u mappings; trace fewer processes",
			       writer->name, TC_MAPPINGS_MAX);
	writer->unpacked.count = 0;
	for (size_t i = 0; i < count && !ret; i++) {
		const struct tc_trace_mapping *mapping = &mappings[i];
		const struct tc_file_mapping stored = { .pid = mapping->pid,
							.ns = mapping->ns,
							.start = mapping->start,
							.size = mapping->size,
							.offset = mapping->offset };

		ret = write_entry(writer, TC_CHUNK_MAPPINGS,
				  (struct part){ .data = &stored, .size = sizeof(stored) },
				  mapping->path, mapping->build_id, i + 1 == count, error);
	}
	return ret;
}

int tc_trace_write_places(struct tc_trace_writer *writer, const struct tc_trace_place *places,
			  size_t count, struct tc_error *error)
{
	int ret = 0;

	writer->nr_places += count;
	if (writer->nr_places > TC_NAMES_MAX)
		return tc_fail(error, -E2BIG, "%s would pass the limit of %u named addresses",
			       writer->name, TC_NAMES_MAX);
	writer->unpacked.count = 0;
	for (size_t i = 0; i < count && !ret; i++) {
		const struct tc_trace_place *place = &places[i];
		const struct tc_file_place stored = { place->key, place->offset, place->address,
						      place->within, place->line };

		ret = write_entry(writer, TC_CHUNK_PLACES,
				  (struct part){ .data = &stored, .size = sizeof(stored) },
				  place->function, place->source, i + 1 == count, error);
	}
	return ret;
}

void tc_trace_writer_watch(struct tc_trace_writer *writer, tc_block_watcher *watcher, void *context)
{
	writer->watcher = watcher;
	writer->watcher_context = context;
}

int tc_trace_write_ring(struct tc_trace_writer *writer, const struct tc_trace_ring *ring,
			struct tc_error *error)
{
	struct ring added = { .description = { .kind = ring->kind,
					       .image = ring->image,
					       .cpu = ring->cpu,
					       .pid = ring->pid,
					       .tid = ring->tid } };
	struct tc_chunk chunk = { .type = TC_CHUNK_RING,
				  .plain_size = sizeof(added.description),
				  .subject = writer->rings.count };

	if (writer->rings.count == TC_RINGS_MAX)
		return tc_fail(error, -E2BIG, "%s would pass the limit of %u CPUs and threads",
			       writer->name, TC_RINGS_MAX);
	memcpy(added.description.comm, ring->comm, strnlen(ring->comm, TRACECORE_COMM_SIZE));
	if (tc_array_push(&writer->rings, added))
		return tc_fail_memory(error);
	return write_chunk(writer, chunk, &added.description, NULL, 0, error) ?: (int)chunk.subject;
}

static int write_pending(struct tc_trace_writer *writer, struct ring *ring, struct tc_error *error)
{
	struct tc_file_blocks blocks = { .ring = ring->description };
	struct tc_chunk chunk = { .type = TC_CHUNK_BLOCKS,
				  .plain_size = sizeof(blocks),
				  .subject = ring - writer->rings.items,
				  .ordinal = ring->nr_chunks };
	struct part parts[TC_NR_COLUMNS];

	if (!ring->pending.count)
		return 0;
	if (tc_columns_split(&writer->columns, ring->pending.items, ring->pending.count))
		return tc_fail_memory(error);
	memcpy(&blocks.first, ring->pending.items, sizeof(blocks.first));
	for (int i = 0; i < TC_NR_COLUMNS; i++) {
		parts[i].data = writer->columns.column[i].items;
		parts[i].size = writer->columns.column[i].count;
		parts[i].noisy = i == TC_COLUMN_TICKS_LOW;
		blocks.column_sizes[i] = parts[i].size;
	}
	ring->pending.count = 0;
	ring->nr_chunks++;
	return write_chunk(writer, chunk, &blocks, parts, TC_NR_COLUMNS, error);
}

int tc_trace_write_block(struct tc_trace_writer *writer, uint32_t ring,
			 const struct tracecore_block *block, struct tc_error *error)
{
	size_t words = tracecore_state_words(block->state), capacity;
	struct ring *to;
	int ret;

	if (ring >= writer->rings.count || words < TRACECORE_HEADER_WORDS)
		return tc_fail(
			error, -EINVAL,
			"cannot write %s: a block has no ring, or is shorter than its header",
			writer->name);
	to = &writer->rings.items[ring];
	if (writer->watcher && writer->watcher(writer->watcher_context, to->description.pid, block))
		return tc_fail_memory(error);
	if (to->pending.count + words > CHUNK_WORDS) {
		ret = write_pending(writer, to, error);
		if (ret)
			return ret;
	}
	capacity = to->pending.capacity;
	if (tc_array_reserve(&to->pending, to->pending.count + words))
		return tc_fail_memory(error);
	memcpy(to->pending.items + to->pending.count, block, words * sizeof(uint64_t));
	to->pending.count += words;
	writer->pending_words += to->pending.capacity - capacity;
	return writer->pending_words > PENDING_WORDS_MAX ? tc_trace_writer_flush(writer, error) : 0;
}

int tc_trace_writer_flush(struct tc_trace_writer *writer, struct tc_error *error)
{
	for (size_t i = 0; i < writer->rings.count; i++) {
		struct ring *ring = &writer->rings.items[i];
		int ret = write_pending(writer, ring, error);

		if (ret)
			return ret;
		writer->pending_words -= ring->pending.capacity;
		free(ring->pending.items);
		memset(&ring->pending, 0, sizeof(ring->pending));
	}
	return 0;
}

int tc_trace_writer_finish(struct tc_trace_writer *writer, struct tc_error *error)
{
	int ret = tc_trace_writer_flush(writer, error);

	/* No record means anything without the clock, so it is stored at both ends. */
	if (!ret && writer->meta)
		ret = write_meta(writer, error);
	if (ret)
		return ret;
	writer->unpacked.count = 0;
	for (size_t i = 0; i < writer->rings.count; i++)
		if (append(writer, &writer->rings.items[i].nr_chunks, sizeof(uint32_t)))
			return tc_fail_memory(error);
	return write_packed(writer, TC_CHUNK_END, 0, appended(writer), error);
}

void tc_trace_writer_free(struct tc_trace_writer *writer)
{
	if (!writer)
		return;
	for (size_t i = 0; i < writer->rings.count; i++)
		free(writer->rings.items[i].pending.items);
	free(writer->rings.items);
	free(writer->unpacked.items);
	free(writer->stored.items);
	tc_columns_free(&writer->columns);
	json_object_put(writer->meta);
	ZSTD_freeCCtx(writer->zstd);
	free(writer->name);
	free(writer);
}
