/* SPDX-License-Identifier: MIT */
/* Captures one command and its children, with this process as their keeper. */
#ifndef TC_CAPTURE_RECORD_H
#define TC_CAPTURE_RECORD_H

#include <signal.h>

#include "capture/keeper.h"

struct tc_record {
	struct tc_keeper keeper; /* its source holds the history after a run */
	int exec_error;		 /* an errno, if the command could not be run */
	int wait_status;

	char directory[64]; /* of the sockets; empty if there is none */
	pid_t child;	    /* 0 if there is none */
	int gate;	    /* the child waits on this until the capture has started */
	bool holds_signals;
	sigset_t old_mask;
};

/*
 * Runs @argv to its end, passing signals on to it, and stops the capture. Signals stay held,
 * so that the trace gets written, until tc_record_free(), which is due in any case.
 */
int tc_record_run(struct tc_record *record, struct tc_capture_options *options, char *const *argv,
		  struct tc_error *error);
/* The same with no capture, for a command that records itself. */
int tc_record_run_uncaptured(struct tc_record *record, char *const *argv, struct tc_error *error);
void tc_record_free(struct tc_record *record);

#endif /* TC_CAPTURE_RECORD_H */
