// SPDX-License-Identifier: MIT
/* The recorder's lock, and its passage through fork(). */
#include <pthread.h>

#include "runtime/feedback/recorder.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void before_fork(void)
{
	pthread_mutex_lock(&lock);
}

static void in_child(void)
{
	tc_feedback_threads_forked();
	tc_feedback_saving_forked();
	tc_feedback_unlock();
}

static void watch_forks(void)
{
	pthread_atfork(before_fork, tc_feedback_unlock, in_child);
}

void tc_feedback_lock(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&lock);
}

void tc_feedback_unlock(void)
{
	pthread_mutex_unlock(&lock);
}
