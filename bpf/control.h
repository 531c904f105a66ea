/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The programs through which the keeper drives a set of rings, and the upkeep of their filter. */
#ifndef TC_BPF_CONTROL_H
#define TC_BPF_CONTROL_H

#include "writer.h"

static __always_inline void choose_process(__u32 pid, bool chosen)
{
	__u64 *word = tc_pid_word(pid);

	if (word && chosen)
		__sync_fetch_and_or(word, 1ull << pid % 64);
	else if (word)
		__sync_fetch_and_and(word, ~(1ull << pid % 64));
}

static __always_inline void tc_filter_fork(const struct task_struct *parent,
					   const struct task_struct *child)
{
	/* Clearing matters too: the pid may have been a chosen process's before. */
	if (child->tgid != parent->tgid)
		choose_process(child->tgid, tc_pid_is_chosen(parent->tgid));
}

/* Run on one task, which the kernel looks up in the keeper's pid namespace. */
SEC("iter/task")
int choose_task(const struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;

	if (task)
		choose_process(task->tgid, true);
	return 0;
}

/* Returns 1, having done nothing, if it has interrupted a write. */
SEC("raw_tp")
int flush(const struct tc_bpf_flush *request)
{
	struct tc_bpf_cpu *cpu = tc_this_cpu();

	if (!cpu)
		return 0;
	tc_drain();
	if (READ_ONCE(cpu->owned) || (cpu->on && !tc_queue_is_empty(cpu)))
		return 1;
	if (request->missed)
		tc_record_event(tracecore_extended(TRACECORE_LOST, 1, TRACECORE_LOSS_NESTED, 0),
				request->missed, 0, 0);
	else if (READ_ONCE(cpu->overflowed))
		tc_record_event(0, 0, 0, 0);
	if (request->stop) {
		/* In this order: only the general path, which looks at on, sets last_task. */
		WRITE_ONCE(cpu->on, false);
		WRITE_ONCE(cpu->last_task, 0);
	}
	return 0;
}

#endif /* TC_BPF_CONTROL_H */
