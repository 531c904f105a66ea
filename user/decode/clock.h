/* SPDX-License-Identifier: MIT */
/*
 * The timeline on which all rings meet. It counts TSC ticks, so that rewinding is
 * decided as the writers decide it, and one line turns its ticks into nanoseconds.
 */
#ifndef TC_DECODE_CLOCK_H
#define TC_DECODE_CLOCK_H

#include "trace/trace.h"

#define TC_NEVER UINT64_MAX
#define TC_TIMELINE_SHIFT 52
#define TC_TIMELINE_DOMAINS 64

/* A stretch of TSC readings that agree with each other. Offsets wrap around. */
struct tc_domain {
	uint64_t offset; /* from the TSC to the timeline */
	uint64_t anchor; /* where on the timeline it was measured */
};

struct tc_timeline {
	uint64_t hz, multiplier, origin_ns;
	uint64_t whole_ns, fraction_ns; /* the multiplier, split to spare a slow shift */
	uint64_t first, last;		/* the ticks that it covers */
	/* The trace's own clock, then the latest of the others. */
	struct tc_domain domains[TC_TIMELINE_DOMAINS];
	uint64_t nr_domains;
};

/* What a block header or a time record says. */
struct tc_stamp {
	uint64_t tsc, mono_ns;
	struct tracecore_time next; /* the ring's next different reading, if one is at hand */
	bool backward;
};

/* Returns false if @clock is unusable. A tick then stands for a nanosecond. */
bool tc_timeline_init(struct tc_timeline *line, const struct tc_clock *clock);

static inline uint64_t tc_timeline_ns(const struct tc_timeline *line, uint64_t ticks)
{
	return line->origin_ns + ticks * line->whole_ns +
	       (uint64_t)((unsigned __int128)ticks * line->fraction_ns >> 64);
}

/* The first tick that is not before @ns, within the timeline's bounds. */
uint64_t tc_timeline_ticks(const struct tc_timeline *line, uint64_t ns);

/* Updates the @domain of a ring that has come as far as @now, and meets @stamp. */
void tc_timeline_place(struct tc_timeline *line, struct tc_domain *domain,
		       const struct tc_stamp *stamp, uint64_t now);

/* A time that is not after the one that a ring's first @header will be given. */
uint64_t tc_timeline_earliest(const struct tc_timeline *line, const struct tracecore_block *header);

static inline uint64_t tc_later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t tc_earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

#endif /* TC_DECODE_CLOCK_H */
