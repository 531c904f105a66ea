// SPDX-License-Identifier: MIT
/*
 * An LLDB trace bundle, through to calls, instructions and a profile. An input is the description
 * and then the files "201", "202" and so on, each after a SEPARATOR.
 */
#include <string.h>
#include <unistd.h>

#include "imports.h"

#define SEPARATOR "\n--\n"
#define FILES_MAX 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const size_t gap = strlen(SEPARATOR);
	const uint8_t *const end = data + size, *at = memmem(data, size, SEPARATOR, gap);
	const struct fuzz_file description = fuzz_file(data, (at ?: end) - data);
	int count = 0;

	while (at && count < FILES_MAX) {
		const uint8_t *start = at + gap;

		at = memmem(start, end - start, SEPARATOR, gap);
		fuzz_file_at(FUZZ_SUBJECT_FD + ++count, start, (at ?: end) - start);
	}
	fuzz_packets(description.path, size);
	while (count)
		close(FUZZ_SUBJECT_FD + count--);
	close(description.fd);
	return 0;
}
