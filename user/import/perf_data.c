// SPDX-License-Identifier: MIT
/* The branch stacks and call chains in a perf.data's samples. */
#include <stdlib.h>

#include "import/perf.h"
#include "import/perf_tasks.h"

struct reader {
	struct tc_perf_tasks tasks;
	uint64_t samples, malformed, too_deep, lost;
	uint64_t frames[TC_PERF_DEPTH_MAX];
	struct tracecore_branch branches[TC_PERF_DEPTH_MAX];
};

static void skip_counts(struct tc_perf_bytes *body, uint64_t format)
{
	const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	const size_t words = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	const uint64_t events = format & PERF_FORMAT_GROUP ? tc_perf_number(body, 8) : 1;

	tc_perf_take(body, __builtin_popcountll(format & times), 8);
	tc_perf_take(body, events, 8 * words);
}

static uint32_t take_frames(struct tc_perf_bytes *body, uint64_t *frames)
{
	uint32_t count = 0;

	for (uint64_t left = tc_perf_number(body, 8); left && !body->overrun; left--) {
		const uint64_t address = tc_perf_number(body, 8);

		/* The highest values only say whose frames follow: the kernel's or the user's. */
		if (address < PERF_CONTEXT_MAX && count < TC_PERF_DEPTH_MAX)
			frames[count++] = address;
	}
	return count;
}

static uint32_t take_branches(struct reader *reader, struct tc_perf_bytes *body, uint64_t type)
{
	uint64_t count = tc_perf_number(body, 8);
	struct perf_branch_entry entry;
	const uint8_t *entries;

	if (type & PERF_SAMPLE_BRANCH_HW_INDEX)
		tc_perf_take(body, 1, 8);
	entries = tc_perf_take(body, count, sizeof(entry));
	if (!entries)
		return 0;
	if (count > TC_PERF_DEPTH_MAX) {
		count = TC_PERF_DEPTH_MAX;
		reader->too_deep++;
	}
	for (size_t i = 0; i < count; i++) {
		memcpy(&entry, entries + i * sizeof(entry), sizeof(entry));
		reader->branches[i] = (struct tracecore_branch){
			.from = entry.from,
			.to = entry.to,
			.cycles = entry.cycles,
			.flags = (entry.mispred ? TRACECORE_BRANCH_MISPREDICTED : 0) |
				 (entry.predicted ? TRACECORE_BRANCH_PREDICTED : 0) |
				 (entry.in_tx ? TRACECORE_BRANCH_IN_TRANSACTION : 0) |
				 (entry.abort ? TRACECORE_BRANCH_ABORT : 0),
		};
	}
	return count;
}

/* What follows the branches, such as their counters, registers and weights, is of no use here. */
static int take_sample(struct reader *reader, const struct tc_perf_record *record)
{
	const struct tc_sample_sink *sink = reader->tasks.sink;
	const struct perf_event_attr *attr = record->attr;
	struct tc_perf_bytes body = record->body;
	struct tc_sample sample = {
		.pid = record->pid,
		.tid = record->tid,
		.cpu = record->cpu,
		.ns = record->time,
		.count = 1,
		.comm = tc_perf_tasks_comm(&reader->tasks, record->tid),
		.branches = reader->branches,
		.frames = reader->frames,
	};

	if (!(attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
		return 0;
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		sample.flags = TRACECORE_BRANCHES_CALL_STACK;
	if (attr->sample_type & PERF_SAMPLE_READ)
		skip_counts(&body, attr->read_format);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		sample.nr_frames = take_frames(&body, reader->frames);
	if (attr->sample_type & PERF_SAMPLE_RAW)
		tc_perf_take(&body, 1, tc_perf_number(&body, 4));
	sample.nr_branches = take_branches(reader, &body, attr->branch_sample_type);
	reader->malformed += body.overrun;
	if (!sample.nr_branches)
		return 0;
	reader->samples++;
	return sink->sample ? sink->sample(sink->context, &sample) : 0;
}

static int take_record(void *context, const struct tc_perf_record *record)
{
	struct tc_perf_bytes body = record->body;
	struct reader *reader = context;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return take_sample(reader, record);
	case PERF_RECORD_LOST:
		tc_perf_take(&body, 1, 8); /* the event's id */
		reader->lost += tc_perf_number(&body, 8);
		return 0;
	case PERF_RECORD_LOST_SAMPLES:
		/* Those without a time are perf's own totals of the records above. */
		if (record->time)
			reader->lost += tc_perf_number(&body, 8);
		return 0;
	default:
		return tc_perf_tasks_take(&reader->tasks, record);
	}
}

static bool asks_for_branches(const struct tc_perf_file *file)
{
	for (size_t i = 0; i < tc_perf_nr_attrs(file); i++)
		if (tc_perf_attr(file, i)->sample_type & PERF_SAMPLE_BRANCH_STACK)
			return true;
	return false;
}

static int conclude(const struct reader *reader, const struct tc_perf_file *file,
		    struct tc_import *import, struct tc_error *error)
{
	const uint64_t malformed = reader->malformed + reader->tasks.malformed;

	if (tc_perf_nr_attrs(file) && !asks_for_branches(file))
		return tc_fail(error, -ENODATA,
			       "%s has no branch stacks; record them with `perf record -b`, "
			       "or without an LBR with `tracectl record --branches`",
			       import->path);
	if (malformed)
		tc_import_problem(import, "records skipped for bad contents: %" PRIu64, malformed);
	if (reader->lost)
		tc_import_problem(import, "records that perf lost while recording: %" PRIu64,
				  reader->lost);
	if (reader->too_deep)
		tc_import_problem(import, "samples cut to their newest %u branches: %" PRIu64,
				  TC_PERF_DEPTH_MAX, reader->too_deep);
	if (!reader->samples)
		return tc_fail(error, -ENODATA, "%s has no sample with branches; %s", import->path,
			       import->nr_problems ? import->problems[0] :
						     "record for longer, and without --threads");
	return 0;
}

int tc_perf_data_read(struct tc_import *import, const struct tc_sample_sink *sink,
		      struct tc_error *error)
{
	struct reader *reader = calloc(1, sizeof(*reader));
	struct tc_perf_file *file;
	int ret;

	if (!reader)
		return tc_fail_memory(error);
	reader->tasks = (struct tc_perf_tasks){ .sink = sink, .error = error };
	ret = tc_perf_open(&file, import, error);
	if (!ret) {
		ret = tc_perf_tasks_begin(&reader->tasks, file);
		ret = ret ?: tc_perf_each_in_order(file, take_record, reader, error);
		ret = ret ?: conclude(reader, file, import, error);
		tc_perf_close(file);
	}
	tc_perf_tasks_release(&reader->tasks);
	free(reader);
	return ret;
}
