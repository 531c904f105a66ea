// SPDX-License-Identifier: MIT
#include "capture/restamp.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/units.h"
#include "capture/clock.h"

#define HIGH_HALF 0xffffffff00000000ull
/* NTP slews by a twelfth at most. A rate further off than this spans a suspend. */
#define RATE_TOLERANCE_DIVISOR 8
/* Closer readings would give a rate that is mostly their own error. */
#define READINGS_APART_NS 10000

static void thin_out(struct tc_restamp *restamp)
{
	struct tracecore_time *readings = restamp->readings.items;
	size_t kept = 0;

	for (size_t i = 0; i < restamp->readings.count; i++) {
		if (i % 2 == 0 || i >= restamp->readings.count / 2)
			readings[kept++] = readings[i];
	}
	restamp->readings.count = kept;
	restamp->cursor = 0;
}

int tc_restamp_add(struct tc_restamp *restamp, struct tracecore_time reading)
{
	if (restamp->readings.count == TC_RESTAMP_READINGS_MAX)
		thin_out(restamp);
	return tc_array_push(&restamp->readings, reading);
}

static uint64_t last_reading_ns(const struct tc_restamp *restamp)
{
	const size_t count = restamp->readings.count;

	return count ? restamp->readings.items[count - 1].mono_ns : 0;
}

int tc_restamp_sample(struct tc_restamp *restamp)
{
	struct tc_clock now = { 0 };

	do
		tc_clock_sample(&now);
	while (now.mono_ns < last_reading_ns(restamp) + READINGS_APART_NS);
	return tc_restamp_add(restamp, (struct tracecore_time){ now.tsc, now.mono_ns });
}

/* The last reading that is not after @ns, or else the first. Stamps mostly come in order. */
static size_t find_reading(const struct tc_restamp *restamp, uint64_t ns)
{
	const struct tracecore_time *readings = restamp->readings.items;
	size_t low = restamp->cursor, high = restamp->readings.count;

	if (readings[low].mono_ns > ns)
		low = 0;
	else if (low + 1 == high || readings[low + 1].mono_ns > ns)
		return low;
	while (high - low > 1) {
		const size_t middle = low + (high - low) / 2;

		if (readings[middle].mono_ns <= ns)
			low = middle;
		else
			high = middle;
	}
	return low;
}

static uint64_t interpolate(struct tc_restamp *restamp, uint64_t mono_ns)
{
	const size_t index = restamp->cursor = find_reading(restamp, mono_ns);
	const struct tracecore_time *from = &restamp->readings.items[index];
	const __int128 since = (int64_t)(mono_ns - from->mono_ns);

	if (since > 0 && index + 1 < restamp->readings.count) {
		const __int128 ticks = (int64_t)(from[1].tsc - from->tsc);
		const __int128 ns = from[1].mono_ns - from->mono_ns;
		const __int128 expected = ns * restamp->hz;
		const __int128 excess = ticks * TC_NS_PER_SECOND - expected;

		if (MAX(excess, -excess) <= expected / RATE_TOLERANCE_DIVISOR)
			return from->tsc + (uint64_t)(since * ticks / ns);
	}
	return from->tsc + (uint64_t)(since * restamp->hz / TC_NS_PER_SECOND);
}

uint64_t tc_restamp_tsc(struct tc_restamp *restamp, uint64_t mono_ns)
{
	if (restamp->live && mono_ns > last_reading_ns(restamp))
		tc_restamp_sample(restamp);
	return interpolate(restamp, mono_ns);
}

/* Adds the time record, if any, that must come between the stamps @last and @now. */
static __u64 *put_time(__u64 *out, uint64_t last, struct tracecore_time now)
{
	if (now.tsc >= last && !((now.tsc ^ last) & HIGH_HALF))
		return out;
	*out++ = tracecore_extended(TRACECORE_TIME, 2, now.tsc < last ? TRACECORE_TIME_BACKWARD : 0,
				    now.tsc);
	*out++ = now.tsc;
	*out++ = now.mono_ns;
	return out;
}

struct tracecore_block *tc_restamp_block(struct tc_restamp *restamp,
					 const struct tracecore_block *block)
{
	const size_t count = MIN(tracecore_state_words(block->state), TC_RESTAMP_BLOCK_WORDS);
	const __u64 *words = (const __u64 *)block;
	struct tracecore_block header = *block;
	__u64 *out = restamp->block + TRACECORE_HEADER_WORDS;
	struct tracecore_time now = { tc_restamp_tsc(restamp, block->mono_ns), block->mono_ns };

	header.tsc = now.tsc;
	for (size_t at = TRACECORE_HEADER_WORDS, payload; at < count; at += 1 + payload) {
		const bool extended = tracecore_record_kind(words[at]) == TRACECORE_EXTENDED;
		const uint64_t last = now.tsc;

		payload = extended ? tracecore_extended_words(words[at]) : 0;
		if (at + payload >= count)
			break;
		if (tracecore_record_kind(words[at]) == TRACECORE_PAD)
			continue;
		if (payload && tracecore_extended_type(words[at]) == TRACECORE_TIME) {
			now.mono_ns = words[at + 1];
			continue;
		}
		now.mono_ns = (now.mono_ns & HIGH_HALF) | (uint32_t)words[at];
		now.tsc = tc_restamp_tsc(restamp, now.mono_ns);
		out = put_time(out, last, now);
		*out++ = (words[at] & HIGH_HALF) | (uint32_t)now.tsc;
		out = mempcpy(out, &words[at + 1], payload * sizeof(*words));
	}
	header.state += (out - restamp->block) - tracecore_state_words(header.state);
	return memcpy(restamp->block, &header, sizeof(header));
}

void tc_restamp_free(struct tc_restamp *restamp)
{
	free(restamp->readings.items);
}
