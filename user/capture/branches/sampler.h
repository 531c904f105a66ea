/* SPDX-License-Identifier: MIT */
/* --branches: samples the branches of a command and its descendants, without an LBR. */
#ifndef TC_CAPTURE_BRANCHES_SAMPLER_H
#define TC_CAPTURE_BRANCHES_SAMPLER_H

#include <sys/types.h>

#include "capture/loop.h"
#include "capture/options.h"
#include "trace/writer.h"

#define TC_BRANCH_HZ_DEFAULT 40
#define TC_BRANCH_HZ_MAX 10000

struct tc_sampler;

/* Refuses what --branches cannot go with, and moves half of the budget to the samples. */
int tc_sampler_plan(struct tc_capture_options *options, struct tc_error *error);

/* Gives NULL without --branches. All the other functions accept that, and do nothing. */
int tc_sampler_new(struct tc_sampler **result, const struct tc_capture_options *options,
		   struct tc_loop *loop, struct tc_error *error);
void tc_sampler_free(struct tc_sampler *sampler);

/* Starts on @command, a child of this thread. From then on, tc_sampler_poll() is due on SIGCHLD. */
int tc_sampler_start(struct tc_sampler *sampler, pid_t command, struct tc_error *error);
void tc_sampler_poll(struct tc_sampler *sampler);
/* Lets go of every thread, and tells @warn what is missing. */
void tc_sampler_stop(struct tc_sampler *sampler, void (*warn)(void *context, const char *message),
		     void *context);

uint64_t tc_sampler_count(const struct tc_sampler *sampler);
int tc_sampler_write(const struct tc_sampler *sampler, struct tc_trace_writer *writer,
		     struct tc_error *error);

#endif /* TC_CAPTURE_BRANCHES_SAMPLER_H */
