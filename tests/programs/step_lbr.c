// SPDX-License-Identifier: MIT
/*
 * Single-steps a program's first thread from its entry point, and prints what
 * `perf script --show-mmap-events -F ip,brstack` would if the machine had an LBR.
 *
 *   step_lbr [-g] [-n INSTRUCTIONS] [-p PERIOD] [-d DEPTH] [-s SEED] -- PROGRAM ARGS...
 *
 * It samples every PERIOD taken branches, with the call stack if given -g. SEED picks one in
 * eight conditional or indirect branches as mispredicted. The program's stdout goes to stderr.
 */
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "stepper/stepper.h"

#define MAX_DEPTH 64
#define MAX_FRAMES 4096
#define PRINTED_FRAMES 127 /* kernel.perf_event_max_stack */

static struct {
	uint64_t from, to;
	bool mispredicted;
} lbr[MAX_DEPTH];

static struct {
	uint64_t return_address, slot;
} frames[MAX_FRAMES];

static unsigned long limit = 50000, period = 13, depth = 16, taken, frame_count;
static bool with_stacks;

static void print_mappings(void)
{
	FILE *maps = stepper_open_proc("maps");
	struct stepper_mapping mapping = {};

	while (stepper_next_mapping(maps, &mapping)) {
		printf("PERF_RECORD_MMAP2 %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64
		       " 00:00 0 0]: r-xp %s\n",
		       stepper_pid, stepper_pid, mapping.begin, mapping.end - mapping.begin,
		       mapping.offset, mapping.path);
		free(mapping.path);
	}
	fclose(maps);
}

static void print_sample(uint64_t ip)
{
	if (with_stacks) {
		printf("\t%16" PRIx64 "\n", ip);
		for (size_t i = 0; i < frame_count && i + 1 < PRINTED_FRAMES; i++)
			printf("\t%16" PRIx64 "\n", frames[frame_count - 1 - i].return_address);
	} else {
		printf("%16" PRIx64, ip);
	}
	for (size_t i = 0; i < depth && i < taken; i++) {
		size_t at = (taken - 1 - i) % MAX_DEPTH;

		printf(" %#" PRIx64 "/%#" PRIx64 "/%c/-/-/0 ", lbr[at].from, lbr[at].to,
		       lbr[at].mispredicted ? 'M' : 'P');
	}
	fputs(with_stacks ? "\n\n" : "\n", stdout);
}

static void retire(const struct stepper_instruction *done, const struct user_regs_struct *regs)
{
	uint64_t next = done->address + done->length;
	bool is_call = done->kind == STEPPER_CALL;
	bool can_mispredict = done->kind == STEPPER_CONDITIONAL || !done->is_direct;

	if (!stepper_branched(done, regs->rip))
		return;
	/* The stack pointer also reveals the frames that longjmp and exceptions leave. */
	while (frame_count && frames[frame_count - 1].slot < regs->rsp + (is_call ? 8 : 0))
		frame_count--;
	if (is_call) {
		if (frame_count == MAX_FRAMES)
			errx(1, "calls nest deeper than %d", MAX_FRAMES);
		frames[frame_count].return_address = next;
		frames[frame_count++].slot = regs->rsp;
	}
	lbr[taken % MAX_DEPTH].from = done->address;
	lbr[taken % MAX_DEPTH].to = regs->rip;
	lbr[taken % MAX_DEPTH].mispredicted = can_mispredict && lrand48() % 8 == 0;
	if (++taken % period == 0)
		print_sample(regs->rip);
}

int main(int argc, char **argv)
{
	struct user_regs_struct regs;
	int option;

	srand48(1);
	while ((option = getopt(argc, argv, "+gn:p:d:s:")) != -1) {
		if (option == 'g')
			with_stacks = true;
		else if (option == 'n')
			limit = strtoul(optarg, NULL, 0);
		else if (option == 'p')
			period = strtoul(optarg, NULL, 0);
		else if (option == 'd')
			depth = strtoul(optarg, NULL, 0);
		else if (option == 's')
			srand48(strtol(optarg, NULL, 0));
		else
			return 2;
	}
	if (optind == argc || !period || !depth || depth > MAX_DEPTH)
		errx(2, "usage: [-g] [-n STEPS] [-p PERIOD] [-d 1..64] [-s SEED] PROGRAM ARGS...");
	setenv("LD_BIND_NOW", "1", 1);
	stepper_start(argv + optind, &regs);
	stepper_run_to(stepper_entry_point(), &regs);
	print_mappings();
	while (limit--) {
		struct stepper_instruction next = stepper_decode(regs.rip);

		if (!stepper_resume(PTRACE_SINGLESTEP, &regs))
			break;
		retire(&next, &regs);
	}
	return fflush(stdout) ? 1 : 0;
}
