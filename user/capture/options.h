/* SPDX-License-Identifier: MIT */
/* What a user asks of a capture. */
#ifndef TC_CAPTURE_OPTIONS_H
#define TC_CAPTURE_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "capture/trigger.h"

enum tc_source_kind {
	TC_SOURCE_ANY,
	TC_SOURCE_MODULE,
	TC_SOURCE_NONE,
	TC_SOURCE_BPF,
};

struct tc_lbr_options {
	uint16_t occasions;	/* TRACECORE_LBR_AT_* */
	uint16_t filters;	/* the other TRACECORE_LBR_* */
	uint16_t hz;		/* or 0 */
	TC_ARRAY(char *) exits; /* owned; each is among the kernel globs too */
};

/* The strings are the caller's. */
struct tc_capture_options {
	enum tc_source_kind source;
	uint32_t events;    /* TC_EVENTS_* */
	bool events_chosen; /* by the user, so that none may be left out */
	tc_string_list kernel_globs;
	tc_string_list user_globs;
	tc_string_list uprobes; /* each PATH:GLOB */
	bool uprobes_unsafe;	/* also where a return hook may crash the program */
	tc_string_list skip_globs;
	tc_id_list pids;
	const char *cgroup; /* or NULL */
	uint64_t threshold_ns;
	double max_overhead;		/* 0.1 for 10%; 0 for no limit */
	tc_string_list protected_globs; /* functions that max_overhead never mutes */
	uint64_t buffer_bytes;		/* 0 leaves the choice to tc_capture_ring_bytes() */
	uint64_t budget_bytes;
	bool branches;
	uint64_t branch_hz;	      /* 0 if not given */
	uint64_t branch_budget_bytes; /* beside budget_bytes; see tc_sampler_plan() */
	const char *stream;	      /* a path, or NULL */
	uint64_t stream_part_bytes, stream_limit_bytes; /* 0 if not given */
	const char *command;				/* for the trace's description, or NULL */
	bool private; /* it is one command's, and ends with this process */
	bool verbose; /* warnings include libbpf's, and the verifier's log */

	struct tc_lbr_options lbr;

	tc_trigger_list triggers;
	const char *output;	      /* STEM.trace, which firings are saved beside; or NULL */
	const char *program;	      /* the command that a private capture runs */
	uint64_t trigger_interval_ns; /* the least time between two firings */
	uint64_t max_firings;
	/* Hears of each firing's file once it is written. May be NULL. */
	void (*saved)(const char *path, const struct tc_trace_trigger *trigger);

	/* Hears what a capture goes without. May be NULL. */
	void (*warn)(void *context, const char *message);
	void *warn_context;
};

void tc_capture_options_init(struct tc_capture_options *options);
void tc_capture_options_free(struct tc_capture_options *options);

/* Lists are separated by commas or spaces, in any letter case. Repeated calls add up. */
int tc_capture_add_events(struct tc_capture_options *options, const char *list,
			  struct tc_error *error);
int tc_capture_add_pids(struct tc_capture_options *options, const char *list,
			struct tc_error *error);

/* The name of the event whose TC_EVENTS_* bit is 1 << @bit, or NULL past the last. */
const char *tc_capture_event_name(unsigned int bit);

int tc_source_parse(const char *text, enum tc_source_kind *kind, struct tc_error *error);
const char *tc_source_name(enum tc_source_kind kind);

/* The size of each ring, if @nr_rings fit the memory now and @max_rings may come to be. */
int tc_capture_ring_bytes(const struct tc_capture_options *options, unsigned int nr_rings,
			  unsigned int max_rings, uint64_t *bytes, struct tc_error *error);

/* Fails, naming it, if a process of the filter does not exist. */
int tc_capture_check_pids(const struct tc_capture_options *options, struct tc_error *error);

/* Returns a descriptor of the cgroup at @path, which is absolute or below the cgroup2 mount. */
int tc_capture_open_cgroup(const char *path, struct tc_error *error);

void tc_capture_warn(const struct tc_capture_options *options, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif /* TC_CAPTURE_OPTIONS_H */
