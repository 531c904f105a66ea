/* SPDX-License-Identifier: MIT */
/* What the commands that run another share. */
#ifndef TC_CLI_RUNNING_H
#define TC_CLI_RUNNING_H

#include "capture/record.h"

/* Keeps our files off descriptors that the caller closed. The command finds them closed. */
void tc_cli_fill_standard_descriptors(void);

/* The exit status that a shell would give for the command @name, and its message. */
int tc_cli_command_status(const struct tc_record *record, const char *name);

#endif /* TC_CLI_RUNNING_H */
