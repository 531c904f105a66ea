/* SPDX-License-Identifier: MIT */
/* Each command is defined in its cmd_NAME.c, and listed in main.c. */
#ifndef TC_CLI_COMMANDS_H
#define TC_CLI_COMMANDS_H

#include "cli/cli.h"

extern const struct tc_command tc_command_cc;
extern const struct tc_command tc_command_check;
extern const struct tc_command tc_command_diff;
extern const struct tc_command tc_command_doctor;
extern const struct tc_command tc_command_dump;
extern const struct tc_command tc_command_export;
extern const struct tc_command tc_command_feedback;
extern const struct tc_command tc_command_info;
extern const struct tc_command tc_command_mark;
extern const struct tc_command tc_command_profile;
extern const struct tc_command tc_command_record;
extern const struct tc_command tc_command_report;
extern const struct tc_command tc_command_why;
extern const struct tc_command tc_command_show;
extern const struct tc_command tc_command_start;
extern const struct tc_command tc_command_status;
extern const struct tc_command tc_command_stop;
extern const struct tc_command tc_command_threads;

/* What tracectl does when gcc runs it under the name "as". Returns the exit status. */
int tc_cli_assemble(char **argv);

#endif /* TC_CLI_COMMANDS_H */
