// SPDX-License-Identifier: MIT
#include "cli/running.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

/* As in the shell. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALLED 128

void tc_cli_fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

int tc_cli_command_status(const struct tc_record *record, const char *name)
{
	if (record->exec_error == ENOENT) {
		tc_cli_error("cannot run %s: not found; check its path, or PATH", name);
		return EXIT_NOT_FOUND;
	}
	if (record->exec_error) {
		tc_cli_error("cannot run %s: %s", name, strerror(record->exec_error));
		return EXIT_CANNOT_RUN;
	}
	if (WIFSIGNALED(record->wait_status)) {
		const int number = WTERMSIG(record->wait_status);

		/* The shell sees only our exit, so say what it would have, and no more. */
		if (number != SIGINT && number != SIGPIPE)
			tc_cli_warn("%s was killed by signal %d (%s)", name, number,
				    strsignal(number));
		return EXIT_SIGNALLED + number;
	}
	return WEXITSTATUS(record->wait_status);
}
