// SPDX-License-Identifier: MIT
/* In the file, a chunk is its records and then the place of the chunk below it. */
#include "decode/spill.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/outfile.h"

#define FIRST_CAPACITY 256
#define CHUNK_SIZE ((size_t)256 << 10)
#define LINK_SIZE sizeof(struct tc_spill_chunk)

static int grow(struct tc_spill_file *file, struct tc_spill_stack *stack, size_t wanted,
		struct tc_error *error)
{
	size_t capacity = stack->capacity ?: FIRST_CAPACITY;
	unsigned char *data;

	if (wanted <= stack->capacity)
		return 0;
	while (capacity < wanted)
		capacity *= 2;
	data = realloc(stack->data, capacity + LINK_SIZE);
	if (!data)
		return tc_fail_memory(error);
	file->buffered += capacity - stack->capacity;
	stack->data = data;
	stack->capacity = capacity;
	return 0;
}

static int write_chunk(struct tc_spill_file *file, struct tc_spill_stack *stack,
		       struct tc_error *error)
{
	size_t size = stack->used + LINK_SIZE;

	if (!stack->used)
		return 0;
	if (!file->is_open) {
		file->fd = tc_tempfile_open(error);
		if (file->fd < 0)
			return file->fd;
		file->is_open = true;
	}
	memcpy(stack->data + stack->used, &stack->below, LINK_SIZE);
	for (size_t done = 0; done < size;) {
		ssize_t count = pwrite(file->fd, stack->data + done, size - done,
				       (off_t)(file->size + done));

		if (count < 0)
			return tc_fail_errno(
				error, "cannot write a temporary file (TMPDIR chooses its place)");
		done += (size_t)count;
	}
	stack->below = (struct tc_spill_chunk){ file->size, stack->used };
	stack->used = 0;
	file->size += size;
	return 0;
}

int tc_spill_reserve(struct tc_spill_file *file, struct tc_spill_stack *stack, size_t size,
		     struct tc_error *error)
{
	int ret = stack->used + size > CHUNK_SIZE ? write_chunk(file, stack, error) : 0;

	return ret ?: grow(file, stack, stack->used + size, error);
}

int tc_spill_evict(struct tc_spill_file *file, struct tc_spill_stack *stack, struct tc_error *error)
{
	int ret = write_chunk(file, stack, error);
	struct tc_spill_chunk below = stack->below;

	if (ret)
		return ret;
	tc_spill_release(file, stack);
	stack->below = below;
	return 0;
}

int tc_spill_refill(struct tc_spill_file *file, struct tc_spill_stack *stack,
		    struct tc_error *error)
{
	struct tc_spill_chunk chunk = stack->below;
	ssize_t count;
	int ret;

	if (!chunk.size)
		return 0;
	ret = grow(file, stack, chunk.size, error);
	if (ret)
		return ret;
	count = pread(file->fd, stack->data, chunk.size + LINK_SIZE, (off_t)chunk.offset);
	if (count < 0)
		return tc_fail_errno(error, "cannot read back a temporary file");
	if ((size_t)count != chunk.size + LINK_SIZE)
		return tc_fail(error, -EIO, "a temporary file was cut short; try another TMPDIR");
	memcpy(&stack->below, stack->data + chunk.size, LINK_SIZE);
	stack->used = chunk.size;
	return 1;
}

void tc_spill_release(struct tc_spill_file *file, struct tc_spill_stack *stack)
{
	file->buffered -= stack->capacity;
	free(stack->data);
	*stack = (struct tc_spill_stack){ 0 };
}

void tc_spill_close(struct tc_spill_file *file)
{
	if (file->is_open)
		close(file->fd);
	*file = (struct tc_spill_file){ 0 };
}
