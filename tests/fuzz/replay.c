// SPDX-License-Identifier: MIT
/*
 * usage: fuzz_NAME [FILE]...
 *
 * Runs a target without libFuzzer, on each FILE or else on its seeds and tests/fuzz/corpus/NAME.
 * The whole run is one test, in TAP.
 */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fuzz.h"

#define TIMEOUT_SECONDS 25

static size_t nr_inputs;

void fuzz_seed(const char *name, const void *data, size_t size)
{
	printf("# %s\n", name);
	fflush(stdout);
	alarm(TIMEOUT_SECONDS);
	LLVMFuzzerTestOneInput(data, size);
	alarm(0);
	nr_inputs++;
}

static void replay_files(char *const *paths, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		size_t size;
		uint8_t *data = fuzz_read(paths[i], &size);

		fuzz_seed(paths[i], data, size);
		free(data);
	}
}

static void replay_corpus(const char *name)
{
	char pattern[PATH_MAX];
	glob_t found;

	if (fuzz_make_seeds)
		fuzz_make_seeds();
	snprintf(pattern, sizeof(pattern), "tests/fuzz/corpus/%s/*", name);
	if (!glob(pattern, 0, NULL, &found))
		replay_files(found.gl_pathv, found.gl_pathc);
	globfree(&found);
}

int main(int argc, char **argv)
{
	const char *name = basename(argv[0]) + strlen("fuzz_");

	puts("1..1");
	if (argc > 1)
		replay_files(argv + 1, (size_t)argc - 1);
	else
		replay_corpus(name);
	printf("%s 1 - %s survives %zu inputs\n", nr_inputs ? "ok" : "not ok", name, nr_inputs);
	return !nr_inputs;
}
