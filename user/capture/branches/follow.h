/* SPDX-License-Identifier: MIT */
/* Takes the branch stacks that lie ahead of a stopped thread. */
#ifndef TC_CAPTURE_BRANCHES_FOLLOW_H
#define TC_CAPTURE_BRANCHES_FOLLOW_H

#include <sys/types.h>

#include "capture/branches/ahead.h"

#define TC_FOLLOW_STACKS 16

struct tc_follower;

struct tc_follower *tc_follower_new(void);
void tc_follower_free(struct tc_follower *follower);

/* Returns how many of @stacks it has filled. */
unsigned int tc_follow(struct tc_follower *follower, pid_t tid, const struct user_regs_struct *regs,
		       struct tc_ahead_result stacks[TC_FOLLOW_STACKS]);

#endif /* TC_CAPTURE_BRANCHES_FOLLOW_H */
