// SPDX-License-Identifier: MIT
/*
 * Each thread's counters. A hash table has a cell for every fact that the thread has seen, which
 * counts what the inline functions miss. A thread changes all but its counts under the lock, so a
 * save can read them.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "runtime/feedback/recorder.h"

#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define FIRST_CELLS 64

struct cell {
	uint64_t key;
	uint64_t count;
	uint32_t id; /* 0 in a free cell */
};

struct thread {
	LIST_ENTRY(thread) link;
	struct cell *cells;
	size_t capacity, nr_cells;
	struct tc_feedback_probes probes;
};

THREAD_LOCAL struct tracecore_feedback_counters tracecore_feedback_counters;
static THREAD_LOCAL struct thread *self;

/* Under the lock. */
static LIST_HEAD(, thread) threads;
static pthread_key_t exit_key;
static bool has_exit_key;
static bool inherited; /* the threads and the counts are a parent's */

static struct cell *find_cell(const struct thread *thread, uint32_t id, uint64_t key)
{
	const uint64_t golden = 0x9e3779b97f4a7c15;
	size_t at = (key * golden + id) * golden >> 32;

	for (;; at++) {
		struct cell *cell = &thread->cells[at & (thread->capacity - 1)];

		if (!cell->id || (cell->id == id && cell->key == key))
			return cell;
	}
}

static bool grow_cells(struct thread *thread)
{
	const size_t old_capacity = thread->capacity;
	const size_t capacity = old_capacity ? 2 * old_capacity : FIRST_CELLS;
	struct cell *old = thread->cells, *cells = calloc(capacity, sizeof(*cells));

	if (!cells)
		return false;
	thread->cells = cells;
	thread->capacity = capacity;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].id)
			*find_cell(thread, old[i].id, old[i].key) = old[i];
	free(old);
	return true;
}

static bool add_cell(struct thread *thread, uint32_t id, uint64_t key)
{
	const struct cell cell = { .key = key, .count = 1, .id = id };

	if (2 * thread->nr_cells >= thread->capacity && !grow_cells(thread))
		return false;
	*find_cell(thread, id, key) = cell;
	thread->nr_cells++;
	tc_feedback_probes_add(&thread->probes, id, key);
	tracecore_feedback_counters = (struct tracecore_feedback_counters){
		.words = (uint64_t *)thread->probes.sites,
		.limit = thread->probes.nr_sites * TC_FEEDBACK_SITE_WORDS,
	};
	return true;
}

static void tally_thread(const struct thread *thread, enum tc_feedback_tally tally)
{
	for (size_t i = 0; i < thread->capacity; i++) {
		const struct cell *cell = &thread->cells[i];
		uint64_t count = __atomic_load_n(&cell->count, __ATOMIC_RELAXED);

		if (!cell->id)
			continue;
		count = tc_feedback_sum(count, tc_feedback_probes_count(&thread->probes, cell->id,
									cell->key));
		tc_feedback_tally(tc_feedback_site_of(cell->id), cell->key, tally, count);
	}
}

static void free_thread(struct thread *thread)
{
	LIST_REMOVE(thread, link);
	tc_feedback_probes_free(&thread->probes);
	free(thread->cells);
	free(thread);
}

static void forget_self(void)
{
	tracecore_feedback_counters = (struct tracecore_feedback_counters){ 0 };
	self = NULL;
}

/* A later destructor may observe again. The thread then joins anew, and this runs once more. */
static void leave(void *unused)
{
	(void)unused;
	if (!self)
		return;
	tc_feedback_lock();
	tally_thread(self, TC_TALLY_EXITED);
	free_thread(self);
	forget_self();
	tc_feedback_unlock();
}

/* Most children only exec, so the rest waits for disinherit(). */
void tc_feedback_threads_forked(void)
{
	forget_self();
	inherited = true;
}

static void disinherit(void)
{
	if (!inherited)
		return;
	inherited = false;
	for (struct thread *thread = LIST_FIRST(&threads), *next; thread; thread = next) {
		next = LIST_NEXT(thread, link);
		free_thread(thread);
	}
	tc_feedback_for_each_site(site)
		tc_feedback_forget_facts(site);
}

/* If its exit cannot be watched, a thread stays on the list, where its counts are still found. */
static void join(void)
{
	disinherit();
	self = calloc(1, sizeof(*self));
	if (!self || !grow_cells(self)) {
		free(self);
		self = NULL;
		return;
	}
	LIST_INSERT_HEAD(&threads, self, link);
	has_exit_key = has_exit_key || !pthread_key_create(&exit_key, leave);
	if (has_exit_key)
		pthread_setspecific(exit_key, self);
}

void tc_feedback_tally_threads(void)
{
	disinherit();
	for (const struct thread *thread = LIST_FIRST(&threads); thread;
	     thread = LIST_NEXT(thread, link))
		tally_thread(thread, TC_TALLY_RUNNING);
}

bool tc_feedback_has_threads(void)
{
	bool has;

	tc_feedback_lock();
	has = !inherited && !LIST_EMPTY(&threads);
	tc_feedback_unlock();
	return has;
}

static bool count_repeat(uint32_t id, uint64_t key)
{
	struct cell *cell = self ? find_cell(self, id, key) : NULL;

	if (!cell || !cell->id)
		return false;
	__atomic_store_n(&cell->count, cell->count + 1, __ATOMIC_RELAXED);
	return true;
}

static void count_first(struct tc_feedback_site *site, uint64_t key)
{
	const int saved_errno = errno;
	const bool joins = !self;
	uint32_t nr_facts = 0;

	tc_feedback_lock();
	if (joins)
		join();
	if (key != TC_FEEDBACK_UNLISTED)
		nr_facts = tc_feedback_list_fact(site, key);
	/* Without memory, counting is slow but still exact. */
	if (!self || !add_cell(self, site->id, key))
		tc_feedback_tally(site, key, TC_TALLY_EXITED, 1);
	tc_feedback_unlock();
	if (nr_facts)
		tc_feedback_announce(site, key, nr_facts);
	if (joins)
		tc_feedback_start_saving();
	errno = saved_errno;
}

static __attribute__((noinline)) void count_unknown(uint32_t id, uint64_t key)
{
	const uint32_t left = tc_feedback_left(key), right = tc_feedback_right(key);
	struct tc_feedback_site *site = tc_feedback_site_of(id);

	if (!site)
		return;
	key = tc_feedback_key(tc_feedback_is_shape(left) ? left : 0,
			      tc_feedback_is_shape(right) ? right : 0);
	/* Until a thread has joined, the list may be a parent's. */
	if (self && tc_feedback_is_past_list(site, key))
		key = TC_FEEDBACK_UNLISTED;
	if (!count_repeat(id, key))
		count_first(site, key);
}

void tracecore_feedback_miss(uint64_t id, uint64_t left, uint64_t right)
{
	const uint64_t key = tc_feedback_key(left, right);

	if (!count_repeat(id, key))
		count_unknown(id, key);
}
