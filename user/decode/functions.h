/* SPDX-License-Identifier: MIT */
/* From the ids in records to functions, which are made when they are first needed. */
#ifndef TC_DECODE_FUNCTIONS_H
#define TC_DECODE_FUNCTIONS_H

#include "base/array.h"
#include "base/map.h"
#include "decode/decode.h"

struct htab;

/* Starts zeroed, but for the trace. */
struct tc_functions {
	const struct tc_trace *trace;
	TC_ARRAY(struct tc_function *) all;
	struct htab *by_name;
	struct tc_map images;
	struct tc_map muted; /* from an image and an id to a struct tc_trace_muted */
};

struct tc_tally;

struct tc_image_entry {
	const struct tc_function *function;
	struct tc_tally *tally; /* of the stack that last called it, or NULL */
};

/* One space of ids. */
struct tc_image {
	struct tc_functions *functions;
	uint32_t number;
	bool kernel_side;
	uint32_t nr_dense;
	struct tc_map sparse; /* the ids from nr_dense up */
	struct tc_image_entry dense[];
};

static inline bool tc_functions_are_full(const struct tc_functions *functions)
{
	return functions->all.count == TC_DECODE_FUNCTIONS_MAX;
}

/* Those that return a pointer return NULL when memory, or the room for functions, runs out. */
struct tc_image *tc_functions_image(struct tc_functions *functions,
				    const struct tc_trace_ring *ring);
void tc_functions_release(struct tc_functions *functions);

/* Had the capture muted the function by the time @tsc? */
bool tc_image_was_muted(const struct tc_image *image, uint32_t id, uint64_t tsc);

const struct tc_function *tc_image_resolve(struct tc_image *image, uint32_t id);

static inline const struct tc_function *tc_image_function(struct tc_image *image, uint32_t id)
{
	if (__builtin_expect(id < image->nr_dense && image->dense[id].function, 1))
		return image->dense[id].function;
	return tc_image_resolve(image, id);
}

#endif /* TC_DECODE_FUNCTIONS_H */
