// SPDX-License-Identifier: MIT
/* A perf.data with Intel PT, through to calls, instructions and a profile. */
#include <unistd.h>

#include "imports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct fuzz_file file = fuzz_file(data, size);

	fuzz_packets(file.path, size);
	close(file.fd);
	return 0;
}
