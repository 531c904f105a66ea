// SPDX-License-Identifier: MIT
/*
 * server LOG: a toy server with a real fault. Its flusher holds the log's lock while it waits
 * for the disk, so one request in a few thousand is slow.
 *
 *   tracectl cc gcc -O2 -pthread -D_GNU_SOURCE -o server server.c
 *   tracectl record --trigger 'handle>200ms' -o slow.trace -- ./server log
 *   tracectl why slow.1.trace handle
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

#define REQUESTS 3000
#define FLUSH_AT 2000
#define RECORD_SIZE 512

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_buffer[REQUESTS * RECORD_SIZE];
static size_t log_size;
static int log_fd;
static sem_t flush_due;

static NOINLINE void flush_log(void)
{
	pthread_mutex_lock(&log_lock);
	if (write(log_fd, log_buffer, log_size) != (ssize_t)log_size || fsync(log_fd))
		err(1, "cannot write the log");
	log_size = 0;
	pthread_mutex_unlock(&log_lock);
}

static void *flusher(void *unused)
{
	pthread_setname_np(pthread_self(), "flusher");
	sem_wait(&flush_due);
	flush_log();
	return unused;
}

static NOINLINE void append_log(const char *record)
{
	pthread_mutex_lock(&log_lock);
	memcpy(log_buffer + log_size, record, RECORD_SIZE);
	log_size += RECORD_SIZE;
	pthread_mutex_unlock(&log_lock);
}

static NOINLINE void handle(int request)
{
	char record[RECORD_SIZE] = "";

	snprintf(record, sizeof(record), "request %d\n", request);
	append_log(record);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2)
		errx(2, "usage: server LOG");
	log_fd = open(argv[1], O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (log_fd < 0)
		err(1, "%s", argv[1]);
	if (sem_init(&flush_due, 0, 0) || pthread_create(&thread, NULL, flusher, NULL))
		errx(1, "cannot start the flusher");

	for (int request = 1; request <= REQUESTS; request++) {
		usleep(100); /* until the next request */
		handle(request);
		if (request == FLUSH_AT)
			sem_post(&flush_due);
	}
	pthread_join(thread, NULL);
	return 0;
}
