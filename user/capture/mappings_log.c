// SPDX-License-Identifier: MIT
#include "capture/mappings_log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/order.h"
#include "capture/proc.h"

/* Forks in a row, with no exec between, that a mapping is followed through. */
#define GENERATIONS_MAX 256
#define RUNNING UINT64_MAX

/* Without a path, it begins an address space: a copy of @parent's, or an empty one. */
struct event {
	struct tc_trace_mapping mapping; /* its strings are one allocation */
	uint32_t parent;
};

struct process {
	uint64_t begin_ns, exit_ns;
	TC_ARRAY(struct event) events;
};

static void free_process(void *value)
{
	struct process *process = value;

	for (size_t i = 0; i < process->events.count; i++)
		free((char *)process->events.items[i].mapping.path);
	free(process->events.items);
	free(process);
}

/* Among running processes, the largest goes first. */
static int by_worth(const void *a, const void *b)
{
	const struct process *x = ((const struct tc_map_entry *)a)->value;
	const struct process *y = ((const struct tc_map_entry *)b)->value;
	uint64_t x_end, y_end;

	if (!x || !y)
		return !x - !y;
	x_end = x->exit_ns > x->begin_ns ? x->exit_ns : RUNNING - x->events.count;
	y_end = y->exit_ns > y->begin_ns ? y->exit_ns : RUNNING - y->events.count;
	return TC_ORDER(x_end, y_end);
}

static void forget_half(struct tc_mappings_log *log)
{
	const struct tc_map old = log->processes;

	log->processes = (struct tc_map){ 0 };
	qsort(old.entries, old.capacity, sizeof(*old.entries), by_worth);
	for (size_t i = 0; i < old.count; i++) {
		struct process *process = old.entries[i].value;

		if (log->nr_events > TC_MAPPINGS_LOG_MAX / 2 ||
		    tc_map_put(&log->processes, old.entries[i].key, process)) {
			log->nr_events -= process->events.count;
			free_process(process);
		}
	}
	free(old.entries);
}

static int add(struct tc_mappings_log *log, const struct event *event)
{
	struct process *process;

	if (log->nr_events >= TC_MAPPINGS_LOG_MAX)
		forget_half(log);
	process = tc_map_get(&log->processes, event->mapping.pid);
	if (!process) {
		process = calloc(1, sizeof(*process));
		if (!process || tc_map_put(&log->processes, event->mapping.pid, process)) {
			free(process);
			return -ENOMEM;
		}
	}
	if (tc_array_push(&process->events, *event))
		return -ENOMEM;
	if (!event->mapping.path && event->mapping.ns > process->begin_ns)
		process->begin_ns = event->mapping.ns;
	log->nr_events++;
	return 0;
}

int tc_mappings_log_map(struct tc_mappings_log *log, const struct tc_trace_mapping *mapping)
{
	struct event event = { .mapping = *mapping };
	char *strings;
	int result;

	if (asprintf(&strings, "%s%c%s", mapping->path, '\0', mapping->build_id) < 0)
		return -ENOMEM;
	event.mapping.path = strings;
	event.mapping.build_id = strings + strlen(strings) + 1;
	result = add(log, &event);
	if (result)
		free(strings);
	return result;
}

int tc_mappings_log_fork(struct tc_mappings_log *log, uint32_t pid, uint32_t parent, uint64_t ns)
{
	return add(log, &(struct event){ .mapping = { .pid = pid, .ns = ns }, .parent = parent });
}

int tc_mappings_log_exec(struct tc_mappings_log *log, uint32_t pid, uint64_t ns)
{
	return tc_mappings_log_fork(log, pid, 0, ns);
}

void tc_mappings_log_exit(struct tc_mappings_log *log, uint32_t pid, uint64_t ns)
{
	struct process *process = tc_map_get(&log->processes, pid);

	if (process && ns > process->exit_ns)
		process->exit_ns = ns;
}

/* The last fork or exec of @process before @ns, or NULL. */
static const struct event *origin_before(const struct process *process, uint64_t ns)
{
	const struct event *origin = NULL;

	for (size_t i = 0; i < process->events.count; i++) {
		const struct event *event = &process->events.items[i];

		if (!event->mapping.path && event->mapping.ns < ns &&
		    (!origin || event->mapping.ns > origin->mapping.ns))
			origin = event;
	}
	return origin;
}

/* They keep their own times, which say which of two that overlap is the later. */
static int each_inherited(const struct tc_mappings_log *log, const struct event *fork,
			  tc_mapping_visitor *visit, void *context)
{
	const uint32_t heir = fork->mapping.pid;
	int result = 0;

	for (int depth = 0; fork && fork->parent && depth < GENERATIONS_MAX && !result; depth++) {
		const struct process *parent = tc_map_get(&log->processes, fork->parent);
		const uint64_t until = fork->mapping.ns;

		if (!parent)
			break;
		fork = origin_before(parent, until);
		for (size_t i = 0; !result && i < parent->events.count; i++) {
			struct tc_trace_mapping mapping = parent->events.items[i].mapping;

			mapping.pid = heir;
			if (mapping.path && mapping.ns < until &&
			    (!fork || mapping.ns >= fork->mapping.ns))
				result = visit(context, &mapping);
		}
	}
	return result;
}

int tc_mappings_log_each(const struct tc_mappings_log *log, uint32_t pid, tc_mapping_visitor *visit,
			 void *context)
{
	const struct process *process = tc_map_get(&log->processes, pid);
	int result = 0;

	for (size_t i = 0; process && !result && i < process->events.count; i++) {
		const struct event *event = &process->events.items[i];

		result = event->mapping.path ? visit(context, &event->mapping) :
					       each_inherited(log, event, visit, context);
	}
	return result;
}

void tc_mappings_log_free(struct tc_mappings_log *log)
{
	tc_map_clear(&log->processes, free_process);
	log->nr_events = 0;
}

int tc_mappings_of_process(uint32_t pid, tc_mapping_visitor *visit, void *context)
{
	FILE *maps = tc_proc_fopen((pid_t)pid, "maps");
	struct tc_mapping line;
	int result = 0;

	if (!maps)
		return 0;
	while (!result && tc_proc_next_mapping(maps, &line)) {
		const struct tc_trace_mapping mapping = { .pid = pid,
							  .start = line.start,
							  .size = line.end - line.start,
							  .offset = line.offset,
							  .path = line.path,
							  .build_id = "" };

		if (line.executable && (line.path[0] == '/' || line.path[0] == '['))
			result = visit(context, &mapping);
	}
	fclose(maps);
	return result;
}
