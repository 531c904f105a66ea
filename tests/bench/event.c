// SPDX-License-Identifier: MIT
/*
 * Times batches of calls to an empty function, in turn with batches of bare rdtsc. Prints the
 * nanoseconds of half a call, those of an rdtsc, and the number of calls. A batch is long enough
 * to include its share of a tracer's block changes.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
	BATCHES = 50,
	CALLS_PER_BATCH = 20000,
	EVENTS_PER_BATCH = 2 * CALLS_PER_BATCH,
};

static __attribute__((noinline)) void leaf(void)
{
	__asm__ volatile("");
}

static __attribute__((noinline)) void call_batch(void)
{
	for (int i = 0; i < CALLS_PER_BATCH; i++)
		leaf();
}

static __attribute__((noinline)) void clock_batch(void)
{
	for (int i = 0; i < EVENTS_PER_BATCH; i++)
		__asm__ volatile("rdtsc" : : : "rax", "rdx");
}

static double time_batch(void (*batch)(void))
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	batch();
	clock_gettime(CLOCK_MONOTONIC, &end);
	return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
	       EVENTS_PER_BATCH;
}

static int compare_times(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static double tenth_percentile(double *times)
{
	qsort(times, BATCHES, sizeof(*times), compare_times);
	return times[BATCHES / 10];
}

int main(void)
{
	double events[BATCHES], clocks[BATCHES];

	for (int i = 0; i < BATCHES; i++) {
		events[i] = time_batch(call_batch);
		clocks[i] = time_batch(clock_batch);
	}
	printf("%.3f %.3f %d\n", tenth_percentile(events), tenth_percentile(clocks),
	       BATCHES * CALLS_PER_BATCH);
	return 0;
}
