/* SPDX-License-Identifier: MIT */
/* Saves one firing, in a child process, so that a slow disk holds up nothing else. */
#ifndef TC_CAPTURE_TRIGGER_WRITER_H
#define TC_CAPTURE_TRIGGER_WRITER_H

#include <sys/types.h>

#include "capture/dump.h"
#include "capture/loop.h"
#include "capture/source.h"

/* Returns a descriptor that becomes readable when the child *@child is done. */
int tc_firing_write_begin(pid_t *child, struct tc_source *capture, struct tc_loop *loop,
			  const char *path, const struct tc_dump_request *request,
			  struct tc_error *error);
/* Waits for the outcome. @fd stays the caller's. */
int tc_firing_write_end(pid_t child, int fd, struct tc_error *error);

#endif /* TC_CAPTURE_TRIGGER_WRITER_H */
