// SPDX-License-Identifier: MIT
/* Finds, checks and decompresses single chunks. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "trace/internal.h"

#define SEARCH_WINDOW 4096

/* A bad sector, or a file that has shrunk, is damage like any other. */
static int read_at(struct tc_trace *trace, uint64_t offset, void *data, size_t size,
		   struct tc_error *error)
{
	ssize_t got = TEMP_FAILURE_RETRY(pread(trace->fd, data, size, (off_t)offset));

	if (got < 0 && errno != EIO)
		return tc_fail_errno(error, "cannot read %s", trace->name);
	return got == (ssize_t)size ? 0 : -EBADMSG;
}

static bool is_sound(const struct tc_chunk *chunk)
{
	return chunk->magic == TC_CHUNK_MAGIC &&
	       chunk->header_check == tc_chunk_header_check(chunk) &&
	       chunk->plain_size <= chunk->size;
}

int tc_chunk_read_header(struct tc_trace *trace, uint64_t offset, struct tc_chunk *chunk,
			 struct tc_error *error)
{
	return read_at(trace, offset, chunk, sizeof(*chunk), error) ?:
		       (is_sound(chunk) ? 0 : -EBADMSG);
}

int tc_chunk_find(struct tc_trace *trace, uint64_t *offset, struct tc_error *error)
{
	uint8_t window[SEARCH_WINDOW];
	struct tc_chunk chunk;

	while (*offset + sizeof(chunk) <= trace->size) {
		uint64_t left = trace->size - *offset;
		size_t size = left < sizeof(window) ? left : sizeof(window);
		size_t places = size - sizeof(chunk) + 1;
		int ret = read_at(trace, *offset, window, size, error);
		off_t data;

		if (ret && ret != -EBADMSG)
			return ret;
		for (size_t i = 0; !ret && i < places; i++) {
			if (window[i] != (uint8_t)TC_CHUNK_MAGIC)
				continue;
			memcpy(&chunk, window + i, sizeof(chunk));
			if (is_sound(&chunk)) {
				*offset += i;
				return 0;
			}
		}
		*offset += places;
		/* No header starts in a hole, and a sparse file may have terabytes of them. */
		data = lseek(trace->fd, (off_t)*offset, SEEK_DATA);
		if (data < 0 && errno == ENXIO)
			break;
		if (data > 0)
			*offset = data;
	}
	*offset = trace->size;
	return 0;
}

int tc_chunk_load(struct tc_trace *trace, uint64_t offset, const struct tc_chunk *chunk,
		  void *plain, size_t plain_size, struct tc_error *error)
{
	int ret;

	if (chunk->size > TC_CHUNK_SIZE_MAX || chunk->unpacked_size > TC_CHUNK_SIZE_MAX)
		return tc_fail(error, -E2BIG,
			       "%s: the chunk at byte %" PRIu64 " is over the limit of %u MiB",
			       trace->name, offset, TC_CHUNK_SIZE_MAX >> 20);
	if (chunk->plain_size < plain_size)
		return -EBADMSG;
	if (tc_array_reserve(&trace->body, chunk->size + 1))
		return tc_fail_memory(error);
	ret = read_at(trace, offset + sizeof(*chunk), trace->body.items, chunk->size, error);
	if (ret)
		return ret;
	if (XXH3_64bits(trace->body.items, chunk->size) != chunk->body_check)
		return -EBADMSG;
	if (plain)
		memcpy(plain, trace->body.items, plain_size);
	return 0;
}

int tc_chunk_unpack(struct tc_trace *trace, const struct tc_chunk *chunk, void *data)
{
	size_t size = ZSTD_decompressDCtx(trace->zstd, data, chunk->unpacked_size,
					  trace->body.items + chunk->plain_size,
					  chunk->size - chunk->plain_size);

	return size == chunk->unpacked_size ? 0 : -EBADMSG;
}

void tc_chunk_note_damage(struct tc_trace *trace, uint64_t offset)
{
	tc_trace_add_problem(trace, "the chunk at byte %" PRIu64 " is damaged and was skipped",
			     offset);
}
