// SPDX-License-Identifier: MIT
#include "decode/functions.h"

#include <libiberty/hashtab.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An image's flat table reaches its last named id, unless its names are thinner than this. */
#define DENSE_IDS_PER_NAME 64
#define DENSE_IDS_MIN 256

struct named_function {
	struct tc_function function;
	char made_up_name[];
};

static hashval_t hash_function(const void *entry)
{
	const struct tc_function *function = entry;

	return htab_hash_string(function->name) + function->layer;
}

static int same_function(const void *left, const void *right)
{
	const struct tc_function *a = left, *b = right;

	return a->layer == b->layer && !strcmp(a->name, b->name);
}

/* A name that is not the trace's own is @transient, and gets copied. */
static const struct tc_function *intern(struct tc_functions *functions,
					const struct tc_function *wanted, bool transient)
{
	const size_t name_size = transient ? strlen(wanted->name) + 1 : 0;
	struct named_function *made;
	void **slot;

	if (!functions->by_name)
		functions->by_name = htab_create_alloc(64, hash_function, same_function, NULL,
						       calloc, free);
	if (!functions->by_name || tc_array_reserve(&functions->all, functions->all.count + 1))
		return NULL;
	slot = htab_find_slot(functions->by_name, wanted,
			      tc_functions_are_full(functions) ? NO_INSERT : INSERT);
	if (!slot || *slot)
		return slot ? *slot : NULL;

	made = malloc(sizeof(*made) + name_size);
	if (!made)
		return NULL;
	made->function = *wanted;
	made->function.index = (uint32_t)functions->all.count;
	if (transient)
		made->function.name = memcpy(made->made_up_name, wanted->name, name_size);
	functions->all.items[functions->all.count++] = &made->function;
	*slot = &made->function;
	return &made->function;
}

static const struct tc_function *make_up(const struct tc_image *image, uint32_t id)
{
	static const struct id_range {
		uint32_t first;
		enum tc_layer layer;
		const char *prefix;
	} kernel_ranges[] = {
		{ TRACECORE_ID_FUNCTION, TC_LAYER_KERNEL, "function_" },
		{ TRACECORE_ID_IRQ, TC_LAYER_IRQ, "irq_" },
		{ TRACECORE_ID_VECTOR, TC_LAYER_IRQ, "vector_" },
		{ TRACECORE_ID_SOFTIRQ, TC_LAYER_IRQ, "softirq_" },
		{ TRACECORE_ID_SYSCALL_IA32, TC_LAYER_SYSCALL, "ia32_syscall_" },
		{ TRACECORE_ID_SYSCALL, TC_LAYER_SYSCALL, "syscall_" },
	}, user_range = { 0, TC_LAYER_USER, "#" };
	const struct id_range *range = image->kernel_side ? kernel_ranges : &user_range;
	char name[32];

	while (id < range->first)
		range++;
	snprintf(name, sizeof(name), "%s%u", range->prefix, id - range->first);
	return intern(image->functions,
		      &(struct tc_function){ .layer = range->layer, .name = name }, true);
}

const struct tc_function *tc_image_resolve(struct tc_image *image, uint32_t id)
{
	const struct tc_function *function = tc_map_get(&image->sparse, id);
	const struct tc_trace_name *name;

	if (function)
		return function;
	name = tc_trace_name(image->functions->trace, image->number, id);
	if (name) {
		const struct tc_function wanted = {
			.layer = name->layer,
			.name = name->name,
			.file = name->file,
			.line = name->line,
		};

		function = intern(image->functions, &wanted, false);
	} else {
		function = make_up(image, id);
	}

	if (id < image->nr_dense)
		image->dense[id].function = function;
	else if (function && tc_map_put(&image->sparse, id, (void *)function))
		return NULL;
	return function;
}

static uint32_t count_dense_ids(const struct tc_trace *trace, uint32_t image, bool kernel_side)
{
	const size_t least = DENSE_IDS_MIN + (kernel_side ? TRACECORE_ID_FUNCTION : 0);
	size_t count;
	const struct tc_trace_name *names = tc_trace_names(trace, image, &count);
	const size_t most = least + count * DENSE_IDS_PER_NAME;

	if (!count || names[count - 1].id < least)
		return (uint32_t)least;
	return (uint32_t)(names[count - 1].id < most ? names[count - 1].id + 1ull : most);
}

static uint64_t muted_key(uint32_t image, uint32_t id)
{
	return (uint64_t)image << 32 | id;
}

static int index_muted(struct tc_functions *functions)
{
	size_t count;
	const struct tc_trace_muted *muted = tc_trace_muted(functions->trace, &count);

	for (size_t i = 0; i < count; i++)
		if (tc_map_put(&functions->muted, muted_key(muted[i].image, muted[i].id),
			       (void *)&muted[i]))
			return -ENOMEM;
	return 0;
}

bool tc_image_was_muted(const struct tc_image *image, uint32_t id, uint64_t tsc)
{
	const struct tc_trace_muted *muted = tc_map_get(&image->functions->muted,
							muted_key(image->number, id));

	return muted && muted->tsc <= tsc;
}

struct tc_image *tc_functions_image(struct tc_functions *functions,
				    const struct tc_trace_ring *ring)
{
	const bool kernel_side = ring->kind == TC_RING_CPU && ring->image == TC_IMAGE_KERNEL;
	const uint64_t key = (uint64_t)ring->image << 1 | kernel_side;
	struct tc_image *image = tc_map_get(&functions->images, key);
	uint32_t nr_dense;

	if (image)
		return image;
	if (!functions->images.count && index_muted(functions))
		return NULL;
	nr_dense = count_dense_ids(functions->trace, ring->image, kernel_side);
	image = calloc(1, sizeof(*image) + nr_dense * sizeof(image->dense[0]));
	if (!image || tc_map_put(&functions->images, key, image)) {
		free(image);
		return NULL;
	}
	image->functions = functions;
	image->number = ring->image;
	image->kernel_side = kernel_side;
	image->nr_dense = nr_dense;
	return image;
}

static void free_image(void *value)
{
	struct tc_image *image = value;

	tc_map_clear(&image->sparse, NULL);
	free(image);
}

void tc_functions_release(struct tc_functions *functions)
{
	tc_map_clear(&functions->images, free_image);
	tc_map_clear(&functions->muted, NULL);
	if (functions->by_name)
		htab_delete(functions->by_name);
	for (size_t i = 0; i < functions->all.count; i++)
		free(functions->all.items[i]);
	free(functions->all.items);
}
