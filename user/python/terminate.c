// SPDX-License-Identifier: MIT
/*
 * Saves feedback before SIGTERM's default action, which is how multiprocessing ends a pool.
 * Saving allocates and locks, so the handler waits for a moment at which its thread does neither.
 */
#include <Python.h>

#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <tracecore/feedback.h>
#include <ucontext.h>

#include "python/exits.h"

#define RETRY_NS 200000
#define RETRIES_MAX 1000
#define SAVE_SECONDS_MAX 5

/* Unlike libc's, these calls are sure not to allocate. */
static bool terminate_after(struct timespec delay)
{
	const struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGTERM };
	const struct itimerspec once = { .it_value = delay };
	int timer;

	return !syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) &&
	       !syscall(SYS_timer_settime, timer, 0, &once, NULL);
}

static bool is_from_self(const siginfo_t *info)
{
	return (info->si_code == SI_USER || info->si_code == SI_TKILL) && info->si_pid == getpid();
}

/* Was the thread waiting in a syscall, sending this signal, or in the interpreter's own code? */
static bool may_save(const siginfo_t *info, const ucontext_t *context)
{
	const greg_t *registers = context->uc_mcontext.gregs;
	struct dl_find_object here, interpreter;

	/* The syscall instruction leaves its return address in rcx. */
	if (registers[REG_RCX] == registers[REG_RIP] &&
	    (registers[REG_RAX] == -EINTR || is_from_self(info)))
		return true;
	return !_dl_find_object((void *)registers[REG_RIP], &here) &&
	       !_dl_find_object((void *)PyEval_EvalCode, &interpreter) &&
	       here.dlfo_link_map == interpreter.dlfo_link_map;
}

static void handle(int number, siginfo_t *info, void *context)
{
	static unsigned int retries;
	const int saved_errno = errno;
	const bool safe = may_save(info, context);
	sigset_t set;

	if (!safe && retries++ < RETRIES_MAX &&
	    terminate_after((struct timespec){ .tv_nsec = RETRY_NS })) {
		errno = saved_errno;
		return;
	}
	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	if (safe && terminate_after((struct timespec){ .tv_sec = SAVE_SECONDS_MAX }))
		tracecore_feedback_flush();
	raise(number);
}

/* The signal module has noted the default action already, and goes on reporting that. */
void tc_py_exits_watch_sigterm(void)
{
	struct sigaction action;

	/* The default action spares the first process of a pid namespace. */
	if (getpid() == 1 || sigaction(SIGTERM, NULL, &action) || action.sa_handler != SIG_DFL)
		return;
	action = (struct sigaction){ .sa_sigaction = handle, .sa_flags = SA_SIGINFO };
	sigaction(SIGTERM, &action, NULL);
}
