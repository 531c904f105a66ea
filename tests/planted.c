// SPDX-License-Identifier: MIT
/*
 * planted FILE [CAUSE]...: for each cause, a thread of that name calls handle_CAUSE() many
 * times, and one call is slow for that reason. FILE is created, on a disk that writes
 * DISK_BYTES_PER_SECOND. It needs two CPUs and the right to real-time priority.
 *
 * A loaded machine can stall any call, so each is timed, and the slow one is planted again,
 * longer, until it has taken twice as long as every other.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define TRACED static __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

#define MS UINT64_C(1000000)
#define SECOND (1000 * MS)
#define PLANTED_NS (250 * MS)
#define ORDINARY_CALLS 10 /* before the slow one, and again after it */
#define DISK_BYTES_PER_SECOND (UINT64_C(2) << 20)
#define PAGE 4096
#define ARENA_SIZE ((size_t)512 << 20)

struct cause {
	const char *name;
	void (*prepare)(void); /* before each call, or NULL */
	void (*handle)(void);
};

static uint64_t delay_ns; /* 0 for an ordinary call */
static pthread_t helpers[2];
static size_t nr_helpers;
static sem_t ready, go;
static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool hog_is_due;
static volatile char *arena;
static int pipe_fds[2], file_fd;

INLINE uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

INLINE void work(int steps)
{
	for (volatile int i = 0; i < steps; i++)
		;
}

/* Reading the clock can be a system call, so it is rare. */
INLINE void spin(uint64_t ns)
{
	for (const uint64_t end = now() + ns; now() < end;)
		work(200000);
}

INLINE void nap(uint64_t ns)
{
	nanosleep(&(struct timespec){ (time_t)(ns / SECOND), (long)(ns % SECOND) }, NULL);
}

static void become(const char *name, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (pthread_setname_np(pthread_self(), name) || sched_setaffinity(0, sizeof(set), &set))
		err(1, "cannot run %s on CPU %d", name, cpu);
}

static void start_helper(void *(*run)(void *))
{
	if (pthread_create(&helpers[nr_helpers++], NULL, run, NULL))
		errx(1, "cannot start a thread");
	sem_wait(&ready);
}

TRACED void parse(void)
{
	work(2000);
}

TRACED void reply(void)
{
	work(2000);
}

/* The culprit has innocent siblings. */
#define HANDLER(cause, culprit)          \
	TRACED void handle_##cause(void) \
	{                                \
		parse();                 \
		culprit();               \
		reply();                 \
	}

TRACED void back_off(void)
{
	nap(delay_ns + 1);
}

TRACED void checksum(void)
{
	work(2000);
	if (delay_ns)
		spin(delay_ns);
}

static void prepare_fault(void)
{
	if (madvise((void *)arena, ARENA_SIZE, MADV_DONTNEED))
		err(1, "madvise");
}

TRACED void touch_pages(void)
{
	const uint64_t end = now() + delay_ns;
	size_t at = 0;

	do {
		for (int i = delay_ns ? 128 : 1; i; i--, at += PAGE)
			arena[at] = 1;
	} while (at < ARENA_SIZE && now() < end);
}

TRACED void rebuild_index(void)
{
	spin(delay_ns);
}

static void *hold_lock(void *unused)
{
	become("indexer", 1);
	pthread_mutex_lock(&outer);
	sem_post(&ready);
	rebuild_index();
	pthread_mutex_unlock(&outer);
	return unused;
}

static void prepare_lock(void)
{
	if (delay_ns)
		start_helper(hold_lock);
}

TRACED void look_up(void)
{
	pthread_mutex_lock(&outer);
	pthread_mutex_unlock(&outer);
}

TRACED void rotate_log(void)
{
	nap(delay_ns);
}

static void *hold_inner(void *unused)
{
	become("rotator", 1);
	pthread_mutex_lock(&inner);
	sem_post(&ready);
	sem_wait(&go);
	rotate_log();
	pthread_mutex_unlock(&inner);
	return unused;
}

TRACED void append_log(void)
{
	pthread_mutex_lock(&inner);
	pthread_mutex_unlock(&inner);
}

static void *hold_outer(void *unused)
{
	become("updater", 1);
	pthread_mutex_lock(&outer);
	sem_post(&ready);
	append_log();
	pthread_mutex_unlock(&outer);
	return unused;
}

static void prepare_chain(void)
{
	if (!delay_ns)
		return;
	start_helper(hold_inner);
	start_helper(hold_outer);
	sem_post(&go);
}

TRACED void hog_cpu(void)
{
	spin(delay_ns);
}

/* Its timer takes the CPU from the caller, which by then is back in its own code. */
static void *hog(void *unused)
{
	become("hog", 0);
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }))
		err(1, "cannot get real-time priority");
	sem_post(&ready);
	sem_wait(&go);
	nap(5 * MS);
	hog_cpu();
	hog_is_due = false;
	return unused;
}

static void prepare_preempt(void)
{
	hog_is_due = delay_ns;
	if (delay_ns)
		start_helper(hog);
}

TRACED void render(void)
{
	if (delay_ns)
		sem_post(&go);
	do
		work(2000);
	while (hog_is_due);
}

static void send_byte(void)
{
	if (write(pipe_fds[1], "", 1) != 1)
		err(1, "write");
}

TRACED void produce(void)
{
	spin(delay_ns);
}

static void *write_slowly(void *unused)
{
	become("producer", 1);
	sem_post(&ready);
	produce();
	send_byte();
	return unused;
}

static void prepare_pipe(void)
{
	if (delay_ns)
		start_helper(write_slowly);
	else
		send_byte();
}

TRACED void receive(void)
{
	char byte;

	if (read(pipe_fds[0], &byte, 1) != 1)
		err(1, "read");
}

/* Twice what the disk writes in the delay, since it lets a first burst through. */
static void prepare_fsync(void)
{
	static char data[16 * PAGE];
	const uint64_t size = 2 * delay_ns * DISK_BYTES_PER_SECOND / SECOND;
	uint64_t at = 0;

	do {
		if (pwrite(file_fd, data, delay_ns ? sizeof(data) : 1, (off_t)at) < 0)
			err(1, "pwrite");
		at += sizeof(data);
	} while (at < size);
}

TRACED void commit(void)
{
	if (fsync(file_fd))
		err(1, "fsync");
}

HANDLER(sleep, back_off)
HANDLER(compute, checksum)
HANDLER(fault, touch_pages)
HANDLER(lock, look_up)
HANDLER(chain, look_up)
HANDLER(preempt, render)
HANDLER(pipe, receive)
HANDLER(fsync, commit)

static struct cause causes[] = {
	{ "sleep", NULL, handle_sleep },	  { "compute", NULL, handle_compute },
	{ "fault", prepare_fault, handle_fault }, { "lock", prepare_lock, handle_lock },
	{ "chain", prepare_chain, handle_chain }, { "preempt", prepare_preempt, handle_preempt },
	{ "pipe", prepare_pipe, handle_pipe },	  { "fsync", prepare_fsync, handle_fsync },
};

static uint64_t time_call(const struct cause *cause, uint64_t delay)
{
	uint64_t start, took;

	delay_ns = delay;
	if (cause->prepare)
		cause->prepare();
	start = now();
	cause->handle();
	took = now() - start;
	while (nr_helpers)
		pthread_join(helpers[--nr_helpers], NULL);
	return took;
}

static uint64_t greater(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static uint64_t slowest_ordinary(const struct cause *cause, uint64_t slowest)
{
	for (int i = 0; i < ORDINARY_CALLS; i++)
		slowest = greater(slowest, time_call(cause, 0));
	return slowest;
}

static void *plant(void *argument)
{
	const struct cause *cause = argument;
	uint64_t others, planted = 0;

	become(cause->name, 0);
	others = slowest_ordinary(cause, 0);
	for (int tries = 0; planted < greater(2 * others, PLANTED_NS / 2); tries++) {
		if (tries == 4)
			errx(1, "%s: the planted call is not the slowest", cause->name);
		others = greater(others, planted);
		planted = time_call(cause, greater(PLANTED_NS, 3 * others));
		others = slowest_ordinary(cause, others);
	}
	printf("%s %lu %lu\n", cause->name, planted, others);
	return NULL;
}

static bool is_chosen(const char *name, char *const *names)
{
	for (size_t i = 0; names[i]; i++)
		if (!strcmp(names[i], name))
			return true;
	return !names[0];
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: planted FILE [CAUSE]...");
	file_fd = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600);
	arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (file_fd < 0 || arena == MAP_FAILED || pipe(pipe_fds) || sem_init(&ready, 0, 0) ||
	    sem_init(&go, 0, 0))
		err(1, "cannot set up");
	/* Clearing huge pages puts the slow call's time in its faults, and not in taking them. */
	madvise((void *)arena, ARENA_SIZE, MADV_HUGEPAGE);
	madvise((void *)arena, PAGE, MADV_NOHUGEPAGE);
	commit();

	for (size_t i = 0; i < sizeof(causes) / sizeof(causes[0]); i++) {
		pthread_t thread;

		if (!is_chosen(causes[i].name, argv + 2))
			continue;
		if (pthread_create(&thread, NULL, plant, &causes[i]))
			errx(1, "cannot start a thread");
		pthread_join(thread, NULL);
	}
	return 0;
}
