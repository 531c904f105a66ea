// SPDX-License-Identifier: MIT
#include "cli/printing.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/outfile.h"
#include "cli/cli.h"
#include "cli/progress.h"

static int print_to_file(const char *path, tc_cli_printer *print, void *context,
			 struct tc_error *error)
{
	static char buffer[256 << 10];
	struct tc_outfile file;
	int ret = tc_outfile_open(&file, path, 0666, error), fd;
	FILE *out;

	if (ret)
		return ret;
	if (isatty(file.fd))
		tc_cli_progress_end();
	fd = fcntl(file.fd, F_DUPFD_CLOEXEC, 0);
	out = fd < 0 ? NULL : fdopen(fd, "w");
	if (out) {
		setvbuf(out, buffer, _IOFBF, sizeof(buffer));
		ret = print(out, context, error);
		if (fflush(out) || ferror(out))
			ret = tc_fail_errno(error, "cannot write %s", path);
		fclose(out);
	} else {
		ret = tc_fail_errno(error, "cannot write %s", path);
		close(fd);
	}
	if (!ret)
		return tc_outfile_commit(&file, error);
	tc_outfile_abort(&file);
	return ret;
}

int tc_cli_print_to(const char *path, tc_cli_printer *print, void *context, struct tc_error *error)
{
	int ret;

	if (path)
		return print_to_file(path, print, context, error);
	ret = print(stdout, context, error);
	return tc_cli_check_output(error) ?: ret;
}
