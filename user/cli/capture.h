/* SPDX-License-Identifier: MIT */
/* What the commands that begin or control a capture share. */
#ifndef TC_CLI_CAPTURE_H
#define TC_CLI_CAPTURE_H

#include "capture/control.h"
#include "cli/cli.h"

/* Starts zeroed. */
struct tc_source_option {
	bool given;
	enum tc_source_kind kind;
};

/* Fills a struct tc_source_option. */
extern const struct tc_option tc_source_option_table[];
/* Fills a struct tc_capture_options, but for its source. */
extern const struct tc_option tc_capture_option_table[];

/* These return an exit status, and have printed any error. */

/* --source, or else $TRACECORE_SOURCE. */
int tc_cli_source(const struct tc_source_option *option, enum tc_source_kind *kind);

/* Calls @action with the machine's capture. */
int tc_cli_control(const struct tc_source_option *option,
		   int (*action)(struct tc_control *control, const void *context),
		   const void *context);

/* Says how a stream that has ended went, if there was one. False if it ended early. */
bool tc_cli_review_stream(const struct tc_stream_status *stream);

/* Passes on what happened to the keeper, if anything did. */
void tc_cli_keeper_notice(const struct tc_control *control);

/* For a capture's options. */
void tc_cli_pass_warning(void *context, const char *message);
void tc_cli_warn_lines(const char *lines);

/* @first, unless it is NULL, and @words, with spaces between. NULL if there is no memory. */
char *tc_cli_join(const char *first, char *const *words);

/* Returns an exit status. */
int tc_cli_plan_branches(struct tc_capture_options *options);

#endif /* TC_CLI_CAPTURE_H */
