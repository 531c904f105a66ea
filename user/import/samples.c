// SPDX-License-Identifier: MIT
#include "import/samples.h"

#include "base/array.h"
#include "decode/decode.h"
#include "import/perf.h"
#include "import/pt/branches.h"
#include "import/pt/capture.h"
#include "runtime/feedback/profile.h"
#include "trace/places.h"

struct replay {
	const struct tc_sample_sink *sink;
	const struct tc_trace_mapping *mappings;
	size_t nr_mappings, nr_delivered;
};

static int deliver_mappings(struct replay *replay, uint64_t until_ns)
{
	const struct tc_sample_sink *sink = replay->sink;
	int ret = 0;

	while (!ret && sink->mapping && replay->nr_delivered < replay->nr_mappings &&
	       replay->mappings[replay->nr_delivered].ns <= until_ns)
		ret = sink->mapping(sink->context, &replay->mappings[replay->nr_delivered++]);
	return ret;
}

static int deliver_sample(void *context, const struct tc_branches *branches)
{
	struct replay *replay = context;
	const struct tc_sample sample = {
		.pid = branches->thread->pid,
		.tid = branches->thread->tid,
		.cpu = branches->cpu,
		.flags = branches->flags & ~(TC_SAMPLE_EXACT_STACK | TC_SAMPLE_CONTINUES),
		.ns = branches->ts_ns,
		.count = 1,
		.branches = branches->entries,
		.frames = branches->frames,
		.nr_branches = branches->nr_entries,
		.nr_frames = branches->nr_frames,
	};

	return deliver_mappings(replay, sample.ns) ?:
		       replay->sink->sample(replay->sink->context, &sample);
}

static int replay_trace(struct tc_trace *trace, const struct tc_sample_sink *sink,
			struct tc_error *error)
{
	struct replay replay = { .sink = sink };
	const struct tc_sink decoded = { .context = &replay,
					 .branches = sink->sample ? deliver_sample : NULL };
	struct tc_decoder *decoder;
	int ret = tc_decoder_open(&decoder, trace, error);

	if (ret)
		return ret;
	replay.mappings = tc_trace_mappings(trace, &replay.nr_mappings);
	ret = tc_decoder_run(decoder, 0, &decoded, error) ?: deliver_mappings(&replay, UINT64_MAX);
	tc_decoder_close(decoder);
	for (size_t i = 0; !ret && sink->problem && i < tc_trace_nr_problems(trace); i++)
		sink->problem(sink->context, tc_trace_problem(trace, i));
	return ret;
}

static int read_trace(struct tc_import *import, const struct tc_sample_sink *sink,
		      struct tc_error *error)
{
	struct tc_trace *trace;
	int ret = tc_import_open_trace(&trace, import, error);

	if (ret)
		return ret;
	ret = replay_trace(trace, sink, error);
	tc_trace_close(trace);
	return ret;
}

/* The first that recognises the file's start reads it. import->file is at that start. */
static const struct sample_reader {
	bool (*recognise)(const void *start, size_t size);
	int (*read)(struct tc_import *import, const struct tc_sample_sink *sink,
		    struct tc_error *error);
} readers[] = {
	{ tc_trace_recognise, read_trace },
	{ tc_perf_data_recognise, tc_perf_data_read },
	{ tc_perf_script_recognise, tc_perf_script_read },
};

static int read_by_content(struct tc_import *import, const struct tc_sample_sink *sink,
			   struct tc_error *error)
{
	uint8_t start[TC_PERF_SNIFF_SIZE];
	const int size = tc_import_sniff(import, start, sizeof(start), error);

	if (size < 0)
		return size;
	if (tc_feedback_has_magic(start, size))
		return tc_fail(
			error, -EINVAL,
			"%s holds type feedback, not branch samples; 'tracectl feedback report' reads it",
			import->path);
	for (size_t i = 0; i < TC_ARRAY_SIZE(readers); i++)
		if (readers[i].recognise(start, (size_t)size))
			return readers[i].read(import, sink, error);
	return tc_fail(
		error, -EINVAL,
		"%s is not a trace, a perf.data or `perf script` text; `tracectl record --branches` writes samples",
		import->path);
}

int tc_samples_read(const char *path, const struct tc_import_options *options,
		    const struct tc_sample_sink *sink, struct tc_error *error)
{
	struct tc_import import;
	int ret = tc_import_begin(&import, path, options, error);

	if (ret)
		return ret;
	ret = tc_pt_recognise(&import) ? tc_pt_branches_read(&import, sink, error) :
					 read_by_content(&import, sink, error);
	for (size_t i = 0; !ret && sink->problem && i < import.nr_problems; i++)
		sink->problem(sink->context, import.problems[i]);
	fclose(import.file);
	return ret;
}
