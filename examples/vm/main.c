// SPDX-License-Identifier: MIT
/* The command line. */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "vm.h"

#define MAX_HEAP_MIB 256

struct vm vm;

const char *const type_names[NR_TYPES] = {
	"nil", "int", "float", "string", "function", "class", "object",
};

void fail(uint32_t line, const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	fflush(stdout);
	if (line)
		errx(1, "%s:%u: %s", vm.path, line, message);
	errx(1, "%s: %s", vm.path, message);
}

/* Returns zeroed memory. There is no collector, so it is never freed. */
void *allocate(uint32_t line, size_t size)
{
	static size_t used;
	void *memory;

	used += size;
	memory = used >> 20 < MAX_HEAP_MIB ? calloc(1, size) : NULL;
	if (!memory)
		fail(line, "out of memory (the limit is %d MiB)", MAX_HEAP_MIB);
#ifdef __SANITIZE_ADDRESS__
	__lsan_ignore_object(memory);
#endif
	return memory;
}

static void call_main(char *const *words, size_t nr_words)
{
	const struct function *function = intern("main")->function;
	struct node call = { .nr_args = nr_words + 1 };
	struct node *args = allocate(0, call.nr_args * sizeof(*args));

	if (!function)
		fail(0, "there is no function main");
	call.line = function->line;
	call.args = allocate(0, call.nr_args * sizeof(*call.args));
	for (size_t i = 0; i < call.nr_args; i++) {
		call.args[i] = &args[i];
		args[i].eval = eval_constant;
		if (!i)
			args[i].constant = (struct value){ FUNCTION, .function = function };
		else if (!parse_number(words[i - 1], 0, &args[i].constant))
			args[i].constant = (struct value){ STRING, .string = words[i - 1] };
	}
	eval_call(&call, NULL);
}

static __attribute__((noreturn)) void usage(void)
{
	fputs("usage: vm [--observe | --save FILE | --profile FILE] [--stats] PROGRAM [ARGUMENT]...\n",
	      stderr);
	exit(2);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "observe", no_argument, NULL, 'o' },
		{ "save", required_argument, NULL, 'w' },
		{ "profile", required_argument, NULL, 'p' },
		{ "stats", no_argument, NULL, 's' },
		{ 0 },
	};
	const char *save = NULL, *profile = NULL;
	bool observe = false, stats = false;
	char unit[PATH_MAX];
	int option, error;
	FILE *file;

	while ((option = getopt_long(argc, argv, "+", options, NULL)) != -1) {
		if (option == '?')
			usage();
		observe |= option == 'o' || option == 'w';
		stats |= option == 's';
		if (option == 'w')
			save = optarg;
		if (option == 'p')
			profile = optarg;
	}
	/* A guard that holds skips the observation, which would leave the misses alone counted. */
	if (optind == argc || (observe && profile))
		usage();

	vm.path = argv[optind++];
	file = realpath(vm.path, unit) ? fopen(unit, "r") : NULL;
	if (!file)
		err(1, "%s", vm.path);
	parse(file);
	fclose(file);

	name_program(unit, observe);
	if (profile)
		specialise_program(unit, profile);
	call_main(argv + optind, argc - optind);

	if (fflush(stdout) || ferror(stdout))
		err(1, "standard output");
	if (stats)
		warnx("%" PRIu64 " sites specialised, %" PRIu64 " guards failed", vm.nr_specialised,
		      vm.nr_misses);
	error = save ? tracecore_feedback_save(save) : 0;
	if (error)
		errx(1, "%s: %s", save, strerror(-error));
	return 0;
}
