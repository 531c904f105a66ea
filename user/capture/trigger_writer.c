// SPDX-License-Identifier: MIT
#include "capture/trigger_writer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/outfile.h"

struct outcome {
	int result;
	struct tc_error error;
};

_Static_assert(sizeof(struct outcome) <= PIPE_BUF, "it is written and read whole");

static int write_file(struct tc_source *capture, const char *path,
		      const struct tc_dump_request *request, struct tc_error *error)
{
	struct tc_trace_writer *writer;
	struct tc_outfile file;
	int result = tc_outfile_open(&file, path, 0600, error);

	if (result)
		return result;
	result = tc_trace_writer_open(&writer, file.fd, path, error);
	if (!result) {
		result = capture->ops->dump(capture, writer, request, error) ?:
				 tc_trace_writer_finish(writer, error);
		tc_trace_writer_free(writer);
	}
	if (!result)
		return tc_outfile_commit(&file, error);
	tc_outfile_abort(&file);
	return result;
}

int tc_firing_write_begin(pid_t *child, struct tc_source *capture, struct tc_loop *loop,
			  const char *path, const struct tc_dump_request *request,
			  struct tc_error *error)
{
	struct outcome outcome = { 0 };
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return tc_fail_errno(error, "cannot make a pipe");
	if (capture->ops->prepare_fork)
		capture->ops->prepare_fork(capture);
	*child = fork();
	if (!*child) {
		tc_loop_free(loop);
		outcome.result = write_file(capture, path, request, &outcome.error);
		_exit(write(ends[1], &outcome, sizeof(outcome)) < 0);
	}
	if (*child < 0) {
		outcome.result = tc_fail_errno(error, "the keeper cannot fork");
		close(ends[0]);
	}
	close(ends[1]);
	return outcome.result ?: ends[0];
}

int tc_firing_write_end(pid_t child, int fd, struct tc_error *error)
{
	struct outcome outcome;
	const ssize_t size = TEMP_FAILURE_RETRY(read(fd, &outcome, sizeof(outcome)));

	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	if (size != sizeof(outcome))
		return tc_fail(error, -EOWNERDEAD, "its writer was killed; check the free memory");
	*error = outcome.error;
	return outcome.result;
}
