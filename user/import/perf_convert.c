// SPDX-License-Identifier: MIT
/* Writes perf's branch samples as a trace, with a ring for each thread. */
#include <stdlib.h>

#include "base/map.h"
#include "import/namer.h"
#include "import/perf.h"
#include "trace/encoder.h"

#define BLOCK_SIZE 16384
/* With more threads than this, all rings end and new ones begin, which bounds the memory. */
#define OPEN_RINGS_MAX 4096

struct thread {
	struct tc_encoder *encoder;
	struct conversion *conversion;
	uint64_t ns;
};

struct conversion {
	struct tc_import *import;
	struct tc_error *error;
	struct tc_namer *namer;
	struct tc_map threads;
	uint32_t mapped_pid; /* of the latest user mapping, for text that states no pids */
	uint64_t too_deep;
	int status;
};

static void finish_thread(void *value)
{
	struct thread *thread = value;
	const int ret = thread->encoder ? tc_encoder_finish(thread->encoder) : 0;

	thread->conversion->status = thread->conversion->status ?: ret;
	free(thread);
}

static int find_thread(struct thread **result, struct conversion *conversion,
		       const struct tc_sample *sample)
{
	const uint32_t pid = sample->pid || sample->comm ? sample->pid : conversion->mapped_pid;
	struct tc_trace_ring ring = { .kind = TC_RING_THREAD,
				      .image = TC_IMPORT_IMAGE,
				      .pid = pid,
				      .tid = sample->tid ?: pid };
	const uint64_t key = (uint64_t)ring.pid << 32 | ring.tid;
	struct thread *thread = tc_map_get(&conversion->threads, key);

	*result = thread;
	if (thread)
		return 0;
	if (conversion->threads.count == OPEN_RINGS_MAX)
		tc_map_clear(&conversion->threads, finish_thread);
	thread = calloc(1, sizeof(*thread));
	if (!thread || tc_map_put(&conversion->threads, key, thread)) {
		free(thread);
		return tc_fail_memory(conversion->error);
	}
	*result = thread;
	thread->conversion = conversion;
	snprintf(ring.comm, sizeof(ring.comm), "%s", sample->comm ?: "");
	return tc_encoder_open(&thread->encoder, conversion->import->writer, &ring, BLOCK_SIZE,
			       conversion->error);
}

static uint32_t side_of(const struct tc_sample *sample)
{
	return sample->nr_branches && (int64_t)sample->branches[0].to < 0 ? TRACECORE_SIDE_KERNEL :
									    TRACECORE_SIDE_USER;
}

static int write_sample(void *context, const struct tc_sample *sample)
{
	const struct tracecore_branches header = { .nr_branches = sample->nr_branches,
						   .nr_frames = sample->nr_frames,
						   .flags = sample->flags };
	struct conversion *conversion = context;
	struct thread *thread;
	const int ret = find_thread(&thread, conversion, sample);

	if (ret)
		return ret;
	conversion->too_deep += sample->nr_branches > TRACECORE_BRANCHES_MAX;
	if (sample->ns > thread->ns)
		thread->ns = sample->ns;
	tc_encoder_set_cpu(thread->encoder, sample->cpu);
	tc_encoder_branches(thread->encoder, thread->ns, side_of(sample), &header, sample->branches,
			    sample->frames);
	return tc_encoder_status(thread->encoder);
}

static int write_mapping(void *context, const struct tc_trace_mapping *mapping)
{
	struct conversion *conversion = context;

	if (mapping->pid != TC_PID_KERNEL)
		conversion->mapped_pid = mapping->pid;
	return tc_namer_add_mapping(conversion->namer, mapping, conversion->error);
}

static int convert(struct tc_import *import, tc_perf_reader *read_samples, struct tc_error *error)
{
	static const struct tc_trace_meta meta = { .source = "perf", .clock.hz = 1000000000 };
	struct conversion conversion = { .import = import, .error = error };
	const struct tc_sample_sink sink = { .context = &conversion,
					     .mapping = write_mapping,
					     .sample = write_sample };
	int ret = tc_trace_write_meta(import->writer, &meta, error);

	ret = ret ?: tc_namer_open(&conversion.namer, import->writer, error);
	if (ret)
		return ret;
	ret = read_samples(import, &sink, error);
	tc_map_clear(&conversion.threads, finish_thread);
	ret = ret ?: conversion.status;
	ret = ret ?: tc_namer_finish(conversion.namer, NULL, error);
	tc_namer_close(conversion.namer);
	if (conversion.too_deep)
		tc_import_problem(import, "samples cut to their newest %u branches: %" PRIu64,
				  TRACECORE_BRANCHES_MAX, conversion.too_deep);
	return ret;
}

int tc_perf_script_convert(struct tc_import *import, struct tc_error *error)
{
	return convert(import, tc_perf_script_read, error);
}

int tc_perf_data_convert(struct tc_import *import, struct tc_error *error)
{
	return convert(import, tc_perf_data_read, error);
}
