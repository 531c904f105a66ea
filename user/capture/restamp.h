/* SPDX-License-Identifier: MIT */
/*
 * Turns blocks that are stamped with CLOCK_MONOTONIC into ordinary ones, stamped with the TSC.
 *
 * NTP keeps changing the rate between the two clocks. So they are read together every so often,
 * and a stamp is placed between the two readings around it.
 */
#ifndef TC_CAPTURE_RESTAMP_H
#define TC_CAPTURE_RESTAMP_H

#include "base/array.h"
#include "trace/trace.h"

/* Past this many readings, every other one of the older half is dropped. */
#define TC_RESTAMP_READINGS_MAX 65536u
#define TC_RESTAMP_BLOCK_WORDS 512u

/* Starts zeroed, but for @hz and @live. */
struct tc_restamp {
	uint64_t hz; /* for stamps outside the readings */
	bool live;   /* a stamp after the last reading causes another, so results never change */
	TC_ARRAY(struct tracecore_time) readings; /* in rising mono_ns */
	size_t cursor;				  /* the reading last used */
	/* At worst, each record gains a time record. */
	__u64 block[4 * TC_RESTAMP_BLOCK_WORDS];
};

/* Both return 0 or -ENOMEM. @reading is later than all others. */
int tc_restamp_add(struct tc_restamp *restamp, struct tracecore_time reading);
int tc_restamp_sample(struct tc_restamp *restamp);

/* These need at least one reading. */
uint64_t tc_restamp_tsc(struct tc_restamp *restamp, uint64_t mono_ns);
/* @block is a sound copy of at most TC_RESTAMP_BLOCK_WORDS. The result lasts until the next call. */
struct tracecore_block *tc_restamp_block(struct tc_restamp *restamp,
					 const struct tracecore_block *block);

void tc_restamp_free(struct tc_restamp *restamp);

#endif /* TC_CAPTURE_RESTAMP_H */
