/* SPDX-License-Identifier: MIT */
/* A command and its descendants, as /proc shows them: their threads, and where their code is. */
#ifndef TC_CAPTURE_BRANCHES_FAMILY_H
#define TC_CAPTURE_BRANCHES_FAMILY_H

#include <sys/types.h>

#include "base/map.h"
#include "capture/branches/history.h"

struct tc_code_range {
	uint64_t start, end, offset;
	ino_t inode;
};

struct tc_member {
	pid_t pid;
	int directory;	       /* in /proc; it stays this process's if the pid is used again */
	struct tc_map threads; /* struct tc_history_thread, by tid */
	TC_ARRAY(struct tc_code_range) code;
	ino_t program;	  /* what it was running when @code was read, */
	uint64_t code_ns; /* and when that was */
};

struct tc_running {
	struct tc_member *member;
	pid_t tid;
	uint32_t cpu;
	char comm[TRACECORE_COMM_SIZE];
};

/* Starts zeroed. */
struct tc_family {
	TC_ARRAY(struct tc_member *) members;
	TC_ARRAY(struct tc_running) running;
};

struct tc_member *tc_family_find(const struct tc_family *family, pid_t pid);
int tc_family_add(struct tc_family *family, pid_t pid);
/* Adds new children, frees the members that have gone, and lists the threads that are running. */
void tc_family_scan(struct tc_family *family);
void tc_family_free(struct tc_family *family);

/* Whether it is running or could be, rather than waiting. Fills in its CPU and name. */
bool tc_running_check(struct tc_running *thread);
/* Tells @history of new mappings. Unless @now, it may trust a recent look at the same program. */
void tc_running_update_code(const struct tc_running *thread, bool now, struct tc_history *history);
bool tc_running_is_32_bit(const struct tc_running *thread);
bool tc_member_has_code(const struct tc_member *member, uint64_t address);

#endif /* TC_CAPTURE_BRANCHES_FAMILY_H */
