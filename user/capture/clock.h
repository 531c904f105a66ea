/* SPDX-License-Identifier: MIT */
/* Ties this machine's TSC to its other clocks. */
#ifndef TC_CAPTURE_CLOCK_H
#define TC_CAPTURE_CLOCK_H

#include "trace/trace.h"

uint64_t tc_clock_mono_ns(void);

/* Reads all three clocks at one instant, and leaves hz alone. */
void tc_clock_sample(struct tc_clock *clock);

/* Also measures hz, which takes a few milliseconds. */
void tc_clock_calibrate(struct tc_clock *clock);

#endif /* TC_CAPTURE_CLOCK_H */
