/* SPDX-License-Identifier: MIT */
/* Stacks of byte records that keep their tops in memory and the rest in a temporary file. */
#ifndef TC_DECODE_SPILL_H
#define TC_DECODE_SPILL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Shared by any number of stacks. It starts zeroed, and is created when first needed. */
struct tc_spill_file {
	int fd;
	bool is_open;
	uint64_t size;
	size_t buffered; /* the memory that its stacks hold */
};

struct tc_spill_chunk {
	uint64_t offset, size;
};

/* Starts zeroed. Callers write and read records at data + used; none straddles two chunks. */
struct tc_spill_stack {
	unsigned char *data;
	size_t used, capacity;
	struct tc_spill_chunk below; /* of size 0 if there is none */
};

/* Makes room for @size more bytes. */
int tc_spill_reserve(struct tc_spill_file *file, struct tc_spill_stack *stack, size_t size,
		     struct tc_error *error);
/* Moves all of a stack to the file, and frees its memory. */
int tc_spill_evict(struct tc_spill_file *file, struct tc_spill_stack *stack,
		   struct tc_error *error);
/* For when used is 0. Returns 1 after loading the chunk below, or 0 if the stack is empty. */
int tc_spill_refill(struct tc_spill_file *file, struct tc_spill_stack *stack,
		    struct tc_error *error);
/* Empties a stack. */
void tc_spill_release(struct tc_spill_file *file, struct tc_spill_stack *stack);
void tc_spill_close(struct tc_spill_file *file);

#endif /* TC_DECODE_SPILL_H */
