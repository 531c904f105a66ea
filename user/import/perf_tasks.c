// SPDX-License-Identifier: MIT
#include "import/perf_tasks.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/text.h"

#define BUILD_ID_MAX 20
#define MISC_BUILD_ID_SIZE (1u << 15)
/* A child inherits this many of its parent's mappings. */
#define INHERITED_MAX 4096
/* Tasks and mappings together. One short record of a fork can add thousands. */
#define ENTRIES_MAX (1u << 22)

struct file {
	char build_id[2 * BUILD_ID_MAX + 1];
	char path[];
};

struct task {
	char comm[TRACECORE_COMM_SIZE + 1];
	TC_ARRAY(struct tc_trace_mapping) mappings; /* of a main thread */
};

static struct task *get_task(struct tc_perf_tasks *tasks, uint32_t tid)
{
	struct task *task = tc_map_get(&tasks->tasks, tid);

	if (task)
		return task;
	task = calloc(1, sizeof(*task));
	if (task && tc_map_put(&tasks->tasks, tid, task)) {
		free(task);
		return NULL;
	}
	return task;
}

static struct file *get_file(struct tc_perf_tasks *tasks, const char *path, uint64_t seed)
{
	const size_t size = strlen(path) + 1;
	const uint64_t key = XXH3_64bits_withSeed(path, size, seed);
	struct file *file = tc_map_get(&tasks->files, key);

	if (file)
		return file;
	file = calloc(1, sizeof(*file) + size);
	if (!file || tc_map_put(&tasks->files, key, file)) {
		free(file);
		return NULL;
	}
	memcpy(file->path, path, size);
	return file;
}

static void set_build_id(struct file *file, const uint8_t *id, size_t size)
{
	if (size)
		tc_text_hex(file->build_id, id, size < BUILD_ID_MAX ? size : BUILD_ID_MAX);
}

/* Before 5.10, perf padded an id with zeros and did not state its size. */
static size_t padded_size(const uint8_t *id)
{
	static const uint8_t zeros[4];
	size_t size = BUILD_ID_MAX;

	while (size && !memcmp(id + size - sizeof(zeros), zeros, sizeof(zeros)))
		size -= sizeof(zeros);
	return size;
}

static int take_build_id(struct tc_perf_tasks *tasks, uint16_t misc, struct tc_perf_bytes body)
{
	const uint8_t *id;
	const char *path;
	struct file *file;

	tc_perf_take(&body, 1, sizeof(uint32_t)); /* the machine */
	id = tc_perf_take(&body, 1, BUILD_ID_MAX + 4);
	path = tc_perf_string(&body);
	if (!id || !path) {
		tasks->malformed++;
		return 0;
	}
	file = get_file(tasks, path, 0);
	if (!file)
		return tc_fail_memory(tasks->error);
	set_build_id(file, id, misc & MISC_BUILD_ID_SIZE ? id[BUILD_ID_MAX] : padded_size(id));
	return 0;
}

int tc_perf_tasks_begin(struct tc_perf_tasks *tasks, const struct tc_perf_file *file)
{
	struct tc_perf_bytes list = tc_perf_feature(file, TC_PERF_FEATURE_BUILD_ID);
	int ret = 0;

	while (!ret && list.size && !list.overrun) {
		const uint64_t header = tc_perf_number(&list, 8);
		struct tc_perf_bytes body = { .size = (header >> 48) - sizeof(header) };

		body.at = tc_perf_take(&list, 1, body.size);
		body.overrun = list.overrun;
		ret = take_build_id(tasks, (uint16_t)(header >> 32), body);
	}
	return ret;
}

static int append_mapping(struct tc_perf_tasks *tasks, struct task *task,
			  const struct tc_trace_mapping *mapping)
{
	const struct tc_sample_sink *sink = tasks->sink;

	tasks->nr_mappings++;
	if (task->mappings.count < INHERITED_MAX && tc_array_push(&task->mappings, *mapping))
		return tc_fail_memory(tasks->error);
	return sink->mapping ? sink->mapping(sink->context, mapping) : 0;
}

static int add_mapping(struct tc_perf_tasks *tasks, const struct tc_trace_mapping *mapping)
{
	struct task *task = get_task(tasks, mapping->pid);
	size_t kept = 0;

	if (!task)
		return tc_fail_memory(tasks->error);
	for (size_t i = 0; i < task->mappings.count; i++) {
		const struct tc_trace_mapping *old = &task->mappings.items[i];

		if (old->start < mapping->start ||
		    old->start + old->size > mapping->start + mapping->size)
			task->mappings.items[kept++] = *old;
	}
	task->mappings.count = kept;
	return append_mapping(tasks, task, mapping);
}

static int take_mmap(struct tc_perf_tasks *tasks, const struct tc_perf_record *record)
{
	struct tc_trace_mapping mapping = { .ns = record->time };
	bool is_code = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	struct tc_perf_bytes body = record->body;
	const uint8_t *id = NULL;
	const char *path;
	struct file *file;

	mapping.pid = (uint32_t)tc_perf_number(&body, 8);
	mapping.start = tc_perf_number(&body, 8);
	mapping.size = tc_perf_number(&body, 8);
	mapping.offset = tc_perf_number(&body, 8);
	if (record->type == PERF_RECORD_MMAP2) {
		const uint8_t *identity = tc_perf_take(&body, 1, 4 + BUILD_ID_MAX);
		const uint32_t protection = (uint32_t)tc_perf_number(&body, 8);

		if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
			id = identity;
		/* perf states no protection for the kernel's own mappings. */
		is_code = is_code && (!protection || protection & PROT_EXEC);
	}
	body.size = MIN(body.size, PATH_MAX);
	path = tc_perf_string(&body);
	tasks->malformed += !path;
	if (!path || !is_code)
		return 0;
	file = get_file(tasks, path, id ? XXH3_64bits(id, 4 + BUILD_ID_MAX) : 0);
	if (!file)
		return tc_fail_memory(tasks->error);
	if (id)
		set_build_id(file, id + 4, id[0]);
	mapping.path = file->path;
	mapping.build_id = file->build_id;
	return add_mapping(tasks, &mapping);
}

static int take_comm(struct tc_perf_tasks *tasks, const struct tc_perf_record *record)
{
	struct tc_perf_bytes body = record->body;
	const uint32_t tid = tc_perf_number(&body, 8) >> 32;
	const char *comm = tc_perf_string(&body);
	struct task *task;

	if (!comm) {
		tasks->malformed++;
		return 0;
	}
	task = get_task(tasks, tid);
	if (!task)
		return tc_fail_memory(tasks->error);
	snprintf(task->comm, sizeof(task->comm), "%s", comm);
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
		task->mappings.count = 0;
	return 0;
}

static int take_fork(struct tc_perf_tasks *tasks, const struct tc_perf_record *record)
{
	struct tc_perf_bytes body = record->body;
	const uint32_t pid = tc_perf_number(&body, 4), parent_pid = tc_perf_number(&body, 4);
	const uint32_t tid = tc_perf_number(&body, 4), parent_tid = tc_perf_number(&body, 4);
	const struct task *parent = tc_map_get(&tasks->tasks, parent_tid);
	struct task *child;
	int ret = 0;

	tasks->malformed += body.overrun;
	/* perf makes up a fork for each task that was running before it, and lists its mappings. */
	if (body.overrun || record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return 0;
	child = get_task(tasks, tid);
	if (!child)
		return tc_fail_memory(tasks->error);
	if (parent)
		memmove(child->comm, parent->comm, sizeof(child->comm));
	if (pid == parent_pid)
		return 0;
	child->mappings.count = 0;
	parent = tc_map_get(&tasks->tasks, parent_pid);
	for (size_t i = 0; !ret && parent && i < parent->mappings.count; i++) {
		struct tc_trace_mapping mapping = parent->mappings.items[i];

		mapping.pid = pid;
		mapping.ns = record->time;
		ret = append_mapping(tasks, child, &mapping);
	}
	return ret;
}

int tc_perf_tasks_take(struct tc_perf_tasks *tasks, const struct tc_perf_record *record)
{
	if (tasks->tasks.count + tasks->nr_mappings > ENTRIES_MAX)
		return tc_fail(
			tasks->error, -E2BIG,
			"the recording is over the limit of %u threads and mappings; record fewer processes",
			ENTRIES_MAX);
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return take_mmap(tasks, record);
	case PERF_RECORD_COMM:
		return take_comm(tasks, record);
	case PERF_RECORD_FORK:
		return take_fork(tasks, record);
	case TC_PERF_BUILD_ID:
		return take_build_id(tasks, record->misc, record->body);
	default:
		return 0;
	}
}

const char *tc_perf_tasks_comm(const struct tc_perf_tasks *tasks, uint32_t tid)
{
	const struct task *task = tc_map_get(&tasks->tasks, tid);

	if (!tid)
		return "swapper";
	return task ? task->comm : NULL;
}

static void free_task(void *value)
{
	struct task *task = value;

	free(task->mappings.items);
	free(task);
}

void tc_perf_tasks_release(struct tc_perf_tasks *tasks)
{
	tc_map_clear(&tasks->tasks, free_task);
	tc_map_clear(&tasks->files, free);
}
