/* SPDX-License-Identifier: MIT */
/* Rules, such as "p99(handle) < 2ms" or "count(fsync in handle) == 0", and their syntax. */
#ifndef TC_ANALYSIS_RULE_H
#define TC_ANALYSIS_RULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define TC_RULE_SIZE_MAX 4096

enum tc_figure {
	TC_FIGURE_COUNT,
	TC_FIGURE_MIN,
	TC_FIGURE_MAX,
	TC_FIGURE_MEAN,
	TC_FIGURE_TOTAL,
	TC_FIGURE_SELF,
	TC_FIGURE_PERCENTILE,
};

/* How a figure stands to a limit. A set of these is an operator. */
#define TC_BELOW (1u << 0)
#define TC_EQUAL (1u << 1)
#define TC_ABOVE (1u << 2)

struct tc_rule_name {
	char *pattern; /* as tc_name_matches() takes it */
	size_t offset; /* in the text that was parsed */
};

struct tc_rule {
	char *text; /* as typed, less a comment and the space around it */
	enum tc_figure figure;
	uint32_t percentile; /* in units of TC_PERCENT */
	struct tc_rule_name subject;
	struct tc_rule_name scope; /* its pattern is NULL without "in" */
	unsigned int allowed;	   /* TC_BELOW and so on */
	uint64_t limit;		   /* calls or nanoseconds */
};

/* Whether @text holds nothing but space and a comment. */
bool tc_rule_is_blank(const char *text);

/* Returns 0, -ENOMEM, or -EINVAL with the offset of the fault in *@fault. */
int tc_rule_parse(struct tc_rule *rule, const char *text, size_t *fault, struct tc_error *error);
void tc_rule_release(struct tc_rule *rule);

#endif /* TC_ANALYSIS_RULE_H */
