// SPDX-License-Identifier: MIT
#include "import/pt/reader.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

int tc_pt_reader_thread(struct tc_pt_reader *reader, uint32_t pid, uint32_t tid, uint32_t cpu,
			uint32_t *index)
{
	const uint64_t key = tid ?: (uint64_t)cpu << 32;
	const struct tc_pt_thread thread = { .pid = pid, .tid = tid };
	uint32_t *known = tc_map_get(&reader->threads, key);

	if (!known) {
		known = malloc(sizeof(*known));
		if (!known || tc_array_push(&reader->capture->threads, thread) ||
		    tc_map_put(&reader->threads, key, known)) {
			free(known);
			return tc_fail_memory(reader->error);
		}
		*known = (uint32_t)reader->capture->threads.count - 1;
	}
	*index = *known;
	return 0;
}

char *tc_pt_reader_string(struct tc_pt_reader *reader, const char *format, ...)
{
	va_list args;
	char *string;
	int length;

	va_start(args, format);
	length = vasprintf(&string, format, args);
	va_end(args);
	if (length < 0)
		return NULL;
	if (tc_array_push(&reader->capture->strings, string)) {
		free(string);
		return NULL;
	}
	return string;
}

int tc_pt_reader_map(struct tc_pt_reader *reader, int fd, const char *path, const uint8_t **data,
		     uint64_t *size)
{
	struct iovec region;
	struct stat status;
	int ret;

	*data = NULL;
	*size = 0;
	if (fstat(fd, &status))
		return tc_fail_errno(reader->error, "cannot read %s", path);
	if (!status.st_size)
		return 0;
	ret = tc_import_check_holes(fd, path, status.st_size, reader->error);
	if (ret)
		return ret;
	region.iov_len = (size_t)status.st_size;
	region.iov_base = mmap(NULL, region.iov_len, PROT_READ, MAP_PRIVATE, fd, 0);
	if (region.iov_base == MAP_FAILED)
		return tc_fail_errno(reader->error, "cannot map %s", path);
	if (tc_array_push(&reader->capture->regions, region)) {
		munmap(region.iov_base, region.iov_len);
		return tc_fail_memory(reader->error);
	}
	*data = region.iov_base;
	*size = region.iov_len;
	return 0;
}
