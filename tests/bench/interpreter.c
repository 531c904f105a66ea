// SPDX-License-Identifier: MIT
/*
 * interpreter SCRIPT FUNCTION ROUNDS: loads SCRIPT into Duktape and calls its FUNCTION, ROUNDS
 * times. Prints a line for each: the microseconds of CPU time that it took, and its result.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <duktape.h>

static long cpu_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void load(duk_context *context, const char *path)
{
	FILE *file = fopen(path, "r");
	char *source = NULL;
	size_t size;

	if (!file || getdelim(&source, &size, 0, file) < 0 || fclose(file))
		err(1, "%s", path);
	if (duk_peval_string(context, source))
		errx(1, "%s: %s", path, duk_safe_to_string(context, -1));
	duk_pop(context);
	free(source);
}

static void run_round(duk_context *context, const char *function)
{
	const long start = cpu_us();

	duk_get_global_string(context, function);
	if (duk_pcall(context, 0))
		errx(1, "%s: %s", function, duk_safe_to_string(context, -1));
	printf("%ld %s\n", cpu_us() - start, duk_safe_to_string(context, -1));
	duk_pop(context);
}

int main(int argc, char **argv)
{
	duk_context *context;

	if (argc != 4)
		errx(2, "usage: interpreter SCRIPT FUNCTION ROUNDS");
	context = duk_create_heap_default();
	if (!context)
		errx(1, "out of memory");
	load(context, argv[1]);
	for (long rounds = strtol(argv[3], NULL, 10); rounds > 0; rounds--)
		run_round(context, argv[2]);
	duk_destroy_heap(context);
	return 0;
}
