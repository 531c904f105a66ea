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
/* clang-format off */
#define STIR(n) (sink & 1 ? (sink += (n)) : sink & 2 ? (sink ^= (n)) : sink & 4 ? (sink |= 1) : 0)
/* clang-format on */

static int guarded(int n)
{
	if (__builtin_expect(n % 4, 1))
		return 0;
	for (int i = 0; i < 2; i++)
		sink = STIR(n) + STIR(i) + STIR(3) + STIR(5) + STIR(7) + STIR(9);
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
