// SPDX-License-Identifier: MIT
#include "capture/branches/resume.h"

#include <errno.h>
#include <linux/major.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

/* The kernel restarts a call with this result, unless a handler runs: then it gives EINTR. */
#define ERESTARTNOHAND 514
#define ERESTARTSYS 512
#define SYSCALL_INSTRUCTION_SIZE 2
#define TRANSFER_MAX 0x7ffff000ull

bool tc_thread_read(pid_t tid, uint64_t address, void *buffer, size_t size)
{
	const struct iovec ours = { buffer, size };
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const struct iovec theirs = { (void *)address, size };

	return process_vm_readv(tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static struct stat stat_descriptor(pid_t tid, uint64_t fd)
{
	struct stat file = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)fd);
	stat(path, &file);
	return file;
}

static bool plan_write(struct tc_transfer *transfer, pid_t tid)
{
	const mode_t mode = stat_descriptor(tid, transfer->regs.rdi).st_mode;

	/* A call that has sent something raises no SIGPIPE. */
	transfer->flags |= MSG_NOSIGNAL;
	transfer->piece_call = S_ISSOCK(mode) ? SYS_sendto : SYS_write;
	return S_ISSOCK(mode) || S_ISFIFO(mode) || S_ISCHR(mode);
}

/* Only /dev/zero, /dev/urandom and their kin promise a full buffer and yet heed signals. */
static bool plan_read(struct tc_transfer *transfer, pid_t tid)
{
	const struct stat file = stat_descriptor(tid, transfer->regs.rdi);

	transfer->piece_call = SYS_read;
	return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEM_MAJOR &&
	       minor(file.st_rdev) < 10;
}

/* Into a pipe, a copy moves only what fits, and waiting for more room could deadlock. */
static bool plan_copy(struct tc_transfer *transfer, pid_t tid, uint64_t from, uint64_t to)
{
	transfer->piece_call = transfer->regs.orig_rax;
	return S_ISREG(stat_descriptor(tid, from).st_mode) &&
	       !S_ISFIFO(stat_descriptor(tid, to).st_mode);
}

static bool is_stream(pid_t tid, uint64_t fd)
{
	char path[64], protocol[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)fd);
	getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
	return strstr(protocol, "TCP") || !strcmp(protocol, "UNIX-STREAM");
}

/* Whether the call is one that moves all its bytes unless a signal comes. */
static bool plan(struct tc_transfer *transfer, pid_t tid)
{
	const struct user_regs_struct *regs = &transfer->regs;
	struct msghdr message;

	switch (regs->orig_rax) {
	case SYS_readv:
	case SYS_writev:
		transfer->vector = regs->rsi;
		transfer->nr_buffers = regs->rdx;
		return regs->orig_rax == SYS_readv ? plan_read(transfer, tid) :
						     plan_write(transfer, tid);
	case SYS_read:
		return plan_read(transfer, tid);
	case SYS_write:
		return plan_write(transfer, tid);
	case SYS_sendto:
		transfer->flags = regs->r10;
		return plan_write(transfer, tid);
	case SYS_sendmsg:
		if (!tc_thread_read(tid, regs->rsi, &message, sizeof(message)))
			return false;
		transfer->vector = (uintptr_t)message.msg_iov;
		transfer->nr_buffers = message.msg_iovlen;
		transfer->flags = regs->rdx;
		return plan_write(transfer, tid);
	case SYS_recvfrom:
		transfer->piece_call = SYS_recvfrom;
		return (regs->r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
		       is_stream(tid, regs->rdi);
	case SYS_sendfile:
		return plan_copy(transfer, tid, regs->rsi, regs->rdi);
	case SYS_copy_file_range:
		return plan_copy(transfer, tid, regs->rdi, regs->rdx);
	case SYS_getrandom:
		transfer->piece_call = SYS_getrandom;
		return true;
	default:
		return false;
	}
}

/* Sets the arguments for the rest of the first unfinished buffer. False if there is none. */
static bool aim(const struct tc_transfer *transfer, pid_t tid, struct user_regs_struct *regs)
{
	uint64_t done = transfer->regs.rax;

	/* The kernel has already advanced a copy's offsets. */
	if (transfer->piece_call == SYS_sendfile) {
		regs->r10 = MIN(regs->r10, TRANSFER_MAX) - done;
		return regs->r10;
	}
	if (transfer->piece_call == SYS_copy_file_range) {
		regs->r8 = MIN(regs->r8, TRANSFER_MAX) - done;
		return regs->r8;
	}
	if (transfer->piece_call == SYS_getrandom) {
		regs->rdi += done;
		regs->rsi -= done;
		return regs->rsi;
	}
	for (uint64_t i = 0; i < transfer->nr_buffers; i++) {
		struct iovec buffer;

		if (!tc_thread_read(tid, transfer->vector + i * sizeof(buffer), &buffer,
				    sizeof(buffer)))
			return false;
		regs->rsi = (uintptr_t)buffer.iov_base;
		regs->rdx = buffer.iov_len;
		if (done < buffer.iov_len || i + 1 == transfer->nr_buffers)
			break;
		done -= buffer.iov_len;
	}
	if (done >= regs->rdx)
		return false;
	regs->rsi += done;
	regs->rdx -= done;
	if (transfer->piece_call == SYS_sendto) {
		regs->r10 = transfer->flags;
		regs->r8 = 0;
		regs->r9 = 0;
	}
	return true;
}

static bool start_piece(struct tc_transfer *transfer, pid_t tid)
{
	struct user_regs_struct regs = transfer->regs;

	if (transfer->last || regs.rax >= TRANSFER_MAX || !aim(transfer, tid, &regs))
		return false;
	regs.rax = transfer->piece_call;
	regs.rip -= SYSCALL_INSTRUCTION_SIZE;
	transfer->entered = false;
	return !ptrace(PTRACE_SETREGS, tid, NULL, &regs) &&
	       !ptrace(PTRACE_SYSCALL, tid, NULL, NULL);
}

bool tc_resume_begin(struct tc_transfer *transfer, pid_t tid, const struct user_regs_struct *regs)
{
	const int64_t result = (int64_t)regs->rax;

	*transfer = (struct tc_transfer){ .regs = *regs };
	/* Whatever close() says, the descriptor is gone. */
	if (result == -EINTR && regs->orig_rax != SYS_close) {
		transfer->regs.rax = -ERESTARTNOHAND;
		ptrace(PTRACE_SETREGS, tid, NULL, &transfer->regs);
	}
	return result > 0 && plan(transfer, tid) && start_piece(transfer, tid);
}

bool tc_resume_step(struct tc_transfer *transfer, pid_t tid, bool at_syscall)
{
	struct user_regs_struct regs;

	if (at_syscall && !transfer->entered) {
		transfer->entered = true;
		return !ptrace(PTRACE_SYSCALL, tid, NULL, NULL);
	}
	if (at_syscall && !ptrace(PTRACE_GETREGS, tid, NULL, &regs)) {
		const int64_t result = (int64_t)regs.rax;

		if (result > 0)
			transfer->regs.rax += result;
		/* It has no MSG_NOSIGNAL, so going on after a peer's reset would raise SIGPIPE. */
		if (result > 0 && transfer->piece_call == SYS_sendfile)
			transfer->last = true;
		if ((result > 0 || result == -ERESTARTSYS || result == -EINTR) &&
		    start_piece(transfer, tid))
			return true;
	}
	ptrace(PTRACE_SETREGS, tid, NULL, &transfer->regs);
	return false;
}
