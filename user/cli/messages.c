// SPDX-License-Identifier: MIT
/* Messages on stderr, and the fate of stdout. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/progress.h"

/* The errno of the first failed write to stdout. */
static int output_errno;
static bool stopped_by_output;

static void note_output_error(void)
{
	if (!output_errno && ferror_unlocked(stdout))
		output_errno = errno ?: EIO;
}

static void flush_output(void)
{
	fflush(stdout);
	note_output_error();
}

static __attribute__((format(printf, 2, 0))) void say(const char *prefix, const char *format,
						      va_list arguments)
{
	char message[4096];

	vsnprintf(message, sizeof(message), format, arguments);
	/* Keeps results and messages in order where both go to one place. */
	flush_output();
	tc_cli_progress_erase();
	fprintf(stderr, "tracectl: %s", prefix);
	tc_text_print(stderr, message);
	fputc('\n', stderr);
}

void tc_cli_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("", format, arguments);
	va_end(arguments);
}

void tc_cli_warn(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("warning: ", format, arguments);
	va_end(arguments);
}

int tc_cli_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("", format, arguments);
	va_end(arguments);
	return TC_EXIT_FAILED;
}

int tc_cli_usage(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("", format, arguments);
	va_end(arguments);
	if (tc_cli_command)
		fprintf(stderr, "Try 'tracectl %s --help'.\n", tc_cli_command->name);
	else
		fputs("Try 'tracectl help'.\n", stderr);
	return TC_EXIT_USAGE;
}

int tc_cli_fail(const struct tc_error *error)
{
	/* A command that stopped because of its output leaves the message to tc_cli_finish(). */
	if (stopped_by_output)
		return TC_EXIT_FAILED;
	return tc_cli_error("%s", error->message);
}

int tc_cli_check_output(struct tc_error *error)
{
	note_output_error();
	if (!output_errno)
		return 0;
	stopped_by_output = true;
	return tc_fail(error, -output_errno, "cannot write the output");
}

int tc_cli_finish(int status)
{
	flush_output();
	if (!output_errno)
		return status;
	/* With SIGPIPE ignored, a reader that has seen enough, such as head(1), shows as EPIPE. */
	if (output_errno == EPIPE)
		return stopped_by_output ? TC_EXIT_DONE : status;
	return tc_cli_error("cannot write the output: %s; send it elsewhere or free some space",
			    strerror(output_errno));
}
