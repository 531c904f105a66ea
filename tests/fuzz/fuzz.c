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

#define MAX_ARGUMENTS 16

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

int fuzz_tracectl(const struct tc_command *command, ...)
{
	char *argv[MAX_ARGUMENTS] = { (char *)command->name };
	FILE *const out = stdout, *const err = stderr;
	static FILE *sink;
	va_list arguments;
	int argc = 1, status;

	va_start(arguments, command);
	while ((argv[argc] = va_arg(arguments, char *)))
		fuzz_assert(++argc < MAX_ARGUMENTS);
	va_end(arguments);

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
