// SPDX-License-Identifier: MIT
#include "import/namer.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/map.h"
#include "base/order.h"
#include "decode/records.h"
#include "import/kernel_places.h"
#include "symbols/binary.h"
#include "trace/format.h"

/* Where mappings overlap, each tries the same addresses. After so many, they stay unnamed. */
#define TRIES_MAX (4 * (size_t)TC_NAMES_MAX)

struct process {
	struct tc_map seen;
	TC_ARRAY(uint64_t) addresses;
};

struct file {
	const struct tc_trace_mapping *mapping; /* one of those that show it */
	struct tc_map seen;			/* offsets */
	TC_ARRAY(struct tc_trace_place) places;
};

struct tc_namer {
	struct tc_trace_writer *writer;
	TC_ARRAY(struct tc_trace_mapping) mappings; /* each path's block holds the build id too */
	size_t paths_size;
	struct tc_map processes; /* by pid */
	struct process kernel;
	struct tc_map files; /* by key */
	/* Past TC_NAMES_MAX of either, addresses stay unnamed rather than cost the trace. */
	size_t nr_addresses, nr_places;
	size_t nr_tries;
};

static void *get_or_add(struct tc_map *map, uint64_t key, size_t size)
{
	void *value = tc_map_get(map, key);

	if (value)
		return value;
	value = calloc(1, size);
	if (value && tc_map_put(map, key, value)) {
		free(value);
		return NULL;
	}
	return value;
}

static int note_address(struct tc_namer *namer, uint32_t pid, uint64_t address)
{
	struct process *process = tc_address_is_kernel(address) ?
					  &namer->kernel :
					  get_or_add(&namer->processes, pid, sizeof(*process));

	if (!process)
		return -ENOMEM;
	if (tc_map_get(&process->seen, address) || namer->nr_addresses == TC_NAMES_MAX)
		return 0;
	namer->nr_addresses++;
	return tc_map_put(&process->seen, address, process) ?:
		       tc_array_push(&process->addresses, address);
}

static int note_snapshot(struct tc_namer *namer, uint32_t pid, const __u64 *record)
{
	struct tc_branches branches;
	int ret = 0;

	tc_record_branches(record, &branches);
	for (uint32_t i = 0; !ret && i < branches.nr_entries; i++)
		ret = note_address(namer, pid, branches.entries[i].from) ?:
			      note_address(namer, pid, branches.entries[i].to);
	for (uint32_t i = 0; !ret && i < branches.nr_frames; i++)
		ret = note_address(namer, pid, branches.frames[i]);
	return ret;
}

static int watch_block(void *context, uint32_t pid, const struct tracecore_block *block)
{
	const __u64 *record = (const __u64 *)block + TRACECORE_HEADER_WORDS;
	const __u64 *end = (const __u64 *)block + tracecore_state_words(block->state);
	const bool per_cpu = !pid;
	size_t length;
	int ret = 0;

	for (; !ret && record < end && (length = tc_record_length(record, end)); record += length) {
		if (per_cpu && tc_record_is(*record, TRACECORE_TASK)) {
			struct tracecore_task task;

			tc_record_read(record, &task);
			pid = task.pid;
		} else if (tc_record_is(*record, TRACECORE_BRANCHES)) {
			ret = note_snapshot(context, pid, record);
		}
	}
	return ret;
}

int tc_namer_open(struct tc_namer **result, struct tc_trace_writer *writer, struct tc_error *error)
{
	*result = calloc(1, sizeof(**result));
	if (!*result)
		return tc_fail_memory(error);
	(*result)->writer = writer;
	tc_trace_writer_watch(writer, watch_block, *result);
	return 0;
}

int tc_namer_add_mapping(struct tc_namer *namer, const struct tc_trace_mapping *mapping,
			 struct tc_error *error)
{
	struct tc_trace_mapping copy = *mapping;
	char *text;

	namer->paths_size += strlen(mapping->path) + strlen(mapping->build_id ?: "");
	if (namer->mappings.count == TC_MAPPINGS_MAX || namer->paths_size > TC_NAMES_SIZE_MAX)
		return tc_fail(
			error, -E2BIG,
			"the trace is over the limit of %u mappings, or %u MiB of their paths",
			TC_MAPPINGS_MAX, TC_NAMES_SIZE_MAX >> 20);
	if (asprintf(&text, "%s%c%s", mapping->path, '\0', mapping->build_id ?: "") < 0)
		return tc_fail_memory(error);
	copy.path = text;
	copy.build_id = text + strlen(text) + 1;
	if (tc_array_push(&namer->mappings, copy)) {
		free(text);
		return tc_fail_memory(error);
	}
	return 0;
}

int tc_namer_each_pid(struct tc_namer *namer, int (*visit)(uint32_t pid, void *context),
		      void *context)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < namer->processes.capacity; i++)
		if (namer->processes.entries[i].value)
			ret = visit((uint32_t)namer->processes.entries[i].key, context);
	return ret;
}

static int compare_addresses(const void *a, const void *b)
{
	const uint64_t *left = a, *right = b;

	return TC_ORDER(*left, *right);
}

static void sort_addresses(struct process *process)
{
	if (process && process->addresses.count)
		qsort(process->addresses.items, process->addresses.count, sizeof(uint64_t),
		      compare_addresses);
}

/* Times are ignored: an address gets a place in each file that its process ever had there. */
static int find_places(struct tc_namer *namer, const struct tc_trace_mapping *mapping)
{
	const struct process *process = tc_map_get(&namer->processes, mapping->pid);
	struct tc_trace_place place = { .key = tc_mapping_key(mapping) };
	const uint64_t *addresses;
	struct file *file;

	if (!process)
		return 0;
	file = get_or_add(&namer->files, place.key, sizeof(*file));
	if (!file)
		return -ENOMEM;
	file->mapping = mapping;
	addresses = process->addresses.items;
	for (size_t i = tc_address_index(addresses, process->addresses.count, mapping->start);
	     i < process->addresses.count && addresses[i] - mapping->start < mapping->size; i++) {
		if (namer->nr_tries++ >= TRIES_MAX)
			break;
		place.offset = addresses[i] - mapping->start + mapping->offset;
		if (tc_map_get(&file->seen, place.offset) || namer->nr_places == TC_NAMES_MAX)
			continue;
		namer->nr_places++;
		if (tc_map_put(&file->seen, place.offset, file) ||
		    tc_array_push(&file->places, place))
			return -ENOMEM;
	}
	return 0;
}

struct tc_binary *tc_namer_open_mapped(const struct tc_trace_mapping *mapping, const char *root)
{
	const bool below = root && !strncmp(mapping->path, root, strlen(root));
	const char *path = mapping->path + (below ? strlen(root) : 0);
	struct tc_binary *binary = NULL;
	struct tc_error ignored;
	struct stat status;
	int fd;

	/* Merely opening a mapped device may have effects. */
	if (stat(mapping->path, &status) || !S_ISREG(status.st_mode))
		return NULL;
	fd = open(mapping->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	if (!tc_binary_open(&binary, fd, below ? root : NULL, path, &ignored) &&
	    *mapping->build_id && strcmp(mapping->build_id, tc_binary_build_id(binary)) != 0) {
		tc_binary_close(binary);
		binary = NULL;
	}
	close(fd);
	return binary;
}

void tc_namer_name_place(struct tc_binary *binary, struct tc_trace_place *place)
{
	if (!place->address)
		place->address = tc_binary_code_address(binary, place->offset);
	if (!place->address)
		return;
	place->function = tc_binary_function_name(binary, place->address);
	place->within = (uint32_t)tc_binary_function_offset(binary, place->address);
	place->source = tc_binary_instruction_line(binary, place->address, &place->line);
}

static int write_file(struct tc_namer *namer, struct file *file, struct tc_error *error)
{
	struct tc_binary *binary = file->places.count ? tc_namer_open_mapped(file->mapping, NULL) :
							NULL;
	int ret;

	for (size_t i = 0; binary && i < file->places.count; i++)
		tc_namer_name_place(binary, &file->places.items[i]);
	ret = tc_trace_write_places(namer->writer, file->places.items, file->places.count, error);
	tc_binary_close(binary);
	return ret;
}

int tc_namer_finish(struct tc_namer *namer, const char *kallsyms, struct tc_error *error)
{
	int ret = tc_trace_write_mappings(namer->writer, namer->mappings.items,
					  namer->mappings.count, error);

	sort_addresses(&namer->kernel);
	for (size_t i = 0; i < namer->processes.capacity; i++)
		sort_addresses(namer->processes.entries[i].value);
	namer->nr_places = namer->kernel.addresses.count;
	if (!ret && kallsyms && namer->nr_places)
		ret = tc_kernel_places_write(namer->writer, kallsyms, namer->kernel.addresses.items,
					     namer->kernel.addresses.count, error);
	for (size_t i = 0; !ret && i < namer->mappings.count; i++)
		if (find_places(namer, &namer->mappings.items[i]))
			ret = tc_fail_memory(error);
	for (size_t i = 0; !ret && i < namer->files.capacity; i++)
		if (namer->files.entries[i].value)
			ret = write_file(namer, namer->files.entries[i].value, error);
	return ret;
}

static void release_process(struct process *process)
{
	tc_map_clear(&process->seen, NULL);
	free(process->addresses.items);
}

static void free_process(void *process)
{
	release_process(process);
	free(process);
}

static void free_file(void *value)
{
	struct file *file = value;

	tc_map_clear(&file->seen, NULL);
	free(file->places.items);
	free(file);
}

void tc_namer_close(struct tc_namer *namer)
{
	if (!namer)
		return;
	tc_trace_writer_watch(namer->writer, NULL, NULL);
	for (size_t i = 0; i < namer->mappings.count; i++)
		free((char *)namer->mappings.items[i].path);
	free(namer->mappings.items);
	tc_map_clear(&namer->processes, free_process);
	tc_map_clear(&namer->files, free_file);
	release_process(&namer->kernel);
	free(namer);
}
