// SPDX-License-Identifier: MIT
#include "profile/contexts.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "profile/unwind.h"

/* A line in a context, from which calls are made. */
struct site {
	struct tc_context *context; /* NULL if some frame has no line information */
	uint32_t offset, discriminator;
};

struct builder {
	struct tc_contexts *contexts;
	struct tc_code *code;
	struct tc_context *root;
	bool folds;
	TC_ARRAY(struct tc_code_frame) path; /* scratch, for folding */
};

static hashval_t hash_context(const void *item)
{
	const struct tc_context *context = item;
	const uint64_t key[] = { (uintptr_t)context->caller, (uintptr_t)context->function,
				 (uint64_t)context->offset << 32 | context->discriminator };

	return (hashval_t)XXH3_64bits(key, sizeof(key));
}

static int same_context(const void *left, const void *right)
{
	const struct tc_context *a = left, *b = right;

	return a->caller == b->caller && a->function == b->function && a->offset == b->offset &&
	       a->discriminator == b->discriminator;
}

struct tc_context *tc_context_callee(struct tc_contexts *contexts, struct tc_context *caller,
				     uint32_t offset, uint32_t discriminator, const char *function)
{
	const struct tc_context key = { .caller = caller,
					.offset = offset,
					.discriminator = discriminator,
					.function = function };
	void **slot = htab_find_slot(contexts->index, &key, INSERT);
	struct tc_context *context;

	if (!slot || *slot)
		return slot ? *slot : NULL;
	context = malloc(sizeof(*context));
	if (!context || tc_array_push(&contexts->all, context)) {
		free(context);
		return NULL;
	}
	*context = key;
	*slot = context;
	return context;
}

/* Moves @site down through @frames. Returns 0 or -ENOMEM. */
static int descend(struct builder *builder, struct site *site, const struct tc_code_frame *frames,
		   size_t depth)
{
	if (!depth)
		site->context = NULL;
	for (size_t i = 0; i < depth && site->context; i++) {
		site->context = tc_context_callee(builder->contexts, site->context, site->offset,
						  site->discriminator, frames[i].function);
		if (!site->context)
			return -ENOMEM;
		site->offset = frames[i].offset;
		site->discriminator = frames[i].discriminator;
	}
	return 0;
}

static bool same_calls(const struct tc_code_frame *a, const struct tc_code_frame *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a[i].function != b[i].function || a[i].offset != b[i].offset ||
		    a[i].encoded != b[i].encoded)
			return false;
	return true;
}

/* Keeps one of each run of calls that repeats at once, shortest first. Returns the new count. */
static size_t drop_repeats(struct tc_code_frame *calls, size_t count)
{
	for (size_t run = 1; run <= count / 2; run++) {
		size_t kept = 0;

		for (size_t i = 0; i < count; i++) {
			calls[kept++] = calls[i];
			if (kept >= 2 * run &&
			    same_calls(&calls[kept - 2 * run], &calls[kept - run], run))
				kept -= run;
		}
		count = kept;
	}
	return count;
}

/* Returns @context without its recursion, or NULL when out of memory. */
static struct tc_context *fold(struct builder *builder, const struct tc_context *context)
{
	struct site site = { .context = builder->root };
	struct tc_code_frame *path;
	size_t calls = 0;

	for (const struct tc_context *at = context; at->caller != builder->root; at = at->caller)
		calls++;
	if (tc_array_reserve(&builder->path, calls + 1))
		return NULL;
	path = builder->path.items + calls;
	for (const struct tc_context *at = context; at->caller != builder->root; at = at->caller)
		*--path = (struct tc_code_frame){ .function = at->caller->function,
						  .offset = at->offset,
						  .discriminator = at->discriminator,
						  .encoded = at->discriminator };
	calls = drop_repeats(path, calls);
	path[calls] = (struct tc_code_frame){ .function = context->function };
	return descend(builder, &site, path, calls + 1) ? NULL : site.context;
}

/* The counters for the instruction at @address when called from @site; NULL when out of memory. */
static struct tc_counters *counters_at(struct builder *builder, struct site site, uint64_t address)
{
	struct tc_context *context = builder->root;

	if (address != TC_EXTERNAL) {
		const struct tc_location *location = tc_code_location(builder->code, address);

		if (descend(builder, &site, location->frames, location->depth))
			return NULL;
		if (site.context) {
			context = builder->folds ? fold(builder, site.context) : site.context;
			if (!context)
				return NULL;
			context->inlined |= location->depth > 1;
		}
	}
	context->counted = true;
	return &context->counters;
}

static bool same_inlining(struct tc_code *code, uint64_t first, uint64_t second)
{
	const struct tc_location *a = tc_code_location(code, first);
	const struct tc_location *b = tc_code_location(code, second);

	return a->depth && a->depth == b->depth && same_calls(a->frames, b->frames, a->depth - 1);
}

/* Cuts @range wherever it enters or leaves an inlined call. */
static int place_range(struct builder *builder, struct site site, const struct tc_pair *range)
{
	uint64_t first = range->from, last = first;

	for (;;) {
		uint64_t next = last < range->to ? tc_code_next(builder->code, last) : 0;

		if (!next || !same_inlining(builder->code, last, next)) {
			struct tc_counters *counters = counters_at(builder, site, first);

			if (!counters || tc_pairs_add(&counters->ranges, first, last, range->count))
				return -ENOMEM;
			if (!next)
				return 0;
			first = next;
		}
		last = next;
	}
}

static int place_counters(struct builder *builder, struct site site, struct tc_counters *from)
{
	tc_pairs_sort(&from->ranges);
	tc_pairs_sort(&from->branches);
	for (size_t i = 0; i < from->ranges.count; i++)
		if (place_range(builder, site, &from->ranges.items[i]))
			return -ENOMEM;
	for (size_t i = 0; i < from->branches.count; i++) {
		const struct tc_pair *branch = &from->branches.items[i];
		struct tc_counters *to = counters_at(builder, site, branch->from);

		if (!to || tc_pairs_add(&to->branches, branch->from, branch->to, branch->count))
			return -ENOMEM;
	}
	return 0;
}

static int place_stacks(struct builder *builder, const tc_call_stacks *stacks)
{
	struct site *sites = calloc(stacks->count, sizeof(*sites));
	int result = sites ? 0 : -ENOMEM;

	for (size_t i = 0; i < stacks->count && !result; i++) {
		struct tc_call_stack *stack = stacks->items[i];

		/* The compiler sees no further than a call from other code. */
		if (!stack->outer || stack->call == TC_EXTERNAL) {
			sites[i].context = builder->root;
		} else if (stack->call) {
			const struct tc_location *at = tc_code_location(builder->code, stack->call);

			sites[i] = sites[stack->outer->index];
			result = descend(builder, &sites[i], at->frames, at->depth);
		}
		result = result ?: place_counters(builder, sites[i], &stack->counters);
		tc_counters_release(&stack->counters);
		stack->counters = (struct tc_counters){ 0 };
	}
	free(sites);
	return result;
}

int tc_contexts_read(struct tc_contexts *contexts, struct tc_profile_job *job,
		     struct tc_error *error)
{
	struct builder builder = { .contexts = contexts,
				   .code = job->code,
				   .folds = !job->keeps_recursion };
	tc_call_stacks stacks = { 0 };
	int result;

	contexts->index = htab_create_alloc(256, hash_context, same_context, NULL, calloc, free);
	builder.root = contexts->index ? tc_context_callee(contexts, NULL, 0, 0, "") : NULL;
	if (!builder.root)
		return tc_fail_memory(error);
	result = tc_code_need_lines(job->code, error) ?: tc_unwind(job, &stacks, error);
	if (!result && place_stacks(&builder, &stacks))
		result = tc_fail_memory(error);
	tc_call_stacks_release(&stacks);
	free(builder.path.items);
	for (size_t i = 0; i < contexts->all.count; i++) {
		tc_pairs_sort(&contexts->all.items[i]->counters.ranges);
		tc_pairs_sort(&contexts->all.items[i]->counters.branches);
	}
	return result;
}

#define JOINT_SIZE sizeof(":4294967295.4294967295 @ ")

/* What stands between the names of @context's caller and its function. Returns its length. */
static size_t format_joint(char joint[static JOINT_SIZE], const struct tc_context *context)
{
	if (!context->caller || !context->caller->caller)
		return 0;
	if (context->discriminator)
		return snprintf(joint, JOINT_SIZE, ":%u.%u @ ", context->offset,
				context->discriminator);
	return snprintf(joint, JOINT_SIZE, ":%u @ ", context->offset);
}

int tc_context_name(struct tc_context *context)
{
	const struct tc_context *known = context, *at;
	char joint[JOINT_SIZE], *end;
	size_t length = 0;

	do {
		length += format_joint(joint, known) + strlen(known->function);
		known = known->caller;
	} while (known && !known->name);
	end = calloc(1, (known ? strlen(known->name) : 0) + length + 1);
	if (!end)
		return -ENOMEM;
	context->name = end;
	end = stpcpy(end, known ? known->name : "") + length;
	for (at = context; at != known; at = at->caller) {
		length = strlen(at->function);
		end = memcpy(end - length, at->function, length);
		length = format_joint(joint, at);
		end = memcpy(end - length, joint, length);
	}
	return 0;
}

void tc_contexts_release(struct tc_contexts *contexts)
{
	for (size_t i = 0; i < contexts->all.count; i++) {
		struct tc_context *context = contexts->all.items[i];

		tc_counters_release(&context->counters);
		tc_record_release(&context->record);
		free(context->name);
		free(context);
	}
	free(contexts->all.items);
	if (contexts->index)
		htab_delete(contexts->index);
}
