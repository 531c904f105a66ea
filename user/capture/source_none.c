// SPDX-License-Identifier: MIT
/* The source that leaves the kernel alone. It records marks, each as a thread's only block. */
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "capture/clock.h"
#include "capture/dump.h"
#include "capture/source.h"
#include "capture/stream_tap.h"

/* Marks use no function ids, so their threads can share an image. */
#define MARK_IMAGE 1

struct stored_mark {
	STAILQ_ENTRY(stored_mark) link;
	size_t size;
	struct tc_trace_ring ring;
	struct tracecore_block block;
	uint64_t record;
	char text[];
};

struct none_source {
	struct tc_source source;
	struct tc_capture_status status;
	struct tc_clock clock;
	char *command;
	STAILQ_HEAD(, stored_mark) marks; /* oldest first */
	uint64_t bytes;
	uint64_t last_mark_ns;
	struct stored_mark *unstreamed; /* the oldest that a stream lacks, or NULL */
	uint64_t nr_unstreamed_lost;
};

static struct none_source *to_none(struct tc_source *source)
{
	return (struct none_source *)source;
}

static int none_status(struct tc_source *source, struct tc_capture_status *status,
		       struct tc_error *error)
{
	const struct none_source *none = to_none(source);

	(void)error;
	*status = none->status;
	status->needs_keeper = status->state == TC_CAPTURE_RECORDING || none->bytes;
	return 0;
}

static int none_stop(struct tc_source *source, struct tc_error *error)
{
	struct none_source *none = to_none(source);

	if (none->status.state != TC_CAPTURE_RECORDING)
		return tc_source_fail_idle(error);
	none->status.state = TC_CAPTURE_STOPPED;
	return 0;
}

static struct stored_mark *encode_mark(const struct tc_source_mark *mark)
{
	const size_t words = (mark->length + 7) / 8;
	const size_t size = sizeof(struct stored_mark) + 8 * words;
	struct stored_mark *stored = calloc(1, size);
	struct tc_clock now = { 0 };

	if (!stored)
		return NULL;
	tc_clock_sample(&now);
	stored->size = size;
	stored->ring.kind = TC_RING_THREAD;
	stored->ring.image = MARK_IMAGE;
	stored->ring.pid = mark->pid;
	stored->ring.tid = mark->pid;
	memcpy(stored->ring.comm, mark->comm, sizeof(mark->comm));
	stored->block = (struct tracecore_block){
		.magic = TRACECORE_BLOCK_MAGIC,
		.version = TRACECORE_FORMAT_VERSION,
		.seq = 1,
		.state = TRACECORE_HEADER_WORDS + 1 + words,
		.tsc = now.tsc,
		.mono_ns = now.mono_ns,
		.owner = mark->pid,
		.cpu = mark->cpu,
	};
	stored->record = tracecore_extended(TRACECORE_MARK, words, TRACECORE_SIDE_USER, now.tsc);
	memcpy(stored->text, mark->text, mark->length);
	return stored;
}

/* The next mark takes over the count of those that are gone. */
static void overwrite_oldest(struct none_source *none)
{
	struct stored_mark *oldest = STAILQ_FIRST(&none->marks);
	struct stored_mark *next = STAILQ_NEXT(oldest, link);

	next->block.seq = oldest->block.seq + 1;
	next->block.written_before = oldest->block.written_before + 1;
	none->bytes -= oldest->size;
	if (none->unstreamed == oldest) {
		none->unstreamed = next;
		none->nr_unstreamed_lost++;
	}
	STAILQ_REMOVE_HEAD(&none->marks, link);
	free(oldest);
}

static int none_mark(struct tc_source *source, const struct tc_source_mark *mark,
		     struct tc_error *error)
{
	struct none_source *none = to_none(source);
	struct stored_mark *stored;

	if (none->status.state != TC_CAPTURE_RECORDING)
		return tc_source_fail_idle(error);
	stored = encode_mark(mark);
	if (!stored)
		return tc_fail_memory(error);
	STAILQ_INSERT_TAIL(&none->marks, stored, link);
	none->unstreamed = none->unstreamed ?: stored;
	none->bytes += stored->size;
	none->last_mark_ns = stored->block.mono_ns;
	while (none->bytes > none->status.ring_bytes && STAILQ_FIRST(&none->marks) != stored)
		overwrite_oldest(none);
	return 0;
}

int tc_none_write_marks(struct tc_source *source, struct tc_trace_writer *writer, uint64_t from_ns,
			struct tc_error *error)
{
	const struct none_source *none = to_none(source);
	const struct stored_mark *mark;
	int result = 0;

	for (mark = STAILQ_FIRST(&none->marks); mark && !result; mark = STAILQ_NEXT(mark, link)) {
		if (mark->block.mono_ns < from_ns)
			continue;
		result = tc_trace_write_ring(writer, &mark->ring, error);
		if (result >= 0)
			result = tc_trace_write_block(writer, result, &mark->block, error);
	}
	return result;
}

static int none_dump(struct tc_source *source, struct tc_trace_writer *writer,
		     const struct tc_dump_request *request, struct tc_error *error)
{
	const struct none_source *none = to_none(source);
	struct tc_dump dump = {
		.meta.source = tc_source_name(TC_SOURCE_NONE),
		.meta.command = none->command,
		.meta.clock = none->clock,
		.meta.threshold_ns = none->status.threshold_ns,
		.recording = none->status.state == TC_CAPTURE_RECORDING,
		.request = *request,
	};
	const uint64_t end_ns = dump.recording ? tc_clock_mono_ns() : none->last_mark_ns;

	return tc_dump_write_meta(&dump, end_ns, writer, error) ?:
		       tc_none_write_marks(source, writer, dump.meta.from_ns, error);
}

static void none_stream(struct tc_source *source, struct tc_round *round)
{
	struct none_source *none = to_none(source);
	struct stored_mark *mark = none->unstreamed;

	while (mark &&
	       tc_tap_lone_block(round, &mark->ring, &mark->block, none->nr_unstreamed_lost)) {
		none->nr_unstreamed_lost = 0;
		mark = STAILQ_NEXT(mark, link);
	}
	none->unstreamed = mark;
}

static void none_release(struct tc_source *source)
{
	struct none_source *none = to_none(source);

	for (struct stored_mark *mark = STAILQ_FIRST(&none->marks), *next; mark; mark = next) {
		next = STAILQ_NEXT(mark, link);
		free(mark);
	}
	free(none->command);
	free(none);
}

static const struct tc_source_ops none_ops = {
	.status = none_status,
	.stop = none_stop,
	.mark = none_mark,
	.dump = none_dump,
	.stream = none_stream,
	.release = none_release,
};

static int check_options(const struct tc_capture_options *options, struct tc_error *error)
{
	if (options->kernel_globs.count)
		return tc_fail(error, -EINVAL,
			       "--kernel-fn needs the kernel, which source 'none' leaves alone; "
			       "use --source module or bpf");
	if (options->cgroup) {
		const int fd = tc_capture_open_cgroup(options->cgroup, error);

		if (fd < 0)
			return fd;
		close(fd);
	}
	if (options->events_chosen && options->events)
		tc_capture_warn(options, "source 'none' records no kernel events; "
					 "use --source module or bpf for those of --events");
	return 0;
}

int tc_none_start(struct tc_source **source, const struct tc_capture_options *options,
		  struct tc_error *error)
{
	struct none_source *none;
	uint64_t ring_bytes;
	int result = tc_capture_ring_bytes(options, 1, 1, &ring_bytes, error);

	if (!result)
		result = check_options(options, error);
	if (result)
		return result;
	none = calloc(1, sizeof(*none));
	if (!none)
		return tc_fail_memory(error);
	none->command = strdup(options->command ?: "");
	if (!none->command) {
		free(none);
		return tc_fail_memory(error);
	}
	STAILQ_INIT(&none->marks);
	tc_clock_calibrate(&none->clock);
	none->source.ops = &none_ops;
	none->status = (struct tc_capture_status){
		.state = TC_CAPTURE_RECORDING,
		.source = TC_SOURCE_NONE,
		.starter_pid = getpid(),
		.threshold_ns = options->threshold_ns,
		.ring_bytes = ring_bytes,
		.started_ns = none->clock.mono_ns,
		.clock = none->clock,
	};
	*source = &none->source;
	return 0;
}
