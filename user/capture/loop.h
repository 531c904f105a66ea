/* SPDX-License-Identifier: MIT */
/* The keeper's event loop. It has no timers of its own, so an idle keeper never wakes. */
#ifndef TC_CAPTURE_LOOP_H
#define TC_CAPTURE_LOOP_H

#include <stdbool.h>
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

/* Returns once a handler sets @loop->done. */
int tc_loop_run(struct tc_loop *loop, struct tc_error *error);

/* Closes every descriptor. In a child process, this leaves the parent's loop as it was. */
void tc_loop_free(struct tc_loop *loop);

#endif /* TC_CAPTURE_LOOP_H */
