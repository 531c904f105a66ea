/* SPDX-License-Identifier: MIT */
/*
 * Syscalls without libc. The runtime runs between a program's instructions, where it
 * must leave errno and the vector registers alone, cannot be a cancellation point, and
 * must not reach a function that the program has replaced with an instrumented one.
 */
#ifndef TC_RUNTIME_SYSTEM_H
#define TC_RUNTIME_SYSTEM_H

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define TC_PAGE_SIZE 4096ul

/* Returns the result, or a negative errno. */
static inline long tc_syscall6(long number, const long args[static 6])
{
	register long r10 __asm__("r10") = args[3];
	register long r8 __asm__("r8") = args[4];
	register long r9 __asm__("r9") = args[5];

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

#define TC_SYSCALL_ARGS(a, b, c, d, e, f, ...) \
	((const long[]){ (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f) })
#define tc_syscall(name, ...) \
	tc_syscall6(SYS_##name, TC_SYSCALL_ARGS(__VA_ARGS__, 0, 0, 0, 0, 0, 0))

/* Returns NULL on failure. */
static inline void *tc_map(void *address, size_t size, int protection, int flags, long fd)
{
	const long result = tc_syscall(mmap, address, size, protection, flags | MAP_NORESERVE, fd);

	return result < 0 ? NULL : (void *)result;
}

/* Returns a memfd that is sealed at @size, or a negative errno. */
static inline long tc_create_memory(const char *name, size_t size)
{
	struct rlimit limit = { 0 };
	long fd, result;

	/* Growing a file past this limit would send the program SIGXFSZ. */
	if (tc_syscall(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) || limit.rlim_cur < size)
		return -EFBIG;
	fd = tc_syscall(memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return fd;
	result = tc_syscall(ftruncate, fd, size) ?:
						   tc_syscall(fcntl, fd, F_ADD_SEALS,
							      F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL);
	if (result)
		tc_syscall(close, fd);
	return result ?: fd;
}

/* Returns the mask to restore. */
static inline uint64_t tc_block_signals(void)
{
	/* A blocked SIGSYS would make a seccomp trap fatal. */
	const uint64_t all = ~(1ull << (SIGSYS - 1));
	uint64_t before = 0;

	tc_syscall(rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof(all));
	return before;
}

static inline void tc_restore_signals(uint64_t mask)
{
	tc_syscall(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

static inline void tc_copy(void *to, const void *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline size_t tc_text_length(const char *text, size_t limit)
{
	size_t length = 0;

	while (text && length < limit && text[length])
		length++;
	return length;
}

#define TC_READ_ONCE(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define TC_WRITE_ONCE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)
/* Orders against this thread's signal handlers. */
#define tc_barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#endif /* TC_RUNTIME_SYSTEM_H */
