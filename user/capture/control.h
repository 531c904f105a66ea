/* SPDX-License-Identifier: MIT */
/* Commands' hold on the machine's capture: through its keeper, or else straight on the module. */
#ifndef TC_CAPTURE_CONTROL_H
#define TC_CAPTURE_CONTROL_H

#include <sys/types.h>

#include "capture/source.h"

struct tc_control {
	/* As of tc_control_open(). */
	struct tc_capture_status status;
	bool has_keeper;
	pid_t keeper_pid;	/* 0 if there is none in this pid namespace */
	struct tc_error notice; /* what happened to the keeper, or an empty message */

	enum tc_source_kind allowed;
	int directory;		  /* negative if there is none */
	struct tc_source *module; /* NULL until it is needed */
};

/* With TC_SOURCE_NONE, this process never touches the module. Close it also after a failure. */
int tc_control_open(struct tc_control *control, enum tc_source_kind allowed,
		    struct tc_error *error);
/* Reaches the `record` that runs this process. Returns false, with nothing to close, if none does. */
bool tc_control_open_private(struct tc_control *control, enum tc_source_kind allowed);
/* May be called again. */
void tc_control_close(struct tc_control *control);

/* With TC_SOURCE_NONE, refuses a capture of the module, even one that has a keeper. */
int tc_control_stop(struct tc_control *control, struct tc_error *error);
int tc_control_mark(struct tc_control *control, const char *text, struct tc_error *error);

/* Fails, saying why, if there is nothing to dump. */
int tc_control_check_history(const struct tc_control *control, struct tc_error *error);
/* Writes a whole trace to the empty file @fd, which errors call @name. */
int tc_control_dump(struct tc_control *control, int fd, const char *name, uint64_t last_ns,
		    struct tc_error *error);

#endif /* TC_CAPTURE_CONTROL_H */
