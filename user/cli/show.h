/* SPDX-License-Identifier: MIT */
/* Prints a trace's call trees, for `show` and `dump`. */
#ifndef TC_CLI_SHOW_H
#define TC_CLI_SHOW_H

#include "analysis/filter.h"
#include "cli/cli.h"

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

/* Fills a struct tc_show_options. */
extern const struct tc_option tc_show_option_table[];

/* Prints the trees, and any warnings or error. Returns the exit status. */
int tc_show_trace(struct tc_trace *trace, const struct tc_show_options *options);

#endif /* TC_CLI_SHOW_H */
