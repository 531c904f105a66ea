// SPDX-License-Identifier: MIT
#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define FRACTION_LIMIT 1000000000000000000ull

struct unit {
	uint64_t scale;
	const char *names[8];
};

struct quantity {
	const char *noun;
	const char *advice;
	const struct unit *units; /* ends with a scale of 0 */
};

/* whole + fraction / divisor */
struct decimal {
	unsigned __int128 whole;
	uint64_t fraction, divisor;
};

static const struct unit time_units[] = {
	{ 1, { "ns", "nsec", "nsecs" } },
	/* The micro sign and the Greek mu look the same, and keyboards give either. */
	{ 1000, { "us", "usec", "usecs", "\u00b5s", "\u03bcs", "\u00b5sec", "\u03bcsec" } },
	{ 1000000, { "ms", "msec", "msecs" } },
	{ TC_NS_PER_SECOND, { "s", "sec", "secs", "second", "seconds" } },
	{ 60 * TC_NS_PER_SECOND, { "m", "min", "mins", "minute", "minutes" } },
	{ 3600 * TC_NS_PER_SECOND, { "h", "hr", "hour", "hours" } },
	{ 0 },
};

static const struct unit size_units[] = {
	{ 1, { "", "B", "byte", "bytes" } },	    { 1ull << 10, { "K", "KB", "Ki", "KiB" } },
	{ 1ull << 20, { "M", "MB", "Mi", "MiB" } }, { 1ull << 30, { "G", "GB", "Gi", "GiB" } },
	{ 1ull << 40, { "T", "TB", "Ti", "TiB" } }, { 0 },
};

static const struct unit count_units[] = { { 1, { "" } }, { 0 } };

static const char *skip_space(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Returns the text after the number, or NULL if there is none. Too large a number saturates. */
static const char *read_decimal(const char *text, struct decimal *number)
{
	bool digits = false;

	*number = (struct decimal){ .divisor = 1 };
	for (; isdigit((unsigned char)*text); text++, digits = true)
		if (number->whole <= UINT64_MAX)
			number->whole = number->whole * 10 + (unsigned int)(*text - '0');
	if (*text != '.')
		return digits ? text : NULL;
	for (text++; isdigit((unsigned char)*text); text++, digits = true) {
		if (number->divisor < FRACTION_LIMIT) {
			number->fraction = number->fraction * 10 + (unsigned int)(*text - '0');
			number->divisor *= 10;
		}
	}
	return digits ? text : NULL;
}

/* Returns 0 if @text names no unit. */
static uint64_t find_scale(const struct unit *unit, const char *text)
{
	for (; unit->scale; unit++) {
		for (const char *const *name = unit->names; *name; name++) {
			size_t length = strlen(*name);

			if (!strncasecmp(text, *name, length) && !*skip_space(text + length))
				return unit->scale;
		}
	}
	return 0;
}

static int parse(const struct quantity *kind, const char *text, uint64_t *value,
		 struct tc_error *error)
{
	const char *rest = skip_space(text);
	struct decimal number;
	unsigned __int128 sum;
	uint64_t scale;

	if (*rest == '-')
		return tc_fail(error, -EINVAL, "'%s' is negative; %s", text, kind->advice);
	rest = read_decimal(rest + (*rest == '+'), &number);
	if (rest)
		rest = skip_space(rest);
	scale = rest ? find_scale(kind->units, rest) : 0;
	if (!scale && (!rest || *rest))
		return tc_fail(error, -EINVAL, "'%s' is not a %s; %s", text, kind->noun,
			       kind->advice);
	if (!scale && (number.whole || number.fraction))
		return tc_fail(error, -EINVAL, "'%s' has no unit; %s", text, kind->advice);
	if (scale == 1 && number.fraction && kind->units == size_units)
		return tc_fail(error, -EINVAL, "'%s' has a fraction of a byte; %s", text,
			       kind->advice);

	sum = ((unsigned __int128)number.fraction * scale + number.divisor - 1) / number.divisor;
	sum += number.whole * scale;
	if (sum > UINT64_MAX)
		return tc_fail(error, -ERANGE, "'%s' is too large; give a smaller %s", text,
			       kind->noun);
	*value = (uint64_t)sum;
	return 0;
}

int tc_duration_parse(const char *text, uint64_t *ns, struct tc_error *error)
{
	static const struct quantity duration = {
		"duration", "write a number with ns, us, ms, s, min or h, such as 5us or 1.5ms",
		time_units
	};

	return parse(&duration, text, ns, error);
}

int tc_size_parse(const char *text, uint64_t *bytes, struct tc_error *error)
{
	static const struct quantity size = {
		"size", "write bytes, or a number with K, M, G or T, such as 8M or 1.5GiB",
		size_units
	};

	return parse(&size, text, bytes, error);
}

int tc_percentage_parse(const char *text, double *share, struct tc_error *error)
{
	static const struct unit billionths[] = { { 10000000, { "%" } }, { 0 } };
	static const struct quantity percentage = { "percentage",
						    "write a number with %, such as 10%",
						    billionths };
	uint64_t value;
	int ret = parse(&percentage, text, &value, error);

	if (!ret)
		*share = (double)value / 1e9;
	return ret;
}

int tc_rate_parse(const char *text, uint64_t *hz, struct tc_error *error)
{
	static const struct unit units[] = { { 1, { "Hz" } }, { 1000, { "kHz" } }, { 0 } };
	static const struct quantity rate = { "rate", "write a number with Hz or kHz, such as 1kHz",
					      units };

	return parse(&rate, text, hz, error);
}

int tc_count_parse(const char *text, uint64_t max, uint64_t *count, struct tc_error *error)
{
	static const struct quantity whole = { "whole number", "write digits, such as 10",
					       count_units };
	uint64_t value;
	int ret;

	if (strchr(text, '.'))
		return tc_fail(error, -EINVAL, "'%s' is not a %s; %s", text, whole.noun,
			       whole.advice);
	ret = parse(&whole, text, &value, error);
	if (ret == -ERANGE || (!ret && value > max))
		return tc_fail(error, -ERANGE, "'%s' is too large; the most is %" PRIu64, text,
			       max);
	if (!ret)
		*count = value;
	return ret;
}

/* Three digits, in whole numbers and without printf(): `show` prints one on every line. */
struct tc_unit_text tc_duration_text(uint64_t ns)
{
	static const char names[][4] = { " ns", " us", " ms", " s" };
	unsigned int dropped = 0, point;
	uint64_t value = ns;
	struct tc_unit_text out;
	char *at = out.text;

	for (uint64_t tenths = ns; value >= 1000 && dropped < 9; dropped++, tenths /= 10)
		value = tenths / 10 + (tenths % 10 >= 5);
	if (value >= 1000) {
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " s", value);
		return out;
	}
	point = dropped % 3;
	if (value >= 100)
		*at++ = (char)('0' + value / 100);
	if (point == 1)
		*at++ = '.';
	if (value >= 10)
		*at++ = (char)('0' + value / 10 % 10);
	if (point == 2)
		*at++ = '.';
	*at++ = (char)('0' + value % 10);
	memcpy(at, names[(dropped + 2) / 3], sizeof(names[0]));
	return out;
}

struct tc_unit_text tc_size_text(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	struct tc_unit_text out;
	uint64_t scale = 1;
	size_t unit = 0;

	for (; bytes / scale >= 1024; unit++)
		scale *= 1024;
	snprintf(out.text, sizeof(out.text), "%.*f %s", bytes % scale ? 1 : 0,
		 (double)bytes / (double)scale, names[unit]);
	return out;
}

struct tc_unit_text tc_count_text(uint64_t count)
{
	struct tc_unit_text out = { 0 };
	char digits[24], *next = out.text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*next++ = ',';
		*next++ = digits[i];
	}
	return out;
}
