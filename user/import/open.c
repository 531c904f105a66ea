// SPDX-License-Identifier: MIT
#include "import/open.h"

#include <fcntl.h>

int tc_import_open(struct tc_trace **trace, const char *path,
		   const struct tc_import_options *options, struct tc_error *error)
{
	/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	(void)options;
	if (fd < 0)
		return tc_fail_errno(error, "cannot open %s", path);
	return tc_trace_open(trace, fd, path, error);
}
