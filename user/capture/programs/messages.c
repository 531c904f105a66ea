// SPDX-License-Identifier: MIT
/* Receives programs' messages, which are untrusted, and acts on them. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "capture/proc.h"
#include "capture/programs/state.h"

#define DESCRIPTORS_MAX 2

struct letter {
	int socket;
	struct tc_message message;
	char text[TRACECORE_DATA_MAX];
	struct ucred sender;
	int ring, memory; /* or -1; a handler may take them over */
};

static void close_if_open(int fd)
{
	if (fd >= 0)
		close(fd);
}

struct ucred tc_message_sender(int socket)
{
	struct ucred peer = { .uid = -1 };
	socklen_t size = sizeof(peer);

	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer;
}

static void take_descriptors(struct letter *letter, const struct cmsghdr *rights)
{
	const bool has_ring = letter->message.flags & TC_MESSAGE_HAS_RING;
	int fds[DESCRIPTORS_MAX] = { -1, -1 };

	if (rights && rights->cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
	letter->ring = has_ring ? fds[0] : -1;
	letter->memory = fds[has_ring];
	if (!has_ring)
		close_if_open(fds[1]);
	/* Another user's descriptor could be of anything, and we would write to it as root. */
	if (letter->sender.uid != geteuid()) {
		close_if_open(letter->memory);
		letter->memory = -1;
	}
}

/* Returns the size of what came, or -1 with errno set. */
static ssize_t receive(int socket, struct letter *letter)
{
	struct iovec parts[] = { { &letter->message, sizeof(letter->message) },
				 { letter->text, sizeof(letter->text) } };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(DESCRIPTORS_MAX * sizeof(int))];
	} space;
	struct msghdr header = { .msg_iov = parts,
				 .msg_iovlen = TC_ARRAY_SIZE(parts),
				 .msg_control = &space,
				 .msg_controllen = sizeof(space) };
	const ssize_t size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (size >= 0) {
		letter->sender = tc_message_sender(socket);
		take_descriptors(letter, CMSG_FIRSTHDR(&header));
	}
	return size;
}

static struct tc_program *sender_of(struct tc_programs *programs, struct letter *letter)
{
	return tc_program_get(programs, letter->sender.pid, letter->message.control,
			      &letter->memory);
}

/* A sender that has given up has hung up, and its threads may be running any of its code. */
static bool is_waiting(const struct letter *letter)
{
	struct pollfd connection = { .fd = letter->socket, .events = POLLRDHUP };

	return !poll(&connection, 1, 0);
}

static void handle_sync(struct tc_programs *programs, struct letter *letter)
{
	const bool known = tc_image_find(programs, letter->message.image);
	const pid_t pid = letter->sender.pid;
	struct tc_program *program;

	if (!programs->recording || !(known || tc_search_wants(programs, pid)))
		return;
	program = sender_of(programs, letter);
	if (!program && (errno == EACCES || errno == EPERM))
		tc_programs_problem(programs,
				    "not tracing process %d: its memory is closed to us; use sudo",
				    pid);
	if (!program)
		return;
	if (tc_program_adopt(programs, program))
		tc_program_sync(programs, program, is_waiting(letter));
	else
		tc_program_join(programs, program, is_waiting(letter));
}

/* Returns 0 if the sender has no such thread. */
static pid_t thread_of(const struct letter *letter, const struct tc_program *program)
{
	const pid_t pid = letter->sender.pid, tid = (pid_t)letter->message.tid;
	struct tc_proc_status status;

	if (program ? program->nested : tc_proc_status(pid, &status) && status.nested)
		return tc_proc_outer_tid(pid, tid);
	/* Nobody may pass off events as those of somebody else's thread. */
	if (letter->sender.uid != geteuid() && tc_proc_status(tid, &status) && status.pid != pid)
		return 0;
	return tid;
}

static void handle_ring(struct tc_programs *programs, struct letter *letter)
{
	struct tc_image *image = tc_image_find(programs, letter->message.image);
	struct tc_program *program = programs->recording ? sender_of(programs, letter) : NULL;
	struct tc_trace_ring owner = { .pid = letter->sender.pid };

	if (program && !tc_program_adopt(programs, program)) {
		/* A child that was silent for so long that its image has been forgotten. */
		if (!image && tc_search_wants(programs, program->pid))
			tc_program_join(programs, program, false);
		else
			tc_program_close(programs, program);
	}
	if (!image)
		return;
	/* It may have called exec since. */
	if (program && program->image != image)
		program = NULL;
	owner.tid = thread_of(letter, program);
	if (!owner.tid || letter->ring < 0) {
		programs->lost_threads++;
		return;
	}
	tc_ring_add(programs, image, program, &owner, letter->sender.uid, letter->ring);
	letter->ring = -1;
}

static void handle_span(struct tc_programs *programs, struct letter *letter)
{
	const struct tc_message *message = &letter->message;
	struct tc_image *image = tc_image_find(programs, message->image);
	const struct tc_program *program;

	if (!image)
		return;
	tc_image_name_span(programs, image, message->id, letter->text, message->text_size);
	if (!programs->recording || !programs->watches.triggers.count)
		return;
	program = sender_of(programs, letter);
	if (program)
		tc_watches_set_span(programs, program, message->id, letter->text,
				    message->text_size);
}

static void handle_function(struct tc_programs *programs, struct letter *letter)
{
	const struct tc_message *message = &letter->message;
	struct tc_image *image = tc_image_find(programs, message->image);
	char name[TRACECORE_DATA_MAX + 1];
	const struct tc_program *program;
	uint8_t choice;

	if (!image)
		return;
	tc_image_name_span(programs, image, message->id, letter->text, message->text_size);
	snprintf(name, sizeof(name), "%.*s", (int)message->text_size, letter->text);
	choice = programs->recording ? tc_programs_choose(programs, name, NULL) : 0;
	program = choice ? sender_of(programs, letter) : NULL;
	if (program && program->memory >= 0 &&
	    pwrite(program->memory, &choice, 1, (off_t)message->ticks) < 0)
		tc_programs_problem(programs, "cannot filter or set a trigger on %s in process %d",
				    name, program->pid);
}

static void handle_firing(struct tc_programs *programs, const struct letter *letter)
{
	const struct tc_trace_ring sender = { .pid = letter->sender.pid,
					      .tid = thread_of(letter, NULL) };

	tc_watches_fire(programs, &letter->message, letter->text, &sender, letter->socket);
}

static void handle(struct tc_programs *programs, struct letter *letter)
{
	switch (letter->message.type) {
	case TC_MESSAGE_SYNC:
		handle_sync(programs, letter);
		break;
	case TC_MESSAGE_RING:
		handle_ring(programs, letter);
		break;
	case TC_MESSAGE_SPAN:
		handle_span(programs, letter);
		break;
	case TC_MESSAGE_FUNCTION:
		handle_function(programs, letter);
		break;
	case TC_MESSAGE_TRIGGER:
	case TC_MESSAGE_MARK:
		handle_firing(programs, letter);
		break;
	default:
		break;
	}
}

bool tc_message_serve(struct tc_programs *programs, int socket)
{
	struct letter letter = { .socket = socket, .ring = -1, .memory = -1 };
	const ssize_t size = receive(socket, &letter);

	if (size < 0)
		return errno != EAGAIN;
	/* A program hangs up on a keeper whose uid its user namespace does not know. */
	if (!size && programs->recording && tc_search_wants(programs, letter.sender.pid))
		tc_search_join(programs, letter.sender.pid);
	else if ((size_t)size == sizeof(letter.message) + letter.message.text_size)
		handle(programs, &letter);
	close_if_open(letter.ring);
	close_if_open(letter.memory);
	return true;
}
