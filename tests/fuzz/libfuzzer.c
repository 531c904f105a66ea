// SPDX-License-Identifier: MIT
/* Under libFuzzer, a target's seeds go into the directory $FUZZ_SEEDS before the run begins. */
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);

static const char *directory;

void fuzz_seed(const char *name, const void *data, size_t size)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/seed-%s", directory, name);
	file = fopen(path, "we");
	fuzz_assert(file && fwrite(data, 1, size, file) == size && !fclose(file));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	directory = getenv("FUZZ_SEEDS");
	if (directory && fuzz_make_seeds)
		fuzz_make_seeds();
	return 0;
}
