// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * There is room for one firing. Until that is taken, others are only counted, so the
 * reader sets the rate. A firing can come from any context, and wakes through irq_work.
 */
#include <linux/cpumask.h>
#include <linux/glob.h>
#include <linux/irq_work.h>
#include <linux/slab.h>
#include <linux/timex.h>

#include "lbr/lbr.h"
#include "uapi/ring.h"
#include "watch.h"

enum {
	EMPTY,
	FILLING,
	FULL
};

static u64 *limits; /* ticks by id; 0 where there is no watch */
static u32 nr_limits;
static char *mark_globs;
static u32 mark_globs_size;

static atomic_t slot_state;
static struct tracecore_firing slot;
static DEFINE_PER_CPU(u64, held_back);
static u64 held_back_taken;

static DEFINE_MUTEX(reader_lock);
static DECLARE_WAIT_QUEUE_HEAD(readers);

static void wake_readers(struct irq_work *work)
{
	wake_up_interruptible(&readers);
}

static DEFINE_IRQ_WORK(wake_work, wake_readers);

static void fire(u32 id, u64 ticks, u64 now, u32 side)
{
	/*
	 * A CPU on its way down has run its last irq_work. Ours would stay pending, so that no
	 * reader would wake again and tc_watch_clear() would spin.
	 */
	if (cpu_is_offline(raw_smp_processor_id()) || atomic_read(&slot_state) != EMPTY ||
	    atomic_cmpxchg(&slot_state, EMPTY, FILLING) != EMPTY) {
		this_cpu_inc(held_back);
		return;
	}
	tc_lbr_put(TRACECORE_AT_TRIGGER, side);
	slot = (struct tracecore_firing){
		.id = id, .tid = current->pid, .pid = current->tgid, .tsc = now, .ticks = ticks
	};
	/* Pairs with tc_watch_take(). */
	atomic_set_release(&slot_state, FULL);
	irq_work_queue(&wake_work);
}

bool tc_watch_covers(u32 id)
{
	return id < nr_limits && limits[id];
}

void tc_watch_call_ended(u32 id, u64 start_tsc)
{
	const u64 now = rdtsc();

	if (tc_watch_covers(id) && now > start_tsc && now - start_tsc >= limits[id])
		fire(id, now - start_tsc, now, TRACECORE_SIDE_KERNEL);
}

void tc_watch_mark(const char *text, u32 side)
{
	u32 index = 0;

	for (u32 at = 0; at < mark_globs_size; at += strlen(&mark_globs[at]) + 1, index++) {
		if (glob_match(&mark_globs[at], text)) {
			fire(TRACECORE_FIRING_MARK + index, 0, rdtsc(), side);
			return;
		}
	}
}

__poll_t tc_watch_poll(struct file *file, poll_table *wait)
{
	poll_wait(file, &readers, wait);
	return atomic_read(&slot_state) == FULL ? EPOLLIN | EPOLLRDNORM : 0;
}

void tc_watch_take(struct tracecore_firing *firing)
{
	const u32 size = firing->size;
	unsigned int cpu;
	u64 total = 0;

	mutex_lock(&reader_lock);
	*firing = (struct tracecore_firing){ .id = TRACECORE_FIRING_NONE };
	/* Pairs with fire(). */
	if (atomic_read_acquire(&slot_state) == FULL) {
		*firing = slot;
		atomic_set_release(&slot_state, EMPTY);
	}
	for_each_possible_cpu(cpu)
		total += READ_ONCE(per_cpu(held_back, cpu));
	firing->size = size;
	firing->held_back = total - held_back_taken;
	held_back_taken = total;
	mutex_unlock(&reader_lock);
}

static int set_limits(const struct tc_config *config)
{
	const u32 nr_ids = TRACECORE_ID_FUNCTION + config->start.nr_functions;

	limits = kvcalloc(nr_ids, sizeof(*limits), GFP_KERNEL);
	if (!limits)
		return -ENOMEM;
	nr_limits = nr_ids;
	for (u32 i = 0; i < config->start.nr_watches; i++) {
		const struct tracecore_watch *watch = &config->watches[i];

		if (watch->reserved || !watch->ticks || watch->id >= nr_ids ||
		    (watch->id >= TRACECORE_ID_SOFTIRQ && watch->id < TRACECORE_ID_FUNCTION))
			return -EINVAL;
		limits[watch->id] = min_not_zero(limits[watch->id], watch->ticks);
	}
	return 0;
}

static int set_mark_globs(const char *globs, u32 size)
{
	if (globs[size - 1])
		return -EINVAL;
	mark_globs = kmemdup(globs, size, GFP_KERNEL);
	if (!mark_globs)
		return -ENOMEM;
	mark_globs_size = size;
	return 0;
}

int tc_watch_set(const struct tc_config *config)
{
	struct tracecore_firing stale = {};
	int err = 0;

	if (config->start.nr_watches)
		err = set_limits(config);
	if (!err && config->start.mark_globs_size)
		err = set_mark_globs(config->mark_globs, config->start.mark_globs_size);
	if (err)
		tc_watch_clear();
	else
		tc_watch_take(&stale);
	return err;
}

void tc_watch_clear(void)
{
	irq_work_sync(&wake_work);
	kvfree(limits);
	kfree(mark_globs);
	limits = NULL;
	mark_globs = NULL;
	nr_limits = mark_globs_size = 0;
}
