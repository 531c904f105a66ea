// SPDX-License-Identifier: MIT
/* The trace file gives back what was written; cut or damaged, it gives back all that is sound. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/array.h"
#include "trace/format.h"
#include "trace/reader.h"
#include "trace/writer.h"

#define RINGS 3
#define ALL SIZE_MAX

static struct tc_error error;
static unsigned short seed[3];

static const struct tc_trace_meta meta = {
	.source = "module",
	.command = "tracectl \"start\"\n\xff",
	.clock = { .hz = 2500000000, .tsc = UINT64_MAX, .mono_ns = 7 },
	.events = TC_EVENTS_ALL,
	.tsc_unstable = true,
};

struct sample {
	uint8_t *bytes;
	size_t size, nr_blocks;
	uint64_t **blocks; /* block i is in ring i % RINGS */
};

static uint32_t below(uint32_t bound)
{
	return (uint32_t)jrand48(seed) % bound;
}

/* Calls, with steps on both sides of TC_TICKS_LONG, and garbage. */
static uint64_t *random_block(uint64_t seq, uint32_t words)
{
	uint64_t *block = calloc(words, sizeof(*block));
	uint32_t time = 0, garbage = below(3) ? 20 : 1;

	assert_non_null(block);
	for (uint32_t i = 0; i < words; i++) {
		time += below(8) ? below(300) : TC_TICKS_LONG - 1 + below(3);
		block[i] = below(garbage) ? tracecore_record(below(3), below(200), time) :
					    (uint64_t)below(UINT32_MAX) << 32 | below(UINT32_MAX);
	}
	block[1] = seq;
	block[2] = (block[2] & ~0xffffull) | words;
	return block;
}

static struct tc_trace_writer *start(int fd, uint32_t nr_rings)
{
	struct tc_trace_writer *writer;

	assert_int_equal(tc_trace_writer_open(&writer, fd, "t", &error), 0);
	assert_int_equal(tc_trace_write_meta(writer, &meta, &error), 0);
	for (uint32_t i = 0; i < nr_rings; i++) {
		struct tc_trace_ring ring = { TC_RING_THREAD, .tid = i,
					      .comm = "0123456789abcdef" };

		assert_int_equal(tc_trace_write_ring(writer, &ring, &error), i);
	}
	return writer;
}

static struct sample make_sample(size_t nr_blocks, uint32_t words_max, bool flush_each)
{
	static const struct tc_trace_name names[] = { { 9, TC_LAYER_IRQ, "nine", NULL, 0, NULL, 0 },
						      { 2, TC_LAYER_USER, "two", "two.c", 22, NULL,
							0 } };
	struct sample sample = { .nr_blocks = nr_blocks,
				 .blocks = calloc(nr_blocks, sizeof(uint64_t *)) };
	int fd = memfd_create("trace", 0);
	struct tc_trace_writer *writer = start(fd, RINGS);

	assert_int_equal(tc_trace_write_names(writer, 5, names, 2, &error), 0);
	for (size_t i = 0; i < nr_blocks; i++) {
		uint32_t words = i ? TRACECORE_HEADER_WORDS + below(words_max - 8) : words_max;

		sample.blocks[i] = random_block(i, words);
		assert_int_equal(tc_trace_write_block(writer, i % RINGS, (void *)sample.blocks[i],
						      &error),
				 0);
		if (flush_each)
			assert_int_equal(tc_trace_writer_flush(writer, &error), 0);
	}
	assert_int_equal(tc_trace_writer_finish(writer, &error), 0);
	tc_trace_writer_free(writer);
	sample.size = lseek(fd, 0, SEEK_END);
	sample.bytes = malloc(sample.size);
	assert_int_equal(pread(fd, sample.bytes, sample.size, 0), sample.size);
	close(fd);
	return sample;
}

static void free_sample(struct sample *sample)
{
	for (size_t i = 0; i < sample->nr_blocks; i++)
		free(sample->blocks[i]);
	free(sample->blocks);
	free(sample->bytes);
}

static struct tc_trace *open_prefix(const struct sample *sample, size_t size)
{
	int fd = memfd_create("trace", 0);
	struct tc_trace *trace;

	size = size == ALL ? sample->size : size;
	assert_int_equal(write(fd, sample->bytes, size), size);
	return tc_trace_open(&trace, fd, "t", &error) ? NULL : trace;
}

/* Counts the blocks. Given @sample, each must be as written, and each hole announced. */
static size_t read_blocks(struct tc_trace *trace, const struct sample *sample)
{
	size_t count = 0;

	for (uint32_t ring = 0; ring < tc_trace_nr_rings(trace); ring++) {
		uint64_t due = tc_trace_ring(trace, ring)->tid;
		const struct tracecore_block *block;
		struct tc_trace_cursor *cursor;
		bool damage;

		assert_int_equal(tc_trace_cursor_open(&cursor, trace, ring, &error), 0);
		while (tc_trace_cursor_next(cursor, &block, &damage, &error) > 0) {
			count++;
			if (!sample)
				continue;
			assert_in_range(block->seq, due, sample->nr_blocks - 1);
			assert_int_equal(damage, block->seq != due);
			assert_memory_equal(block, sample->blocks[block->seq],
					    tracecore_state_words(block->state) * sizeof(uint64_t));
			due = block->seq + RINGS;
		}
		if (sample && !tc_trace_is_cut(trace))
			assert_int_equal(damage, due < sample->nr_blocks);
		tc_trace_cursor_close(cursor);
	}
	return count;
}

/* The chunk that holds byte @at. Returns its offset. */
static size_t chunk_at(const struct sample *sample, size_t at, struct tc_chunk *chunk)
{
	for (size_t offset = sizeof(struct tc_file_header);;
	     offset += sizeof(*chunk) + chunk->size) {
		memcpy(chunk, sample->bytes + offset, sizeof(*chunk));
		if (at < offset + sizeof(*chunk) + chunk->size)
			return offset;
	}
}

static void reseal(struct sample *sample, size_t offset, struct tc_chunk *chunk)
{
	chunk->body_check = XXH3_64bits(sample->bytes + offset + sizeof(*chunk), chunk->size);
	chunk->header_check = tc_chunk_header_check(chunk);
	memcpy(sample->bytes + offset, chunk, sizeof(*chunk));
}

static void any_words_come_back(void **state)
{
	static const uint32_t sizes[] = { TRACECORE_HEADER_WORDS, 12, 512, 4096, 0xffff };

	(void)state;
	for (size_t i = 0; i < TC_ARRAY_SIZE(sizes); i++) {
		struct sample sample = make_sample(sizes[i] > 512 ? 20 : 900, sizes[i], false);
		struct tc_trace *trace = open_prefix(&sample, ALL);

		assert_non_null(trace);
		assert_int_equal(read_blocks(trace, &sample), sample.nr_blocks);
		assert_int_equal(tc_trace_nr_problems(trace), 0);
		assert_memory_equal(tc_trace_first_header(trace, 1), sample.blocks[1],
				    sizeof(struct tracecore_block));
		tc_trace_close(trace);
		free_sample(&sample);
	}
}

static void tables_come_back(void **state)
{
	struct sample sample = make_sample(1, 20, false);
	struct tc_trace *trace = open_prefix(&sample, ALL);

	(void)state;
	assert_non_null(trace);
	assert_string_equal(tc_trace_meta(trace)->command, meta.command);
	assert_null(tc_trace_meta(trace)->host);
	assert_memory_equal(&tc_trace_meta(trace)->clock, &meta.clock, sizeof(meta.clock));
	assert_true(tc_trace_meta(trace)->tsc_unstable);
	assert_string_equal(tc_trace_ring(trace, 2)->comm, "0123456789abcdef");
	assert_null(tc_trace_first_header(trace, 2));
	assert_string_equal(tc_trace_name(trace, 5, 2)->file, "two.c");
	assert_int_equal(tc_trace_name(trace, 5, 9)->layer, TC_LAYER_IRQ);
	assert_null(tc_trace_name(trace, 5, 3));
	assert_null(tc_trace_name(trace, 4, 2));
	tc_trace_close(trace);
	free_sample(&sample);
}

static void every_prefix_gives_its_whole_chunks(void **state)
{
	struct sample sample = make_sample(7, 30, true);
	size_t whole_blocks = 0;
	bool has_clock = false;

	(void)state;
	for (size_t size = 0; size < sample.size; size++) {
		struct tc_trace *trace = open_prefix(&sample, size);
		struct tc_chunk chunk;

		assert_int_equal(trace != NULL, has_clock);
		if (trace) {
			assert_true(tc_trace_is_cut(trace));
			assert_int_equal(read_blocks(trace, &sample), whole_blocks);
			assert_non_null(strstr(tc_trace_problem(trace, 0), "cut short"));
		} else {
			assert_non_null(strstr(error.message, size ? "cut short" : "empty"));
		}
		tc_trace_close(trace);
		if (chunk_at(&sample, size, &chunk) + sizeof(chunk) + chunk.size == size + 1) {
			has_clock = true;
			whole_blocks += chunk.type == TC_CHUNK_BLOCKS;
		}
	}
	assert_int_equal(whole_blocks, sample.nr_blocks);
	free_sample(&sample);
}

static void a_flipped_bit_costs_only_its_chunk(void **state)
{
	struct sample sample = make_sample(9, 30, true);

	(void)state;
	for (size_t at = sizeof(struct tc_file_header); at < sample.size; at++) {
		uint8_t bit = 1 << below(8);
		struct tc_trace *trace;
		struct tc_chunk chunk;

		chunk_at(&sample, at, &chunk);
		sample.bytes[at] ^= bit;
		trace = open_prefix(&sample, ALL);
		sample.bytes[at] ^= bit;
		assert_non_null(trace);
		assert_int_equal(read_blocks(trace, &sample),
				 sample.nr_blocks - (chunk.type == TC_CHUNK_BLOCKS));
		assert_int_equal(!tc_trace_name(trace, 5, 2), chunk.type == TC_CHUNK_NAMES);
		assert_int_not_equal(tc_trace_nr_problems(trace), 0);
		tc_trace_close(trace);
	}
	free_sample(&sample);
}

/* Checksums do not stop a file that was made wrongly. Most useful under a sanitizer. */
static void wrong_content_with_right_checksums_is_survived(void **state)
{
	struct sample sample = make_sample(6, 30, true);
	uint8_t *original = malloc(sample.size);
	size_t noticed = 0;

	(void)state;
	memcpy(original, sample.bytes, sample.size);
	for (size_t at = sizeof(struct tc_file_header); at < sample.size; at++) {
		struct tc_chunk chunk;
		size_t offset = chunk_at(&sample, at, &chunk);
		uint32_t size = chunk.size;
		struct tc_trace *trace;

		sample.bytes[at] ^= 1 + below(255);
		memcpy(&chunk, sample.bytes + offset, sizeof(chunk));
		chunk.size = size;
		reseal(&sample, offset, &chunk);
		trace = open_prefix(&sample, ALL);
		if (trace)
			assert_true(read_blocks(trace, NULL) <= sample.nr_blocks);
		noticed += !trace || tc_trace_nr_problems(trace);
		tc_trace_close(trace);
		memcpy(sample.bytes, original, sample.size);
	}
	assert_int_not_equal(noticed, 0);
	free(original);
	free_sample(&sample);
}

static void later_formats_are_skipped_or_refused_by_name(void **state)
{
	struct sample sample = make_sample(3, 30, false);
	struct tc_chunk chunk;
	size_t offset = chunk_at(&sample, 0, &chunk);
	struct tc_trace *trace;

	(void)state;
	chunk.unpacked_size = TC_CHUNK_SIZE_MAX + 1;
	reseal(&sample, offset, &chunk);
	assert_null(open_prefix(&sample, ALL));
	assert_non_null(strstr(error.message, "limit of 8 MiB"));

	chunk.type = TC_FOURCC('N', 'E', 'X', 'T');
	reseal(&sample, offset, &chunk);
	assert_null(open_prefix(&sample, ALL));
	assert_non_null(strstr(error.message, "'NEXT'"));

	chunk.flags = 0;
	reseal(&sample, offset, &chunk);
	trace = open_prefix(&sample, ALL);
	assert_non_null(trace);
	assert_int_equal(read_blocks(trace, &sample), 3);
	assert_int_equal(tc_trace_nr_problems(trace), 0);
	tc_trace_close(trace);

	sample.bytes[offsetof(struct tc_file_header, version)]++;
	assert_null(open_prefix(&sample, ALL));
	assert_non_null(strstr(error.message, "upgrade"));
	free_sample(&sample);
}

static void many_rings_do_not_pile_up_in_the_writer(void **state)
{
	const uint32_t nr_rings = 5000;
	uint64_t *block = random_block(1, 512);
	int fd = memfd_create("trace", 0);
	struct tc_trace_writer *writer = start(fd, nr_rings);
	off_t before = lseek(fd, 0, SEEK_CUR);
	struct tc_trace *trace;

	(void)state;
	for (uint32_t i = 0; i < nr_rings; i++)
		assert_int_equal(tc_trace_write_block(writer, i, (void *)block, &error), 0);
	assert_true(lseek(fd, 0, SEEK_CUR) > before);
	assert_int_equal(tc_trace_writer_finish(writer, &error), 0);
	tc_trace_writer_free(writer);
	assert_int_equal(tc_trace_open(&trace, fd, "t", &error), 0);
	assert_int_equal(read_blocks(trace, NULL), nr_rings);
	tc_trace_close(trace);
	free(block);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_words_come_back),
		cmocka_unit_test(tables_come_back),
		cmocka_unit_test(every_prefix_gives_its_whole_chunks),
		cmocka_unit_test(a_flipped_bit_costs_only_its_chunk),
		cmocka_unit_test(wrong_content_with_right_checksums_is_survived),
		cmocka_unit_test(later_formats_are_skipped_or_refused_by_name),
		cmocka_unit_test(many_rings_do_not_pile_up_in_the_writer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
