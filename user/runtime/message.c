// SPDX-License-Identifier: MIT
#include "runtime/message.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/process.h"

struct letter {
	struct tc_message message;
	const char *text;
	long ring_fd;
	bool wait;
	uint32_t wait_briefly_if; /* TC_CONTROL_* */
};

/* Zeroed by fork. */
static struct {
	uint32_t introduced; /* the last session whose keeper has this process's memory */
} * unforked;

bool tc_message_init(void)
{
	unforked = tc_map(NULL, TC_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1);
	return unforked && !tc_syscall(madvise, unforked, TC_PAGE_SIZE, MADV_WIPEONFORK);
}

/* A keeper gets to write this program's memory, so it has to be one that could anyway. */
static bool is_trusted(long socket)
{
	struct ucred peer = { .uid = -1 };
	socklen_t size = sizeof(peer);

	tc_syscall(getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer.uid == 0 || peer.uid == tc_syscall(geteuid, 0);
}

static long connect_to(const char *path, size_t size)
{
	const struct timeval patience = { .tv_sec = TC_WAIT_SECONDS };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	long socket, result;

	if (size > sizeof(address.sun_path))
		return -ENAMETOOLONG;
	tc_copy(address.sun_path, path, size);
	socket = tc_syscall(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC);
	if (socket < 0)
		return socket;
	/* This bounds the wait for room in the keeper's backlog. */
	tc_syscall(setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	do
		result = tc_syscall(connect, socket, &address,
				    offsetof(struct sockaddr_un, sun_path) + size);
	while (result == -EINTR);
	if (result)
		tc_syscall(close, socket);
	return result ?: socket;
}

static long send_parts(long socket, const struct letter *letter, const int *fds, size_t nr_fds)
{
	struct iovec parts[] = { { (void *)&letter->message, sizeof(letter->message) },
				 { (void *)letter->text, letter->message.text_size } };
	struct {
		struct cmsghdr header;
		int fds[2];
	} rights = { { CMSG_LEN(nr_fds * sizeof(int)), SOL_SOCKET, SCM_RIGHTS },
		     { fds[0], fds[1] } };
	const struct msghdr header = { .msg_iov = parts,
				       .msg_iovlen = 2,
				       .msg_control = &rights,
				       .msg_controllen = nr_fds ? rights.header.cmsg_len : 0 };
	long result;

	/* The kernel caps a user's descriptors in flight. They drain as the keeper reads. */
	for (int ms = 0; ms < TC_WAIT_SECONDS * 1000; ms++) {
		result = tc_syscall(sendmsg, socket, &header, MSG_NOSIGNAL);
		if (result != -ETOOMANYREFS && result != -EINTR)
			break;
		tc_syscall(poll, NULL, 0, 1);
	}
	return result < 0 ? result : 0;
}

static void await_answer(long socket, struct timespec left)
{
	struct pollfd closed = { .fd = (int)socket, .events = POLLIN };

	/* The kernel counts the time down. */
	while (tc_syscall(ppoll, &closed, 1, &left) == -EINTR)
		continue;
}

static long send_letter(long socket, struct letter *letter)
{
	struct tc_message *message = &letter->message;
	const bool trusted = is_trusted(socket);
	int fds[2] = { (int)letter->ring_fd };
	size_t nr_fds = !!(message->flags & TC_MESSAGE_HAS_RING);
	long memory = -1, result;

	if (!trusted && !(tc_control.flags & TC_CONTROL_TRUST_KEEPER))
		return -ECONNREFUSED;
	if (trusted && message->flags & TC_MESSAGE_HAS_MEMORY)
		memory = tc_syscall(openat, AT_FDCWD, "/proc/self/mem", O_RDWR | O_CLOEXEC);
	if (memory >= 0)
		fds[nr_fds++] = (int)memory;
	else
		message->flags &= ~TC_MESSAGE_HAS_MEMORY;

	message->version = TC_PROTOCOL_VERSION;
	message->control = (uintptr_t)&tc_control;
	message->image = tc_control.image;
	message->tsc = __builtin_ia32_rdtsc();
	message->tid = tc_syscall(gettid, 0);
	result = send_parts(socket, letter, fds, nr_fds);
	if (memory >= 0)
		tc_syscall(close, memory);
	if (!result && letter->wait)
		await_answer(socket, (struct timespec){ .tv_sec = TC_WAIT_SECONDS });
	else if (!result && tc_control.flags & letter->wait_briefly_if)
		await_answer(socket, (struct timespec){ .tv_nsec = TC_WAIT_BRIEF_MS * 1000000L });
	return result;
}

static long deliver(const char *path, size_t size, struct letter *letter)
{
	const long socket = connect_to(path, size);
	long result;

	if (socket < 0)
		return socket;
	result = send_letter(socket, letter);
	tc_syscall(close, socket);
	return result;
}

static bool deliver_to_keeper(struct letter *letter)
{
	const long result = deliver(tc_control.address, tc_control.address_size, letter);

	/* Not for ENOENT: a program that has changed its root still has rings that are read. */
	if (result == -ECONNREFUSED && letter->message.session)
		tc_process_abandon(letter->message.session);
	return !result;
}

static struct letter sync_letter(void)
{
	return (struct letter){ .message = { .type = TC_MESSAGE_SYNC,
					     .flags = TC_MESSAGE_HAS_MEMORY,
					     .session = tc_process_session() },
				.wait = true };
}

void tc_message_sync(void)
{
	struct letter letter = sync_letter();

	deliver_to_keeper(&letter);
}

bool tc_message_ring(uint32_t session, long ring_fd)
{
	const bool first = TC_READ_ONCE(unforked->introduced) != session;
	struct letter letter = {
		.message = { .type = TC_MESSAGE_RING,
			     .flags = TC_MESSAGE_HAS_RING | (first ? TC_MESSAGE_HAS_MEMORY : 0),
			     .session = session },
		.ring_fd = ring_fd,
		/* A process whose parent is in another pid namespace sees it as 0. */
		.wait = tc_control.flags & TC_CONTROL_WAIT_FOR_RINGS ||
			(first && !tc_syscall(getppid, 0)),
	};

	if (!deliver_to_keeper(&letter))
		return false;
	TC_WRITE_ONCE(unforked->introduced, session);
	return true;
}

/* A handler that never returned, or a cancellation, would leave the socket open. */
static bool deliver_undisturbed(struct letter *letter)
{
	const uint64_t signals = tc_block_signals();
	const bool delivered = deliver_to_keeper(letter);

	tc_restore_signals(signals);
	return delivered;
}

void tc_message_slow_call(uint32_t session, uint32_t id, uint64_t ticks)
{
	struct letter letter = {
		.message = { .type = TC_MESSAGE_TRIGGER,
			     .session = session,
			     .id = id,
			     .ticks = ticks },
		.wait_briefly_if = TC_CONTROL_WAIT_FOR_COPIES,
	};

	deliver_undisturbed(&letter);
}

bool tc_message_text(enum tc_message_type type, uint32_t session, uint32_t id, const char *text,
		     size_t size)
{
	struct letter letter = {
		.message = { .type = type, .session = session, .id = id, .text_size = size },
		.text = text,
		.wait_briefly_if = type == TC_MESSAGE_SPAN ? TC_CONTROL_WAIT_FOR_SPANS :
							     TC_CONTROL_WAIT_FOR_COPIES,
	};

	return deliver_undisturbed(&letter);
}

void tc_message_function(uint32_t session, uint32_t id, const char *name, size_t size,
			 const uint8_t *choice)
{
	struct letter letter = {
		.message = { .type = TC_MESSAGE_FUNCTION,
			     .session = session,
			     .id = id,
			     .ticks = (uintptr_t)choice,
			     .text_size = size },
		.text = name,
		.wait_briefly_if = TC_CONTROL_WAIT_FOR_CHOICES,
	};

	deliver_undisturbed(&letter);
}

/* The rest runs only in the runtime's constructor, where libc is safe. */

/* Returns whether a keeper took the program. */
static bool offer(const char *name, size_t size)
{
	struct letter letter = sync_letter();
	char path[TC_ADDRESS_SIZE];

	if (!size || size > sizeof(path))
		return false;
	tc_copy(path, name, size);
	if (name[0] == '@')
		path[0] = '\0';
	return !deliver(path, size, &letter) && TC_READ_ONCE(tc_control.address_size);
}

static bool offer_in(const char *directory, const char *below)
{
	char path[TC_ADDRESS_SIZE + 1];

	return offer(path,
		     snprintf(path, sizeof(path), "%s%s/" TC_PROGRAMS_SOCKET, directory, below));
}

static void offer_to_each(const char *names)
{
	const char *end = strchrnul(names, ':');

	while (!offer(names, end - names) && *end) {
		names = end + 1;
		end = strchrnul(names, ':');
	}
}

void tc_message_find_keeper(void)
{
	const char *keepers = getenv(TC_KEEPER_VARIABLE);
	const char *chosen = getenv("TRACECORE_RUNTIME_DIR");
	const char *users = getenv("XDG_RUNTIME_DIR");
	char fallback[32];

	if (keepers && *keepers) {
		offer_to_each(keepers);
	} else if (chosen && *chosen) {
		offer_in(chosen, "");
	} else if (!offer_in("/run/tracecore", "")) {
		snprintf(fallback, sizeof(fallback), "/tmp/tracecore-%u", geteuid());
		if (!users || !*users || !offer_in(users, "/tracecore"))
			offer_in(fallback, "");
	}
}
