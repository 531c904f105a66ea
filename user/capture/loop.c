// SPDX-License-Identifier: MIT
#include "capture/loop.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/units.h"

int tc_loop_init(struct tc_loop *loop, struct tc_error *error)
{
	*loop = (struct tc_loop){ .epoll = epoll_create1(EPOLL_CLOEXEC) };
	TAILQ_INIT(&loop->watches);
	return loop->epoll < 0 ? tc_fail_errno(error, "cannot make an epoll descriptor") : 0;
}

struct tc_watch *tc_loop_add(struct tc_loop *loop, int fd, void (*ready)(struct tc_watch *watch),
			     void *context)
{
	struct tc_watch *watch = malloc(sizeof(*watch));
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = watch };

	if (!watch || epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event)) {
		free(watch);
		close(fd);
		return NULL;
	}
	*watch = (struct tc_watch){ .fd = fd, .ready = ready, .context = context };
	TAILQ_INSERT_TAIL(&loop->watches, watch, link);
	return watch;
}

void tc_loop_remove(struct tc_loop *loop, struct tc_watch *watch)
{
	/* Closing is not enough while a child process shares the file. */
	epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
	close(watch->fd);
	TAILQ_REMOVE(&loop->watches, watch, link);
	free(watch);
}

struct tc_watch *tc_loop_add_timer(struct tc_loop *loop, void (*ready)(struct tc_watch *timer),
				   void *context)
{
	const int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	return fd < 0 ? NULL : tc_loop_add(loop, fd, ready, context);
}

static void set_timer(struct tc_watch *timer, int flags, uint64_t ns, bool repeats)
{
	const struct timespec time = { (time_t)(ns / TC_NS_PER_SECOND),
				       (long)(ns % TC_NS_PER_SECOND) };
	struct itimerspec setting = { .it_value = time };

	if (repeats)
		setting.it_interval = time;
	timerfd_settime(timer->fd, flags, &setting, NULL);
}

void tc_timer_after(struct tc_watch *timer, uint64_t ns)
{
	set_timer(timer, 0, ns, false);
}

void tc_timer_every(struct tc_watch *timer, uint64_t ns)
{
	set_timer(timer, 0, ns, true);
}

void tc_timer_at(struct tc_watch *timer, uint64_t mono_ns)
{
	set_timer(timer, TFD_TIMER_ABSTIME, mono_ns, false);
}

bool tc_timer_take(struct tc_watch *timer)
{
	uint64_t expirations;

	return read(timer->fd, &expirations, sizeof(expirations)) > 0;
}

int tc_loop_run(struct tc_loop *loop, struct tc_error *error)
{
	while (!loop->done) {
		struct epoll_event event;
		struct tc_watch *watch;

		/* One at a time, so that no event outlives its watch. */
		if (TEMP_FAILURE_RETRY(epoll_wait(loop->epoll, &event, 1, -1)) < 0)
			return tc_fail_errno(error, "cannot wait for events");
		watch = event.data.ptr;
		watch->ready(watch);
	}
	return 0;
}

void tc_loop_free(struct tc_loop *loop)
{
	for (struct tc_watch *watch = TAILQ_FIRST(&loop->watches), *next; watch; watch = next) {
		next = TAILQ_NEXT(watch, link);
		close(watch->fd);
		free(watch);
	}
	if (loop->epoll >= 0)
		close(loop->epoll);
}
