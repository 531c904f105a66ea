// SPDX-License-Identifier: MIT
/*
 * Built twice into one program, once with -DMAIN. gcc makes .cold, .part and .constprop pieces
 * of it, and both halves have a static function named twin.
 */
#define APART __attribute__((noinline))

static volatile int sink;

int work(int n);

__attribute__((cold)) APART static void complain(int n)
{
	sink -= n;
}

APART static int twin(int n, int step)
{
	for (int i = 0; i < n % 5; i += step)
		sink += i;
#ifdef MAIN
	if (sink == -12345)
		sink *= n;
#endif
	return sink;
}

#ifdef MAIN
int main(void)
{
	for (int i = 0; i < 40; i++)
		if (work(i) == -54321)
			complain(twin(i, 1));
	return 0;
}
#else
__attribute__((always_inline)) static inline int stir(int n)
{
	if (sink & 1)
		return sink += n;
	if (sink & 2)
		return sink ^= n;
	return sink & 4 ? (sink |= 1) : 0;
}

static int guarded(int n)
{
	if (__builtin_expect(n % 4, 1))
		return 0;
	for (int i = 0; i < 2; i++)
		sink = stir(n) + stir(i) + stir(3) + stir(5) + stir(7) + stir(9);
	return twin(n, 1);
}

int work(int n)
{
	if (n % 7 == 0) {
		complain(n);
		sink += twin(n, 1);
	}
	return guarded(n) + guarded(n + 1) + guarded(n + 2);
}
#endif
