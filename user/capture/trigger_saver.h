/* SPDX-License-Identifier: MIT */
/* Takes firings from all writers, limits their rate and number, and has the rest saved. */
#ifndef TC_CAPTURE_TRIGGER_SAVER_H
#define TC_CAPTURE_TRIGGER_SAVER_H

#include "capture/programs/programs.h"

struct tc_saver;

/* What it works with. All of them outlive it, but for the kernel source after a finish. */
struct tc_saver_setup {
	struct tc_loop *loop;
	struct tc_source *capture; /* what it dumps */
	struct tc_programs *programs;
	void (*warn)(void *context, const char *message); /* once the capture runs */
	void *warn_context;
};

/* Checks that the files can be written. Without an output, firings are only counted. */
int tc_saver_new(struct tc_saver **result, const struct tc_capture_options *options,
		 const struct tc_saver_setup *setup, struct tc_error *error);
/* Follows the start of @kernel, which @status describes, and comes before that of the programs. */
int tc_saver_start(struct tc_saver *saver, const struct tc_capture_options *options,
		   struct tc_source *kernel, const struct tc_capture_status *status,
		   struct tc_error *error);

/* For a mark that the kernel source does not look at. */
void tc_saver_mark(struct tc_saver *saver, const struct tc_source_mark *mark);
void tc_saver_process_ended(struct tc_saver *saver, uint32_t pid, int wait_status);

void tc_saver_status(struct tc_saver *saver, struct tc_firing_status *status);
/* Follows the capture's stop. Returns once every firing is saved. May be called again. */
void tc_saver_finish(struct tc_saver *saver);
void tc_saver_free(struct tc_saver *saver);

#endif /* TC_CAPTURE_TRIGGER_SAVER_H */
