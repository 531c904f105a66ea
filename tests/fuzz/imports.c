// SPDX-License-Identifier: MIT
#include "imports.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/array.h"

__asm__(".pushsection .rodata\n"
	"subject_start: .incbin \"" FUZZ_SUBJECT "\"\n"
	"subject_end: .popsection");
extern const char subject_start[], subject_end[];

void fuzz_file_at(int fd, const void *data, size_t size)
{
	const struct fuzz_file file = fuzz_file(data, size);

	fuzz_assert(dup3(file.fd, fd, O_CLOEXEC) == fd);
	close(file.fd);
}

const char *fuzz_subject(void)
{
	static char path[32];

	if (!path[0]) {
		fuzz_file_at(FUZZ_SUBJECT_FD, subject_start,
			     (uintptr_t)subject_end - (uintptr_t)subject_start);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", FUZZ_SUBJECT_FD);
	}
	return path;
}

static bool decodes(const char *path)
{
	fuzz_subject();
	return fuzz_tracectl(&tc_command_show, path, NULL) == TC_EXIT_DONE;
}

static void profile(const char *path, size_t choice)
{
	static const char *const formats[] = { "flat", "context", "bolt", "report" };

	fuzz_tracectl(&tc_command_profile, path, "--binary", fuzz_subject(), "--format",
		      formats[choice % TC_ARRAY_SIZE(formats)], NULL);
}

/* A perf.data's records are whole words, so the lowest bits of its size seldom vary. */
static size_t choice_of(size_t size)
{
	return size + size / 8;
}

void fuzz_samples(const char *path, size_t size)
{
	if (decodes(path))
		profile(path, choice_of(size));
}

void fuzz_packets(const char *path, size_t size)
{
	const size_t choice = choice_of(size);

	if (!decodes(path))
		return;
	if (choice % 3 == 0)
		fuzz_tracectl(&tc_command_show, path, "--instructions", NULL);
	else if (choice % 3 == 1)
		fuzz_tracectl(&tc_command_info, path, NULL);
	else
		profile(path, choice);
}
