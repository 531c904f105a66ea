// SPDX-License-Identifier: MIT
/*
 * Trace files, through every command that reads them. An input's first byte picks the command. The
 * rest is the file if it starts as one, and else is unsealed.
 */
#include <stdlib.h>
#include <unistd.h>

#include "sample.h"
#include "trace/reader.h"
#include "unsealed.h"

static const char input[] = "FILE", sample[] = "SAMPLE";

/* Stored inputs refer to these by place, so new ones go last. */
static const struct reading {
	const struct tc_command *command;
	const char *arguments[FUZZ_ARGUMENTS_MAX];
} readings[] = {
	{ &tc_command_info, { input } },
	{ &tc_command_info, { input, "--json", "--threshold=1us" } },
	{ &tc_command_show, { input } },
	{ &tc_command_show, { input, "--json" } },
	{ &tc_command_show, { input, "--name=h*", "--thread=s*", "--from=1us", "--depth=3" } },
	{ &tc_command_report, { input } },
	{ &tc_command_report, { input, "--json", "--threshold=1us", "--to=1ms" } },
	{ &tc_command_threads, { input, "--list" } },
	{ &tc_command_threads, { input, "--json" } },
	{ &tc_command_why, { input } },
	{ &tc_command_why, { input, "handle" } },
	{ &tc_command_why, { input, "*", "--json", "--nth=2" } },
	{ &tc_command_check,
	  { input, "p50(handle) < 20us", "count(read in handle) == 3", "self(*) > 1us",
	    "mean(p*) < 1us", "max(*) < 1s", "min(*) > 0", "total(flush) < 1ms" } },
	{ &tc_command_diff, { sample, input, "--fail-above=10%" } },
	{ &tc_command_diff, { input, input, sample, "--vs", sample, input, "--json" } },
	{ &tc_command_export, { input, "--format=perfetto" } },
	{ &tc_command_export, { input, "--format=flamegraph" } },
	{ &tc_command_export, { input, "--format=folded", "--time=off-cpu" } },
	{ &tc_command_export, { input, "--format=html" } },
	{ &tc_command_export, { input, "--format=ndjson" } },
	{ &tc_command_export, { input, "--format=csv" } },
};

static int run(const struct reading *reading, const char *path)
{
	const char *arguments[FUZZ_ARGUMENTS_MAX];

	for (size_t i = 0; i < FUZZ_ARGUMENTS_MAX; i++) {
		arguments[i] = reading->arguments[i];
		if (arguments[i] == input)
			arguments[i] = path;
		else if (arguments[i] == sample)
			arguments[i] = fuzz_sample();
	}
	return fuzz_tracectl_list(reading->command, arguments);
}

static int read_input(const uint8_t *data, size_t size)
{
	struct fuzz_bytes rest = { data, size };
	struct fuzz_file file = fuzz_file(NULL, 0);
	FILE *out = fdopen(file.fd, "w");
	uint8_t choice;
	int status;

	fuzz_assert(out);
	fuzz_take(&rest, &choice, 1);
	if (tc_trace_recognise(rest.data, rest.size))
		fwrite(rest.data, 1, rest.size, out);
	else
		fuzz_seal(out, rest);
	fuzz_assert(!fflush(out));
	status = run(&readings[choice < TC_ARRAY_SIZE(readings) ? choice : 0], file.path);
	fclose(out);
	return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_input(data, size);
	return 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room) __attribute__((weak));
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed)
{
	size_t changed = 0;

	if (size && rand_r(&seed) % 8 == 0) {
		data[0] = rand_r(&seed) % TC_ARRAY_SIZE(readings);
		return size;
	}
	if (rand_r(&seed) % 4)
		changed = fuzz_mutate_unsealed(data, size, room, &seed);
	return changed ?: LLVMFuzzerMutate(data, size, room);
}

enum form {
	SEALED,
	COLUMNS,
	WORDS,
};

/* A seed that a command refuses would leave the fuzzer outside. */
static void add_seed(const char *path, enum form form, uint8_t choice)
{
	char name[32], *seed;
	size_t size, file_size;
	uint8_t *file = fuzz_read(path, &file_size);
	FILE *out = open_memstream(&seed, &size);
	int status;

	fuzz_assert(out);
	fputc(choice, out);
	if (form == SEALED)
		fwrite(file, 1, file_size, out);
	else
		fuzz_unseal(out, path, form == WORDS);
	fuzz_assert(!fclose(out));
	snprintf(name, sizeof(name), "%u-%u", form, choice);
	fuzz_seed(name, seed, size);
	status = read_input((uint8_t *)seed, size);
	fuzz_assert(status == TC_EXIT_DONE || status == TC_EXIT_INCONCLUSIVE);
	free(seed);
	free(file);
}

void fuzz_make_seeds(void)
{
	add_seed(fuzz_sample(), SEALED, 2);
	add_seed(fuzz_sample(), COLUMNS, 3);
	for (size_t i = 0; i < TC_ARRAY_SIZE(readings); i++)
		add_seed(fuzz_sample(), WORDS, i);
}
