// SPDX-License-Identifier: MIT
#include "capture/trigger_deaths.h"

#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define EVENT_AT (NLMSG_HDRLEN + sizeof(struct cn_msg))
#define EVENT_FIELD(field) (EVENT_AT + offsetof(struct proc_event, field))
#define EVENT_EXIT 0x80000000u /* its enum has changed its name between kernels */
#define SIGNAL_MASK 0x7f

static bool keep_only_deaths(int fd)
{
	/* These loads are big-endian. */
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, EVENT_FIELD(what)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __builtin_bswap32(EVENT_EXIT), 0, 3),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, EVENT_FIELD(event_data.exit.exit_code)),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, SIGNAL_MASK, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog program = { .len = TC_ARRAY_SIZE(code), .filter = code };

	return !setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

static bool subscribe(int fd)
{
	const uint32_t operation = PROC_CN_MCAST_LISTEN;
	const struct cn_msg body = { .id = { CN_IDX_PROC, CN_VAL_PROC }, .len = sizeof(operation) };
	char message[EVENT_AT + sizeof(operation)];
	const struct nlmsghdr header = { .nlmsg_len = sizeof(message), .nlmsg_type = NLMSG_DONE };

	memcpy(message, &header, sizeof(header));
	memcpy(message + NLMSG_HDRLEN, &body, sizeof(body));
	memcpy(message + EVENT_AT, &operation, sizeof(operation));
	return send(fd, message, sizeof(message), 0) > 0;
}

int tc_deaths_open(void)
{
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC };
	const int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
			      NETLINK_CONNECTOR);

	if (fd < 0)
		return -1;
	if (keep_only_deaths(fd) && !bind(fd, (const void *)&address, sizeof(address)) &&
	    subscribe(fd))
		return fd;
	close(fd);
	return -1;
}

bool tc_deaths_read(int fd, uint32_t *pid, int *wait_status)
{
	struct proc_event event;
	char message[EVENT_AT + sizeof(event)] = "";

	if (recv(fd, message, sizeof(message), 0) <= 0)
		return false;
	memcpy(&event, message + EVENT_AT, sizeof(event));
	*pid = event.event_data.exit.process_tgid;
	/* Each thread reports, and the first stands for the process. */
	*wait_status = event.event_data.exit.process_pid == event.event_data.exit.process_tgid ?
			       (int)event.event_data.exit.exit_code :
			       0;
	return true;
}

bool tc_firing_from_death(struct tc_firing *firing, uint32_t pid, int wait_status)
{
	const int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;

	if (!number || number == SIGINT || number == SIGTERM || number == SIGHUP ||
	    number == SIGPIPE)
		return false;
	*firing = (struct tc_firing){
		.kind = TC_FIRING_SIGNAL, .pid = pid, .tid = pid, .tsc = __builtin_ia32_rdtsc()
	};
	if (sigabbrev_np(number))
		snprintf(firing->name, sizeof(firing->name), "SIG%s", sigabbrev_np(number));
	else
		snprintf(firing->name, sizeof(firing->name), "signal %d", number);
	return true;
}
