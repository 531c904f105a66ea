/* SPDX-License-Identifier: MIT */
/* A function that begins with STRETCH_THIS_CALL takes STRETCH_PERCENT longer. */
#ifndef TC_BENCH_STRETCH_H
#define TC_BENCH_STRETCH_H

static inline __attribute__((always_inline)) void stretch(const unsigned long long *start)
{
	const unsigned long long now = __builtin_ia32_rdtsc();
	const unsigned long long end = now + (now - *start) * STRETCH_PERCENT / 100;

	while (__builtin_ia32_rdtsc() < end)
		;
}

#define STRETCH_THIS_CALL                      \
	const unsigned long long stretch_start \
		__attribute__((cleanup(stretch))) = __builtin_ia32_rdtsc()

#endif /* TC_BENCH_STRETCH_H */
