// SPDX-License-Identifier: MIT
#include "capture/clock.h"

#include <time.h>
#include <x86intrin.h>

#include "base/units.h"

#define SAMPLES 16
#define CALIBRATION_NS 5000000

static uint64_t read_ns(clockid_t id)
{
	struct timespec now;

	clock_gettime(id, &now);
	return now.tv_sec * TC_NS_PER_SECOND + now.tv_nsec;
}

static uint64_t read_tsc(void)
{
	_mm_lfence();
	return __rdtsc();
}

uint64_t tc_clock_mono_ns(void)
{
	return read_ns(CLOCK_MONOTONIC);
}

void tc_clock_sample(struct tc_clock *clock)
{
	uint64_t tightest = UINT64_MAX;

	/* The quickest try is the one that no interrupt or migration disturbed. */
	for (int i = 0; i < SAMPLES; i++) {
		const uint64_t before = read_tsc();
		const uint64_t mono_ns = read_ns(CLOCK_MONOTONIC);
		const uint64_t after = read_tsc();
		const uint64_t real_ns = read_ns(CLOCK_REALTIME);
		const uint64_t ticks = read_tsc() - before;

		if (ticks > tightest)
			continue;
		tightest = ticks;
		clock->tsc = before + (after - before) / 2;
		clock->mono_ns = mono_ns;
		clock->real_ns = real_ns;
	}
}

void tc_clock_calibrate(struct tc_clock *clock)
{
	const struct timespec pause = { .tv_nsec = CALIBRATION_NS };
	struct tc_clock first = { 0 };

	tc_clock_sample(&first);
	do {
		nanosleep(&pause, NULL);
		tc_clock_sample(clock);
	} while (clock->mono_ns - first.mono_ns < CALIBRATION_NS);
	clock->hz = (unsigned __int128)(clock->tsc - first.tsc) * TC_NS_PER_SECOND /
		    (clock->mono_ns - first.mono_ns);
}
