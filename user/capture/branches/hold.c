// SPDX-License-Identifier: MIT
#include "capture/branches/hold.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/error.h"
#include "capture/proc.h"

#define STOP_INTERRUPT (PTRACE_EVENT_STOP << 8 | SIGTRAP)
#define STOP_SYSCALL (0x80 | SIGTRAP)
#define USER_CODE_SEGMENT_64 0x33

static long request(enum __ptrace_request what, pid_t tid, unsigned long data)
{
	return ptrace(what, tid, NULL, data);
}

int tc_hold_begin(struct tc_hold *hold, pid_t pid, pid_t tid)
{
	*hold = (struct tc_hold){ .pid = pid, .tid = tid };
	if (request(PTRACE_SEIZE, tid, PTRACE_O_TRACESYSGOOD))
		return tc_error_negate(errno);
	request(PTRACE_INTERRUPT, tid, 0);
	return 0;
}

void tc_hold_hurry(struct tc_hold *hold)
{
	hold->transfer.last = true;
	request(PTRACE_INTERRUPT, hold->tid, 0);
}

/* That fails if it is being killed. Its end must then be collected before its parent sees it. */
static enum tc_hold_state detach(const struct tc_hold *hold, int number)
{
	return request(PTRACE_DETACH, hold->tid, number) ? TC_HOLD_WAITING : TC_HOLD_OVER;
}

enum tc_hold_state tc_hold_release(const struct tc_hold *hold)
{
	return detach(hold, 0);
}

/* A number in /proc/TID/status, or 0. */
static uint64_t status_field(pid_t tid, const char *name, int base)
{
	FILE *status = tc_proc_fopen(tid, "status");
	uint64_t value = 0;
	char line[256];

	if (!status)
		return 0;
	while (fgets(line, sizeof(line), status)) {
		if (!strncmp(line, name, strlen(name)))
			value = strtoull(line + strlen(name), NULL, base);
	}
	fclose(status);
	return value;
}

/* A traced thread is woken even by signals that it ignores. Those must not end its system call. */
static enum tc_hold_state pass_signal(struct tc_hold *hold, int number)
{
	if (status_field(hold->tid, "SigCgt:", 16) >> (number - 1) & 1) {
		if (hold->transferring)
			tc_resume_step(&hold->transfer, hold->tid, false);
		return detach(hold, number);
	}
	if (!hold->transferring)
		request(PTRACE_INTERRUPT, hold->tid, 0);
	request(hold->transferring ? PTRACE_SYSCALL : PTRACE_CONT, hold->tid, number);
	return TC_HOLD_WAITING;
}

static enum tc_hold_state handle_stop(struct tc_hold *hold, int stop, struct user_regs_struct *regs)
{
	if (stop < NSIG)
		return pass_signal(hold, stop);
	if (hold->transferring) {
		hold->transferring = tc_resume_step(&hold->transfer, hold->tid,
						    stop == STOP_SYSCALL);
		return hold->transferring ? TC_HOLD_WAITING : detach(hold, 0);
	}
	/* After a detach, the kernel puts a thread back into its group's stop. */
	if (stop != STOP_INTERRUPT || ptrace(PTRACE_GETREGS, hold->tid, NULL, regs) ||
	    regs->cs != USER_CODE_SEGMENT_64)
		return detach(hold, 0);
	if ((int64_t)regs->orig_rax < 0)
		return TC_HOLD_STOPPED;
	hold->transferring = tc_resume_begin(&hold->transfer, hold->tid, regs);
	return hold->transferring ? TC_HOLD_WAITING : detach(hold, 0);
}

/* Without WNOWAIT, a signal that it has stopped for would be lost if we died. */
static int peek(pid_t tid, siginfo_t *info)
{
	*info = (siginfo_t){ 0 };
	return waitid(P_PID, tid, info, WEXITED | WNOHANG | WNOWAIT | __WALL);
}

enum tc_hold_state tc_hold_poll(struct tc_hold *hold, pid_t command, struct user_regs_struct *regs)
{
	siginfo_t info;

	if (peek(hold->tid, &info)) {
		/* A thread that calls exec takes over its leader's id. */
		hold->tid = hold->pid;
		if (peek(hold->tid, &info))
			return TC_HOLD_OVER;
	}
	/* The command stays our child when another thread's exec takes it from our hold. */
	if (!info.si_pid && hold->tid == command && !status_field(command, "TracerPid:", 10))
		return TC_HOLD_OVER;
	if (!info.si_pid)
		return TC_HOLD_WAITING;
	if (info.si_code == CLD_TRAPPED)
		return handle_stop(hold, info.si_status, regs);
	if (hold->tid != command)
		waitpid(hold->tid, NULL, WNOHANG | __WALL);
	return TC_HOLD_OVER;
}
