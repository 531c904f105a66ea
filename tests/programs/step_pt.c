// SPDX-License-Identifier: MIT
/*
 * step_pt [OPTION]... DIRECTORY PROGRAM ARGS...
 *
 * Single-steps a program from its entry point to its exit, and encodes that run as Intel PT.
 * DIRECTORY gets an LLDB bundle (trace.json), the same as perf.data, and for each thread TID.truth,
 * with a line "ADDRESS BLOCK" for each instruction. The totals go to stdout, as JSON.
 *
 *   -f FUNCTION  step only the first call of this function
 *   -m MODE      thread: a buffer for each thread (the default)
 *                psb: a buffer for each CPU, with a PSB after each switch
 *                cpu: likewise, but switches fall inside blocks, and some PSBs just outside a switch
 *   -t THREADS   thread 1000 + N makes the whole run REPEATS + N times (1)
 *   -r REPEATS   (1)
 *   -c CPUS      (2)
 *   -l LENGTH    the mean instructions between switches (1000)
 *   -b BYTES     between PSBs (512)
 *   -R           do not compress returns
 *   -d FAULT     spoil one block, which the totals call "hit": packet, noise or overflow
 *   -s SEED      of the schedule and the fault (1)
 *   -q           write no truth
 */
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pt/pt.h"

FILE *create(const char *format, ...)
{
	char name[NAME_MAX];
	va_list arguments;
	FILE *file;

	va_start(arguments, format);
	vsnprintf(name, sizeof(name), format, arguments);
	va_end(arguments);
	file = fopen(name, "we");
	if (!file)
		err(1, "%s", name);
	return file;
}

void finish(FILE *file)
{
	if (ferror(file) || fclose(file))
		err(1, "cannot write the capture");
}

static uint64_t find_function(const char *wanted)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = dwfl_linux_proc_find_elf,
						  .find_debuginfo = dwfl_build_id_find_debuginfo };
	Dwfl *dwfl = dwfl_begin(&callbacks);
	Dwfl_Module *program;

	if (dwfl_linux_proc_report(dwfl, stepper_pid) || dwfl_report_end(dwfl, NULL, NULL))
		errx(1, "cannot read the program: %s", dwfl_errmsg(-1));
	program = dwfl_addrmodule(dwfl, stepper_entry_point());
	for (int i = 0; i < dwfl_module_getsymtab(program); i++) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *name = dwfl_module_getsym_info(program, i, &symbol, &address, NULL,
							   NULL, NULL);

		if (name && !strcmp(name, wanted)) {
			dwfl_end(dwfl);
			return address;
		}
	}
	errx(1, "the program has no function %s", wanted);
}

static void step_through(struct capture *capture, char **command, const char *function)
{
	struct stepper_mapping mapping = {};
	struct user_regs_struct regs;
	uint64_t frame;
	bool alive;
	FILE *maps;

	setenv("LD_BIND_NOW", "1", 0);
	stepper_start(command, &regs);
	stepper_run_to(function ? find_function(function) : stepper_entry_point(), &regs);
	frame = function ? regs.rsp : UINT64_MAX;
	maps = stepper_open_proc("maps");
	while (stepper_next_mapping(maps, &mapping))
		push(&capture->mappings, mapping);
	fclose(maps);
	do {
		struct stepper_instruction next = stepper_decode(regs.rip);

		/* Each round of a REP prefix is a step, but PT sees one instruction. */
		do
			alive = stepper_resume(PTRACE_SINGLESTEP, &regs);
		while (alive && regs.rip == next.address && next.kind == STEPPER_PLAIN);
		push(&capture->run, next);
	} while (alive && regs.rsp <= frame);
	capture->left_for = regs.rip;
}

static int choose(const char *word, const char *const *choices)
{
	for (int i = 0; choices[i]; i++)
		if (!strcmp(word, choices[i]))
			return i;
	errx(2, "unknown choice: %s", word);
}

static unsigned long number(unsigned long most)
{
	char *end;
	unsigned long value = strtoul(optarg, &end, 0);

	if (*end || !value || value > most)
		errx(2, "%s is not a number from 1 to %lu", optarg, most);
	return value;
}

int main(int argc, char **argv)
{
	static const char *const modes[] = { "thread", "psb", "cpu", NULL };
	static const char *const faults[] = { "none", "packet", "noise", "overflow", NULL };
	static struct capture capture = {
		.nr_threads = 1,
		.nr_cpus = 2,
		.repeats = 1,
		.slice = 1000,
		.block_size = 512,
		.seed = 1,
		.compress_returns = true,
		.with_truth = true,
	};
	const char *function = NULL;
	int option;

	while ((option = getopt(argc, argv, "+f:m:t:r:c:l:b:Rd:s:q")) != -1) {
		if (option == 'f')
			function = optarg;
		else if (option == 'm')
			capture.mode = choose(optarg, modes);
		else if (option == 't')
			capture.nr_threads = number(MAX_STREAMS);
		else if (option == 'r')
			capture.repeats = number(INT_MAX);
		else if (option == 'c')
			capture.nr_cpus = number(MAX_STREAMS);
		else if (option == 'l')
			capture.slice = number(INT_MAX);
		else if (option == 'b')
			capture.block_size = number(INT_MAX);
		else if (option == 'R')
			capture.compress_returns = false;
		else if (option == 'd')
			capture.fault = choose(optarg, faults);
		else if (option == 's')
			capture.seed = number(USHRT_MAX);
		else if (option == 'q')
			capture.with_truth = false;
		else
			return 2;
	}
	if (argc - optind < 2)
		errx(2, "usage: step_pt [OPTION]... DIRECTORY PROGRAM ARGS...");
	step_through(&capture, argv + optind + 1, function);
	if ((mkdir(argv[optind], 0777) && errno != EEXIST) || chdir(argv[optind]))
		err(1, "%s", argv[optind]);
	deal_out(&capture);
	write_bundle(&capture);
	write_perf_data(&capture);
	printf("{\"instructions\": %lu, \"executions\": %lu, \"blocks\": %lu, \"hit\": %lu}\n",
	       capture.nr_instructions, capture.nr_executions, capture.nr_blocks, capture.hit);
	return fflush(stdout) ? 1 : 0;
}
