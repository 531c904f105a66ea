// SPDX-License-Identifier: MIT
/* Holds a freshly loaded module to uapi/device.h. Prints each broken promise, and fails. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "uapi/device.h"
#include "uapi/ring.h"

static int device, failures;

static void expect(int line, int got, int wanted)
{
	if (got == wanted)
		return;
	printf("line %d: got %d (%s), wanted %d\n", line, got, strerror(got), wanted);
	failures++;
}

#define ERRNO_OF(call) ((long)(call) == -1 ? errno : 0)
#define EXPECT(call, wanted) expect(__LINE__, ERRNO_OF(call), wanted)
#define EXPECT_TRUE(condition) expect(__LINE__, !(condition), 0)
#define EXPECT_IOCTL(name, type, wanted, ...)                                     \
	EXPECT(ioctl(device, TRACECORE_IOC_##name,                                \
		     &(struct type){ .size = sizeof(struct type), __VA_ARGS__ }), \
	       wanted)
#define EXPECT_START(wanted, ...) \
	EXPECT_IOCTL(START, tracecore_start, wanted, .ring_bytes = 65536, __VA_ARGS__)
#define POINTER(pointer) ((uintptr_t)(pointer))

static struct tracecore_status status(void)
{
	struct tracecore_status result = { .size = sizeof(result) };

	EXPECT(ioctl(device, TRACECORE_IOC_STATUS, &result), 0);
	return result;
}

static void check_sizes(void)
{
	static const unsigned long commands[] = { TRACECORE_IOC_STATUS, TRACECORE_IOC_PROBE,
						  TRACECORE_IOC_START,	TRACECORE_IOC_NOTE,
						  TRACECORE_IOC_MARK,	TRACECORE_IOC_FIRING };
	uint32_t words[64] = { sizeof(words) };

	EXPECT(ioctl(device, TRACECORE_IOC_STATUS, words), 0);
	/* Callers from before the LBR: nothing past their structures is read or written. */
	memset(words, 0xff, sizeof(words));
	words[0] = 48;
	EXPECT(ioctl(device, TRACECORE_IOC_STATUS, words), 0);
	EXPECT_TRUE(words[12] == UINT32_MAX);
	memcpy(words, &(struct tracecore_start){ .size = 96, .ring_bytes = UINT64_MAX }, 96);
	EXPECT(ioctl(device, TRACECORE_IOC_START, words), ENOMEM);
	for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++) {
		memset(words, 0, sizeof(words));
		EXPECT(ioctl(device, commands[i], NULL), EFAULT);
		words[0] = 8;
		EXPECT(ioctl(device, commands[i], words), EINVAL);
		words[0] = UINT32_MAX;
		EXPECT(ioctl(device, commands[i], words), E2BIG);
		words[0] = sizeof(words);
		words[63] = 1;
		EXPECT(ioctl(device, commands[i], words), E2BIG);
	}
	EXPECT(ioctl(device, _IO(TRACECORE_IOC_TYPE, 0), 0), ENOTTY);
}

static void check_refusals(void)
{
	struct tracecore_function nowhere = { .address = 0x1000, .site = TRACECORE_SITE_FREE };
	const struct tracecore_function greedy = { .stack_words = TRACECORE_STACK_WORDS_MAX + 1 };
	const struct tracecore_function reserved = { .reserved = 1 };
	const uint32_t nobody = INT32_MAX;

	EXPECT_START(EINVAL, .flags = 1u << 31);
	EXPECT_START(EINVAL, .events = 1u << 31);
	EXPECT_START(EINVAL, .reserved = 1);
	EXPECT_START(EINVAL, .nr_pids = UINT32_MAX);
	EXPECT_START(EINVAL, .note_size = UINT32_MAX);
	EXPECT_START(EINVAL, .lbr_flags = 1u << 15);
	EXPECT_START(EINVAL, .lbr_hz = 1);
	EXPECT_START(EINVAL, .lbr_flags = TRACECORE_LBR_USER, .lbr_hz = TRACECORE_LBR_HZ_MAX + 1);
	EXPECT_START(EINVAL, .nr_lbr_exits = UINT32_MAX);
	EXPECT_START(ENODEV, .lbr_flags = TRACECORE_LBR_USER);
	EXPECT_START(ENOSPC, .nr_functions = UINT32_MAX);
	EXPECT_START(EFAULT, .nr_pids = 1);
	EXPECT_START(EFAULT, .note_size = 1);
	EXPECT_START(ESRCH, .nr_pids = 1, .pids = POINTER(&nobody));
	EXPECT_START(EBADF, .flags = TRACECORE_START_CGROUP, .cgroup_fd = device);
	EXPECT_START(EINVAL, .nr_functions = 1, .functions = POINTER(&greedy));
	EXPECT_START(EINVAL, .nr_functions = 1, .functions = POINTER(&reserved));
	EXPECT_IOCTL(START, tracecore_start, EINVAL, .ring_bytes = 0);
	EXPECT_IOCTL(START, tracecore_start, ENOMEM, .ring_bytes = TRACECORE_RING_BYTES_MAX);
	EXPECT_IOCTL(START, tracecore_start, ENOMEM, .ring_bytes = UINT64_MAX);
	EXPECT_IOCTL(PROBE, tracecore_probe, EINVAL, .nr_functions = UINT32_MAX);
	EXPECT_IOCTL(PROBE, tracecore_probe, 0, .nr_functions = 1, .functions = POINTER(&nowhere));
	EXPECT_TRUE(nowhere.site == TRACECORE_SITE_NONE);
	EXPECT_IOCTL(MARK, tracecore_user_mark, EMSGSIZE, .length = TRACECORE_DATA_MAX + 1);
	EXPECT_IOCTL(MARK, tracecore_user_mark, ENODATA, .length = 1, .text = POINTER("x"));
	EXPECT(ioctl(device, TRACECORE_IOC_STOP, 0), ENODATA);
	EXPECT(ioctl(device, TRACECORE_IOC_STOP, 1), EINVAL);
	EXPECT_TRUE(status().state == TRACECORE_STATE_EMPTY);
}

static void check_note(void)
{
	const uint64_t id = status().capture_id;
	char note[4] = "";

	EXPECT_IOCTL(NOTE, tracecore_note, ESTALE, .capture_id = id + 1);
	EXPECT_IOCTL(NOTE, tracecore_note, ERANGE, .capture_id = id, .buffer_size = 2);
	EXPECT_IOCTL(NOTE, tracecore_note, 0, .capture_id = id, .buffer_size = 3,
		     .buffer = POINTER(note));
	EXPECT_TRUE(!strcmp(note, "abc"));
}

/* Returns a mapping of CPU 0's ring. */
static struct tracecore_ring *check_mappings(size_t span)
{
	struct tracecore_ring *ring = mmap(NULL, span, PROT_READ, MAP_SHARED, device, 0);
	const int memory = open("/proc/self/mem", O_RDWR);

	EXPECT(ring, 0);
	EXPECT(mmap(NULL, span, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0), EPERM);
	EXPECT(mmap(NULL, span, PROT_READ, MAP_PRIVATE, device, 0), EINVAL);
	EXPECT(mmap(NULL, 2 * span, PROT_READ, MAP_SHARED, device, 0), EINVAL);
	EXPECT(mmap(NULL, span, PROT_READ, MAP_SHARED, device, 4096), EINVAL);
	EXPECT(mmap(NULL, span, PROT_READ, MAP_SHARED, device, (off_t)span << 20), EINVAL);
	EXPECT(mprotect(ring, span, PROT_READ | PROT_WRITE), EACCES);
	EXPECT(mremap(ring, span, 2 * span, MREMAP_MAYMOVE), EFAULT);
	EXPECT(pwrite(memory, "x", 1, (off_t)ring), EIO);
	EXPECT_TRUE(ring->magic == TRACECORE_RING_MAGIC && ring->nr_blocks == 16);
	/* Nothing here fills the ring, so its last block is as it was allocated. */
	for (size_t i = span - 4096; i < span; i++)
		EXPECT_TRUE(((const char *)ring)[i] == 0);
	return ring;
}

#define EXPECT_WATCH(wanted, ...)             \
	EXPECT_START(wanted, .nr_watches = 1, \
		     .watches = POINTER(&((struct tracecore_watch){ __VA_ARGS__ })))

static struct tracecore_firing take_firing(int waiting)
{
	struct tracecore_firing firing = { .size = sizeof(firing) };

	EXPECT_TRUE(poll(&(struct pollfd){ .fd = device, .events = POLLIN }, 1, 0) == waiting);
	EXPECT(ioctl(device, TRACECORE_IOC_FIRING, &firing), 0);
	return firing;
}

static void check_firings(void)
{
	const struct tracecore_watch watch = { .id = TRACECORE_ID_SYSCALL + SYS_getsid,
					       .ticks = 1 };
	struct tracecore_firing firing;

	EXPECT_WATCH(EINVAL, .ticks = 0);
	EXPECT_WATCH(EINVAL, .ticks = 1, .reserved = 1);
	EXPECT_WATCH(EINVAL, .ticks = 1, .id = TRACECORE_ID_SOFTIRQ);
	EXPECT_WATCH(EINVAL, .ticks = 1, .id = TRACECORE_ID_FUNCTION);
	EXPECT_START(EFAULT, .nr_watches = 1);
	EXPECT_START(EINVAL, .mark_globs = POINTER("ab"), .mark_globs_size = 2);

	EXPECT_START(0, .events = TRACECORE_EVENTS_SYSCALL, .watches = POINTER(&watch),
		     .nr_watches = 1, .mark_globs = POINTER("a\0b*"), .mark_globs_size = 5);
	EXPECT_IOCTL(MARK, tracecore_user_mark, 0, .text = POINTER("ab"), .length = 2);
	EXPECT_TRUE(take_firing(0).id == TRACECORE_FIRING_NONE);
	for (int i = 0; i < 3; i++)
		getsid(0);
	firing = take_firing(1);
	EXPECT_TRUE(firing.id == watch.id && firing.tid == (uint32_t)gettid() && firing.ticks);
	EXPECT_TRUE(firing.held_back == 2);
	EXPECT_IOCTL(MARK, tracecore_user_mark, 0, .text = POINTER("bc"), .length = 2);
	EXPECT(ioctl(device, TRACECORE_IOC_STOP, 0), 0);
	firing = take_firing(1);
	EXPECT_TRUE(firing.id == TRACECORE_FIRING_MARK + 1 && !firing.held_back);
}

int main(void)
{
	struct tracecore_ring *ring;
	size_t span;

	device = open(TRACECORE_DEVICE, O_RDWR);
	EXPECT(device, 0);
	check_sizes();
	check_refusals();
	check_firings();

	EXPECT_START(0, .flags = TRACECORE_START_STOP_ON_CLOSE, .note = POINTER("abc"),
		     .note_size = 3);
	EXPECT_START(EBUSY, .flags = 0);
	close(device);
	device = open(TRACECORE_DEVICE, O_RDWR);
	EXPECT_TRUE(status().state == TRACECORE_STATE_STOPPED);
	EXPECT_START(EFAULT, .nr_pids = 1);
	check_note();
	span = status().ring_span;
	ring = check_mappings(span);

	/* The mapping outlives its capture and its descriptor, and holds the module. */
	EXPECT_START(0, .flags = 0);
	EXPECT(ioctl(device, TRACECORE_IOC_STOP, 0), 0);
	close(device);
	EXPECT_TRUE(ring->magic == TRACECORE_RING_MAGIC);
	EXPECT(syscall(SYS_delete_module, "tracecore", O_NONBLOCK), EWOULDBLOCK);
	munmap(ring, span);
	EXPECT(syscall(SYS_delete_module, "tracecore", O_NONBLOCK), 0);
	return failures != 0;
}
