// SPDX-License-Identifier: MIT
/* Finds a log's buffers, which XRay stores in no useful order, and sorts them by thread and time. */
#include "import/xray.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/order.h"

#define VERSION 5
#define TYPE_FLIGHT_RECORDER 1
#define FLAG_CONSTANT_TSC (1u << 0)
#define FLAG_NONSTOP_TSC (1u << 1)
#define BUFFERS_MAX (4u << 20)

struct file_header {
	uint16_t version, type;
	uint32_t flags;
	uint64_t hz;
	uint64_t buffer_size;
	uint64_t unused;
};

/* The records that start a buffer. One that never got an event lacks the last. */
struct opening {
	uint8_t extents[TC_XRAY_METADATA_SIZE], thread[TC_XRAY_METADATA_SIZE];
	uint8_t wall_time[TC_XRAY_METADATA_SIZE], process[TC_XRAY_METADATA_SIZE];
	uint8_t cpu[TC_XRAY_METADATA_SIZE];
};

struct log {
	struct tc_import *import;
	struct file_header header;
	TC_ARRAY(struct tc_xray_buffer) buffers;
	uint32_t holes;
};

/* There is no magic number: a log starts with a small version and type, and a TSC's rate. */
bool tc_xray_recognise(const void *start, size_t size)
{
	const uint8_t *bytes = start;
	uint64_t version, hz;

	if (size < offsetof(struct file_header, buffer_size))
		return false;
	version = tc_xray_field(bytes, 2);
	hz = tc_xray_field(bytes + offsetof(struct file_header, hz), 8);
	return version && version < 16 && tc_xray_field(bytes + 2, 2) <= TYPE_FLIGHT_RECORDER &&
	       hz >= 1000000 && hz <= 100000000000;
}

static int read_header(struct log *log, struct tc_error *error)
{
	const char *path = log->import->path;

	if (fread(&log->header, sizeof(log->header), 1, log->import->file) != 1)
		return tc_fail(error, -ENODATA, "%s is cut short: it ends inside its header", path);
	if (log->header.type != TYPE_FLIGHT_RECORDER)
		return tc_fail(error, -ENOTSUP,
			       "%s is an XRay basic-mode log; record it with xray_mode=xray-fdr",
			       path);
	if (log->header.version != VERSION)
		return tc_fail(error, -ENOTSUP,
			       "%s is an XRay log of version %u; only version %u can be read", path,
			       log->header.version, VERSION);
	return 0;
}

/* Whether a buffer starts at @offset. If it holds no records, its start is not below its end. */
static bool read_opening(struct log *log, uint64_t offset, struct tc_xray_buffer *buffer)
{
	struct opening opening = { 0 };
	uint64_t size;

	if (fseeko(log->import->file, (off_t)offset, SEEK_SET) ||
	    fread(&opening, 1, sizeof(opening), log->import->file) < offsetof(struct opening, cpu))
		return false;
	size = tc_xray_field(opening.extents + 1, 8);
	if (opening.extents[0] != TC_XRAY_EXTENTS || opening.thread[0] != TC_XRAY_THREAD ||
	    opening.wall_time[0] != TC_XRAY_WALL_TIME || opening.process[0] != TC_XRAY_PROCESS ||
	    size > log->header.buffer_size || size > INT64_MAX)
		return false;
	*buffer = (struct tc_xray_buffer){
		.start = offset + sizeof(opening),
		.end = offset + sizeof(opening.extents) + size,
		.tsc = tc_xray_field(opening.cpu + 3, 8),
		.mono_ns = tc_xray_field(opening.wall_time + 1, 8) * 1000000000 +
			   tc_xray_field(opening.wall_time + 9, 4) * 1000,
		.pid = tc_xray_field(opening.process + 1, 4),
		.tid = tc_xray_field(opening.thread + 1, 4),
		.cpu = tc_xray_field(opening.cpu + 1, 2),
		.holes_before = log->holes,
	};
	return buffer->end <= buffer->start || opening.cpu[0] == TC_XRAY_CPU;
}

/* Returns the offset of the first buffer after @offset, or the file's size. */
static uint64_t find_opening(struct log *log, uint64_t offset)
{
	struct tc_xray_buffer buffer;

	do {
		int byte;

		if (fseeko(log->import->file, (off_t)++offset, SEEK_SET))
			return log->import->size;
		while ((byte = getc_unlocked(log->import->file)) != TC_XRAY_EXTENTS) {
			if (byte == EOF)
				return log->import->size;
			offset++;
		}
	} while (!read_opening(log, offset, &buffer));
	return offset;
}

static int find_buffers(struct log *log, struct tc_error *error)
{
	struct tc_import *import = log->import;
	uint64_t offset = sizeof(log->header);

	while (offset < import->size) {
		struct tc_xray_buffer buffer;

		if (!read_opening(log, offset, &buffer)) {
			uint64_t next = find_opening(log, offset);

			tc_import_problem(import,
					  "bytes %" PRIu64 " to %" PRIu64
					  " are damaged or cut short, and were skipped",
					  offset, next);
			log->holes++;
			offset = next;
			continue;
		}
		offset = buffer.end;
		if (buffer.end > import->size) {
			tc_import_problem(import, "the log is cut short, in a buffer of thread %u",
					  buffer.tid);
			log->holes++;
			buffer.end = import->size;
			buffer.cut = true;
		}
		if (log->buffers.count == BUFFERS_MAX)
			return tc_fail(error, -E2BIG, "%s is over the limit of %u buffers",
				       import->path, BUFFERS_MAX);
		if (buffer.start < buffer.end && tc_array_push(&log->buffers, buffer))
			return tc_fail_memory(error);
	}
	return 0;
}

static uint64_t thread_of(const struct tc_xray_buffer *buffer)
{
	return (uint64_t)buffer->pid << 32 | buffer->tid;
}

static int compare_buffers(const void *a, const void *b)
{
	const struct tc_xray_buffer *left = a, *right = b;

	return TC_ORDER(thread_of(left), thread_of(right)) ?:
		       TC_ORDER(left->tsc, right->tsc)	   ?:
							     TC_ORDER(left->start, right->start);
}

static int write_meta(struct log *log, struct tc_error *error)
{
	const uint32_t stable = FLAG_CONSTANT_TSC | FLAG_NONSTOP_TSC;
	struct tc_trace_meta meta = { .source = "xray",
				      .clock.hz = log->header.hz,
				      .tsc_unstable = (log->header.flags & stable) != stable };

	for (size_t i = 0; i < log->buffers.count; i++) {
		const struct tc_xray_buffer *buffer = &log->buffers.items[i];

		if (!i || buffer->tsc < meta.clock.tsc) {
			meta.clock.tsc = buffer->tsc;
			meta.clock.mono_ns = buffer->mono_ns;
		}
	}
	return tc_trace_write_meta(log->import->writer, &meta, error);
}

/* XRay hands buffers out round the file, so one that is missing lay between its neighbours. */
static bool hole_between(const struct log *log, const struct tc_xray_buffer *earlier,
			 const struct tc_xray_buffer *later)
{
	if (earlier->start < later->start)
		return earlier->holes_before != later->holes_before;
	return later->holes_before || earlier->holes_before != log->holes;
}

static int convert_threads(struct log *log, uint32_t *highest_id, struct tc_error *error)
{
	struct tc_xray_buffer *buffers = log->buffers.items;
	size_t count = log->buffers.count;
	int ret = 0;

	if (count)
		qsort(buffers, count, sizeof(*buffers), compare_buffers);
	for (size_t first = 0, end = 1; first < count && !ret; first = end++) {
		for (; end < count && thread_of(&buffers[end]) == thread_of(&buffers[first]); end++)
			buffers[end].after_loss = hole_between(log, &buffers[end - 1],
							       &buffers[end]);
		ret = tc_xray_convert_thread(log->import, buffers + first, end - first, highest_id,
					     error);
	}
	return ret;
}

static int convert(struct log *log, struct tc_error *error)
{
	struct tc_import *import = log->import;
	uint32_t highest_id = 0;
	int ret, named;

	ret = read_header(log, error) ?: find_buffers(log, error) ?: write_meta(log, error);
	if (ret)
		return ret;
	named = import->options->binary ? tc_xray_write_names(import, error) : 0;
	if (named < 0)
		return named;
	ret = convert_threads(log, &highest_id, error);
	if (named && highest_id > (uint32_t)named)
		tc_import_problem(
			import,
			"the log uses function #%u, but the binary has only %d; its names may be another program's",
			highest_id, named);
	return ret;
}

int tc_xray_convert(struct tc_import *import, struct tc_error *error)
{
	struct log log = { .import = import };
	int ret = convert(&log, error);

	free(log.buffers.items);
	return ret;
}
