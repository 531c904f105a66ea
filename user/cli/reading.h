/* SPDX-License-Identifier: MIT */
/* What the commands that read a trace share. */
#ifndef TC_CLI_READING_H
#define TC_CLI_READING_H

#include "analysis/filter.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"
#include "import/open.h"

extern const struct tc_option tc_import_option_table[]; /* fills a struct tc_import_options */
extern const struct tc_option tc_filter_option_table[]; /* fills a struct tc_filter */
extern const struct tc_option tc_thread_filter_option_table[]; /* its threads and times alone */

/* Spares an importer the threads that @filter, which must outlive @import, leaves out. */
void tc_select_threads(struct tc_import_options *import, const struct tc_filter *filter);

/* The work of a reading command. Returns 0, or a negative code with @error set. */
typedef int tc_reading(const struct tc_trace *trace, struct tc_decoder *decoder,
		       const void *options, struct tc_error *error);

/* Each runs @work, prints its error and the trace's problems, and returns the exit status. */
int tc_read_trace(struct tc_trace *trace, tc_reading *work, const void *options);
int tc_read_file(const char *path, const struct tc_import_options *import, tc_reading *work,
		 const void *options);

/* Whether writing @output, which may be NULL, would replace @input. Either may be "-". */
bool tc_would_replace(const char *output, const char *input);

/* Adds "events" and "threshold_ns" to the document. */
void tc_add_event_counts(struct tc_json *json, const struct tc_decode_totals *totals);

/* These describe the decoder's last run, on stderr. */
void tc_warn_of_losses(const struct tc_decoder *decoder);
void tc_explain_no_match(const struct tc_decoder *decoder, const struct tc_filter *filter);

/* Says that no call has the typed name, and what may have been meant. */
void tc_note_unknown_name(const struct tc_nearest *nearest);

/* Says so if the calls' times were not measured one by one. */
void tc_note_estimates(const struct tc_trace *trace);

#endif /* TC_CLI_READING_H */
