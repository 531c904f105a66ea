// SPDX-License-Identifier: MIT
#include "fuzz.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

const struct tc_command *tc_cli_command;

void fuzz_fail(const char *file, int line, const char *condition)
{
	dprintf(STDERR_FILENO, "fuzz: %s:%d: failed: %s\n", file, line, condition);
	abort();
}

struct fuzz_file fuzz_file(const void *data, size_t size)
{
	struct fuzz_file file = { .fd = memfd_create("fuzz", MFD_CLOEXEC) };

	fuzz_assert(file.fd >= 0);
	fuzz_assert(!size || pwrite(file.fd, data, size, 0) == (ssize_t)size);
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

uint8_t *fuzz_read(const char *path, size_t *size)
{
	FILE *file = fopen(path, "re");
	struct stat status;
	uint8_t *data;

	fuzz_assert(file && !fstat(fileno(file), &status));
	*size = (size_t)status.st_size;
	data = malloc(*size ?: 1);
	fuzz_assert(data && fread(data, 1, *size, file) == *size);
	fclose(file);
	return data;
}

char *fuzz_string(const void *data, size_t size)
{
	char *text = strndup(size ? data : "", size);

	fuzz_assert(text);
	return text;
}

bool fuzz_split(struct fuzz_bytes *rest, const char *separator, struct fuzz_bytes *piece)
{
	const uint8_t *end;

	if (!rest->size)
		return false;
	end = memmem(rest->data, rest->size, separator, strlen(separator));
	*piece = (struct fuzz_bytes){ rest->data, end ? (size_t)(end - rest->data) : rest->size };
	fuzz_take(rest, NULL, piece->size + strlen(separator));
	return true;
}

void fuzz_take(struct fuzz_bytes *rest, void *data, size_t size)
{
	const size_t taken = size < rest->size ? size : rest->size;

	if (data)
		memset(mempcpy(data, rest->data, taken), 0, size - taken);
	rest->data += taken;
	rest->size -= taken;
}

int fuzz_tracectl_list(const struct tc_command *command, const char *const *arguments)
{
	char *argv[FUZZ_ARGUMENTS_MAX + 2] = { (char *)command->name };
	FILE *const out = stdout, *const err = stderr;
	static FILE *sink;
	int argc = 1, status;

	for (; *arguments; arguments++) {
		fuzz_assert(argc <= FUZZ_ARGUMENTS_MAX);
		argv[argc++] = (char *)*arguments;
	}
	if (!sink)
		sink = getenv("FUZZ_VERBOSE") ? stderr : fopen("/dev/null", "we");
	fuzz_assert(sink);
	stdout = stderr = sink;
	tc_cli_command = command;
	optind = 0;
	status = tc_cli_finish(command->run(argc, argv));
	stdout = out;
	stderr = err;
	fuzz_assert(status >= TC_EXIT_DONE && status <= TC_EXIT_INCONCLUSIVE);
	return status;
}

int fuzz_tracectl(const struct tc_command *command, ...)
{
	const char *list[FUZZ_ARGUMENTS_MAX + 1];
	va_list arguments;
	size_t count = 0;

	va_start(arguments, command);
	while ((list[count] = va_arg(arguments, const char *)))
		fuzz_assert(++count <= FUZZ_ARGUMENTS_MAX);
	va_end(arguments);
	return fuzz_tracectl_list(command, list);
}
