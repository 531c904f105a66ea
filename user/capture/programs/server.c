// SPDX-License-Identifier: MIT
/* The sockets that programs call. Root's are open to every user. */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "capture/proc.h"
#include "capture/programs/state.h"

/* Connections that have yet to send their message. */
#define CALLERS_MAX 128
#define LISTENERS_MAX 128

static void drop_caller(struct tc_programs *programs, struct tc_watch *caller)
{
	tc_loop_remove(programs->loop, caller);
	programs->nr_callers--;
}

static void serve_caller(struct tc_watch *caller)
{
	struct tc_programs *programs = caller->context;

	if (!tc_message_serve(programs, caller->fd))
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

	while (caller && tc_message_sender(caller->fd).uid != uid)
		caller = next_caller(TAILQ_NEXT(caller, link));
	caller = caller ?: first_caller(programs);
	if (!caller)
		return;
	tc_message_serve(programs, caller->fd);
	drop_caller(programs, caller);
}

/* Returns false if nobody was waiting. */
static bool accept_one(struct tc_programs *programs, int listener)
{
	const int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred peer;

	if (socket < 0)
		return false;
	peer = tc_message_sender(socket);
	/* A pid of 0 is in a namespace that we cannot see into. */
	if (!peer.pid || (geteuid() && peer.uid != geteuid()) ||
	    tc_message_serve(programs, socket)) {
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
		if (tc_message_serve(programs, caller->fd))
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
	if (theirs >= 0)
		close(theirs);
	if (ours >= 0)
		close(ours);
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
