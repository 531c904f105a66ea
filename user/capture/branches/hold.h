/* SPDX-License-Identifier: MIT */
/*
 * Stops one thread for a moment. It is traced only from tc_hold_begin() until it is let go, so at
 * all other times its signals, job control and debuggers are its own. Nothing here waits: SIGCHLD
 * says when to poll.
 */
#ifndef TC_CAPTURE_BRANCHES_HOLD_H
#define TC_CAPTURE_BRANCHES_HOLD_H

#include "capture/branches/resume.h"

struct tc_hold {
	pid_t pid, tid;
	bool transferring;
	struct tc_transfer transfer;
};

enum tc_hold_state {
	TC_HOLD_WAITING,
	TC_HOLD_STOPPED, /* between two of the program's instructions; tc_hold_release() is due */
	TC_HOLD_OVER,
};

/* Returns 0 or a negative errno. */
int tc_hold_begin(struct tc_hold *hold, pid_t pid, pid_t tid);
/* The end of @command, which is our child, is left for the caller to collect. */
enum tc_hold_state tc_hold_poll(struct tc_hold *hold, pid_t command, struct user_regs_struct *regs);
enum tc_hold_state tc_hold_release(const struct tc_hold *hold);
/* Makes a transfer end with what it has moved so far. */
void tc_hold_hurry(struct tc_hold *hold);

#endif /* TC_CAPTURE_BRANCHES_HOLD_H */
