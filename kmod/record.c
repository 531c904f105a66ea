// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The general path of a write: whose event it is, and what was dropped before it. */
#include <linux/cpu.h>
#include <linux/hardirq.h>
#include <linux/pid.h>
#include <linux/smp.h>
#include <linux/timekeeping.h>
#include <linux/timex.h>

#include "filter.h"
#include "record.h"
#include "watch.h"

DEFINE_PER_CPU_ALIGNED(struct tc_cpu, tc_cpu);

static void describe_current(struct tracecore_task *task)
{
	const struct pid *pid = READ_ONCE(current->thread_pid);

	task->tid = current->pid;
	task->pid = current->tgid;
	task->inner_tid = pid ? pid->numbers[pid->level].nr : 0;
	task->migrations = current->se.nr_migrations;
	memcpy(task->comm, current->comm, sizeof(task->comm));
}

/* Makes room for one of the current task's records, after all that must precede it. */
static void prepare(struct tc_cpu *cpu, u32 payload_bytes)
{
	struct tracecore_task task;
	struct tc_writer_context context = {
		.tsc = rdtsc(),
		.mono_ns = ktime_get_mono_fast_ns,
		.task = &task,
		.switched = cpu->last != current,
	};
	const long nested = local_read(&cpu->nested);

	describe_current(&task);
	cpu->last = current;
	if (unlikely(nested)) {
		local_sub(nested, &cpu->nested);
		tc_writer_prepare(&cpu->writer, &context, sizeof(u64));
		tc_writer_put_loss(&cpu->writer, TRACECORE_LOSS_NESTED, nested);
		context.switched = false;
	}
	tc_writer_prepare(&cpu->writer, &context, payload_bytes);
}

static void count_nested(struct tc_cpu *cpu, unsigned int events)
{
	/* What the interrupted write itself called is no event of the machine's. */
	if (!in_nmi() || cpu->busy == TC_BUSY_IN_NMI)
		return;
	local_add(events, &cpu->nested);
	WRITE_ONCE(cpu->ready, NULL);
}

/* Returns NULL if this CPU is not recording, or is in the middle of another write. */
static struct tc_cpu *begin(unsigned long *flags, unsigned int events)
{
	struct tc_cpu *cpu;

	raw_local_irq_save(*flags);
	cpu = raw_cpu_ptr(&tc_cpu);
	if (cpu->busy) {
		count_nested(cpu, events);
		raw_local_irq_restore(*flags);
		return NULL;
	}
	WRITE_ONCE(cpu->busy, in_nmi() ? TC_BUSY_IN_NMI : TC_BUSY);
	barrier(); /* against an NMI's test of busy */
	/* Pairs with tc_record_enable(). */
	if (smp_load_acquire(&cpu->on))
		return cpu;
	tc_record_end(cpu, *flags);
	return NULL;
}

/* Asks the filters about the current task, and remembers their verdict until the next switch. */
static bool judge_current(struct tc_cpu *cpu)
{
	const bool wanted = tc_filter_wants(current);
	const struct task_struct **verdict = wanted ? &cpu->ready : &cpu->ignored;

	WRITE_ONCE(*verdict, current);
	/*
	 * Pairs with tc_record_forget_verdicts(): a move to another cgroup is either seen below
	 * or clears the verdict. Likewise an NMI's drop is seen by prepare() or clears ready.
	 */
	smp_mb();
	if (tc_filter_wants(current) != wanted)
		WRITE_ONCE(*verdict, NULL);
	return wanted;
}

struct tc_cpu *tc_record_begin_calls(unsigned long *flags, unsigned int events)
{
	struct tc_cpu *cpu;

	if (this_cpu_read(tc_cpu.ignored) == current)
		return NULL;
	cpu = begin(flags, events);
	if (!cpu || READ_ONCE(cpu->ready) == current)
		return cpu;
	if (!judge_current(cpu)) {
		tc_record_end(cpu, *flags);
		return NULL;
	}
	prepare(cpu, 0);
	return cpu;
}

void tc_record_put_call(struct tc_cpu *cpu, enum tracecore_kind kind, u32 id)
{
	if (tc_record_try_put(cpu, kind, id))
		return;
	prepare(cpu, 0);
	tc_writer_put_call(&cpu->writer, kind, id);
}

void tc_record_put_loss(struct tc_cpu *cpu, enum tracecore_loss cause, u64 events)
{
	prepare(cpu, sizeof(events));
	tc_writer_put_loss(&cpu->writer, cause, events);
}

void tc_record_call_slow(enum tracecore_kind kind, u32 id)
{
	unsigned long flags;
	struct tc_cpu *cpu = tc_record_begin_calls(&flags, 1);

	if (!cpu)
		return;
	tc_record_put_call(cpu, kind, id);
	tc_record_end(cpu, flags);
}

struct tc_cpu *tc_record_begin_event(unsigned long *flags)
{
	return begin(flags, 1);
}

void tc_record_put(struct tc_cpu *cpu, const struct tc_record *record)
{
	/* In the midst of a switch, the ready task is no longer the current one. */
	if (cpu->last != current)
		WRITE_ONCE(cpu->ready, NULL);
	prepare(cpu, record->head_size + record->data_size);
	tc_writer_put(&cpu->writer, record);
}

void tc_record_event(const struct tc_record *record)
{
	unsigned long flags;
	struct tc_cpu *cpu = begin(&flags, 1);

	if (!cpu)
		return;
	tc_record_put(cpu, record);
	if (record->type == TRACECORE_MARK)
		tc_watch_mark(record->data, record->arg);
	tc_record_end(cpu, flags);
}

void tc_record_forget_verdicts(void)
{
	unsigned int cpu;

	smp_mb(); /* after the change; pairs with judge_current() */
	for_each_online_cpu(cpu) {
		WRITE_ONCE(per_cpu(tc_cpu, cpu).ready, NULL);
		WRITE_ONCE(per_cpu(tc_cpu, cpu).ignored, NULL);
	}
}

void tc_record_enable(unsigned int number)
{
	struct tc_cpu *cpu = per_cpu_ptr(&tc_cpu, number);

	cpu->last = NULL;
	cpu->ignored = NULL;
	local_set(&cpu->nested, 0);
	/* Publishes the writer, the filters and the sources' tables. Pairs with begin(). */
	smp_store_release(&cpu->on, true);
}

static void disable(struct tc_cpu *cpu)
{
	WRITE_ONCE(cpu->on, false);
	/* In this order, or an NMI could make a task ready again. */
	WRITE_ONCE(cpu->ready, NULL);
}

static void disable_this_cpu(void *unused)
{
	unsigned long flags;
	struct tc_cpu *cpu = begin(&flags, 0);

	if (!cpu)
		return;
	if (local_read(&cpu->nested))
		prepare(cpu, 0);
	disable(cpu);
	tc_record_end(cpu, flags);
}

void tc_record_disable_all(void)
{
	unsigned int number;

	on_each_cpu(disable_this_cpu, NULL, true);
	for_each_possible_cpu(number) {
		struct tc_cpu *cpu = per_cpu_ptr(&tc_cpu, number);

		if (cpu_online(number))
			continue;
		/* A CPU runs a few more functions after it has been declared dead. */
		disable(cpu);
		smp_mb(); /* between our store of on and our load of busy */
		while (READ_ONCE(cpu->busy))
			cpu_relax();
		disable(cpu);
	}
}
