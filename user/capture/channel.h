/* SPDX-License-Identifier: MIT */
/*
 * How commands find the keeper and talk to it.
 *
 * The runtime directory holds a lock and the keeper's socket. A keeper that is starting holds
 * the lock, so that commands wait for the outcome. One that leaves in good order removes its
 * socket, so a socket that nobody answers on shows that its keeper died.
 *
 * A connection carries one request and one reply.
 */
#ifndef TC_CAPTURE_CHANNEL_H
#define TC_CAPTURE_CHANNEL_H

#include <sys/types.h>
#include <sys/un.h>

#include "capture/source.h"

#define TC_CHANNEL_VERSION 1
#define TC_DIRECTORY_VARIABLE "TRACECORE_RUNTIME_DIR"
#define TC_CHANNEL_SOCKET "keeper.socket"

enum tc_request_type {
	TC_REQUEST_STATUS,
	TC_REQUEST_STOP,
	TC_REQUEST_MARK,
	TC_REQUEST_DUMP, /* comes with the descriptor to write to */
	TC_REQUEST_QUIT, /* a new capture has replaced the history */
};

struct tc_request {
	uint32_t version;
	enum tc_request_type type;
	struct tc_source_mark mark;
	uint64_t last_ns;
	char file_name[512]; /* for messages */
};

struct tc_reply {
	int32_t result;
	pid_t keeper_pid; /* filled in by the receiver, from the kernel */
	bool leaving;
	struct tc_capture_status status;
	struct tc_error error;
};

/* Returns a descriptor of the runtime directory. Without @create, -ENOENT if there is none. */
int tc_channel_open_directory(bool create, struct tc_error *error);

/* Returns a descriptor of the directory of the `record` that runs this process, or -ENOENT. */
int tc_channel_open_private_directory(void);

/* Waits for the lock, as flock(2)'s @operation. Closing the result releases it. */
int tc_channel_lock(int directory, int operation, struct tc_error *error);

/* The address is short however long the directory's path is. */
struct sockaddr_un tc_channel_address(int directory, const char *name);

/* Returns the peer's pid, or -EPERM if it runs as another user. */
pid_t tc_channel_peer(int socket);

/* Returns 0 and the descriptor that came with the request, or -1 for none; or -errno. */
int tc_channel_receive(int socket, struct tc_request *request, int *fd);

/*
 * Sends @request, and @fd unless that is -1, and waits until the keeper is done. Returns the
 * keeper's result; or -ENOTCONN if there is no keeper, and -EOWNERDEAD if it has died.
 */
int tc_channel_call(int directory, struct tc_request *request, int fd, struct tc_reply *reply,
		    struct tc_error *error);

#endif /* TC_CAPTURE_CHANNEL_H */
