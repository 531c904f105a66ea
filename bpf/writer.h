/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * How BPF programs record: tc_record_call() and tc_record_event(). Each object that includes
 * this gets the capture's maps from tc_bpf_rings_share().
 *
 * A program stays on its CPU, but an interrupt, an NMI or a preemption can come at any
 * instruction, and write too. So a ring has at most one owner, and whoever finds it owned leaves
 * the event in the CPU's queue, which the owner empties before it returns. Events are dropped,
 * and counted, only when that queue is full. The common enter or exit skips the queue; all else
 * goes through it, so that there is one general path.
 */
#ifndef TC_BPF_WRITER_H
#define TC_BPF_WRITER_H

#include "ring.h"

/* Each try fails only if another event came within a few instructions. */
#define TC_TRIES 3

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct tc_bpf_cpu));
} tc_cpus SEC(".maps");

/* A bit for each chosen process. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, TC_BPF_PID_LIMIT / 64);
	__type(key, __u32);
	__type(value, __u64);
} tc_pids SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} tc_cgroup SEC(".maps");

/* NULL on a CPU that was plugged in during the capture. */
static __always_inline struct tc_bpf_cpu *tc_this_cpu(void)
{
	const __u32 number = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&tc_cpus, &number);
}

static __always_inline __u64 *tc_pid_word(__u32 pid)
{
	const __u32 index = pid / 64;

	return bpf_map_lookup_elem(&tc_pids, &index);
}

static __always_inline bool tc_pid_is_chosen(__u32 pid)
{
	const __u64 *word = tc_pid_word(pid);

	return word && *word >> pid % 64 & 1;
}

/* @task is the current one. */
static __always_inline bool tc_filter_wants(const struct tc_bpf_cpu *cpu,
					    const struct task_struct *task)
{
	const __u32 filters = cpu->filters;

	if (!filters)
		return true;
	if (filters & TC_BPF_FILTER_PIDS && !tc_pid_is_chosen(task->tgid))
		return false;
	return !(filters & TC_BPF_FILTER_CGROUP) ||
	       bpf_current_task_under_cgroup(&tc_cgroup, 0) == 1;
}

static __always_inline void tc_disown(struct tc_bpf_cpu *cpu)
{
	barrier(); /* these pair with the next owner's exchange, on this same CPU */
	WRITE_ONCE(cpu->owned, 0);
	barrier();
}

static __always_inline bool tc_try_own(struct tc_bpf_cpu *cpu)
{
	return !__sync_lock_test_and_set(&cpu->owned, 1);
}

static __always_inline bool tc_queue_is_empty(const struct tc_bpf_cpu *cpu)
{
	return READ_ONCE(cpu->queued) == READ_ONCE(cpu->taken);
}

/* Moves one event from the queue to the ring. Returns 1 if it cannot. */
__noinline int tc_drain_one(void)
{
	struct tc_bpf_cpu *cpu = tc_this_cpu();
	const struct tc_bpf_event *event;
	__u64 taken;
	bool ready;

	if (!cpu || tc_queue_is_empty(cpu) || !tc_try_own(cpu))
		return 1;
	taken = cpu->taken;
	event = &cpu->queue[taken % TC_BPF_QUEUE_LENGTH];
	/* If it is still being filled in, its writer will drain it. */
	ready = READ_ONCE(event->ticket) == taken + 1 && READ_ONCE(cpu->on);
	barrier(); /* pairs with tc_record_event() */
	if (ready) {
		tc_ring_put_event(cpu, event);
		barrier(); /* before the entry is reused */
		WRITE_ONCE(cpu->taken, taken + 1);
	}
	tc_disown(cpu);
	return !ready;
}

static long tc_drain_step(__u64 index __attribute__((unused)),
			  void *context __attribute__((unused)))
{
	int done = tc_drain_one();

	barrier_var(done); /* the verifier wants to see the result's bounds */
	return done & 1;
}

/* Global functions, like this one, are verified once and not at each call. */
__noinline int tc_drain(void)
{
	bpf_loop(2 * TC_BPF_QUEUE_LENGTH, tc_drain_step, NULL, 0);
	return 0;
}

static __always_inline void tc_describe_current(struct tc_bpf_event *event)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	/* Not a typed pointer, from which the verifier would allow no variable offset. */
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const __u64 inner = (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

	event->task_key = (__u64)task;
	event->task.tid = task->pid;
	event->task.pid = task->tgid;
	event->task.migrations = task->se.nr_migrations;
	/* Late in an exit there is no pid, and the failed read gives 0. */
	bpf_probe_read_kernel(&event->task.inner_tid, sizeof(__u32),
			      (const char *)pid + bpf_core_field_offset(struct pid, numbers) +
				      inner);
	bpf_get_current_comm(event->task.comm, sizeof(event->task.comm));
}

/* Takes the time inside the reservation, so that the queue is in the order of time. */
static __always_inline bool tc_queue_reserve(struct tc_bpf_cpu *cpu, __u64 *place, __u64 *ns)
{
	for (int i = 0; i < TC_TRIES; i++) {
		*place = READ_ONCE(cpu->queued);
		if ((__s64)(*place - READ_ONCE(cpu->taken)) >= (__s64)TC_BPF_QUEUE_LENGTH)
			return false;
		*ns = bpf_ktime_get_ns();
		if (__sync_val_compare_and_swap(&cpu->queued, *place, *place + 1) == *place)
			return true;
	}
	return false;
}

/* Records something about the current task, whatever the filters say. @record has no time yet. */
__noinline int tc_record_event(__u64 record, __u64 first, __u64 second, __u64 third)
{
	struct tc_bpf_cpu *cpu = tc_this_cpu();
	struct tc_bpf_event *event;
	__u64 place, ns;

	if (!cpu || !READ_ONCE(cpu->on))
		return 0;
	if (!tc_queue_reserve(cpu, &place, &ns)) {
		__sync_fetch_and_add(&cpu->overflowed, record != 0);
		return tc_drain();
	}
	event = &cpu->queue[place % TC_BPF_QUEUE_LENGTH];
	event->ns = ns;
	event->record = record;
	event->payload[0] = first;
	event->payload[1] = second;
	event->payload[2] = third;
	event->overflowed = cpu->overflowed ? __sync_lock_test_and_set(&cpu->overflowed, 0) : 0;
	tc_describe_current(event);
	barrier(); /* pairs with tc_drain_one() */
	WRITE_ONCE(event->ticket, place + 1);
	return tc_drain();
}

/* The owner's short cut, for the task that wrote the last record. */
static __always_inline bool tc_try_put_call(struct tc_bpf_cpu *cpu, const struct task_struct *task,
					    __u64 record)
{
	const __u64 ns = bpf_ktime_get_ns();
	union tc_page *page;

	/* After the clock, so that whatever is queued from here on is later than this. */
	if (!tc_queue_is_empty(cpu) || READ_ONCE(cpu->last_task) != (__u64)task ||
	    ns < cpu->last_ns || (ns ^ cpu->last_ns) >> 32)
		return false;
	cpu->last_ns = ns;
	page = tc_page(cpu->open_page);
	return page && tc_ring_put_call(cpu, page, record | (__u32)ns);
}

/* Records an enter or an exit of @task, the current one. Returns false if it fails the filters. */
static __always_inline bool tc_record_task_call(const struct task_struct *task,
						enum tracecore_kind kind, __u32 id)
{
	const __u64 record = tracecore_record(kind, id & TRACECORE_ID_MAX, 0);
	struct tc_bpf_cpu *cpu = tc_this_cpu();
	bool done = false;

	if (!cpu || !tc_filter_wants(cpu, task))
		return false;
	if (tc_try_own(cpu)) {
		done = tc_try_put_call(cpu, task, record);
		tc_disown(cpu);
	}
	if (!done)
		tc_record_event(record, 0, 0, 0);
	else if (!tc_queue_is_empty(cpu))
		tc_drain();
	return true;
}

static __always_inline bool tc_record_call(enum tracecore_kind kind, __u32 id)
{
	return tc_record_task_call(bpf_get_current_task_btf(), kind, id);
}

/* The current task is about to leave this CPU, or has a new identity. */
static __always_inline void tc_forget_task(void)
{
	struct tc_bpf_cpu *cpu = tc_this_cpu();

	if (cpu)
		WRITE_ONCE(cpu->last_task, 0);
}

#endif /* TC_BPF_WRITER_H */
