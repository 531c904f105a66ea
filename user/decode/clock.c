// SPDX-License-Identifier: MIT
#include "decode/clock.h"

#include "base/units.h"

/* These bounds keep the multiplier within 64 bits, and every time within 63. */
#define HZ_MIN 1000000ull
#define HZ_MAX (1ull << 34)
#define SECONDS_BEFORE_ANCHOR (1ull << 24)
#define SECONDS_AFTER_ANCHOR (1ull << 28)

/* A stamp may miss its line by a tenth of a second, plus what an error of 0.4% in hz adds up to. */
#define SLACKS_PER_SECOND 10
#define DRIFT_DIVISOR 256

static bool is_usable(const struct tc_clock *clock)
{
	return clock->hz >= HZ_MIN && clock->hz <= HZ_MAX && clock->mono_ns <= INT64_MAX;
}

bool tc_timeline_init(struct tc_timeline *line, const struct tc_clock *clock)
{
	static const struct tc_clock ticks_as_ns = { .hz = TC_NS_PER_SECOND };
	const struct tc_clock *used = is_usable(clock) ? clock : &ticks_as_ns;
	/* Tick 0 lies whole seconds before the anchor, so that both round alike. */
	const uint64_t anchor = used->hz * tc_earlier(used->mono_ns / TC_NS_PER_SECOND + 1,
						      SECONDS_BEFORE_ANCHOR);
	const unsigned __int128 second = (unsigned __int128)TC_NS_PER_SECOND << TC_TIMELINE_SHIFT;

	*line = (struct tc_timeline){
		.hz = used->hz,
		.multiplier = (uint64_t)((second + used->hz - 1) / used->hz),
		.last = anchor + used->hz * SECONDS_AFTER_ANCHOR,
		.domains = { { .offset = anchor - used->tsc, .anchor = anchor } },
		.nr_domains = 1,
	};
	line->whole_ns = line->multiplier >> TC_TIMELINE_SHIFT;
	line->fraction_ns = line->multiplier << (64 - TC_TIMELINE_SHIFT);
	line->origin_ns = used->mono_ns - tc_timeline_ns(line, anchor);
	line->first = tc_timeline_ticks(line, 0);
	return used == clock;
}

uint64_t tc_timeline_ticks(const struct tc_timeline *line, uint64_t ns)
{
	const __int128 since_origin = (__int128)ns - (int64_t)line->origin_ns;
	__int128 ticks;

	if (since_origin <= 0)
		return 0;
	ticks = ((since_origin << TC_TIMELINE_SHIFT) + line->multiplier - 1) / line->multiplier;
	return ticks < line->last ? (uint64_t)ticks : line->last;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

static uint64_t tolerance(const struct tc_timeline *line, const struct tc_domain *domain,
			  uint64_t at)
{
	return line->hz / SLACKS_PER_SECOND + distance(at, domain->anchor) / DRIFT_DIVISOR;
}

static bool fits(const struct tc_timeline *line, const struct tc_domain *domain, uint64_t tsc,
		 uint64_t at)
{
	return distance(tsc + domain->offset, at) <= tolerance(line, domain, at);
}

/*
 * A virtual CPU can be held up for any time between reading the TSC and reading
 * the clock. Its next reading of the TSC then shows the same delay.
 */
static bool is_merely_late(const struct tc_timeline *line, const struct tc_domain *domain,
			   const struct tc_stamp *stamp, uint64_t at)
{
	const struct tracecore_time *next = &stamp->next;

	if (stamp->backward || (int64_t)(stamp->tsc + domain->offset - at) > 0)
		return false;
	if (next->mono_ns)
		return fits(line, domain, next->tsc, tc_timeline_ticks(line, next->mono_ns));
	return (int64_t)(next->tsc + domain->offset + tolerance(line, domain, at) - at) >= 0;
}

static void place_by_clock(struct tc_timeline *line, struct tc_domain *domain,
			   const struct tc_stamp *stamp)
{
	const uint64_t at = tc_timeline_ticks(line, stamp->mono_ns);

	if (fits(line, domain, stamp->tsc, at))
		return;
	for (uint64_t i = 0; i < tc_earlier(line->nr_domains, TC_TIMELINE_DOMAINS); i++) {
		if (fits(line, &line->domains[i], stamp->tsc, at)) {
			*domain = line->domains[i];
			return;
		}
	}
	if (is_merely_late(line, domain, stamp, at))
		return;
	*domain = (struct tc_domain){ .offset = at - stamp->tsc, .anchor = at };
	line->domains[1 + (line->nr_domains++ - 1) % (TC_TIMELINE_DOMAINS - 1)] = *domain;
}

void tc_timeline_place(struct tc_timeline *line, struct tc_domain *domain,
		       const struct tc_stamp *stamp, uint64_t now)
{
	uint64_t at;

	if (stamp->mono_ns)
		place_by_clock(line, domain, stamp);
	at = stamp->tsc + domain->offset;

	/* Where nothing says how much time has passed, none has. */
	if (at < line->first || at > line->last ||
	    (!stamp->mono_ns && at + line->hz / SLACKS_PER_SECOND < now)) {
		now = tc_earlier(now, line->last);
		*domain = (struct tc_domain){ .offset = now - stamp->tsc, .anchor = now };
	}
}

uint64_t tc_timeline_earliest(const struct tc_timeline *line, const struct tracecore_block *header)
{
	const struct tc_domain *own = &line->domains[0];
	const uint64_t at = header->tsc + own->offset;

	if (at < line->first || at > line->last)
		return line->first;
	if (header->mono_ns &&
	    !fits(line, own, header->tsc, tc_timeline_ticks(line, header->mono_ns)))
		return line->first;
	return at;
}
