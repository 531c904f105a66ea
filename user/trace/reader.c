// SPDX-License-Identifier: MIT
#include "trace/reader.h"

#include <json.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/internal.h"

#define PROBLEMS_MAX 20

bool tc_trace_recognise(const void *start, size_t size)
{
	size_t magic_size = strlen(TC_FILE_MAGIC);

	return size && !memcmp(start, TC_FILE_MAGIC, size < magic_size ? size : magic_size);
}

int tc_trace_check_file(int fd, const char *name, uint64_t *size, struct tc_error *error)
{
	struct stat status;

	if (fstat(fd, &status))
		return tc_fail_errno(error, "cannot read %s", name);
	if (S_ISDIR(status.st_mode))
		return tc_fail(error, -EISDIR, "%s is a directory; name a trace file", name);
	if (!S_ISREG(status.st_mode))
		return tc_fail(error, -ESPIPE,
			       "%s is a pipe or a device; save the trace to a regular file first",
			       name);
	if (!status.st_size)
		return tc_fail(error, -ENODATA, "%s is empty: no trace was written to it", name);
	*size = status.st_size;
	return 0;
}

static int check_header(struct tc_trace *trace, struct tc_error *error)
{
	struct tc_file_header header;
	ssize_t size = pread(trace->fd, &header, sizeof(header), 0);

	if (size < 0)
		return tc_fail_errno(error, "cannot read %s", trace->name);
	if (!tc_trace_recognise(&header, size))
		return tc_fail(error, -EINVAL, "%s is not a tracecore trace", trace->name);
	if ((size_t)size < sizeof(header))
		return tc_fail(error, -ENODATA, "%s is cut short: it ends inside its header",
			       trace->name);
	if (header.version > TC_FILE_VERSION)
		return tc_fail(
			error, -ENOTSUP,
			"%s has format version %u, newer than this release's %u; upgrade tracecore",
			trace->name, header.version, TC_FILE_VERSION);
	return 0;
}

static int load(struct tc_trace *trace, const char *name, struct tc_error *error)
{
	int ret;

	trace->name = strdup(name);
	trace->zstd = ZSTD_createDCtx();
	if (!trace->name || !trace->zstd)
		return tc_fail_memory(error);
	ret = tc_trace_check_file(trace->fd, name, &trace->size, error);
	if (ret)
		return ret;
	return check_header(trace, error) ?: tc_trace_scan(trace, error);
}

int tc_trace_open(struct tc_trace **result, int fd, const char *name, struct tc_error *error)
{
	struct tc_trace *trace = calloc(1, sizeof(*trace));
	int ret;

	if (!trace) {
		close(fd);
		return tc_fail_memory(error);
	}
	trace->fd = fd;
	ret = load(trace, name, error);
	if (ret) {
		tc_trace_close(trace);
		return ret;
	}
	*result = trace;
	return 0;
}

static void free_ring(void *value)
{
	struct tc_ring_index *index = value;

	free(index->chunks.items);
	free(index);
}

void tc_trace_close(struct tc_trace *trace)
{
	if (!trace)
		return;
	for (size_t i = 0; i < trace->problems.count; i++)
		free(trace->problems.items[i]);
	free(trace->problems.items);
	free(trace->muted.items);
	tc_places_free(trace);
	tc_names_free(trace);
	tc_map_clear(&trace->rings_by_number, free_ring);
	free(trace->rings.items);
	json_object_put(trace->meta_owner);
	free(trace->body.items);
	ZSTD_freeDCtx(trace->zstd);
	free(trace->name);
	close(trace->fd);
	free(trace);
}

uint64_t tc_trace_blocks_size(const struct tc_trace *trace)
{
	return trace->blocks_size;
}

const char *tc_trace_path(const struct tc_trace *trace)
{
	return trace->name;
}

const struct tc_trace_meta *tc_trace_meta(const struct tc_trace *trace)
{
	return &trace->meta;
}

uint32_t tc_trace_nr_rings(const struct tc_trace *trace)
{
	return trace->rings.count;
}

const struct tc_trace_ring *tc_trace_ring(const struct tc_trace *trace, uint32_t ring)
{
	return &trace->rings.items[ring]->ring;
}

const struct tracecore_block *tc_trace_first_header(const struct tc_trace *trace, uint32_t ring)
{
	const struct tc_ring_index *index = trace->rings.items[ring];

	return index->chunks.count ? &index->first : NULL;
}

const struct tc_trace_muted *tc_trace_muted(const struct tc_trace *trace, size_t *count)
{
	*count = trace->muted.count;
	return trace->muted.items;
}

size_t tc_trace_nr_problems(const struct tc_trace *trace)
{
	return trace->problems.count;
}

const char *tc_trace_problem(const struct tc_trace *trace, size_t index)
{
	return trace->problems.items[index];
}

void tc_trace_add_problem(struct tc_trace *trace, const char *format, ...)
{
	char text[512], *copy;
	va_list args;

	if (trace->problems.count > PROBLEMS_MAX)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	for (size_t i = 0; i < trace->problems.count; i++)
		if (!strcmp(trace->problems.items[i], text))
			return;
	copy = strdup(trace->problems.count < PROBLEMS_MAX ? text : "more problems are not listed");
	if (copy && tc_array_push(&trace->problems, copy))
		free(copy);
}

bool tc_trace_is_cut(const struct tc_trace *trace)
{
	return !trace->whole;
}
