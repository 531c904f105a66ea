// SPDX-License-Identifier: MIT
/* What `record --branches` is tried on. Each mode fails if it notices anything amiss. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHUNK (1 << 20)
#define check(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

static volatile uint32_t sink;
static volatile sig_atomic_t nr_signals;
static unsigned char sent[CHUNK], received[CHUNK];
static long count;

static __attribute__((noinline)) uint32_t odd(uint32_t x)
{
	return x * 3 + 1;
}

static __attribute__((noinline)) uint32_t even(uint32_t x)
{
	return x / 2;
}

/* Every call takes the same long and irregular path. */
static __attribute__((noinline)) void walk(void)
{
	static uint32_t (*volatile const steps[])(uint32_t) = { even, odd };

	for (uint32_t x = sink + 77031; x != 1;)
		x = steps[x & 1](x);
}

static void *spin(void *unused)
{
	for (long i = 0; i < count; i++)
		walk();
	return unused;
}

static void threads(void)
{
	pthread_t others[2];

	for (int i = 0; i < 2; i++)
		check(!pthread_create(&others[i], NULL, spin, NULL));
	for (int i = 0; i < 2; i++)
		check(!pthread_join(others[i], NULL));
}

static void waits(void)
{
	const struct timespec moment = { .tv_nsec = 200000 };
	const int epoll = epoll_create1(0);
	struct epoll_event event;
	sigset_t set;

	sigemptyset(&set);
	for (long i = 0; i < count; i++) {
		for (int j = 0; j < 50; j++)
			walk();
		check(!epoll_pwait2(epoll, &event, 1, &moment, NULL));
		for (int j = 0; j < 50; j++)
			walk();
		check(sigtimedwait(&set, NULL, &moment) < 0 && errno == EAGAIN);
	}
}

static void drain(int fd, bool is_socket)
{
	for (long i = 0; i < 2 * count; i++) {
		if (is_socket)
			check(recv(fd, received, CHUNK, MSG_WAITALL) == CHUNK);
		for (ssize_t done = 0, size; !is_socket && done < CHUNK; done += size) {
			size = read(fd, received + done, CHUNK - done);
			check(size > 0);
		}
		check(!memcmp(sent, received, CHUNK));
	}
	_exit(0);
}

static void transfer(bool is_socket)
{
	const struct iovec parts[] = { { sent, 300001 }, { sent + 300001, CHUNK - 300001 } };
	const int zero = open("/dev/zero", O_RDONLY);
	int ends[2], status;

	check(getrandom(sent, CHUNK, 0) == CHUNK);
	check(!(is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)));
	if (!fork()) {
		close(ends[1]);
		drain(ends[0], is_socket);
	}
	close(ends[0]);
	for (long i = 0; i < count; i++) {
		check(write(ends[1], sent, CHUNK) == CHUNK);
		check(writev(ends[1], parts, 2) == CHUNK);
		check(read(zero, received, CHUNK) == CHUNK);
	}
	check(wait(&status) > 0 && !status);
}

static void transfers(void)
{
	transfer(false);
	transfer(true);
}

/* Each copy asks for less than the file holds, so that moving too much shows too. */
static void copies(void)
{
	const int from = memfd_create("from", 0), to = memfd_create("to", 0);
	const ssize_t size = CHUNK - 1;

	check(getrandom(sent, CHUNK, 0) == CHUNK && write(from, sent, CHUNK) == CHUNK);
	for (long i = 0; i < count; i++) {
		off_t offset = 0;

		check(!ftruncate(to, 0) && !lseek(to, 0, SEEK_SET) && !lseek(from, 0, SEEK_SET));
		check(sendfile(to, from, &offset, size) == size && offset == size);
		check(copy_file_range(from, NULL, to, NULL, size, 0) == size);
		check(sendfile(to, from, NULL, SIZE_MAX / 4) == 1);
		for (int j = 0; j < 2; j++)
			check(pread(to, received, size, j * size) == size &&
			      !memcmp(sent, received, size));
	}
}

static void count_signal(int number)
{
	nr_signals += number == SIGUSR1;
}

static void signals(void)
{
	signal(SIGUSR1, count_signal);
	for (long i = 0; i < count; i++)
		check(!raise(SIGUSR1) && nr_signals == i + 1);
}

static void jobs(void)
{
	const pid_t child = fork();
	int status;

	if (!child) {
		for (;;)
			walk();
	}
	for (long i = 0; i < count; i++) {
		usleep(500);
		kill(child, SIGSTOP);
		check(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
		kill(child, SIGCONT);
		check(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
	}
	kill(child, SIGKILL);
	check(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);
}

static void *exec_again(void *unused)
{
	char text[32];

	for (int i = 0; i < 100; i++)
		walk();
	snprintf(text, sizeof(text), "%ld", count - 1);
	check(execl("/proc/self/exe", "branch_subject", "execs", text, NULL) >= 0);
	return unused;
}

/* A thread other than the leader calls exec, while the leader runs. */
static void execs(void)
{
	pthread_t other;

	check(!system("exit 0")); // NOLINT(cert-env33-c): for its vfork
	if (!count)
		exit(7);
	check(!pthread_create(&other, NULL, exec_again, NULL));
	for (;;)
		walk();
}

static void alone(void)
{
	spin(NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { { "spin", alone },	  { "threads", threads }, { "waits", waits },
		      { "transfers", transfers }, { "signals", signals }, { "jobs", jobs },
		      { "execs", execs },	  { "copies", copies } };

	for (size_t i = 0; argc == 3 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (!strcmp(argv[1], modes[i].name)) {
			count = strtol(argv[2], NULL, 10);
			modes[i].run();
			return 0;
		}
	}
	errx(2, "usage: branch_subject MODE COUNT");
}
