/* SPDX-License-Identifier: MIT */
/*
 * Hides a stop from the system call that it fell into. The kernel restarts most calls by itself,
 * but some fail with EINTR, and a transfer that has begun returns early.
 */
#ifndef TC_CAPTURE_BRANCHES_RESUME_H
#define TC_CAPTURE_BRANCHES_RESUME_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

/* A transfer that the thread is made to finish, one buffer at a time. */
struct tc_transfer {
	struct user_regs_struct regs; /* as the program will see them: rax counts the bytes */
	uint64_t piece_call;	      /* the system call that moves a buffer */
	uint64_t flags;		      /* of a socket's call */
	uint64_t vector, nr_buffers;  /* the program's iovecs; 0 if it has one buffer */
	bool entered;		      /* the piece's call has begun */
	bool last;		      /* no other piece is to follow it */
};

/*
 * For a thread stopped on its way out of a system call. If this returns true, the thread is running
 * again, and each of its stops goes to tc_resume_step() until that returns false.
 */
bool tc_resume_begin(struct tc_transfer *transfer, pid_t tid, const struct user_regs_struct *regs);
/* Any stop but one @at_syscall ends the transfer early, as a signal does. */
bool tc_resume_step(struct tc_transfer *transfer, pid_t tid, bool at_syscall);

/* Copies exactly @size bytes of the thread's memory. */
bool tc_thread_read(pid_t tid, uint64_t address, void *buffer, size_t size);

#endif /* TC_CAPTURE_BRANCHES_RESUME_H */
