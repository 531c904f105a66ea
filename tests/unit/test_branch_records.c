// SPDX-License-Identifier: MIT
/* Snapshots from the encoder to each of their readers, and records that lie about their size. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#include "decode/ordered.h"
#include "decode/records.h"
#include "import/samples.h"
#include "trace/encoder.h"

/* Enough to pass the memory that ordering may use, and to fill several chunks of mappings. */
#define COUNT 6000

static struct tc_error error;
static char path[64];

struct snapshot {
	struct tracecore_branches header;
	struct tracecore_branch entries[TRACECORE_BRANCHES_MAX];
	uint64_t frames[TRACECORE_FRAMES_MAX];
};

static struct snapshot snapshot_of(uint32_t n)
{
	struct snapshot snapshot = { .header = { .nr_branches = n % (TRACECORE_BRANCHES_MAX + 1),
						 .nr_frames = n % (TRACECORE_FRAMES_MAX + 1) } };

	for (uint32_t i = 0; i < snapshot.header.nr_branches; i++)
		snapshot.entries[i] = (struct tracecore_branch){ n, ~(uint64_t)i, i, n % 4, 0 };
	/* As a record's last word, this reads as an enter. */
	for (uint32_t i = 0; i < snapshot.header.nr_frames; i++)
		snapshot.frames[i] = tracecore_record(TRACECORE_ENTER, n, i);
	return snapshot;
}

/* Snapshot n is at 10 n + 10, just after mapping n. The mappings are written backwards. */
static int write_trace(void **state)
{
	static struct tc_trace_mapping mappings[COUNT];
	const struct tc_trace_ring ring = {
		.kind = TC_RING_THREAD, .image = 1, .pid = 7, .tid = 8
	};
	const struct tc_trace_meta meta = { .clock.hz = 1000000000 };
	struct tc_trace_writer *writer;
	struct tc_encoder *encoder;
	FILE *file = tmpfile();

	assert_non_null(file);
	*state = file;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(file));
	assert_int_equal(tc_trace_writer_open(&writer, fileno(file), path, &error), 0);
	assert_int_equal(tc_trace_write_meta(writer, &meta, &error), 0);
	assert_int_equal(tc_encoder_open(&encoder, writer, &ring, 4096, &error), 0);
	for (uint32_t n = 0; n < COUNT; n++) {
		const struct snapshot snapshot = snapshot_of(n);

		mappings[COUNT - 1 - n] = (struct tc_trace_mapping){
			.pid = 7, .ns = 10ull * n + 5, .start = n, .path = "/app", .build_id = "ab"
		};
		tc_encoder_branches(encoder, 10ull * n + 10, TRACECORE_SIDE_USER, &snapshot.header,
				    snapshot.entries, snapshot.frames);
	}
	assert_int_equal(tc_encoder_finish(encoder), 0);
	assert_int_equal(tc_trace_write_mappings(writer, mappings, COUNT, &error), 0);
	assert_int_equal(tc_trace_writer_finish(writer, &error), 0);
	tc_trace_writer_free(writer);
	return 0;
}

static int remove_trace(void **state)
{
	return fclose(*state);
}

struct progress {
	uint32_t mappings, snapshots;
};

static int check_sample(void *context, const struct tc_sample *sample)
{
	struct progress *progress = context;
	const struct snapshot wanted = snapshot_of(progress->snapshots++);

	assert_int_equal(progress->mappings, progress->snapshots);
	assert_int_equal(sample->ns, 10ull * progress->snapshots);
	assert_int_equal(sample->tid, 8);
	assert_int_equal(sample->nr_branches, wanted.header.nr_branches);
	assert_int_equal(sample->nr_frames, wanted.header.nr_frames);
	assert_memory_equal(sample->branches, wanted.entries,
			    sample->nr_branches * sizeof(wanted.entries[0]));
	assert_memory_equal(sample->frames, wanted.frames, sample->nr_frames * sizeof(uint64_t));
	return 0;
}

static int check_mapping(void *context, const struct tc_trace_mapping *mapping)
{
	struct progress *progress = context;

	assert_int_equal(mapping->start, progress->mappings++);
	assert_string_equal(mapping->path, "/app");
	assert_string_equal(mapping->build_id, "ab");
	return 0;
}

static void samples_and_mappings_come_in_time_order(void **state)
{
	struct progress progress = { 0 };
	const struct tc_sample_sink sink = { &progress, check_mapping, check_sample, NULL };

	(void)state;
	assert_int_equal(tc_samples_read(path, NULL, &sink, &error), 0);
	assert_int_equal(progress.snapshots, COUNT);
}

static int check_item(void *context, const struct tc_item *item)
{
	const struct tc_branches *branches = &item->branches;
	struct progress *progress = context;

	assert_int_equal(item->kind, TC_ITEM_BRANCHES);
	progress->mappings++;
	return check_sample(progress, &(struct tc_sample){ .tid = branches->thread->tid,
							   .ns = branches->ts_ns,
							   .branches = branches->entries,
							   .frames = branches->frames,
							   .nr_branches = branches->nr_entries,
							   .nr_frames = branches->nr_frames });
}

static void snapshots_survive_ordering_through_a_file(void **state)
{
	struct progress progress = { 0 };
	struct tc_decoder *decoder;
	struct tc_ordered *ordered;
	struct tc_trace *trace;
	struct tc_sink sink;

	(void)state;
	assert_int_equal(tc_import_open(&trace, path, NULL, &error), 0);
	assert_int_equal(tc_decoder_open(&decoder, trace, &error), 0);
	assert_int_equal(tc_ordered_open(&ordered, &error), 0);
	sink = tc_ordered_sink(ordered);
	assert_int_equal(tc_decoder_run(decoder, 0, &sink, &error), 0);
	assert_int_equal(tc_ordered_replay(ordered, tc_decoder_thread(decoder, 0), check_item,
					   &progress),
			 0);
	assert_int_equal(progress.snapshots, COUNT);
	tc_ordered_close(ordered);
	tc_decoder_close(decoder);
	tc_trace_close(trace);
}

static size_t length_of(uint32_t words, uint16_t nr_branches, uint16_t nr_frames)
{
	const struct tracecore_branches header = { nr_branches, nr_frames, 0, 0 };
	__u64 record[1 + TRACECORE_PAYLOAD_WORDS_MAX] = { tracecore_extended(TRACECORE_BRANCHES,
									     words, 0, 0) };

	memcpy(record + 1, &header, sizeof(header));
	return tc_record_length(record, record + 1 + words);
}

static void a_snapshot_must_fit_its_record_and_the_limits(void **state)
{
	(void)state;
	assert_int_equal(length_of(0, 0, 0), 0);
	assert_int_equal(length_of(1, 0, 0), 2);
	assert_int_equal(length_of(8, 2, 1), 9);
	assert_int_equal(length_of(7, 2, 1), 0);
	assert_int_equal(length_of(511, 128, 96), 512);
	assert_int_equal(length_of(511, 129, 0), 0);
	assert_int_equal(length_of(511, 0, 97), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_and_mappings_come_in_time_order),
		cmocka_unit_test(snapshots_survive_ordering_through_a_file),
		cmocka_unit_test(a_snapshot_must_fit_its_record_and_the_limits),
	};

	return cmocka_run_group_tests(tests, write_trace, remove_trace);
}
