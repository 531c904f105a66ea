// SPDX-License-Identifier: MIT
/*
 * Calls getppid in a loop. Prints the TSC ticks per call, and how many calls it made. The figure is
 * the median batch's mean: a batch is long enough to include its share of a tracer's page turns.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	BATCHES = 9,
	CALLS_PER_BATCH = 4000
};

static int compare_ticks(const void *a, const void *b)
{
	const uint64_t *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

int main(void)
{
	const size_t median = BATCHES / 2;
	uint64_t ticks[BATCHES];

	for (int batch = 0; batch < BATCHES; batch++) {
		const uint64_t start = __builtin_ia32_rdtsc();

		for (int i = 0; i < CALLS_PER_BATCH; i++)
			syscall(SYS_getppid);
		ticks[batch] = __builtin_ia32_rdtsc() - start;
	}
	qsort(ticks, BATCHES, sizeof(*ticks), compare_ticks);
	printf("%.1f %d\n", (double)ticks[median] / CALLS_PER_BATCH, BATCHES * CALLS_PER_BATCH);
	return 0;
}
