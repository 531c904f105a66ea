// SPDX-License-Identifier: MIT
#include "capture/record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/channel.h"
#include "runtime/protocol.h"

#define EXIT_NOT_RUN 127

/* The last two come from a trace that cannot be written, which must get an error to report. */
static const int held_signals[] = { SIGCHLD, SIGINT,  SIGQUIT, SIGTERM, SIGHUP,
				    SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ };

static sigset_t held_set(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < TC_ARRAY_SIZE(held_signals); i++)
		sigaddset(&set, held_signals[i]);
	return set;
}

/* A socket's path has to be short, and colons separate the keepers in the variable. */
static int make_directory(struct tc_record *record, struct tc_error *error)
{
	const char *const parents[] = { secure_getenv("TMPDIR"), "/tmp", "/dev/shm" };

	for (size_t i = 0; i < TC_ARRAY_SIZE(parents); i++) {
		if (!parents[i] || parents[i][0] != '/' || strchr(parents[i], ':'))
			continue;
		if ((size_t)snprintf(record->directory, sizeof(record->directory),
				     "%s/tracecore-record-XXXXXX",
				     parents[i]) < sizeof(record->directory) &&
		    mkdtemp(record->directory))
			return 0;
	}
	record->directory[0] = '\0';
	return tc_fail_errno(error, "cannot make a directory in /tmp (TMPDIR names another place)");
}

static void __attribute__((noreturn))
run_child(int gate, const struct tc_programs_address *address, char *const *argv)
{
	char keepers[sizeof(*address) + 2], go;
	int failure;

	if (address)
		snprintf(keepers, sizeof(keepers), "%s:@%s", address->path, address->name);
	if (TEMP_FAILURE_RETRY(recv(gate, &go, 1, 0)) != 1)
		_exit(EXIT_NOT_RUN);
	if (!address || !setenv(TC_KEEPER_VARIABLE, keepers, 1))
		execvp(argv[0], argv);
	failure = errno;
	send(gate, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(EXIT_NOT_RUN);
}

/* Comes before any change to our signals and limits, so that the command has the caller's. */
static int fork_child(struct tc_record *record, const struct tc_programs_address *address,
		      char *const *argv, struct tc_error *error)
{
	int ends[2], result = 0;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return tc_fail_errno(error, "cannot make a socket");
	child = fork();
	if (!child) {
		close(ends[0]);
		run_child(ends[1], address, argv);
	}
	if (child < 0)
		result = tc_fail_errno(error, "cannot fork");
	else
		record->child = child;
	close(ends[1]);
	record->gate = ends[0];
	return result;
}

/* Even a plain waitpid() would take the stops of a command that the sampler holds. */
static bool has_ended(pid_t child)
{
	siginfo_t info = { 0 };

	return !waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) && info.si_pid &&
	       info.si_code != CLD_TRAPPED;
}

static void pass_signal(pid_t child, int number, pid_t sender, int code)
{
	if (number == SIGPIPE || number == SIGXFSZ || sender == child)
		return;
	/* The terminal has sent its own to the whole process group. */
	if (code != SI_KERNEL || number == SIGHUP || getpgid(child) != getpgrp())
		kill(child, number);
}

static void handle_signal(struct tc_watch *watch)
{
	struct tc_record *record = watch->context;
	struct signalfd_siginfo info;
	int number;

	if (read(watch->fd, &info, sizeof(info)) != sizeof(info))
		return;
	number = (int)info.ssi_signo;
	if (number == SIGCHLD) {
		tc_sampler_poll(tc_capture_sampler(record->keeper.source));
		if (has_ended(record->child) &&
		    waitpid(record->child, &record->wait_status, WNOHANG) > 0) {
			tc_capture_command_ended(record->keeper.source, record->child,
						 record->wait_status);
			record->child = 0;
			record->keeper.loop.done = true;
		}
		return;
	}
	pass_signal(record->child, number, (pid_t)info.ssi_pid, info.ssi_code);
}

static int watch_signals(struct tc_record *record, struct tc_error *error)
{
	const sigset_t set = held_set();
	const int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

	if (fd < 0 || !tc_loop_add(&record->keeper.loop, fd, handle_signal, record))
		return tc_fail_errno(error, "cannot watch for signals");
	return 0;
}

static void hold_signals(struct tc_record *record)
{
	const sigset_t set = held_set();

	/* If the caller ignores it, the command's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	record->holds_signals = !sigprocmask(SIG_BLOCK, &set, &record->old_mask);
}

static int run_command(struct tc_record *record, struct tc_error *error)
{
	struct tc_source *source = record->keeper.source;
	int result;

	send(record->gate, "", 1, MSG_NOSIGNAL);
	/* For a child that was killed before we watched. */
	raise(SIGCHLD);
	result = tc_loop_run(&record->keeper.loop, error);
	if (result)
		return result;
	recv(record->gate, &record->exec_error, sizeof(record->exec_error), MSG_DONTWAIT);
	result = source->ops->stop(source, error);
	/* `tracectl stop` may have stopped the module already. */
	return result == -ENODATA ? 0 : result;
}

int tc_record_run(struct tc_record *record, struct tc_capture_options *options, char *const *argv,
		  struct tc_error *error)
{
	struct tc_programs_address address;
	int result;

	*record = (struct tc_record){ .gate = -1 };
	result = tc_keeper_init(&record->keeper, error);
	if (!result)
		result = make_directory(record, error);
	if (!result)
		result = tc_programs_address_init(&address, record->directory, error);
	if (!result)
		result = fork_child(record, &address, argv, error);
	if (result)
		return result;
	hold_signals(record);
	options->private = true;
	/* With --cgroup alone, the command need not be in it, and may merely set the duration. */
	if ((options->pids.count || !options->cgroup) &&
	    tc_array_push(&options->pids, (uint32_t)record->child))
		return tc_fail_memory(error);
	result = tc_keeper_start_private(&record->keeper, options, record->directory, &address,
					 error);
	if (!result)
		result = watch_signals(record, error);
	if (!result)
		result = tc_sampler_start(tc_capture_sampler(record->keeper.source), record->child,
					  error);
	return result ?: run_command(record, error);
}

int tc_record_run_uncaptured(struct tc_record *record, char *const *argv, struct tc_error *error)
{
	const sigset_t set = held_set();
	siginfo_t info;
	int result;

	*record = (struct tc_record){ .gate = -1 };
	result = tc_keeper_init(&record->keeper, error) ?: fork_child(record, NULL, argv, error);
	if (result)
		return result;
	hold_signals(record);
	send(record->gate, "", 1, MSG_NOSIGNAL);
	while (!waitpid(record->child, &record->wait_status, WNOHANG))
		if (sigwaitinfo(&set, &info) > 0 && info.si_signo != SIGCHLD)
			pass_signal(record->child, info.si_signo, info.si_pid, info.si_code);
	record->child = 0;
	recv(record->gate, &record->exec_error, sizeof(record->exec_error), MSG_DONTWAIT);
	return 0;
}

static void release_signals(const struct tc_record *record)
{
	const struct timespec now = { 0 };
	const sigset_t set = held_set();

	/* Those that came after the command's end were meant for it. */
	while (sigtimedwait(&set, NULL, &now) > 0)
		continue;
	sigprocmask(SIG_SETMASK, &record->old_mask, NULL);
}

void tc_record_free(struct tc_record *record)
{
	if (record->keeper.directory >= 0)
		unlinkat(record->keeper.directory, TC_CHANNEL_SOCKET, 0);
	tc_keeper_free(&record->keeper);
	if (record->directory[0])
		rmdir(record->directory);
	if (record->gate >= 0)
		close(record->gate);
	if (record->child)
		TEMP_FAILURE_RETRY(waitpid(record->child, NULL, 0));
	if (record->holds_signals)
		release_signals(record);
}
