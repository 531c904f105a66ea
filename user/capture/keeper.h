/* SPDX-License-Identifier: MIT */
/* The process that holds a capture and answers commands about it. */
#ifndef TC_CAPTURE_KEEPER_H
#define TC_CAPTURE_KEEPER_H

#include "capture/capture.h"

struct tc_keeper {
	struct tc_loop loop;
	struct tc_source *source; /* NULL once the keeper is leaving */
	int directory;		  /* the runtime directory */
	unsigned int nr_clients;
	bool private; /* it is a `record`, which alone ends its capture */
};

/* The caller frees the keeper in any case. */
int tc_keeper_init(struct tc_keeper *keeper, struct tc_error *error);

/*
 * Starts the machine's capture, takes the last keeper's place, and listens. The caller then runs
 * @keeper->loop, which ends when nothing is left to hold, and frees the keeper in any case.
 */
int tc_keeper_start(struct tc_keeper *keeper, const struct tc_capture_options *options,
		    struct tc_error *error);
/* Starts a capture beside the machine's in a keeper from tc_keeper_init(), in its own @directory. */
int tc_keeper_start_private(struct tc_keeper *keeper, const struct tc_capture_options *options,
			    const char *directory, const struct tc_programs_address *address,
			    struct tc_error *error);
void tc_keeper_free(struct tc_keeper *keeper);

/* Does all that in a detached process. Returns once it records, with its pid, or has failed. */
int tc_keeper_spawn(const struct tc_capture_options *options, struct tc_error *error);

#endif /* TC_CAPTURE_KEEPER_H */
