// SPDX-License-Identifier: MIT
/* Runs a keeper in the background, and relays how its start went. */
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/keeper.h"

/* The only descriptor that the keeper inherits. */
#define REPORT_FD 3

struct report {
	bool final; /* else a warning */
	int result;
	struct tc_error error;
};

/* The command may have been killed by now. The capture then goes on without it. */
static void send_report(const struct report *report)
{
	send(REPORT_FD, report, sizeof(*report), MSG_NOSIGNAL);
}

static void send_warning(void *context, const char *message)
{
	struct report report = { 0 };

	(void)context;
	tc_error_set(&report.error, "%s", message);
	send_report(&report);
}

static int detach(int report_fd, struct tc_error *error)
{
	sigset_t nothing;
	int null;

	if (dup2(report_fd, REPORT_FD) < 0)
		return tc_fail_errno(error, "cannot detach the keeper");
	closefrom(REPORT_FD + 1);
	null = open("/dev/null", O_RDWR);
	if (null < 0)
		return tc_fail_errno(error, "cannot open /dev/null");
	for (int fd = 0; fd < REPORT_FD; fd++)
		dup2(null, fd);
	if (null > REPORT_FD)
		close(null);

	setsid();
	prctl(PR_SET_NAME, "tracectl-keeper");
	sigemptyset(&nothing);
	sigprocmask(SIG_SETMASK, &nothing, NULL);
	signal(SIGTERM, SIG_DFL);
	/* A dump that cannot be written must get an error to report. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return 0;
}

static int run_keeper(int report_fd, struct tc_capture_options options)
{
	struct report report = { .final = true };
	struct tc_keeper keeper;
	sigset_t nothing;

	report.result = detach(report_fd, &report.error);
	if (report.result) {
		send_report(&report);
		return report.result;
	}
	options.warn = send_warning;
	report.result = tc_keeper_start(&keeper, &options, &report.error);
	/* Only now, because paths in the options and the environment may be relative. */
	if (!report.result && chdir("/"))
		send_warning(NULL, "the keeper cannot leave the current directory");
	malloc_trim(0);
	send_report(&report);
	close(REPORT_FD);
	if (!report.result)
		report.result = tc_loop_run(&keeper.loop, &report.error);
	/* A service manager must be able to tell that nobody stopped the capture. */
	if (!report.result && keeper.source)
		report.result = -ECANCELED;
	tc_keeper_free(&keeper);
	sigemptyset(&nothing);
	sigprocmask(SIG_SETMASK, &nothing, NULL); /* a SIGTERM is still pending */
	return report.result;
}

static int await_start(int socket, const struct tc_capture_options *options, struct tc_error *error)
{
	struct report report;

	while (TEMP_FAILURE_RETRY(recv(socket, &report, sizeof(report), 0)) == sizeof(report)) {
		if (report.final) {
			*error = report.error;
			return report.result;
		}
		tc_capture_warn(options, "%s", report.error.message);
	}
	return tc_fail(error, -EOWNERDEAD, "the keeper died while starting; see 'tracectl status'");
}

int tc_keeper_spawn(const struct tc_capture_options *options, struct tc_error *error)
{
	int ends[2], result;
	pid_t keeper;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return tc_fail_errno(error, "cannot make a socket");
	keeper = fork();
	if (!keeper)
		_exit(run_keeper(ends[1], *options) != 0);
	result = keeper < 0 ? tc_fail_errno(error, "cannot fork the keeper") : 0;
	close(ends[1]);
	if (!result)
		result = await_start(ends[0], options, error);
	close(ends[0]);
	if (result && keeper > 0)
		TEMP_FAILURE_RETRY(waitpid(keeper, NULL, 0));
	return result ?: keeper;
}
