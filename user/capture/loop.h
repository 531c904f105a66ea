/* SPDX-License-Identifier: MIT */
/* The keeper's event loop. It has no timers of its own, so an idle keeper never wakes. */
#ifndef TC_CAPTURE_LOOP_H
#define TC_CAPTURE_LOOP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/error.h"

struct tc_watch {
	int fd;
	/* Called when @fd is readable or closed. It may remove any watch. */
	void (*ready)(struct tc_watch *watch);
	void *context;
	TAILQ_ENTRY(tc_watch) link;
};

struct tc_loop {
	int epoll;
	bool done;
	TAILQ_HEAD(, tc_watch) watches; /* oldest first */
};

int tc_loop_init(struct tc_loop *loop, struct tc_error *error);

/* Takes over @fd, also on failure, when it returns NULL with errno set. */
struct tc_watch *tc_loop_add(struct tc_loop *loop, int fd, void (*ready)(struct tc_watch *watch),
			     void *context);
void tc_loop_remove(struct tc_loop *loop, struct tc_watch *watch);

/* A watch that is ready when its timer expires, which none does until it is set. Fails likewise. */
struct tc_watch *tc_loop_add_timer(struct tc_loop *loop, void (*ready)(struct tc_watch *timer),
				   void *context);
/* Each replaces the timer's setting, and any expiry that was not taken. 0 stops it. */
void tc_timer_after(struct tc_watch *timer, uint64_t ns);
void tc_timer_every(struct tc_watch *timer, uint64_t ns);
void tc_timer_at(struct tc_watch *timer, uint64_t mono_ns);
/* Returns false if the timer has not expired since it was set or last taken. */
bool tc_timer_take(struct tc_watch *timer);

/* Returns once a handler sets @loop->done. */
int tc_loop_run(struct tc_loop *loop, struct tc_error *error);

/* Closes every descriptor. In a child process, this leaves the parent's loop as it was. */
void tc_loop_free(struct tc_loop *loop);

#endif /* TC_CAPTURE_LOOP_H */
