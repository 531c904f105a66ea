/* SPDX-License-Identifier: MIT */
/*
 * Finds the branches that a stopped thread will take next, by interpreting its instructions
 * on a copy of its registers. Stores go to an overlay, so the thread is never changed. A value
 * that cannot be computed is unknown, and the run ends where a branch depends on one.
 */
#ifndef TC_CAPTURE_BRANCHES_AHEAD_H
#define TC_CAPTURE_BRANCHES_AHEAD_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

#include "uapi/ring.h"

#define TC_AHEAD_PAGE_SIZE 4096u

struct tc_ahead;

struct tc_ahead_thread {
	const struct user_regs_struct *regs;
	void *context;
	/* The page at an aligned address, valid until the run ends; NULL if it may not be read. */
	const uint8_t *(*page)(void *context, uint64_t address);
	/* Called at most once a run, when a vector register is first needed. */
	bool (*vectors)(void *context, struct user_fpregs_struct *registers);
};

struct tc_ahead_result {
	struct tracecore_branch branches[TRACECORE_BRANCHES_MAX]; /* newest first */
	/* The newest branch's target, then return addresses as far as frame pointers lead. */
	uint64_t frames[TRACECORE_FRAMES_MAX];
	uint32_t nr_branches, nr_frames;
	uint32_t nr_instructions; /* interpreted, in this call */
};

/* It caches decoded instructions by their bytes, so one serves any number of processes. */
struct tc_ahead *tc_ahead_new(void);
void tc_ahead_free(struct tc_ahead *ahead);

/* @thread stays valid until the last tc_ahead_follow() of this run. */
void tc_ahead_begin(struct tc_ahead *ahead, const struct tc_ahead_thread *thread);
/* Follows the run's next @count taken branches. With fewer in @result, the run has ended. */
void tc_ahead_follow(struct tc_ahead *ahead, uint32_t count, struct tc_ahead_result *result);

#endif /* TC_CAPTURE_BRANCHES_AHEAD_H */
