/* SPDX-License-Identifier: MIT */
/* What the commands of `tracectl feedback` share. */
#ifndef TC_CLI_FEEDBACK_H
#define TC_CLI_FEEDBACK_H

#include "base/json.h"
#include "cli/cli.h"
#include "feedback/files.h"
#include "feedback/source.h"
#include "feedback/stale.h"

extern const struct tc_command tc_command_feedback_diff;
extern const struct tc_command tc_command_feedback_merge;
extern const struct tc_command tc_command_feedback_record;
extern const struct tc_command tc_command_feedback_report;

/* How many sites or functions the text forms list, unless told. */
#define TC_FEEDBACK_TOP 20

/* Fills a struct tc_site_filter. */
extern const struct tc_option tc_site_filter_option_table[];

/* "-" is standard input. Sets up @sources for the profile, unless that is NULL. */
int tc_cli_feedback_open(struct tracecore_feedback_profile **profile, struct tc_sources *sources,
			 const char *path, struct tc_error *error);
/* @path is the value of -o. Returns an exit status. */
int tc_cli_feedback_create(struct tc_outfile *out, const char *path);

/* Ends the line that the caller began with the site's name, and adds its source and facts. */
void tc_site_print(const struct tc_site *site, struct tc_sources *sources);
void tc_site_add_json(struct tc_json *json, struct json_object *object, const struct tc_site *site,
		      struct tc_sources *sources);
void tc_sources_note(const struct tc_sources *sources);

void tc_stale_warn(const tc_stale_list *stale, const char *consequence);
void tc_stale_add_json(struct tc_json *json, const tc_stale_list *stale);

#endif /* TC_CLI_FEEDBACK_H */
