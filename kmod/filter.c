// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The pid and cgroup filters. They are asked once for each switch, not for each event. */
#include <linux/bitmap.h>
#include <linux/cgroup.h>
#include <linux/pid.h>
#include <linux/sched.h>
#include <linux/threads.h>
#include <linux/vmalloc.h>

#include "filter.h"

static unsigned long *processes; /* a bit for each tgid; NULL for all */
static struct cgroup *subtree;	 /* NULL for all */

static int add_process(u32 pid)
{
	const struct task_struct *task;

	rcu_read_lock();
	task = pid_task(find_vpid(pid), PIDTYPE_PID);
	if (task)
		set_bit(task->tgid, processes);
	rcu_read_unlock();
	return task ? 0 : -ESRCH;
}

static int set_processes(const u32 *pids, u32 count)
{
	int err = 0;

	processes = vzalloc(BITS_TO_LONGS(PID_MAX_LIMIT) * sizeof(long));
	if (!processes)
		return -ENOMEM;
	for (u32 i = 0; i < count && !err; i++)
		err = add_process(pids[i]);
	return err;
}

int tc_filter_set(const struct tc_config *config)
{
	int err = 0;

	if (config->start.flags & TRACECORE_START_CGROUP) {
		struct cgroup *cgroup = cgroup_get_from_fd(config->start.cgroup_fd);

		if (IS_ERR(cgroup))
			return -EBADF;
		subtree = cgroup;
	}
	if (config->start.nr_pids)
		err = set_processes(config->pids, config->start.nr_pids);
	if (err)
		tc_filter_clear();
	return err;
}

void tc_filter_clear(void)
{
	vfree(processes);
	processes = NULL;
	if (subtree)
		cgroup_put(subtree);
	subtree = NULL;
}

bool tc_filter_wants(struct task_struct *task)
{
	if (processes && !test_bit(task->tgid, processes))
		return false;
	/* Having interrupts off holds the grace period, and rcu_read_lock() can be traced. */
	return !subtree ||
	       cgroup_is_descendant(rcu_dereference_raw(task->cgroups)->dfl_cgrp, subtree);
}

void tc_filter_fork(const struct task_struct *parent, const struct task_struct *child)
{
	/* Clearing matters too: the pid may have been a chosen process's before. */
	if (processes && child->tgid != parent->tgid)
		assign_bit(child->tgid, processes, test_bit(parent->tgid, processes));
}
