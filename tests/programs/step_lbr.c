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
#include <Zydis/Zydis.h>
#include <elf.h>
#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_DEPTH 64
#define MAX_FRAMES 4096
#define PRINTED_FRAMES 127 /* kernel.perf_event_max_stack */
#define CACHE_SIZE 65536
#define INT3 0xcc

struct instruction {
	uint64_t address;
	uint8_t length;
	bool is_call, always_taken, is_conditional, can_mispredict;
};

static struct {
	uint64_t from, to;
	bool mispredicted;
} lbr[MAX_DEPTH];

static struct {
	uint64_t return_address, slot;
} frames[MAX_FRAMES];

static unsigned long limit = 50000, period = 13, depth = 16, taken, frame_count;
static bool with_stacks;
static pid_t child;

static FILE *open_proc(const char *name)
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/%s", child, name);
	file = fopen(path, "re");
	if (!file)
		err(1, "%s", path);
	return file;
}

/* Returns false once the program has exited. */
static bool resume(enum __ptrace_request how, struct user_regs_struct *regs)
{
	int status;

	if (ptrace(how, child, 0, 0) || waitpid(child, &status, 0) < 0)
		err(1, "cannot resume the program");
	if (!WIFSTOPPED(status))
		return false;
	if (WSTOPSIG(status) != SIGTRAP || ptrace(PTRACE_GETREGS, child, 0, regs))
		errx(1, "the program stopped with signal %d", WSTOPSIG(status));
	return true;
}

static void start(char **command)
{
	cpu_set_t one_cpu;
	int status;

	/* A step is several times dearer when it wakes another CPU. */
	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
	child = fork();
	if (!child) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		setenv("LD_BIND_NOW", "1", 1);
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
		errx(1, "cannot start %s", command[0]);
	ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL);
}

static void run_to_entry(struct user_regs_struct *regs)
{
	FILE *vector = open_proc("auxv");
	Elf64_auxv_t entry;
	long word;

	do {
		if (fread(&entry, sizeof(entry), 1, vector) != 1)
			errx(1, "the program has no entry point");
	} while (entry.a_type != AT_ENTRY);
	fclose(vector);
	word = ptrace(PTRACE_PEEKTEXT, child, entry.a_un.a_val, 0);
	ptrace(PTRACE_POKETEXT, child, entry.a_un.a_val, (word & ~0xffL) | INT3);
	if (!resume(PTRACE_CONT, regs))
		errx(1, "the program exited before its entry point");
	ptrace(PTRACE_POKETEXT, child, entry.a_un.a_val, word);
	regs->rip = entry.a_un.a_val;
	ptrace(PTRACE_SETREGS, child, 0, regs);
}

static void print_mappings(void)
{
	FILE *maps = open_proc("maps");
	char line[4352];

	while (fgets(line, sizeof(line), maps)) {
		char *path = strchr(line, '/'), *at;
		uint64_t begin = strtoull(line, &at, 16), end = strtoull(at + 1, &at, 16);

		if (path && !strncmp(at, " r-xp ", 6))
			printf("PERF_RECORD_MMAP2 %d/%d: [%#" PRIx64 "(%#" PRIx64
			       ") @ %#llx 00:00 0 0]: r-xp %s",
			       child, child, begin, end - begin, strtoull(at + 6, NULL, 16), path);
	}
	fclose(maps);
}

static struct instruction decode(uint64_t address)
{
	static struct instruction cache[CACHE_SIZE];
	struct instruction *known = &cache[address % CACHE_SIZE];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;
	long code[2];

	if (known->address == address)
		return *known;
	code[0] = ptrace(PTRACE_PEEKTEXT, child, address, 0);
	code[1] = ptrace(PTRACE_PEEKTEXT, child, address + sizeof(long), 0);
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(
		    ZydisDecoderDecodeInstruction(&decoder, NULL, code, sizeof(code), &decoded)))
		errx(1, "cannot decode the instruction at %#" PRIx64, address);
	known->address = address;
	known->length = decoded.length;
	known->is_call = decoded.meta.category == ZYDIS_CATEGORY_CALL;
	known->is_conditional = decoded.meta.category == ZYDIS_CATEGORY_COND_BR;
	known->always_taken = known->is_call || decoded.meta.category == ZYDIS_CATEGORY_RET ||
			      decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
	known->can_mispredict = known->is_conditional || !decoded.raw.imm[0].is_relative;
	return *known;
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

static void retire(const struct instruction *done, const struct user_regs_struct *regs)
{
	uint64_t next = done->address + done->length;

	if (!done->always_taken && (!done->is_conditional || regs->rip == next))
		return;
	/* The stack pointer also reveals the frames that longjmp and exceptions leave. */
	while (frame_count && frames[frame_count - 1].slot < regs->rsp + (done->is_call ? 8 : 0))
		frame_count--;
	if (done->is_call) {
		if (frame_count == MAX_FRAMES)
			errx(1, "calls nest deeper than %d", MAX_FRAMES);
		frames[frame_count].return_address = next;
		frames[frame_count++].slot = regs->rsp;
	}
	lbr[taken % MAX_DEPTH].from = done->address;
	lbr[taken % MAX_DEPTH].to = regs->rip;
	lbr[taken % MAX_DEPTH].mispredicted = done->can_mispredict && lrand48() % 8 == 0;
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
	start(argv + optind);
	run_to_entry(&regs);
	print_mappings();
	while (limit--) {
		struct instruction next = decode(regs.rip);

		if (!resume(PTRACE_SINGLESTEP, &regs))
			break;
		retire(&next, &regs);
	}
	return fflush(stdout) ? 1 : 0;
}
