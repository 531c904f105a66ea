// SPDX-License-Identifier: MIT
#include "capture/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/channel.h"

/* Where a keeper listens until its capture has started. */
#define NEW_SOCKET TC_CHANNEL_SOCKET ".new"
/* Connections that have yet to send their request. Past this, the oldest is dropped. */
#define CLIENTS_MAX 256

static void serve_client(struct tc_watch *client);

static void release_source(struct tc_keeper *keeper)
{
	if (keeper->source)
		keeper->source->ops->release(keeper->source);
	keeper->source = NULL;
}

/* Comes before the reply, so that whoever gets that finds the module free to unload. */
static void leave(struct tc_keeper *keeper)
{
	release_source(keeper);
	unlinkat(keeper->directory, TC_CHANNEL_SOCKET, 0);
	keeper->loop.done = true;
}

static void send_reply(int socket, const struct tc_reply *reply)
{
	send(socket, reply, sizeof(*reply), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void dump_and_reply(struct tc_keeper *keeper, int client, const struct tc_request *request,
			   int fd)
{
	const int socket = dup(client);
	struct tc_reply reply = { 0 };

	tc_loop_free(&keeper->loop);
	reply.result = tc_source_dump(keeper->source, fd, request->file_name, request->last_ns,
				      &reply.error);
	release_source(keeper);
	close(fd);
	send_reply(socket, &reply);
}

/* A slow disk or a full pipe holds up only a grandchild, which replies and needs no reaping. */
static int dump_in_background(struct tc_keeper *keeper, int client,
			      const struct tc_request *request, int fd, struct tc_error *error)
{
	const pid_t child = fork();
	int status = 0;

	if (!child) {
		const pid_t grandchild = fork();

		if (!grandchild)
			dump_and_reply(keeper, client, request, fd);
		_exit(grandchild < 0);
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	if (child < 0 || status)
		return tc_fail(error, -EAGAIN,
			       "the keeper cannot fork to write the dump; free some memory or "
			       "processes and try again");
	return 0;
}

static int carry_out(struct tc_source *source, const struct tc_request *request,
		     struct tc_error *error)
{
	switch (request->type) {
	case TC_REQUEST_STATUS:
	case TC_REQUEST_QUIT:
		return 0;
	case TC_REQUEST_STOP:
		return source->ops->stop(source, error);
	case TC_REQUEST_MARK:
		return source->ops->mark(source, &request->mark, error);
	default:
		return -EPROTO;
	}
}

static void answer(struct tc_keeper *keeper, int client, const struct tc_request *request, int fd)
{
	struct tc_source *source = keeper->source;
	struct tc_reply reply = { 0 };
	struct tc_error error;
	int result;

	if (keeper->private && request->type != TC_REQUEST_STATUS &&
	    request->type != TC_REQUEST_MARK) {
		reply.result = tc_fail(&reply.error, -EPERM, "this capture ends with its command");
		send_reply(client, &reply);
		return;
	}
	if (request->type == TC_REQUEST_DUMP) {
		tc_programs_drain(tc_capture_programs(source));
		source->ops->prepare_fork(source);
		reply.result = dump_in_background(keeper, client, request, fd, &reply.error);
		if (reply.result)
			send_reply(client, &reply);
		return;
	}
	reply.result = carry_out(source, request, &reply.error);
	result = source->ops->status(source, &reply.status, &error);
	if (result && request->type == TC_REQUEST_STATUS) {
		reply.result = result;
		reply.error = error;
	}
	reply.leaving = request->type == TC_REQUEST_QUIT || (!result && !reply.status.needs_keeper);
	if (reply.leaving)
		leave(keeper);
	send_reply(client, &reply);
}

static void drop_client(struct tc_keeper *keeper, struct tc_watch *client)
{
	tc_loop_remove(&keeper->loop, client);
	keeper->nr_clients--;
}

static void serve_client(struct tc_watch *client)
{
	struct tc_keeper *keeper = client->context;
	struct tc_request request;
	int fd;
	const int result = tc_channel_receive(client->fd, &request, &fd);

	if (result == -EAGAIN)
		return;
	if (result) {
		send_reply(client->fd, &(struct tc_reply){ .result = result });
	} else {
		request.mark.pid = tc_channel_peer(client->fd);
		answer(keeper, client->fd, &request, fd);
	}
	if (fd >= 0)
		close(fd);
	drop_client(keeper, client);
}

static void drop_oldest_client(struct tc_keeper *keeper)
{
	struct tc_watch *watch = TAILQ_FIRST(&keeper->loop.watches);

	while (watch && watch->ready != serve_client)
		watch = TAILQ_NEXT(watch, link);
	if (watch)
		drop_client(keeper, watch);
}

static void accept_client(struct tc_watch *listener)
{
	struct tc_keeper *keeper = listener->context;
	const int socket = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (socket < 0 ? errno == EMFILE : keeper->nr_clients == CLIENTS_MAX)
		drop_oldest_client(keeper);
	if (socket < 0)
		return;
	if (tc_channel_peer(socket) < 0)
		close(socket);
	else if (tc_loop_add(&keeper->loop, socket, serve_client, keeper))
		keeper->nr_clients++;
}

/* Once its socket is deleted, no command can reach this keeper again. */
static void check_socket(struct tc_watch *watch)
{
	struct tc_keeper *keeper = watch->context;
	char events[4096];

	if (read(watch->fd, events, sizeof(events)) > 0 &&
	    faccessat(keeper->directory, TC_CHANNEL_SOCKET, F_OK, 0))
		keeper->loop.done = true;
}

static int listen_at(struct tc_keeper *keeper, const char *name, struct tc_error *error)
{
	const struct sockaddr_un address = tc_channel_address(keeper->directory, name);
	const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	unlinkat(keeper->directory, name, 0);
	if (listener < 0 || !tc_loop_add(&keeper->loop, listener, accept_client, keeper) ||
	    bind(listener, (const void *)&address, sizeof(address)) ||
	    fchmodat(keeper->directory, name, 0600, 0) || listen(listener, SOMAXCONN))
		return tc_fail_errno(error, "cannot listen in the runtime directory");
	return 0;
}

static int listen_aside(struct tc_keeper *keeper, struct tc_error *error)
{
	const struct sockaddr_un address = tc_channel_address(keeper->directory, NEW_SOCKET);
	const int result = listen_at(keeper, NEW_SOCKET, error);
	int notices;

	if (result)
		return result;
	/* A user's inotify instances can run out, which is no reason to refuse a capture. */
	notices = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	if (notices >= 0 && tc_loop_add(&keeper->loop, notices, check_socket, keeper))
		inotify_add_watch(notices, address.sun_path, IN_ATTRIB);
	return 0;
}

static int ask_predecessor(const struct tc_keeper *keeper, enum tc_request_type type,
			   struct tc_error *error)
{
	struct tc_request request = { .type = type };
	struct tc_reply reply;
	const int result = tc_channel_call(keeper->directory, &request, -1, &reply, error);

	if (result == -ENOTCONN || result == -EOWNERDEAD)
		return 0;
	if (!result && type == TC_REQUEST_STATUS && reply.status.state == TC_CAPTURE_RECORDING)
		return tc_source_fail_busy(error);
	return result;
}

/* Root serves every user's programs, so they may pass through its directory to their socket. */
static void open_to_programs(int directory)
{
	struct stat status;

	if (!geteuid() && !fstat(directory, &status))
		fchmod(directory, (status.st_mode & ALLPERMS) | S_IXGRP | S_IXOTH);
}

static int start_capture(struct tc_keeper *keeper, const struct tc_capture_options *options,
			 struct tc_error *error)
{
	const struct sockaddr_un directory = tc_channel_address(keeper->directory, ".");
	struct tc_programs_address address;
	const int result = tc_programs_address_init(&address, directory.sun_path, error);

	open_to_programs(keeper->directory);
	return result ?: tc_capture_start(&keeper->source, options, &keeper->loop, &address, error);
}

static void end_loop(struct tc_watch *watch)
{
	struct tc_loop *loop = watch->context;

	loop->done = true;
}

/* So that a keeper that is told to end still releases its programs. */
static void catch_termination(struct tc_keeper *keeper)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd >= 0 && tc_loop_add(&keeper->loop, fd, end_loop, &keeper->loop))
		sigprocmask(SIG_BLOCK, &signals, NULL);
}

/* The predecessor goes last, so that its history outlives a start that fails. */
static int take_over(struct tc_keeper *keeper, const struct tc_capture_options *options,
		     struct tc_error *error)
{
	const int directory = keeper->directory;
	int result = ask_predecessor(keeper, TC_REQUEST_STATUS, error);
	struct tc_error ignored;

	if (!result)
		result = listen_aside(keeper, error);
	if (!result)
		result = start_capture(keeper, options, error);
	if (!result)
		result = ask_predecessor(keeper, TC_REQUEST_QUIT, error);
	if (!result && renameat(directory, NEW_SOCKET, directory, TC_CHANNEL_SOCKET))
		result = tc_fail_errno(error, "cannot name the socket in the runtime directory");
	if (result) {
		unlinkat(directory, NEW_SOCKET, 0);
		if (keeper->source)
			keeper->source->ops->stop(keeper->source, &ignored);
	}
	return result;
}

int tc_keeper_init(struct tc_keeper *keeper, struct tc_error *error)
{
	*keeper = (struct tc_keeper){ .directory = -1 };
	return tc_loop_init(&keeper->loop, error);
}

int tc_keeper_start(struct tc_keeper *keeper, const struct tc_capture_options *options,
		    struct tc_error *error)
{
	int result = tc_keeper_init(keeper, error), lock;

	if (result)
		return result;
	keeper->directory = tc_channel_open_directory(true, error);
	if (keeper->directory < 0)
		return keeper->directory;
	lock = tc_channel_lock(keeper->directory, LOCK_EX, error);
	if (lock < 0)
		return lock;
	catch_termination(keeper);
	result = take_over(keeper, options, error);
	close(lock);
	return result;
}

int tc_keeper_start_private(struct tc_keeper *keeper, const struct tc_capture_options *options,
			    const char *directory, const struct tc_programs_address *address,
			    struct tc_error *error)
{
	keeper->private = true;
	keeper->directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (keeper->directory < 0)
		return tc_fail_errno(error, "cannot open %s", directory);
	open_to_programs(keeper->directory);
	return listen_at(keeper, TC_CHANNEL_SOCKET, error) ?:
		       tc_capture_start(&keeper->source, options, &keeper->loop, address, error);
}

void tc_keeper_free(struct tc_keeper *keeper)
{
	release_source(keeper);
	tc_loop_free(&keeper->loop);
	if (keeper->directory >= 0)
		close(keeper->directory);
}
