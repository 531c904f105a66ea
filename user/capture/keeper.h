/* SPDX-License-Identifier: MIT */
/* The process that holds a capture and answers commands about it. */
#ifndef TC_CAPTURE_KEEPER_H
#define TC_CAPTURE_KEEPER_H

#include "capture/loop.h"
#include "capture/source.h"

struct tc_keeper {
	struct tc_loop loop;
	struct tc_source *source; /* NULL once the keeper is leaving */
	int directory;		  /* the runtime directory */
	unsigned int nr_clients;
};

/*
 * Starts the machine's capture, takes the last keeper's place, and listens. The caller then runs
 * @keeper->loop, which ends when nothing is left to hold, and frees the keeper in any case.
 */
int tc_keeper_start(struct tc_keeper *keeper, const struct tc_capture_options *options,
		    struct tc_error *error);
void tc_keeper_free(struct tc_keeper *keeper);

/* Does all that in a detached process. Returns once it records, with its pid, or has failed. */
int tc_keeper_spawn(const struct tc_capture_options *options, struct tc_error *error);

#endif /* TC_CAPTURE_KEEPER_H */
