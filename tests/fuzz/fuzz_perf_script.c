// SPDX-License-Identifier: MIT
/* `perf script` text, through to a profile. */
#include <unistd.h>

#include "imports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct fuzz_file file = fuzz_file(data, size);

	fuzz_samples(file.path, size);
	close(file.fd);
	return 0;
}
