/* SPDX-License-Identifier: MIT */
/* Prints a trace's call trees, for `show` and `dump`. */
#ifndef TC_CLI_SHOW_H
#define TC_CLI_SHOW_H

#include "base/line.h"
#include "cli/reading.h"
#include "decode/ordered.h"

enum tc_color {
	TC_COLOR_AUTO,
	TC_COLOR_ALWAYS,
	TC_COLOR_NEVER,
};

/* Zeroed, it shows everything. */
struct tc_show_options {
	struct tc_filter filter;
	uint64_t depth; /* how many levels; 0 for all */
	enum tc_color color;
	bool json;
};

extern const struct tc_option tc_show_option_table[];

/* The option groups that fill the struct tc_show_options at @offset. */
#define TC_SHOW_GROUPS(offset)                                   \
	{ "Filters", tc_filter_option_table,                     \
	  (offset) + offsetof(struct tc_show_options, filter) }, \
	{                                                        \
		"Printing", tc_show_option_table, (offset)       \
	}

/* Prints the trees, and any warnings or error. Returns the exit status. */
int tc_show_trace(struct tc_trace *trace, const struct tc_show_options *options);

/* Comes before the first line. */
void tc_show_buffer_output(void);

/* The state of the text form. */
struct tc_show_text {
	const struct tc_trace *trace;
	uint64_t first_ns; /* times count from this */
	bool color;
	bool begun;
	const struct tc_thread *thread; /* of the last line */
	struct tc_line line;
};

void tc_show_text(struct tc_show_text *text, const struct tc_item *item, uint64_t level);
void tc_show_json(const struct tc_trace *trace, const struct tc_item *item);

#endif /* TC_CLI_SHOW_H */
