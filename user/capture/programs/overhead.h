/* SPDX-License-Identifier: MIT */
/* What --max-overhead keeps in each of the keeper's objects. All of it starts zeroed. */
#ifndef TC_CAPTURE_PROGRAMS_OVERHEAD_H
#define TC_CAPTURE_PROGRAMS_OVERHEAD_H

#include "capture/loop.h"
#include "capture/options.h"
#include "capture/overhead_choice.h"
#include "trace/trace.h"

struct tc_program;
struct tc_programs;

/* How far a ring has come. */
struct tc_gauge {
	uint64_t seq;
	uint32_t words;
	uint64_t events; /* kept and rewound */
};

enum tc_governor_state {
	TC_GOVERNOR_MEASURING,
	TC_GOVERNOR_SAMPLING, /* the threshold is 0, so that short calls show */
	TC_GOVERNOR_DRAINING, /* entries are off, and exits wait for the calls that are open */
};

/* One for each image. */
struct tc_governor {
	enum tc_governor_state state;
	bool due;
	uint64_t due_ns, period_ns;
	uint64_t since_ns, events, cpu_ns; /* when the count began, and what came since */
	uint64_t new_cpu_ns;		   /* since the last look */
	uint64_t rest_ns, rest_until_ns;   /* after samples that found nothing to mute */
	uint64_t threshold;		   /* the image's own, while sampling */
	struct tc_load load;		   /* the measurement that led to the sample */
	TC_ARRAY(struct tc_trace_muted) muted;
};

struct tc_overhead {
	double limit; /* 0 for none */
	double event_ticks;
	TC_ARRAY(char *) protected_globs;
	struct tc_watch *timer; /* from the first ring on */
	uint64_t due_ns;	/* 0 while the timer is not set */
};

int tc_overhead_init(struct tc_overhead *overhead, const struct tc_capture_options *options,
		     struct tc_error *error);
/* @program has made a ring. */
void tc_overhead_watch(struct tc_programs *programs, struct tc_program *program);
/* May be called again. */
void tc_overhead_stop(struct tc_programs *programs);
void tc_overhead_free(struct tc_overhead *overhead);

#endif /* TC_CAPTURE_PROGRAMS_OVERHEAD_H */
