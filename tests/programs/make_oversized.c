// SPDX-License-Identifier: MIT
/* make_oversized KIND COUNT >TRACE: a small, sound trace that holds COUNT of something. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/array.h"
#include "trace/encoder.h"
#include "trace/format.h"

static struct tc_trace_writer *writer;
static struct tc_error error;

static void check(int ret)
{
	if (ret < 0)
		errx(1, "%s", error.message);
}

/* Writes @count chunks past the writer, which would refuse them. Each holds @size zeros. */
static void put_zeros(uint32_t type, size_t size, size_t claimed, uint32_t count)
{
	static struct {
		struct tc_chunk header;
		char body[64 << 10];
	} chunk;
	void *zeros = calloc(1, size);
	const size_t packed =
		zeros ? ZSTD_compress(chunk.body, sizeof(chunk.body), zeros, size, 1) : SIZE_MAX;

	if (packed > sizeof(chunk.body))
		errx(1, "cannot compress");
	free(zeros);
	chunk.header = (struct tc_chunk){ .magic = TC_CHUNK_MAGIC,
					  .type = type,
					  .size = packed,
					  .unpacked_size = claimed,
					  .body_check = XXH3_64bits(chunk.body, packed) };
	chunk.header.header_check = tc_chunk_header_check(&chunk.header);
	check(tc_trace_writer_flush(writer, &error));
	while (count--)
		if (write(STDOUT_FILENO, &chunk, sizeof(chunk.header) + packed) < 0)
			err(1, "cannot write");
}

/* Zeros are a sound entry of each table: its fixed part, and then empty strings. */
static bool put_table(const char *kind, uint32_t count)
{
	static const struct {
		const char *kind;
		uint32_t type;
		size_t entry_size;
	} tables[] = {
		{ "names", TC_CHUNK_NAMES, sizeof(struct tc_file_name) + 2 },
		{ "unnamed", TC_CHUNK_UNNAMED, sizeof(struct tc_file_unnamed) + 1 },
		{ "muted", TC_CHUNK_MUTED, sizeof(struct tc_trace_muted) },
		{ "mappings", TC_CHUNK_MAPPINGS, sizeof(struct tc_file_mapping) + 2 },
		{ "places", TC_CHUNK_PLACES, sizeof(struct tc_file_place) + 2 },
	};
	const uint32_t each = 100000;

	for (size_t i = 0; i < TC_ARRAY_SIZE(tables); i++) {
		const size_t size = each * tables[i].entry_size;

		if (!strcmp(kind, tables[i].kind)) {
			put_zeros(tables[i].type, size, size, count / each);
			return true;
		}
	}
	return false;
}

static void put_calls(const char *kind, uint32_t count)
{
	const struct tc_trace_ring ring = { .kind = TC_RING_CPU };
	const bool uneven = !strcmp(kind, "uneven-threads");
	const bool threads = uneven || !strcmp(kind, "threads"),
		   functions = !strcmp(kind, "functions");
	uint64_t now = 0;
	const uint32_t depth = strcmp(kind, "stacks") ? count : 1u << 19;
	struct tc_encoder *encoder;

	if (!threads && !functions && strcmp(kind, "stacks") != 0 && strcmp(kind, "depth") != 0)
		errx(2, "unknown kind '%s'", kind);
	check(tc_encoder_open(&encoder, writer, &ring, 64 << 10, &error));
	for (uint32_t i = 0; i < count; i++) {
		const uint32_t id = TRACECORE_ID_FUNCTION + (functions ? i : 0);
		const struct tracecore_task task = { .pid = 1,
						     .tid = 1 + (threads ? i : i / depth) };

		if (threads || i % depth == 0)
			tc_encoder_set_task(encoder, &task);
		if (threads)
			tc_encoder_mark(encoder, now += uneven ? random() % 65536 : 2,
					TRACECORE_SIDE_USER, "", 0);
		else
			tc_encoder_call(encoder, 2ull * i, TRACECORE_ENTER, id);
		if (functions)
			tc_encoder_call(encoder, 2ull * i + 1, TRACECORE_EXIT, id);
	}
	check(tc_encoder_finish(encoder));
}

int main(int argc, char **argv)
{
	const struct tc_trace_meta meta = { .source = "none",
					    .events = TC_EVENTS_SCHED,
					    .clock = { .hz = 1000000000 } };
	uint32_t count;

	if (argc != 3)
		errx(2, "usage: make_oversized KIND COUNT >TRACE");
	count = strtoul(argv[2], NULL, 10);
	check(tc_trace_writer_open(&writer, STDOUT_FILENO, "stdout", &error));
	check(tc_trace_write_meta(writer, &meta, &error));
	if (!strcmp(argv[1], "chunk-bytes"))
		put_zeros(TC_CHUNK_NAMES, count, count, 1);
	else if (!strcmp(argv[1], "hidden-bytes"))
		put_zeros(TC_CHUNK_NAMES, count, 14, 1);
	else if (!strcmp(argv[1], "descriptions"))
		put_zeros(TC_CHUNK_META, TC_CHUNK_SIZE_MAX, TC_CHUNK_SIZE_MAX, count);
	else if (!strcmp(argv[1], "damaged-tables"))
		put_zeros(TC_CHUNK_MUTED, TC_CHUNK_SIZE_MAX - 1, TC_CHUNK_SIZE_MAX - 1, count);
	else if (!put_table(argv[1], count))
		put_calls(argv[1], count);
	check(tc_trace_writer_finish(writer, &error));
	tc_trace_writer_free(writer);
	return 0;
}
