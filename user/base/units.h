/* SPDX-License-Identifier: MIT */
/* Durations, sizes and counts, as people type and read them. */
#ifndef TC_BASE_UNITS_H
#define TC_BASE_UNITS_H

#include <stdint.h>

#include "base/error.h"

#define TC_NS_PER_SECOND UINT64_C(1000000000)

/* "0", "5us", "5 µs", "1.5MS", "2min". A fraction of a nanosecond rounds up. */
int tc_duration_parse(const char *text, uint64_t *ns, struct tc_error *error);
/* "4096", "8M", "8MiB", "1.5 gb". Every unit is a power of 1024. */
int tc_size_parse(const char *text, uint64_t *bytes, struct tc_error *error);
/* "10%", "2.5 %". Gives a share: 0.1 for 10%. */
int tc_percentage_parse(const char *text, double *share, struct tc_error *error);
/* "500Hz", "1.5 kHz". A fraction of a hertz rounds up. */
int tc_rate_parse(const char *text, uint64_t *hz, struct tc_error *error);
/* A whole decimal number from 0 to @max. */
int tc_count_parse(const char *text, uint64_t max, uint64_t *count, struct tc_error *error);

/* Returned by value, for use as in printf("%s", tc_duration_text(ns).text). */
struct tc_unit_text {
	char text[32];
};

/* Three significant digits: "850 ns", "1.50 us", "12.3 ms", "7200 s". */
struct tc_unit_text tc_duration_text(uint64_t ns);
/* "512 B", "8 MiB", "1.5 GiB". */
struct tc_unit_text tc_size_text(uint64_t bytes);
/* "1,234,567". */
struct tc_unit_text tc_count_text(uint64_t count);

#endif /* TC_BASE_UNITS_H */
