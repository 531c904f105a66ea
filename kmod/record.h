/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * How event sources write to this CPU's ring.
 *
 * A write runs with interrupts off, so interrupts nest around writes and never
 * inside them. What can still get in is an NMI, or a traced function that the
 * write itself calls; the busy flag turns both away. It also follows that an IPI
 * is a barrier against writers, even where RCU is not watching.
 */
#ifndef TRACECORE_RECORD_H
#define TRACECORE_RECORD_H

#include <asm/local.h>
#include <linux/irqflags.h>
#include <linux/percpu.h>
#include <linux/sched.h>

#include "writer.h"

enum tc_busy {
	TC_IDLE,
	TC_BUSY,
	TC_BUSY_IN_NMI
};

/* The task pointers are only compared. Every switch forgets them, so none goes stale. */
struct tc_cpu {
	struct tc_writer writer;
	const struct task_struct *ready;   /* may take the fast path; implies on */
	const struct task_struct *last;	   /* named by the latest task record */
	const struct task_struct *ignored; /* known to fail the filters */
	local_t nested;			   /* dropped events that the ring does not show yet */
	u8 busy;			   /* enum tc_busy */
	bool on;
};

DECLARE_PER_CPU_ALIGNED(struct tc_cpu, tc_cpu);

/* Lets a CPU write, once its writer is set up. */
void tc_record_enable(unsigned int number);
/* Returns once no CPU is writing or will write. The caller holds cpus_read_lock(). */
void tc_record_disable_all(void);

/* Records something about the current task, whatever the filters say. A mark's text ends in NUL. */
void tc_record_event(const struct tc_record *record);

/* The current task is about to leave this CPU, or has a new identity. */
static inline void tc_record_forget_task(void)
{
	this_cpu_write(tc_cpu.ready, NULL);
	this_cpu_write(tc_cpu.last, NULL);
	this_cpu_write(tc_cpu.ignored, NULL);
}

/* The filters' verdict on some running task may have changed. */
void tc_record_forget_verdicts(void);

static __always_inline void tc_record_end(struct tc_cpu *cpu, unsigned long flags)
{
	barrier(); /* against an NMI's test of busy */
	WRITE_ONCE(cpu->busy, TC_IDLE);
	raw_local_irq_restore(flags);
}

/*
 * The fast path calls nothing, so it saves no registers. When either half of it
 * declines, nothing has happened, and the caller starts again on the general path.
 */
static __always_inline bool tc_record_try_begin(struct tc_cpu **cpu, unsigned long *flags)
{
	raw_local_irq_save(*flags);
	*cpu = raw_cpu_ptr(&tc_cpu);
	if (unlikely((*cpu)->busy)) {
		raw_local_irq_restore(*flags);
		return false;
	}
	WRITE_ONCE((*cpu)->busy, TC_BUSY);
	barrier(); /* against an NMI's test of busy */
	if (likely(READ_ONCE((*cpu)->ready) == current))
		return true;
	tc_record_end(*cpu, *flags);
	return false;
}

static __always_inline bool tc_record_try_put(struct tc_cpu *cpu, enum tracecore_kind kind, u32 id)
{
	u32 low, high;

	asm volatile("rdtsc" : "=a"(low), "=d"(high));
	return tc_writer_try_call(&cpu->writer, kind, id, high, low);
}

/*
 * The general path. Begins a write of @events of the current task's enters and exits,
 * or returns NULL if they are not to be recorded. The capture lasts until tc_record_end().
 */
struct tc_cpu *tc_record_begin_calls(unsigned long *flags, unsigned int events);
/* Likewise for one event that the filters do not apply to. */
struct tc_cpu *tc_record_begin_event(unsigned long *flags);
void tc_record_put(struct tc_cpu *cpu, const struct tc_record *record);
void tc_record_put_call(struct tc_cpu *cpu, enum tracecore_kind kind, u32 id);
void tc_record_put_loss(struct tc_cpu *cpu, enum tracecore_loss cause, u64 events);

void tc_record_call_slow(enum tracecore_kind kind, u32 id);

/* A whole write: an enter or an exit of the current task, if it passes the filters. */
static __always_inline void tc_record_call(enum tracecore_kind kind, u32 id)
{
	unsigned long flags;
	struct tc_cpu *cpu;
	bool done = false;

	if (tc_record_try_begin(&cpu, &flags)) {
		done = tc_record_try_put(cpu, kind, id);
		tc_record_end(cpu, flags);
	}
	if (unlikely(!done))
		tc_record_call_slow(kind, id);
}

#endif /* TRACECORE_RECORD_H */
