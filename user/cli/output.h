/* SPDX-License-Identifier: MIT */
/* Where `dump` and `record` put a trace: in a file, or through a scratch file on the terminal. */
#ifndef TC_CLI_OUTPUT_H
#define TC_CLI_OUTPUT_H

#include "base/outfile.h"
#include "cli/show.h"

/* Starts zeroed, padding too. */
struct tc_output_options {
	const char *path; /* NULL to print */
	struct tc_show_options show;
};

/* Fills the path. */
extern const struct tc_option tc_output_option_table[];

struct tc_cli_output {
	int fd; /* write the trace here */
	const char *name;
	bool prints;
	struct tc_outfile file;
};

/* These return an exit status, and have printed any error. */

int tc_cli_output_check(const struct tc_output_options *options);
int tc_cli_output_open(struct tc_cli_output *output, const struct tc_output_options *options);
/* Puts the file in place, or discards the trace if @status is a failure. */
int tc_cli_output_close(struct tc_cli_output *output, int status);
/* Follows a close that succeeded. Does nothing if the trace went to a file. */
int tc_cli_output_print(struct tc_cli_output *output, const struct tc_output_options *options);

#endif /* TC_CLI_OUTPUT_H */
