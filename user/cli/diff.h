/* SPDX-License-Identifier: MIT */
/* How `diff` prints a comparison. */
#ifndef TC_CLI_DIFF_H
#define TC_CLI_DIFF_H

#include "analysis/diff.h"

/* @limit is NULL without --fail-above. Each prints the first @top changes. */
void tc_diff_print_text(const struct tc_diff *diff, const struct tc_diff_limit *limit, size_t top);
int tc_diff_print_json(const struct tc_diff *diff, const struct tc_diff_limit *limit, size_t top,
		       struct tc_error *error);

#endif /* TC_CLI_DIFF_H */
