// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Scheduling and the lives of tasks. All but the wake-ups are hooked in every
 * capture: task records and the filters depend on them.
 */
#include <linux/binfmts.h>
#include <linux/cgroup.h>
#include <linux/string.h>

#include "filter.h"
#include "probes.h"
#include "record.h"
#include "sources.h"

static bool record_switches;

static void record(enum tracecore_type type, u32 arg, const void *payload, u32 size)
{
	const struct tc_record record = {
		.type = type, .arg = arg, .head = payload, .head_size = size
	};

	tc_record_event(&record);
}

static void record_peer(enum tracecore_type type, u32 arg, const struct task_struct *task)
{
	struct tracecore_peer peer = { .tid = task->pid, .pid = task->tgid };

	memcpy(peer.comm, task->comm, sizeof(peer.comm));
	record(type, arg, &peer, sizeof(peer));
}

static u32 out_reason(bool preempt, const struct task_struct *task, unsigned int state)
{
	const u32 iowait = task->in_iowait ? TRACECORE_OUT_IOWAIT : 0;

	/* A pending signal leaves a task runnable although @state says that it sleeps. */
	if (preempt || task_is_running(task))
		return TRACECORE_OUT_RUNNABLE;
	if (state & TASK_DEAD)
		return TRACECORE_OUT_DEAD;
	if (state & (__TASK_STOPPED | __TASK_TRACED | TASK_PARKED | TASK_FROZEN))
		return TRACECORE_OUT_STOPPED;
	if ((state & TASK_IDLE) == TASK_UNINTERRUPTIBLE)
		return TRACECORE_OUT_UNINTERRUPTIBLE | iowait;
	return TRACECORE_OUT_SLEEPING | iowait;
}

static void on_switch(void *data, bool preempt, struct task_struct *prev, struct task_struct *next,
		      unsigned int prev_state)
{
	if (record_switches)
		record_peer(TRACECORE_SWITCH, out_reason(preempt, prev, prev_state), next);
	tc_record_forget_task();
}

static void on_wakeup(void *data, struct task_struct *task)
{
	const struct tracecore_wakeup wakeup = { .tid = task->pid, .pid = task->tgid };

	/* enum tracecore_context counts as the kernel does. */
	record(TRACECORE_WAKEUP, interrupt_context_level(), &wakeup, sizeof(wakeup));
}

static void on_fork(void *data, struct task_struct *parent, struct task_struct *child)
{
	tc_filter_fork(parent, child);
	record_peer(TRACECORE_FORK, 0, child);
}

static void on_exec(void *data, struct task_struct *task, pid_t old_tid, struct linux_binprm *bprm)
{
	const struct tracecore_exec exec = { .old_tid = old_tid };

	tc_record_forget_task();
	record(TRACECORE_EXEC, 0, &exec, sizeof(exec));
}

static void on_task_exit(void *data, struct task_struct *task)
{
	record(TRACECORE_TASK_EXIT, 0, NULL, 0);
}

static void on_rename(void *data, struct task_struct *task, const char *comm)
{
	struct tracecore_peer peer = { .tid = task->pid, .pid = task->tgid };

	memcpy(peer.comm, comm, strnlen(comm, sizeof(peer.comm) - 1));
	record(TRACECORE_RENAME, 0, &peer, sizeof(peer));
}

static void on_cgroup_move(void *data, struct cgroup *to, const char *path,
			   struct task_struct *task, bool whole_process)
{
	tc_record_forget_verdicts();
}

static struct tc_probe task_probes[] = {
	{ "sched_switch", on_switch },	   { "sched_process_fork", on_fork },
	{ "sched_process_exec", on_exec }, { "sched_process_exit", on_task_exit },
	{ "task_rename", on_rename },	   { "cgroup_attach_task", on_cgroup_move },
};

/* sched_waking runs in the waker's context, which sched_wakeup does not. */
static struct tc_probe wakeup_probes[] = {
	{ "sched_waking", on_wakeup },
	{ "sched_wakeup_new", on_wakeup },
};

static void detach(void)
{
	tc_probes_detach(wakeup_probes, ARRAY_SIZE(wakeup_probes));
	tc_probes_detach(task_probes, ARRAY_SIZE(task_probes));
}

static int attach(const struct tc_config *config)
{
	int err;

	record_switches = config->start.events & TRACECORE_EVENTS_SCHED;
	err = tc_probes_attach(task_probes, ARRAY_SIZE(task_probes));
	if (!err && record_switches)
		err = tc_probes_attach(wakeup_probes, ARRAY_SIZE(wakeup_probes));
	if (err)
		detach();
	return err;
}

const struct tc_source tc_source_sched = { attach, detach };
