// SPDX-License-Identifier: MIT
/* The recorder's lock, and its passage through fork(). */
#include <pthread.h>
#include <signal.h>

#include "runtime/feedback/recorder.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigset_t holders_mask;

static void in_child(void)
{
	tc_feedback_threads_forked();
	tc_feedback_saving_forked();
	tc_feedback_unlock();
}

static void watch_forks(void)
{
	pthread_atfork(tc_feedback_lock, tc_feedback_unlock, in_child);
}

void tc_feedback_lock(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	sigset_t all, mask;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &mask);
	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&lock);
	holders_mask = mask;
}

void tc_feedback_unlock(void)
{
	const sigset_t mask = holders_mask;

	pthread_mutex_unlock(&lock);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}
