// SPDX-License-Identifier: MIT
/* Writes a known stream of packets in the pieces that perf would, and reads it back. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "import/perf_file.h"
#include "import/pt/capture.h"

#define BLOCK_SIZE 251
#define NR_BLOCKS 40
#define STREAM_SIZE ((size_t)BLOCK_SIZE * NR_BLOCKS)
#define FIRST_TSC 1000
#define PID 70
#define TID 71
#define CPU 2
#define PMU 9
#define SEEDS 50

#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((const uint64_t[]){ __VA_ARGS__ })
#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))
#define TRAILER(tid, ns) PAIR(PID, tid), ns, CPU

static uint8_t stream[STREAM_SIZE];
static struct tc_import import;
static struct tc_pt_capture *capture;

static int make_stream(void **state)
{
	(void)state;
	for (size_t i = 0; i < NR_BLOCKS; i++) {
		uint8_t *block = stream + i * BLOCK_SIZE;
		const uint64_t tsc = FIRST_TSC + i;

		for (size_t j = 0; j < 16; j++)
			block[j] = j % 2 ? 0x82 : 0x02;
		block[16] = 0x19;
		memcpy(block + 17, &tsc, 7);
		block[24] = 0x02;
		block[25] = 0x23;
		/* Short TNTs, and PADs that look like perf's own padding. */
		for (size_t j = 26; j < BLOCK_SIZE; j++)
			block[j] = random() % 3 ? 4 + 2 * (random() % 126) : 0;
	}
	return 0;
}

static void put(uint32_t type, uint16_t misc, const void *body, size_t size)
{
	const struct perf_event_header header = { type, misc, sizeof(header) + size };

	fwrite(&header, sizeof(header), 1, import.file);
	fwrite(body, size, 1, import.file);
}

/* In the form that perf writes to a pipe. A tick is a nanosecond. */
static void begin(bool snapshots, bool per_cpu)
{
	static const struct tc_import_options options;
	const struct perf_event_attr attr = {
		.type = PMU,
		.size = sizeof(attr),
		.config = 0x300e601,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | (per_cpu ? PERF_SAMPLE_CPU : 0),
		.sample_id_all = 1,
	};

	import = (struct tc_import){ .file = fdopen(memfd_create("perf.data", 0), "w+"),
				     .path = "perf.data",
				     .options = &options };
	assert_non_null(import.file);
	fwrite("PERFILE2\x10\0\0\0\0\0\0", 16, 1, import.file);
	put(TC_PERF_ATTR, 0, &attr, sizeof(attr));
	put(TC_PERF_AUXTRACE_INFO, 0,
	    WORDS(1, PMU, 4, 16, 0, 1, 0x400, 0x800, 3, snapshots, per_cpu, 0x200, 0x3c000, 100, 2,
		  2, 12, 0));
}

static void put_piece(uint32_t cpu, size_t start, size_t end)
{
	static const uint8_t zeros[8];
	const size_t padding = -(end - start) % 8;

	put(TC_PERF_AUXTRACE, 0, WORDS(end - start + padding, start, 0, PAIR(0, TID), cpu));
	fwrite(stream + start, 1, end - start, import.file);
	fwrite(zeros, 1, padding, import.file);
}

static void read_back(void)
{
	struct tc_error error;

	assert_int_equal(fseek(import.file, 0, SEEK_SET), 0);
	assert_true(tc_pt_recognise(&import));
	tc_pt_capture_close(capture);
	if (tc_pt_capture_open(&capture, &import, &error))
		fail_msg("%s", error.message);
	fclose(import.file);
}

static int release(void **state)
{
	(void)state;
	tc_pt_capture_close(capture);
	return 0;
}

static void assert_buffer(size_t index, size_t start, size_t end, bool after_loss)
{
	const struct tc_pt_buffer *buffer = &capture->buffers.items[index];

	assert_in_range(buffer->size, end - start, end - start + 7);
	assert_memory_equal(buffer->data, stream + start, end - start);
	assert_int_equal(buffer->after_loss, after_loss);
}

static size_t advance(size_t at, size_t most)
{
	at += 1 + random() % most;
	return at < STREAM_SIZE ? at : STREAM_SIZE;
}

static void pieces_join_without_their_padding(void **state)
{
	(void)state;
	for (unsigned int seed = 0; seed < SEEDS; seed++) {
		srandom(seed);
		begin(false, true);
		for (size_t start = 0, end; start < STREAM_SIZE; start = end) {
			end = advance(start, 600);
			put_piece(CPU, start, end);
			put_piece(0, start, end);
		}
		read_back();
		assert_int_equal(capture->buffers.count, 2);
		assert_buffer(0, 0, STREAM_SIZE, false);
		assert_buffer(1, 0, STREAM_SIZE, false);
		assert_int_equal(capture->blocks.count, 2 * NR_BLOCKS);
		for (size_t i = 0; i < capture->blocks.count; i++) {
			assert_int_equal(capture->blocks.items[i].offset,
					 i % NR_BLOCKS * BLOCK_SIZE);
			assert_int_equal(capture->blocks.items[i].tsc, FIRST_TSC + i % NR_BLOCKS);
		}
	}
}

static void snapshots_give_what_they_share_once(void **state)
{
	const size_t area = 4 * (size_t)BLOCK_SIZE;

	(void)state;
	for (unsigned int seed = 0; seed < SEEDS; seed++) {
		srandom(seed);
		begin(true, true);
		for (size_t end = BLOCK_SIZE; end < STREAM_SIZE;) {
			end = advance(end, area - BLOCK_SIZE - 32);
			for (long copies = 1 + random() % 2; copies; copies--)
				put_piece(CPU, end > area ? end - area : 0, end);
		}
		read_back();
		assert_int_equal(capture->buffers.count, 1);
		assert_buffer(0, 0, STREAM_SIZE, false);
	}
	begin(true, true);
	put_piece(CPU, 0, 1000);
	put_piece(CPU, 3000, 4000);
	read_back();
	assert_int_equal(capture->buffers.count, 2);
	assert_buffer(1, 3000, 4000, true);
}

static void a_hole_or_a_full_area_starts_a_new_buffer(void **state)
{
	(void)state;
	begin(false, true);
	put(PERF_RECORD_AUX, 0, WORDS(0, 1001, PERF_AUX_FLAG_TRUNCATED, TRAILER(TID, 5)));
	put(PERF_RECORD_AUX, 0, WORDS(1001, 499, 0, TRAILER(TID, 6)));
	put(PERF_RECORD_AUX, 0, WORDS(1500, 500, PERF_AUX_FLAG_TRUNCATED, TRAILER(TID, 7)));
	put_piece(CPU, 0, 1001);
	put_piece(CPU, 1001, 3000);
	put_piece(CPU, 5000, 6000);
	read_back();
	assert_int_equal(capture->buffers.count, 4);
	assert_buffer(0, 0, 1001, false);
	assert_buffer(1, 1001, 2000, true);
	assert_buffer(2, 2000, 3000, true);
	assert_buffer(3, 5000, 6000, true);
}

static void a_thread_keeps_its_packets_and_the_file_its_configuration(void **state)
{
	(void)state;
	begin(false, false);
	put(PERF_RECORD_COMM, 0, WORDS(PAIR(PID, TID), 'w', PAIR(PID, TID), 5));
	put_piece(TC_PT_NONE, 0, STREAM_SIZE);
	read_back();
	assert_int_equal(capture->threads.count, 1);
	assert_int_equal(capture->threads.items[0].pid, PID);
	assert_string_equal(capture->threads.items[0].comm, "w");
	assert_int_equal(capture->buffers.items[0].thread, 0);
	assert_int_equal(capture->buffers.items[0].cpu, TC_PT_NONE);
	assert_int_equal(capture->config.mtc_freq, 3);
	assert_int_equal(capture->config.cpuid_0x15_ebx, 100);
	assert_int_equal(capture->config.cpuid_0x15_eax, 2);
	assert_int_equal(capture->config.nom_freq, 12);
}

static void missing_switches_leave_the_widest_bounds(void **state)
{
	const uint16_t out = PERF_RECORD_MISC_SWITCH_OUT;
	static const uint64_t expected[][5] = {
		{ 1, 0, 10, false, true },  { 2, 20, 30, true, true }, { 3, 31, 40, false, true },
		{ 4, 50, 59, true, false }, { 5, 60, 70, true, true }, { 6, 80, UINT64_MAX, true },
	};

	(void)state;
	begin(false, true);
	put(PERF_RECORD_SWITCH, out, WORDS(TRAILER(1, 10)));
	put(PERF_RECORD_ITRACE_START, 0, WORDS(PAIR(PID, 2), TRAILER(2, 20)));
	put(PERF_RECORD_SWITCH, 0, WORDS(TRAILER(2, 21)));
	put(PERF_RECORD_SWITCH, out, WORDS(TRAILER(2, 30)));
	put(PERF_RECORD_SWITCH, out, WORDS(TRAILER(3, 40)));
	put(PERF_RECORD_SWITCH, 0, WORDS(TRAILER(4, 50)));
	put(PERF_RECORD_SWITCH, 0, WORDS(TRAILER(5, 60)));
	put(PERF_RECORD_SWITCH, out, WORDS(TRAILER(UINT32_MAX, 70)));
	put(PERF_RECORD_SWITCH, 0, WORDS(TRAILER(6, 80)));
	read_back();
	assert_int_equal(capture->executions.count, TC_ARRAY_SIZE(expected));
	for (size_t i = 0; i < TC_ARRAY_SIZE(expected); i++) {
		const struct tc_pt_execution *found = &capture->executions.items[i];
		const uint64_t row[] = { capture->threads.items[found->thread].tid, found->start,
					 found->end, found->has_start, found->has_end };

		assert_memory_equal(row, expected[i], sizeof(row));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pieces_join_without_their_padding),
		cmocka_unit_test(snapshots_give_what_they_share_once),
		cmocka_unit_test(a_hole_or_a_full_area_starts_a_new_buffer),
		cmocka_unit_test(a_thread_keeps_its_packets_and_the_file_its_configuration),
		cmocka_unit_test(missing_switches_leave_the_widest_bounds),
	};

	return cmocka_run_group_tests(tests, make_stream, release);
}
