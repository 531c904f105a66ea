// SPDX-License-Identifier: MIT
#include "decode/threads.h"

#include <stdlib.h>

static uint64_t key_of(uint32_t tid, uint32_t cpu)
{
	return tid ? tid : (uint64_t)cpu << 32;
}

struct tc_task *tc_threads_find(const struct tc_threads *threads, uint32_t tid, uint32_t cpu)
{
	struct tc_task *task = tc_map_get(&threads->by_tid, key_of(tid, cpu));

	/* One that was renumbered stays behind under its old tid. */
	return task && task->thread.tid == tid ? task : NULL;
}

int tc_task_finish(struct tc_task *task, struct tc_output *out)
{
	const int ret = tc_calls_abandon(out, &task->calls, &task->calls.user, 0);

	out->nr_frames -= tc_calls_release(&task->calls);
	return ret;
}

static struct tc_task *create(struct tc_threads *threads, const struct tc_identity *who)
{
	struct tc_task *task;

	if (threads->count == threads->all.count) {
		task = calloc(1, sizeof(*task));
		if (!task || tc_array_push(&threads->all, task)) {
			free(task);
			return NULL;
		}
	}
	task = threads->all.items[threads->count];
	*task = (struct tc_task){
		.thread = { .index = threads->count++, .pid = who->pid, .tid = who->tid },
		.calls.thread = &task->thread,
	};
	return tc_map_put(&threads->by_tid, key_of(who->tid, who->cpu), task) ? NULL : task;
}

static int bury(struct tc_task *task, struct tc_output *out)
{
	if (!task)
		return 0;
	task->dead = true;
	return tc_task_finish(task, out);
}

int tc_threads_get(struct tc_threads *threads, struct tc_output *out, const struct tc_identity *who,
		   bool newborn, struct tc_task **task)
{
	struct tc_task *found = tc_threads_find(threads, who->tid, who->cpu);

	/* A thread never changes its process, so another pid means that the tid was reused. */
	if (!found || found->dead || newborn ||
	    (who->pid && found->thread.pid && who->pid != found->thread.pid)) {
		const int ret = bury(found, out);

		if (ret)
			return ret;
		if (threads->count >= TC_DECODE_THREADS_MAX + tc_trace_blocks_size(out->trace) /
								      TC_DECODE_BYTES_PER_THREAD)
			return tc_fail(
				out->error, -E2BIG,
				"%s is over the limit of %u threads, and one for each %u bytes",
				tc_trace_path(out->trace), TC_DECODE_THREADS_MAX,
				TC_DECODE_BYTES_PER_THREAD);
		found = create(threads, who);
		if (!found)
			return tc_fail_memory(out->error);
	}
	if (who->pid)
		found->thread.pid = who->pid;
	if (who->comm && who->comm[0])
		memcpy(found->thread.comm, who->comm, TRACECORE_COMM_SIZE);
	*task = found;
	return 0;
}

int tc_threads_renumber(struct tc_threads *threads, struct tc_output *out, struct tc_task *task,
			uint32_t tid)
{
	const int ret = bury(tc_threads_find(threads, tid, 0), out);

	if (ret)
		return ret;
	task->thread.tid = tid;
	return tc_map_put(&threads->by_tid, tid, task) ? tc_fail_memory(out->error) : 0;
}

void tc_threads_reset(struct tc_threads *threads)
{
	for (uint32_t i = 0; i < threads->count; i++)
		tc_calls_release(&threads->all.items[i]->calls);
	tc_map_clear(&threads->by_tid, NULL);
	threads->count = 0;
}

void tc_threads_release(struct tc_threads *threads)
{
	tc_threads_reset(threads);
	for (size_t i = 0; i < threads->all.count; i++)
		free(threads->all.items[i]);
	free(threads->all.items);
}
