// SPDX-License-Identifier: MIT
/*
 * step_ahead [-o FILE] [-n STEPS] [-p PERIOD] [-w MILLISECONDS] -- PROGRAM...
 *
 * Single-steps a program's first thread, after letting it run for -w. -o gets each taken branch,
 * oldest first, as "FROM TO" in hex. Every PERIOD steps the interpreter predicts 128 branches,
 * which must be those that follow. Prints how far the predictions reached, and their cost.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "capture/branches/ahead.h"
#include "stepper/stepper.h"

#define DEPTH 128
#define PAGES 256
#define PENDING 256

struct prediction {
	struct tracecore_branch branches[DEPTH];
	uint32_t count, seen;
};

static struct prediction pending[PENDING];
static struct {
	uint64_t address;
	uint8_t bytes[TC_AHEAD_PAGE_SIZE];
} pages[PAGES];
static unsigned long nr_pages, runs, reached_32, reached_128, confirmed, instructions, spent_ns;

static const uint8_t *page(void *context, uint64_t address)
{
	struct iovec to = { pages[nr_pages % PAGES].bytes, TC_AHEAD_PAGE_SIZE };
	struct iovec from = { (void *)address, TC_AHEAD_PAGE_SIZE };

	(void)context;
	for (size_t i = 0; i < nr_pages; i++)
		if (pages[i].address == address)
			return pages[i].bytes;
	if (nr_pages == PAGES || process_vm_readv(stepper_pid, &to, 1, &from, 1, 0) < 0)
		return NULL;
	pages[nr_pages++].address = address;
	return to.iov_base;
}

static bool vectors(void *context, struct user_fpregs_struct *registers)
{
	*registers = *(struct user_fpregs_struct *)context;
	return true;
}

static long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static uint32_t run(struct tc_ahead *ahead, const struct tc_ahead_thread *thread,
		    struct prediction *p)
{
	static struct tc_ahead_result result;
	uint32_t executed = 0;

	p->count = p->seen = 0;
	tc_ahead_begin(ahead, thread);
	do {
		tc_ahead_follow(ahead, 32, &result);
		executed += result.nr_instructions;
		for (uint32_t i = result.nr_branches; i--;)
			p->branches[p->count++] = result.branches[i];
	} while (result.nr_branches == 32 && p->count < DEPTH);
	return executed;
}

/* The second run is timed, since the first has fetched the pages. */
static void predict(struct tc_ahead *ahead, const struct user_regs_struct *regs)
{
	struct user_fpregs_struct floats;
	const struct tc_ahead_thread thread = { regs, &floats, page, vectors };
	struct prediction *p = &pending[runs++ % PENDING];
	long start;

	if (ptrace(PTRACE_GETFPREGS, stepper_pid, NULL, &floats))
		err(1, "ptrace");
	nr_pages = 0;
	run(ahead, &thread, p);
	start = cpu_ns();
	instructions += run(ahead, &thread, p);
	spent_ns += cpu_ns() - start;
	reached_32 += p->count >= 32;
	reached_128 += p->count == DEPTH;
}

static void confirm(uint64_t from, uint64_t to)
{
	for (struct prediction *p = pending; p < pending + PENDING; p++) {
		const struct tracecore_branch *next = &p->branches[p->seen];

		if (p->seen == p->count)
			continue;
		if (next->from != from || next->to != to)
			errx(1, "predicted %llx -> %llx, but it took %lx -> %lx", next->from,
			     next->to, from, to);
		p->seen++;
		confirmed++;
	}
}

static void start(char **command, unsigned long wait_ms, struct user_regs_struct *regs)
{
	stepper_start(command, regs);
	if (!wait_ms)
		return;
	ptrace(PTRACE_CONT, stepper_pid, NULL, NULL);
	usleep(wait_ms * 1000);
	kill(stepper_pid, SIGTRAP);
	if (!stepper_wait(regs))
		errx(1, "%s ended before the stepping began", command[0]);
}

int main(int argc, char **argv)
{
	unsigned long steps = -1, period = 101, wait_ms = 0;
	struct tc_ahead *ahead = tc_ahead_new();
	struct user_regs_struct regs;
	FILE *list = NULL;
	int option;

	while ((option = getopt(argc, argv, "+o:n:p:w:")) != -1 && option != '?') {
		if (option == 'n')
			steps = strtoul(optarg, NULL, 10);
		else if (option == 'p')
			period = strtoul(optarg, NULL, 10);
		else if (option == 'w')
			wait_ms = strtoul(optarg, NULL, 10);
		else
			list = fopen(optarg, "we");
		if (option == 'o' && !list)
			err(1, "%s", optarg);
	}
	if (option == '?' || optind == argc || !period || !ahead)
		errx(2, "usage: step_ahead [-o FILE] [-n STEPS] [-p PERIOD] [-w MS] -- PROGRAM...");
	start(argv + optind, wait_ms, &regs);
	for (unsigned long step = 1; step <= steps; step++) {
		struct stepper_instruction next = stepper_decode(regs.rip);

		if (step % period == 0)
			predict(ahead, &regs);
		if (!stepper_resume(PTRACE_SINGLESTEP, &regs))
			break;
		if (!stepper_branched(&next, regs.rip))
			continue;
		confirm(next.address, regs.rip);
		if (list)
			fprintf(list, "%lx %llx\n", next.address, regs.rip);
	}
	if (list && fclose(list))
		err(1, "cannot write the branches");
	printf("runs %lu\nreached_32 %lu\nreached_128 %lu\nconfirmed %lu\nns_per_instruction %.1f\n",
	       runs, reached_32, reached_128, confirmed, (double)spent_ns / (double)instructions);
	tc_ahead_free(ahead);
	return 0;
}
