// SPDX-License-Identifier: MIT
#include "import/pt/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>

#define THREADS_MAX 8
#define SLOTS_PER_THREAD 4
/* A byte of packets may take 200 as steps, so only this many are decoded ahead of the caller. */
#define AHEAD_BYTES (1U << 20)
/* The memory of a block with more steps than this is not kept for the next. */
#define SPARE_STEPS_MAX (1U << 18)

struct slot {
	struct tc_pt_decoded decoded;
	int ret;
	bool ready;
};

struct tc_pt_pool {
	const struct tc_pt_span *spans;
	size_t count, nr_slots, nr_workers;
	pthread_t workers[THREADS_MAX];
	struct tc_pt_walker walker; /* the caller's, who decodes rather than wait */

	/* Guards what follows. From its claim until it is ready, a slot is its decoder's alone. */
	pthread_mutex_t lock;
	pthread_cond_t room, ready;
	size_t claimed, taken;
	uint64_t ahead; /* the size of the blocks between those two */
	bool closing;
	struct slot slots[THREADS_MAX * SLOTS_PER_THREAD];
};

static uint64_t size_of(const struct tc_pt_pool *pool, size_t index)
{
	return pool->walker.capture->blocks.items[pool->spans[index].block].size;
}

/* Called with the lock, which it drops meanwhile. Returns false if there is nothing to do now. */
static bool decode_next(struct tc_pt_pool *pool, struct tc_pt_walker *walker)
{
	const size_t index = pool->claimed;
	struct slot *slot = &pool->slots[index % pool->nr_slots];

	if (index == pool->count || index - pool->taken == pool->nr_slots ||
	    pool->ahead >= AHEAD_BYTES)
		return false;
	pool->claimed++;
	pool->ahead += size_of(pool, index);
	pthread_mutex_unlock(&pool->lock);
	slot->ret = tc_pt_walk(walker, &pool->spans[index], &slot->decoded);
	pthread_mutex_lock(&pool->lock);
	slot->ready = true;
	pthread_cond_signal(&pool->ready);
	return true;
}

static void *work(void *argument)
{
	struct tc_pt_pool *pool = argument;
	struct tc_pt_walker walker = { .capture = pool->walker.capture };

	pthread_mutex_lock(&pool->lock);
	while (!pool->closing)
		if (!decode_next(pool, &walker))
			pthread_cond_wait(&pool->room, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	tc_pt_walker_release(&walker);
	return NULL;
}

static size_t count_threads(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return THREADS_MAX;
	return MIN(CPU_COUNT(&cpus), THREADS_MAX);
}

struct tc_pt_pool *tc_pt_pool_open(const struct tc_pt_capture *capture,
				   const struct tc_pt_span *spans, size_t count)
{
	struct tc_pt_pool *pool = calloc(1, sizeof(*pool));
	const size_t threads = count_threads();

	if (!pool)
		return NULL;
	pool->spans = spans;
	pool->count = count;
	pool->nr_slots = threads * SLOTS_PER_THREAD;
	pool->walker.capture = capture;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->room, NULL);
	pthread_cond_init(&pool->ready, NULL);
	while (pool->nr_workers + 1 < MIN(threads, count) &&
	       !pthread_create(&pool->workers[pool->nr_workers], NULL, work, pool))
		pool->nr_workers++;
	return pool;
}

int tc_pt_pool_take(struct tc_pt_pool *pool, struct tc_pt_decoded *decoded)
{
	struct slot *slot = &pool->slots[pool->taken % pool->nr_slots];
	struct tc_pt_decoded spare = *decoded;
	int ret;

	if (spare.steps.capacity > SPARE_STEPS_MAX) {
		tc_pt_decoded_release(&spare);
		spare = (struct tc_pt_decoded){ 0 };
	}
	pthread_mutex_lock(&pool->lock);
	while (!slot->ready)
		if (!decode_next(pool, &pool->walker))
			pthread_cond_wait(&pool->ready, &pool->lock);
	*decoded = slot->decoded;
	ret = slot->ret;
	*slot = (struct slot){ .decoded = spare };
	pool->ahead -= size_of(pool, pool->taken++);
	pthread_cond_broadcast(&pool->room);
	pthread_mutex_unlock(&pool->lock);
	return ret;
}

void tc_pt_pool_close(struct tc_pt_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_cond_broadcast(&pool->room);
	pthread_mutex_unlock(&pool->lock);
	for (size_t i = 0; i < pool->nr_workers; i++)
		pthread_join(pool->workers[i], NULL);
	for (size_t i = 0; i < pool->nr_slots; i++)
		tc_pt_decoded_release(&pool->slots[i].decoded);
	tc_pt_walker_release(&pool->walker);
	pthread_cond_destroy(&pool->ready);
	pthread_cond_destroy(&pool->room);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}
