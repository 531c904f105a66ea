// SPDX-License-Identifier: MIT
/* Calls in new threads and across many blocks, so that every slow path runs. */
#include <complex.h>
#include <errno.h>
#include <immintrin.h>
#include <pthread.h>
#include <stdarg.h>

#include "scenario.h"

#define ROUNDS 3000

struct pair {
	long a, b;
};

CALL struct pair integers(long a, long b, long c, long d, long e, long f, long g)
{
	return (struct pair){ a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g, g };
}

CALL double complex reals(double a, double b, double c, double d, double e, double f, double g,
			  double h)
{
	return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + h * I;
}

CALL long double extended(long double x)
{
	return x + 1;
}

/* %al holds the number of vector arguments. */
CALL double variadic(int count, ...)
{
	double sum = 0;
	va_list list;

	va_start(list, count);
	while (count--)
		sum += va_arg(list, double);
	va_end(list);
	return sum;
}

/* Here %rsi and %rdi are the callee's to save. */
CALL __attribute__((ms_abi)) long windows(long a, long b)
{
	return a - b;
}

CALL __attribute__((target("avx"))) __m256d wide(__m256d a, __m256d b)
{
	return _mm256_add_pd(a, b);
}

/* The tests leave the functions named untraced_* out, so a thread's first event is in these. */
CALL __attribute__((target("avx"))) void untraced_wide(void)
{
	const __m256d sum = wide(_mm256_set_pd(1, 2, 3, 4), _mm256_set_pd(10, 20, 30, 40));

	CHECK(sum[0] == 44 && sum[1] == 33 && sum[2] == 22 && sum[3] == 11);
}

CALL void *untraced_thread(void *kind)
{
	for (long i = 0; i < ROUNDS; i++) {
		errno = EDOM;
		if (kind == (void *)0) {
			const struct pair pair = integers(1, 2, 3, 4, 5, 6, i);

			CHECK(pair.a == 91 + 7 * i && pair.b == i);
		} else if (kind == (void *)1) {
			CHECK(reals(1, 2, 3, 4, 5, 6, 7, 8) == 140 + 8 * I);
		} else if (kind == (void *)2) {
			CHECK(variadic(3, 1.0, 2.0, 4.0) == 7 && extended(i) == i + 1);
		} else if (kind == (void *)3) {
			CHECK(windows(i, 1) == i - 1);
		} else if (__builtin_cpu_supports("avx")) {
			untraced_wide();
		}
		CHECK(*(volatile int *)&errno == EDOM);
	}
	return NULL;
}

CALL void all_kinds(void)
{
	for (long kind = 0; kind < 5; kind++) {
		pthread_t thread;

		CHECK(!pthread_create(&thread, NULL, untraced_thread, (void *)kind));
		pthread_join(thread, NULL);
	}
}

MAIN({ "all", all_kinds })
