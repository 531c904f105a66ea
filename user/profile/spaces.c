// SPDX-License-Identifier: MIT
#include "profile/spaces.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool same_name(const char *mapped, const char *path)
{
	const char *name = basename(path);
	size_t length = strlen(name);

	mapped = basename(mapped);
	return !strncmp(mapped, name, length) &&
	       (!mapped[length] || !strcmp(mapped + length, " (deleted)"));
}

/* perf keeps 20 bytes of a build id, and older versions pad a shorter one with zeros. */
static bool same_build(const char *mapped, const char *own)
{
	size_t length = strnlen(own, 40);

	if (!length || strncmp(mapped, own, length) != 0)
		return false;
	mapped += length;
	return !strcmp(mapped, own + length) || !mapped[strspn(mapped, "0")];
}

static bool is_binary(struct tc_spaces *spaces, const struct tc_trace_mapping *mapping)
{
	const char *path = tc_code_path(spaces->code);

	if (same_build(mapping->build_id, tc_code_build_id(spaces->code)))
		return true;
	spaces->real_path = spaces->real_path ?: realpath(path, NULL);
	if (!same_name(mapping->path, path) && !same_name(mapping->path, spaces->real_path ?: path))
		return false;
	if (!mapping->build_id[0])
		return true;
	snprintf(spaces->other_build.hex, sizeof(spaces->other_build.hex), "%s", mapping->build_id);
	return false;
}

/* Takes what @mapping covers out of the windows. */
static int unmap(struct tc_space *space, const struct tc_trace_mapping *mapping)
{
	const uint64_t start = mapping->start, end = start + mapping->size;

	for (size_t i = space->windows.count; i--;) {
		const struct tc_window old = space->windows.items[i];
		const struct tc_window below = { old.start, start - old.start, old.bias };
		const struct tc_window above = { end, old.start + old.size - end, old.bias };

		if (old.start >= end || old.start + old.size <= start)
			continue;
		space->windows.items[i] = space->windows.items[--space->windows.count];
		if ((old.start < start && tc_array_push(&space->windows, below)) ||
		    (old.start + old.size > end && tc_array_push(&space->windows, above)))
			return -ENOMEM;
	}
	return 0;
}

static int add_window(struct tc_space *space, const struct tc_trace_mapping *mapping,
		      uint64_t linked)
{
	const struct tc_window window = { mapping->start, mapping->size, linked - mapping->start };

	return unmap(space, mapping) ?: tc_array_push(&space->windows, window);
}

int tc_spaces_map(struct tc_spaces *spaces, const struct tc_trace_mapping *mapping)
{
	struct tc_space *space = tc_map_get(&spaces->by_pid, mapping->pid);
	uint64_t linked;

	spaces->any_mapping |= mapping->pid != TC_PID_KERNEL;
	if (!is_binary(spaces, mapping) ||
	    !tc_code_place(spaces->code, mapping->offset, mapping->size, &linked))
		return space ? unmap(space, mapping) : 0;
	if (!space) {
		space = calloc(1, sizeof(*space));
		if (!space || tc_map_put(&spaces->by_pid, mapping->pid, space)) {
			free(space);
			return -ENOMEM;
		}
	}
	spaces->mapped = true;
	return add_window(space, mapping, linked) ?: add_window(&spaces->all, mapping, linked);
}

const struct tc_space *tc_spaces_find(const struct tc_spaces *spaces, uint32_t pid)
{
	static struct tc_window everything = { .size = UINT64_MAX };
	static const struct tc_space as_linked = { { &everything, 1, 1 } };

	if (!spaces->any_mapping)
		return &as_linked;
	return pid ? tc_map_get(&spaces->by_pid, pid) : &spaces->all;
}

static void free_space(void *space)
{
	free(((struct tc_space *)space)->windows.items);
	free(space);
}

void tc_spaces_release(struct tc_spaces *spaces)
{
	tc_map_clear(&spaces->by_pid, free_space);
	free(spaces->all.windows.items);
	free(spaces->real_path);
}
