/* SPDX-License-Identifier: MIT */
/* What every tracectl command shares: its description, its options and its messages. */
#ifndef TC_CLI_CLI_H
#define TC_CLI_CLI_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

enum tc_exit {
	TC_EXIT_DONE,
	TC_EXIT_FAILED,
	TC_EXIT_USAGE,
	TC_EXIT_INCONCLUSIVE,
};

/* Stores @text, which is NULL for a flag, in @field. The caller names the option in an error. */
typedef int tc_option_parser(void *field, const char *text, struct tc_error *error);

struct tc_option {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* what the help calls its value; NULL for a flag */
	const char *help;  /* wrapped when printed */
	tc_option_parser *parse;
	size_t offset; /* of the field, in its group's struct */
};

/* A table of options that fills one struct. Several commands may use the same table. */
struct tc_option_group {
	const char *title;		 /* NULL continues the heading above */
	const struct tc_option *options; /* ends with { 0 } */
	size_t offset;			 /* of the group's struct, in the command's */
};

#define TC_MAX_GROUPS 6

struct tc_command {
	const char *name;
	const char *summary;	 /* its line in `tracectl help` */
	const char *operands;	 /* such as "FILE [NAME]", or NULL */
	const char *description; /* wrapped when printed; \n starts a line */
	const char *example;	 /* one or more lines */
	const char *stray_hint;	 /* the likely fix for an operand too many, or NULL */
	int min_operands, max_operands;
	bool runs_command; /* options end at the first operand */
	struct tc_option_group groups[TC_MAX_GROUPS];
	const struct tc_command *const *subcommands; /* ends with NULL; each is named "THIS ITS" */
	/* argv[0] is the command's name. Returns the exit status. */
	int (*run)(int argc, char **argv);
};

/*
 * Parses the running command's options into @options, which holds the defaults, and
 * returns its operands, ended by NULL. Exits after --help and on wrong usage.
 */
char **tc_cli_parse(int argc, char **argv, void *options);

/* Lists gather the values of a repeated option; the command frees their items. */
tc_option_parser tc_option_flag;     /* bool */
tc_option_parser tc_option_string;   /* const char *, not empty */
tc_option_parser tc_option_one_path; /* the same, but NULL at first; warns if repeated */
tc_option_parser tc_option_strings;  /* tc_string_list */
tc_option_parser tc_option_duration; /* uint64_t, nanoseconds */
tc_option_parser tc_option_count;    /* uint64_t */
tc_option_parser tc_option_positive; /* uint64_t, not 0 */
tc_option_parser tc_option_ids;	     /* tc_id_list, from "1,2,3" */

/* For parsers: the index of @text in @choices, which end with NULL, in any letter case. */
int tc_option_choose(const char *const *choices, const char *text, struct tc_error *error);

/* Each prints one line on stderr, escaped, so it may quote users' text. */
#define TC_PRINTF __attribute__((format(printf, 1, 2)))
void tc_cli_note(const char *format, ...) TC_PRINTF;
void tc_cli_warn(const char *format, ...) TC_PRINTF;
int tc_cli_error(const char *format, ...) TC_PRINTF; /* returns TC_EXIT_FAILED */
int tc_cli_usage(const char *format, ...) TC_PRINTF; /* returns TC_EXIT_USAGE */
int tc_cli_fail(const struct tc_error *error);	     /* returns TC_EXIT_FAILED */

/* Returns 0, or the error of the first write to stdout that failed. Long outputs stop on it. */
int tc_cli_check_output(struct tc_error *error);
/* Flushes stdout, and returns @status or, if output was lost, TC_EXIT_FAILED. */
int tc_cli_finish(int status);

void tc_cli_help(const struct tc_command *command);

/* NULL until main() has chosen one. */
extern const struct tc_command *tc_cli_command;

#endif /* TC_CLI_CLI_H */
