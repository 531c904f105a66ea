/* SPDX-License-Identifier: MIT */
/* The arithmetic of --max-overhead: whether tracing costs too much, and what to mute. */
#ifndef TC_CAPTURE_OVERHEAD_CHOICE_H
#define TC_CAPTURE_OVERHEAD_CHOICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a program did during some interval. Times are in TSC ticks. */
struct tc_load {
	double limit; /* of tracing's time over the program's own: 0.1 for 10% */
	double event_ticks;
	double cpu_ticks; /* tracing's included */
	uint64_t events;
};

/* One function in a sample of the program's events. */
struct tc_heat {
	uint32_t id;
	uint64_t events;
	uint64_t timed_calls, ticks; /* the calls that were seen whole, and their total duration */
	bool is_protected;
};

/* The share of its events that fits the limit: 1 or more if all of them do. */
double tc_load_affordable(const struct tc_load *load);

/* Moves the functions to mute to the front of @sample, and returns their number. */
size_t tc_overhead_choose(const struct tc_load *load, struct tc_heat *sample, size_t count);

#endif /* TC_CAPTURE_OVERHEAD_CHOICE_H */
