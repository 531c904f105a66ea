// SPDX-License-Identifier: MIT
#include "capture/channel.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/protocol.h"

#define LOCK_FILE "keeper.lock"
/* For requests that take the keeper no work. */
#define PATIENCE_SECONDS 30

union descriptor_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

static void directory_path(char *path, size_t size)
{
	const char *chosen = secure_getenv(TC_DIRECTORY_VARIABLE);
	const char *users = secure_getenv("XDG_RUNTIME_DIR");

	if (chosen && *chosen)
		snprintf(path, size, "%s", chosen);
	else if (!geteuid())
		snprintf(path, size, "/run/tracecore");
	else if (users && *users)
		snprintf(path, size, "%s/tracecore", users);
	else
		snprintf(path, size, "/tmp/tracecore-%u", geteuid());
}

int tc_channel_open_directory(bool create, struct tc_error *error)
{
	char path[PATH_MAX];
	struct stat status;
	int directory;

	directory_path(path, sizeof(path));
	if (create && mkdir(path, 0700) && errno != EEXIST)
		return tc_fail_errno(error,
				     "cannot create %s (TRACECORE_RUNTIME_DIR names another)",
				     path);
	directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0)
		return tc_fail_errno(error, "cannot open %s (TRACECORE_RUNTIME_DIR names another)",
				     path);
	if (fstat(directory, &status) || status.st_uid != geteuid() ||
	    status.st_mode & (S_IWGRP | S_IWOTH)) {
		close(directory);
		return tc_fail(
			error, -EPERM,
			"other users can write to the runtime directory %s; make it your own "
			"with mode 0700, or set TRACECORE_RUNTIME_DIR",
			path);
	}
	return directory;
}

int tc_channel_open_private_directory(void)
{
	const char *keepers = secure_getenv(TC_KEEPER_VARIABLE) ?: "";
	char path[PATH_MAX];
	int directory;

	snprintf(path, sizeof(path), "%.*s", (int)strcspn(keepers, ":"), keepers);
	if (*path != '/')
		return -ENOENT;
	*strrchr(path, '/') = '\0';
	directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return directory < 0 ? -ENOENT : directory;
}

int tc_channel_lock(int directory, int operation, struct tc_error *error)
{
	const int lock = openat(directory, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
				0600);
	int result;

	if (lock < 0)
		return tc_fail_errno(error, "cannot open " LOCK_FILE " in the runtime directory");
	if (!TEMP_FAILURE_RETRY(flock(lock, operation)))
		return lock;
	result = tc_fail_errno(error, "cannot lock " LOCK_FILE " in the runtime directory");
	close(lock);
	return result;
}

struct sockaddr_un tc_channel_address(int directory, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", directory,
		 name);
	return address;
}

pid_t tc_channel_peer(int socket)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.uid != geteuid())
		return -EPERM;
	return peer.pid;
}

int tc_channel_receive(int socket, struct tc_request *request, int *fd)
{
	struct iovec data = { request, sizeof(*request) };
	union descriptor_space space;
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &space,
		.msg_controllen = CMSG_LEN(sizeof(*fd)),
	};
	const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	*fd = -1;
	if (size < 0)
		return tc_error_negate(errno);
	if (CMSG_FIRSTHDR(&message) && space.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&space.header), sizeof(*fd));
	if (size == sizeof(*request) && request->version == TC_CHANNEL_VERSION &&
	    request->mark.length <= sizeof(request->mark.text)) {
		request->file_name[sizeof(request->file_name) - 1] = '\0';
		return 0;
	}
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	return size ? -EPROTO : -ECONNRESET;
}

static ssize_t send_request(int socket, struct tc_request *request, int fd)
{
	struct iovec data = { request, sizeof(*request) };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
	union descriptor_space space = { .bytes = { 0 } };

	request->version = TC_CHANNEL_VERSION;
	if (fd >= 0) {
		space.header.cmsg_len = CMSG_LEN(sizeof(fd));
		space.header.cmsg_level = SOL_SOCKET;
		space.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&space.header), &fd, sizeof(fd));
		message.msg_control = &space;
		message.msg_controllen = sizeof(space);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

static void await_exit(pid_t pid)
{
	struct pollfd process = { .fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN };

	if (process.fd < 0)
		return;
	poll(&process, 1, PATIENCE_SECONDS * 1000);
	close(process.fd);
}

/* Tells a keeper that left in good order from one that died. */
static int fail_gone(int directory, struct tc_error *error)
{
	if (faccessat(directory, TC_CHANNEL_SOCKET, F_OK, 0))
		return tc_fail(error, -ENOTCONN, "there is no keeper");
	return tc_fail(error, -EOWNERDEAD, "the keeper died; see 'tracectl status'");
}

static int exchange(int directory, int socket, struct tc_request *request, int fd,
		    struct tc_reply *reply, struct tc_error *error)
{
	const struct sockaddr_un address = tc_channel_address(directory, TC_CHANNEL_SOCKET);
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	ssize_t size;
	pid_t pid;

	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (request->type != TC_REQUEST_STOP && request->type != TC_REQUEST_DUMP)
		setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (TEMP_FAILURE_RETRY(connect(socket, (const void *)&address, sizeof(address)))) {
		if (errno == ENOENT || errno == ECONNREFUSED)
			return fail_gone(directory, error);
		return tc_fail_errno(error, "cannot reach the keeper");
	}
	pid = tc_channel_peer(socket);
	if (pid < 0)
		return tc_fail(error, -EPERM,
			       "another user's process is on the keeper's socket; "
			       "set TRACECORE_RUNTIME_DIR to a directory of your own");

	size = send_request(socket, request, fd);
	if (size > 0)
		size = TEMP_FAILURE_RETRY(recv(socket, reply, sizeof(*reply), MSG_TRUNC));
	if (size < 0 && errno == EAGAIN)
		return tc_fail(error, -ETIMEDOUT,
			       "the keeper does not answer; wait, or end it with 'kill -9 %d'",
			       pid);
	if (size <= 0)
		return fail_gone(directory, error);
	if (size != sizeof(*reply) || reply->result == -EPROTO)
		return tc_fail(
			error, -EPROTO,
			"the keeper is of another release of tracectl; end it with 'kill %d'", pid);
	reply->keeper_pid = pid;
	if (reply->leaving)
		await_exit(pid);
	if (reply->result)
		*error = reply->error;
	return reply->result;
}

int tc_channel_call(int directory, struct tc_request *request, int fd, struct tc_reply *reply,
		    struct tc_error *error)
{
	const int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int result;

	*reply = (struct tc_reply){ 0 };
	if (connection < 0)
		return tc_fail_errno(error, "cannot make a socket");
	result = exchange(directory, connection, request, fd, reply, error);
	close(connection);
	return result;
}
