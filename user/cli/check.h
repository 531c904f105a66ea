/* SPDX-License-Identifier: MIT */
/* The parts of `tracectl check`: gathering rules, and printing their verdicts. */
#ifndef TC_CLI_CHECK_H
#define TC_CLI_CHECK_H

#include <stdio.h>

#include "analysis/check.h"

struct tc_rule_origin {
	const char *path; /* NULL for an argument */
	size_t number;	  /* of the line */
	char *line;
};

/* Starts zeroed. Its two arrays run in step. */
struct tc_rule_set {
	TC_ARRAY(struct tc_rule) rules;
	TC_ARRAY(struct tc_rule_origin) origins;
};

/* These return an exit status, and have printed any error. */
int tc_rule_set_add(struct tc_rule_set *set, const char *text);
int tc_rule_set_read(struct tc_rule_set *set, const char *path);
/* Prints @error, and the rule with a caret at @offset. */
int tc_rule_blame(const struct tc_rule_origin *origin, size_t offset, const struct tc_error *error);

void tc_rule_set_release(struct tc_rule_set *set);

struct tc_verdicts {
	const char *path; /* of the trace */
	const struct tc_decode_totals *totals;
	bool estimated; /* the calls' times are */
	const struct tc_rule *rules;
	const struct tc_outcome *outcomes;
	size_t count;
	size_t tally[TC_NR_VERDICTS];
	enum tc_verdict overall; /* one failure outweighs any doubt */
};

/* Write errors are left in the stream. */
typedef int tc_verdicts_writer(FILE *out, const struct tc_verdicts *verdicts,
			       struct tc_error *error);

tc_verdicts_writer tc_verdicts_text, tc_verdicts_json, tc_verdicts_tap, tc_verdicts_junit;

#endif /* TC_CLI_CHECK_H */
