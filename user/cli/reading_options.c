// SPDX-License-Identifier: MIT
/* The options that the reading commands share. */
#include "base/units.h"
#include "cli/reading.h"

static int parse_moment(void *field, const char *text, struct tc_error *error)
{
	struct tc_moment *moment = field;

	moment->given = true;
	moment->absolute = text[0] == '@';
	return tc_duration_parse(text + moment->absolute, &moment->ns, error);
}

/* Refuses a range that ends before it begins, whichever end is given second. */
static int check_range(const struct tc_filter *filter, struct tc_error *error)
{
	if (filter->from.given && filter->to.given &&
	    filter->from.absolute == filter->to.absolute && filter->from.ns > filter->to.ns)
		return tc_fail(error, -EINVAL, "the range ends before it begins; swap its ends");
	return 0;
}

static int parse_from(void *field, const char *text, struct tc_error *error)
{
	struct tc_filter *filter = field;

	return parse_moment(&filter->from, text, error) ?: check_range(filter, error);
}

static int parse_to(void *field, const char *text, struct tc_error *error)
{
	struct tc_filter *filter = field;

	return parse_moment(&filter->to, text, error) ?: check_range(filter, error);
}

const struct tc_option tc_import_option_table[] = {
	{ "binary", 0, "PATH",
	  "The unstripped program, to name a stripped one's functions or another tool's file",
	  tc_option_one_path, offsetof(struct tc_import_options, binary) },
	{ "sysroot", 0, "DIR", "Where the traced machine's files are, to decode Intel PT",
	  tc_option_one_path, offsetof(struct tc_import_options, sysroot) },
	{ 0 },
};

/* clang-format off */
#define THREAD_OPTIONS \
	{ "pid", 'p', "PID,...", "Only these processes", tc_option_ids, \
	  offsetof(struct tc_filter, pids) }, \
	{ "tid", 't', "TID,...", "Only these threads", tc_option_ids, \
	  offsetof(struct tc_filter, tids) }, \
	{ "thread", 0, "GLOB", "Only threads with this name; may be repeated", tc_option_strings, \
	  offsetof(struct tc_filter, threads) }

#define TIME_OPTIONS \
	{ "from", 0, "TIME", \
	  "Leave out what ended before TIME: 1.5ms after the first event, or @12.5s on the " \
	  "trace's clock", \
	  parse_from, 0 }, \
	{ "to", 0, "TIME", "Leave out what began after TIME", parse_to, 0 }
/* clang-format on */

const struct tc_option tc_thread_filter_option_table[] = { THREAD_OPTIONS, TIME_OPTIONS, { 0 } };

const struct tc_option tc_filter_option_table[] = {
	THREAD_OPTIONS,
	{ "name", 'n', "GLOB",
	  "Only calls with this name, such as 'vfs_*' or syscall:read; may be repeated",
	  tc_option_strings, offsetof(struct tc_filter, names) },
	TIME_OPTIONS,
	{ "threshold", 0, "DURATION", "Erase shorter calls, unless they hold a mark",
	  tc_option_duration, offsetof(struct tc_filter, threshold_ns) },
	{ 0 },
};
