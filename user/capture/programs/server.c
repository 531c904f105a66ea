// SPDX-License-Identifier: MIT
/* The sockets that programs call, and their messages. Root's are open to every user. */
#include <poll.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "capture/proc.h"
#include "capture/programs/state.h"

/* Connections that have yet to send their message. */
#define CALLERS_MAX 128
#define LISTENERS_MAX 128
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

static struct ucred peer_of(int socket)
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
		letter->sender = peer_of(socket);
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

/* Returns false if the message has yet to come. */
static bool serve(struct tc_programs *programs, int socket)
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

static void drop_caller(struct tc_programs *programs, struct tc_watch *caller)
{
	tc_loop_remove(programs->loop, caller);
	programs->nr_callers--;
}

static void serve_caller(struct tc_watch *caller)
{
	struct tc_programs *programs = caller->context;

	if (!serve(programs, caller->fd))
		return;
	drop_caller(programs, caller);
	tc_programs_tidy(programs);
}

static struct tc_watch *next_caller(struct tc_watch *watch)
{
	while (watch && watch->ready != serve_caller)
		watch = TAILQ_NEXT(watch, link);
	return watch;
}

static struct tc_watch *first_caller(const struct tc_programs *programs)
{
	return next_caller(TAILQ_FIRST(&programs->loop->watches));
}

/* Drops the oldest silent caller of @uid, who is crowding in, or else the oldest of all. */
static void make_room(struct tc_programs *programs, uid_t uid)
{
	struct tc_watch *caller = first_caller(programs);

	while (caller && peer_of(caller->fd).uid != uid)
		caller = next_caller(TAILQ_NEXT(caller, link));
	caller = caller ?: first_caller(programs);
	if (!caller)
		return;
	serve(programs, caller->fd);
	drop_caller(programs, caller);
}

/* Returns false if nobody was waiting. */
static bool accept_one(struct tc_programs *programs, int listener)
{
	const int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred peer;

	if (socket < 0)
		return false;
	peer = peer_of(socket);
	/* A pid of 0 is in a namespace that we cannot see into. */
	if (!peer.pid || (geteuid() && peer.uid != geteuid()) || serve(programs, socket)) {
		close(socket);
		tc_programs_tidy(programs);
		return true;
	}
	if (programs->nr_callers >= CALLERS_MAX)
		make_room(programs, peer.uid);
	if (tc_loop_add(programs->loop, socket, serve_caller, programs))
		programs->nr_callers++;
	return true;
}

static void accept_caller(struct tc_watch *listener)
{
	accept_one(listener->context, listener->fd);
}

void tc_programs_drain(struct tc_programs *programs)
{
	/* No more than can have been queued, or a busy program would keep us here. */
	for (size_t i = 0; i < programs->listeners.count; i++) {
		for (int n = 0; n <= SOMAXCONN && i < programs->listeners.count; n++) {
			if (!accept_one(programs, programs->listeners.items[i].watch->fd))
				break;
		}
	}
	for (struct tc_watch *caller = first_caller(programs), *next; caller; caller = next) {
		next = next_caller(TAILQ_NEXT(caller, link));
		if (serve(programs, caller->fd))
			drop_caller(programs, caller);
	}
}

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* Fills in the TC_ADDRESS_SIZE bytes at @path, and returns how many of them count. */
static uint32_t spell_address(const struct tc_programs *programs, bool abstract, char *path)
{
	const char *text = abstract ? programs->address.name : programs->address.path;

	memset(path, 0, TC_ADDRESS_SIZE);
	memcpy(path + abstract, text, strlen(text) + 1);
	return abstract + strlen(text);
}

/* Takes over @socket. Returns false with errno set. */
static bool add_listener(struct tc_programs *programs, int socket, ino_t network)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const socklen_t size = offsetof(struct sockaddr_un, sun_path) +
			       spell_address(programs, network, address.sun_path);
	struct tc_listener listener = { .network = network };

	if (socket < 0)
		return false;
	if (tc_array_reserve(&programs->listeners, programs->listeners.count + 1) ||
	    bind(socket, (const void *)&address, size) || listen(socket, SOMAXCONN)) {
		close(socket);
		return false;
	}
	listener.watch = tc_loop_add(programs->loop, socket, accept_caller, programs);
	return listener.watch && !tc_array_push(&programs->listeners, listener);
}

int tc_server_listen(struct tc_programs *programs, struct tc_error *error)
{
	const char *path = programs->address.path;

	if (!add_listener(programs, new_socket(), tc_proc_namespace(getpid(), "net") ?: 1))
		return tc_fail_errno(error, "cannot listen for programs");
	if (!*path) {
		tc_programs_problem(programs,
				    "programs that start later cannot find the keeper; choose a "
				    "TRACECORE_RUNTIME_DIR with a shorter path");
		return 0;
	}
	unlink(path);
	if (!add_listener(programs, new_socket(), 0) || chmod(path, geteuid() ? 0600 : 0666))
		return tc_fail_errno(error, "cannot listen for programs at %s", path);
	return 0;
}

/* A socket stays in the namespace that it was made in. */
static int new_socket_beside(pid_t pid)
{
	const int ours = tc_proc_open(getpid(), "ns/net", O_RDONLY);
	const int theirs = tc_proc_open(pid, "ns/net", O_RDONLY);
	int socket = -1;

	/* Entering our own first shows that we can come back. */
	if (!setns(ours, CLONE_NEWNET) && !setns(theirs, CLONE_NEWNET)) {
		socket = new_socket();
		setns(ours, CLONE_NEWNET);
	}
	close_if_open(theirs);
	close_if_open(ours);
	return socket;
}

static bool listen_beside(struct tc_programs *programs, const struct tc_program *program)
{
	if (!program->network)
		return false;
	for (size_t i = 0; i < programs->listeners.count; i++) {
		if (programs->listeners.items[i].network == program->network)
			return true;
	}
	return programs->listeners.count < LISTENERS_MAX &&
	       add_listener(programs, new_socket_beside(program->pid), program->network);
}

bool tc_server_address_for(struct tc_programs *programs, const struct tc_program *program,
			   struct tc_control *control)
{
	/* The name is better, because it still works after the program changes its root. */
	control->address_size = spell_address(programs, listen_beside(programs, program),
					      control->address);
	return control->address_size;
}

static bool has_programs_in(const struct tc_programs *programs, ino_t network)
{
	const struct tc_program *program = TAILQ_FIRST(&programs->list);

	while (program && program->network != network)
		program = TAILQ_NEXT(program, link);
	return program;
}

void tc_server_sweep(struct tc_programs *programs)
{
	/* A child that we have yet to hear from may call, so they go only when room is short. */
	for (size_t i = programs->listeners.count;
	     programs->listeners.count > LISTENERS_MAX / 2 && --i;) {
		struct tc_listener *listener = &programs->listeners.items[i];

		if (!listener->network || has_programs_in(programs, listener->network))
			continue;
		tc_loop_remove(programs->loop, listener->watch);
		*listener = programs->listeners.items[--programs->listeners.count];
	}
}

void tc_server_close(struct tc_programs *programs)
{
	for (size_t i = 0; i < programs->listeners.count; i++) {
		if (!programs->listeners.items[i].network)
			unlink(programs->address.path);
		tc_loop_remove(programs->loop, programs->listeners.items[i].watch);
	}
	programs->listeners.count = 0;
	for (struct tc_watch *caller = first_caller(programs), *next; caller; caller = next) {
		next = next_caller(TAILQ_NEXT(caller, link));
		drop_caller(programs, caller);
	}
}
