// SPDX-License-Identifier: MIT
#include "capture/branches/follow.h"

#include <stdlib.h>
#include <sys/ptrace.h>

#include "capture/branches/resume.h"

#define STACK_DEPTH 32
/*
 * A timer favours slow instructions, and a compiler wants to know how often each one runs. The
 * farther from the stop, the less of that bias is left.
 */
#define SKIPPED_BRANCHES 128
#define PAGES_MAX 256

struct tc_follower {
	struct tc_ahead *ahead;
	pid_t tid;
	unsigned int nr_pages;
	uint64_t addresses[PAGES_MAX];
	uint8_t pages[PAGES_MAX][TC_AHEAD_PAGE_SIZE];
};

struct tc_follower *tc_follower_new(void)
{
	struct tc_follower *follower = calloc(1, sizeof(*follower));

	if (!follower)
		return NULL;
	follower->ahead = tc_ahead_new();
	if (follower->ahead)
		return follower;
	free(follower);
	return NULL;
}

void tc_follower_free(struct tc_follower *follower)
{
	if (follower)
		tc_ahead_free(follower->ahead);
	free(follower);
}

static const uint8_t *read_page(void *context, uint64_t address)
{
	struct tc_follower *follower = context;
	const unsigned int count = follower->nr_pages;

	for (unsigned int i = 0; i < count; i++) {
		if (follower->addresses[i] == address)
			return follower->pages[i];
	}
	if (count == PAGES_MAX ||
	    !tc_thread_read(follower->tid, address, follower->pages[count], TC_AHEAD_PAGE_SIZE))
		return NULL;
	follower->addresses[follower->nr_pages++] = address;
	return follower->pages[count];
}

static bool read_vectors(void *context, struct user_fpregs_struct *registers)
{
	const struct tc_follower *follower = context;

	return !ptrace(PTRACE_GETFPREGS, follower->tid, NULL, registers);
}

unsigned int tc_follow(struct tc_follower *follower, pid_t tid, const struct user_regs_struct *regs,
		       struct tc_ahead_result stacks[TC_FOLLOW_STACKS])
{
	const struct tc_ahead_thread thread = {
		.regs = regs, .context = follower, .page = read_page, .vectors = read_vectors
	};
	unsigned int count = 0;

	follower->tid = tid;
	follower->nr_pages = 0;
	tc_ahead_begin(follower->ahead, &thread);
	tc_ahead_follow(follower->ahead, SKIPPED_BRANCHES, stacks);
	/* Otherwise the code just before a system call would never be seen. */
	if (stacks->nr_branches < SKIPPED_BRANCHES)
		return stacks->nr_branches > 0;
	for (; count < TC_FOLLOW_STACKS; count++) {
		tc_ahead_follow(follower->ahead, STACK_DEPTH, &stacks[count]);
		if (stacks[count].nr_branches < STACK_DEPTH)
			return count + (stacks[count].nr_branches > 0);
	}
	return count;
}
