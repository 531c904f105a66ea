// SPDX-License-Identifier: MIT
#include "import/importer.h"

#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

/* Holes read as zeros, which take time to pass. A file may have this many, and more by its data. */
#define HOLES_MAX (64u << 20)
#define HOLES_PER_BYTE 16

void tc_import_problem(struct tc_import *import, const char *format, ...)
{
	va_list args;

	if (import->nr_problems == TC_IMPORT_PROBLEMS_MAX)
		return;
	va_start(args, format);
	vsnprintf(import->problems[import->nr_problems++], sizeof(import->problems[0]), format,
		  args);
	va_end(args);
}

int tc_import_begin(struct tc_import *import, const char *path,
		    const struct tc_import_options *options, struct tc_error *error)
{
	static const struct tc_import_options defaults;
	/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
	const int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return tc_fail_errno(error, "cannot open %s", path);
	*import = (struct tc_import){ .path = path,
				      .options = options ?: &defaults,
				      .file = fdopen(fd, "r") };
	if (!import->file) {
		close(fd);
		return tc_fail_memory(error);
	}
	return 0;
}

int tc_import_check_holes(int fd, const char *path, uint64_t size, struct tc_error *error)
{
	const off_t position = lseek(fd, 0, SEEK_CUR);
	uint64_t data = 0;

	for (off_t start, end = 0; (start = lseek(fd, end, SEEK_DATA)) >= 0; data += end - start) {
		end = lseek(fd, start, SEEK_HOLE);
		if (end <= start)
			break;
	}
	if (lseek(fd, position, SEEK_SET) < 0)
		return tc_fail_errno(error, "cannot read %s", path);
	if (size > HOLES_MAX + HOLES_PER_BYTE * data + data)
		return tc_fail(
			error, -E2BIG,
			"%s is a sparse file over the limit of %u MiB of holes; was it copied whole?",
			path, HOLES_MAX >> 20);
	return 0;
}

int tc_import_sniff(struct tc_import *import, void *start, size_t size, struct tc_error *error)
{
	const int ret = tc_trace_check_file(fileno(import->file), import->path, &import->size,
					    error);

	if (ret == -EISDIR)
		return tc_fail(
			error, ret,
			"%s is a directory without a trace.json; name a trace file or an Intel PT bundle",
			import->path);
	if (ret)
		return ret;
	size = fread(start, 1, size, import->file);
	if (ferror(import->file) || fseeko(import->file, 0, SEEK_SET))
		return tc_fail_errno(error, "cannot read %s", import->path);
	if (tc_trace_recognise(start, size))
		return (int)size;
	return tc_import_check_holes(fileno(import->file), import->path, import->size, error) ?:
		       (int)size;
}

int tc_import_open_trace(struct tc_trace **trace, const struct tc_import *import,
			 struct tc_error *error)
{
	const int fd = fcntl(fileno(import->file), F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return tc_fail_errno(error, "cannot open %s", import->path);
	return tc_trace_open(trace, fd, import->path, error);
}
