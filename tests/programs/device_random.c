// SPDX-License-Identifier: MIT
/*
 * device_random SEED STEPS [ADDRESS]...: several threads each take STEPS random steps on the
 * device, with arguments that are valid, nearly valid or wild. The ADDRESSes, in hex, are kernel
 * functions to trace. The seed fixes each thread's steps, but not how the threads interleave.
 *
 * It prints how often each operation succeeded and was refused, and fails if either never
 * happened, or if the device broke a promise of uapi/device.h.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "uapi/device.h"
#include "uapi/ring.h"

#define NR_THREADS 4
#define NR_FILES 3
#define NR_BUFFERS 8 /* as many as one request points to */
#define PAGE ((size_t)4096)

#define ONE_OF(...) \
	((const uint64_t[]){ __VA_ARGS__ })[below(sizeof((uint64_t[]){ __VA_ARGS__ }) / 8)]

struct mapping {
	char *start;
	size_t size;
};

static int files[NR_FILES], cgroup;
static char **addresses;
static unsigned long nr_addresses, nr_steps;

static __thread unsigned short state[3];
static __thread unsigned int wildness; /* of this step, in percent of its fields */
static __thread char *buffers;	       /* each is a page, and then one that faults */
static __thread unsigned int next_buffer;
static __thread struct mapping mappings[4];

static uint64_t below(uint64_t limit)
{
	return (uint64_t)nrand48(state) % limit;
}

static uint64_t any(void)
{
	const uint64_t high = (uint32_t)jrand48(state);

	return high << 32 | (uint32_t)jrand48(state);
}

static bool wild(void)
{
	return below(100) < wildness;
}

static uint64_t number(uint64_t valid, uint64_t limit)
{
	if (!wild())
		return valid;
	return ONE_OF(0, valid - 1, valid + 1, limit, limit + 1, INT32_MAX, 1ull << 31, 1ull << 63,
		      UINT64_MAX, any());
}

/* Copies @data to a buffer's end. Not even a wild result points at memory that matters. */
static uint64_t pointer(const void *data, size_t size)
{
	char *const end = buffers + (next_buffer++ % NR_BUFFERS * 2 + 1) * PAGE;
	const uintptr_t valid = (uintptr_t)memcpy(end - size, data, size);

	if (!wild())
		return valid;
	return ONE_OF(0, valid + 1, valid - below(64), (uintptr_t)end, (uintptr_t) "read-only",
		      (uintptr_t)mappings[0].start, 0xffffffff81000000, any() | 1ull << 63);
}

static int device(void)
{
	return files[below(NR_FILES)];
}

/* Sends a structure that starts with its size, as an older, a newer or a broken caller would. */
static long request(unsigned long command, const void *fields, uint32_t size)
{
	uint32_t words[64] = { 0 };

	memcpy(words, fields, size);
	if (wild()) {
		size = 8 + 8 * below(sizeof(words) / 8);
		words[size / 4 - 1] |= below(2);
	}
	words[0] = number(size, PAGE);
	return ioctl(device(), command, pointer(words, size));
}

static struct tracecore_status status(void)
{
	struct tracecore_status result = { .size = sizeof(result) };

	if (ioctl(device(), TRACECORE_IOC_STATUS, &result))
		err(1, "a valid STATUS failed");
	if (result.abi_version != TRACECORE_ABI_VERSION || result.state > TRACECORE_STATE_STOPPED ||
	    !result.ring_span != (result.state == TRACECORE_STATE_EMPTY))
		errx(1, "the status contradicts itself");
	return result;
}

/* Too few stack words would be the caller's fault, and break the function. */
static uint64_t functions(uint32_t count)
{
	struct tracecore_function list[40] = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		const uint64_t address =
			nr_addresses ? strtoull(addresses[below(nr_addresses)], NULL, 16) : 0;

		list[i].address = wild() ? address + below(64) :
					   number(address, 0xffffffffff000000);
		list[i].stack_words = TRACECORE_STACK_WORDS_MAX + (wild() && !below(4));
		list[i].reserved = wild() && !below(4);
	}
	return pointer(list, count * sizeof(*list));
}

static long do_status(void)
{
	return request(TRACECORE_IOC_STATUS, &(struct tracecore_status){ 0 },
		       sizeof(struct tracecore_status));
}

static long do_probe(void)
{
	const uint32_t count = below(8) ? below(4) : 40;
	const struct tracecore_probe probe = { .nr_functions = number(count, TRACECORE_PROBE_MAX),
					       .functions = functions(count) };

	return request(TRACECORE_IOC_PROBE, &probe, sizeof(probe));
}

static void add_triggers(struct tracecore_start *start)
{
	static const char globs[] = "a*\0[b-\0*?*\\";
	const struct tracecore_watch watch = {
		.id = number(start->nr_functions ? TRACECORE_ID_FUNCTION :
						   TRACECORE_ID_SYSCALL + SYS_ioctl,
			     TRACECORE_ID_FUNCTION + start->nr_functions),
		.reserved = number(0, 0),
		.ticks = number(1, 0),
	};

	start->watches = pointer(&watch, sizeof(watch));
	start->nr_watches = number(1, TRACECORE_WATCHES_MAX);
	start->mark_globs = pointer(globs, sizeof(globs));
	start->mark_globs_size = number(sizeof(globs), TRACECORE_MARK_GLOBS_MAX);
}

static void add_lbr(struct tracecore_start *start)
{
	const uint32_t id = number(TRACECORE_ID_FUNCTION, TRACECORE_ID_MAX);

	start->lbr_flags = number(1 + below(7) + below(4) * TRACECORE_LBR_AT_MARKS, 0);
	start->lbr_hz = number(0, TRACECORE_LBR_HZ_MAX);
	start->lbr_exits = pointer(&id, sizeof(id));
	start->nr_lbr_exits = number(!!start->nr_functions, TRACECORE_WATCHES_MAX);
}

static long do_start(void)
{
	const uint32_t nr_functions = below(6) ? 0 : 1 + below(3), pid = number(getpid(), 1u << 22);
	struct tracecore_start start = {
		.flags = number(below(4), 3),
		.events = number(below(8), TRACECORE_EVENTS_ALL),
		.cgroup_fd = (int32_t)number(cgroup, files[0]),
		.ring_bytes = number(TRACECORE_RING_BYTES_MIN + below(2) * below(60000),
				     TRACECORE_RING_BYTES_MAX),
		.threshold_ticks = number(below(2) * 10000, UINT32_MAX),
		.pids = pointer(&pid, sizeof(pid)),
		.nr_pids = number(below(2), TRACECORE_PIDS_MAX),
		.functions = functions(nr_functions),
		.nr_functions = number(nr_functions, 8192),
		.note = pointer("a note", 6),
		.note_size = number(below(7), TRACECORE_NOTE_MAX),
		.reserved = number(0, 0),
	};

	if (below(2))
		add_triggers(&start);
	if (!below(6))
		add_lbr(&start);
	return request(TRACECORE_IOC_START, &start, sizeof(start));
}

static long do_stop(void)
{
	return ioctl(device(), TRACECORE_IOC_STOP, number(0, 0));
}

static long do_note(void)
{
	const struct tracecore_note note = { .buffer_size = number(8, TRACECORE_NOTE_MAX),
					     .capture_id = number(status().capture_id, 0),
					     .buffer = pointer("8 bytes", 8) };

	return request(TRACECORE_IOC_NOTE, &note, sizeof(note));
}

static long do_mark(void)
{
	char text[TRACECORE_DATA_MAX];
	const size_t length = below(sizeof(text) + 1);
	const struct tracecore_user_mark mark = {
		.length = number(length, sizeof(text)),
		.text = pointer(memset(text, 'a' + (int)below(3), length), length),
	};

	return request(TRACECORE_IOC_MARK, &mark, sizeof(mark));
}

static long do_firing(void)
{
	poll(&(struct pollfd){ .fd = device(), .events = POLLIN }, 1, 0);
	return request(TRACECORE_IOC_FIRING, &(struct tracecore_firing){ 0 },
		       sizeof(struct tracecore_firing));
}

static long do_mmap(void)
{
	struct mapping *mapping = &mappings[below(TC_ARRAY_SIZE(mappings))];
	const uint64_t span = status().ring_span, offset = number(below(2) * span, span << 20);
	const size_t size = number(span, 2 * span);
	const int access = wild() ? (int)below(8) : PROT_READ;
	char *start = mmap(NULL, size, access, wild() ? MAP_PRIVATE : MAP_SHARED, device(),
			   (off_t)offset);

	if (start == MAP_FAILED)
		return -1;
	if (access & ~PROT_READ)
		errx(1, "a ring was mapped with protection %d", access);
	if (access && ((const struct tracecore_ring *)start)->magic != TRACECORE_RING_MAGIC)
		errx(1, "a mapping does not start with a ring's header");
	if (mapping->size)
		munmap(mapping->start, mapping->size);
	*mapping = (struct mapping){ start, (size + PAGE - 1) / PAGE * PAGE };
	return 0;
}

/* Cuts pages off a mapping's end. With none, the call is refused. */
static long do_munmap(void)
{
	struct mapping *mapping = &mappings[below(TC_ARRAY_SIZE(mappings))];
	const size_t size = below(mapping->size / PAGE + 1) * PAGE;

	mapping->size -= size;
	if (munmap(mapping->start + mapping->size, size))
		return -1;
	mapping->start = mapping->size ? mapping->start : NULL;
	return 0;
}

static long do_mprotect(void)
{
	const struct mapping *mapping = &mappings[below(TC_ARRAY_SIZE(mappings))];
	const int access = (int)below(4);
	char *page;

	if (!mapping->size)
		return 1;
	page = mapping->start + below(mapping->size / PAGE) * PAGE;
	if (!below(4))
		madvise(page, PAGE, MADV_DONTNEED);
	if (mprotect(page, PAGE, access))
		return -1;
	if (access & PROT_WRITE)
		errx(1, "a ring was made writable");
	return 0;
}

/* Closes a file under the other threads, which may be inside it or have it mapped. */
static void do_close(void)
{
	const int fresh = open(TRACECORE_DEVICE, below(2) ? O_RDWR : O_RDONLY);

	if (fresh < 0 || dup2(fresh, device()) < 0 || close(fresh))
		err(1, "cannot reopen the device");
	if (ioctl(device(), _IO(TRACECORE_IOC_TYPE, below(0xc0)), any()) != -1 || errno != ENOTTY)
		errx(1, "an unknown ioctl was not refused as one");
}

/* Each returns 0 for a success, -1 for a refusal, and 1 for neither. */
static struct operation {
	const char *name;
	long (*run)(void);
	atomic_ulong successes, refusals;
} operations[] = {
	{ .name = "STATUS", .run = do_status }, { .name = "PROBE", .run = do_probe },
	{ .name = "START", .run = do_start },	{ .name = "STOP", .run = do_stop },
	{ .name = "NOTE", .run = do_note },	{ .name = "MARK", .run = do_mark },
	{ .name = "FIRING", .run = do_firing }, { .name = "mmap", .run = do_mmap },
	{ .name = "munmap", .run = do_munmap }, { .name = "mprotect", .run = do_mprotect },
};

static void step(void)
{
	const size_t choice = below(TC_ARRAY_SIZE(operations) + 1);
	long result;

	wildness = ONE_OF(0, 0, 5, 30);
	if (choice == TC_ARRAY_SIZE(operations)) {
		do_close();
		return;
	}
	result = operations[choice].run();
	operations[choice].successes += !result;
	operations[choice].refusals += result < 0;
}

static bool reached_all(void)
{
	for (size_t i = 0; i < TC_ARRAY_SIZE(operations); i++)
		if (!operations[i].successes || !operations[i].refusals)
			return false;
	return true;
}

static void *run_thread(void *seed)
{
	memcpy(state, seed, sizeof(state));
	buffers = mmap(NULL, PAGE * 2 * NR_BUFFERS, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < NR_BUFFERS; i++)
		if (mprotect(buffers + 2 * i * PAGE, PAGE, PROT_READ | PROT_WRITE))
			err(1, "cannot make buffers");
	/* What succeeds depends on the other threads, so an unlucky run goes on for a while. */
	for (unsigned long i = 0; i < nr_steps || (i < 10 * nr_steps && !reached_all()); i++)
		step();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[NR_THREADS];
	uint64_t seeds[NR_THREADS];

	if (argc < 3)
		errx(2, "usage: device_random SEED STEPS [ADDRESS]...");
	nr_steps = strtoul(argv[2], NULL, 10);
	addresses = argv + 3;
	nr_addresses = argc - 3;
	cgroup = open("/sys/fs/cgroup", O_RDONLY);
	for (size_t i = 0; i < NR_FILES; i++) {
		files[i] = open(TRACECORE_DEVICE, O_RDWR);
		if (files[i] < 0)
			err(1, TRACECORE_DEVICE);
	}
	for (size_t i = 0; i < NR_THREADS; i++) {
		seeds[i] = (strtoull(argv[1], NULL, 10) * NR_THREADS + i) * 0x9e3779b97f4a7c15;
		if (pthread_create(&threads[i], NULL, run_thread, &seeds[i]))
			errx(1, "cannot start a thread");
	}
	for (size_t i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
	ioctl(files[0], TRACECORE_IOC_STOP, 0);

	for (size_t i = 0; i < TC_ARRAY_SIZE(operations); i++) {
		const struct operation *operation = &operations[i];

		printf("%s: %lu done, %lu refused\n", operation->name, operation->successes,
		       operation->refusals);
	}
	return !reached_all();
}
