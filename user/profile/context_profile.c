// SPDX-License-Identifier: MIT
/* LLVM's context-sensitive sample profile, and the counters that it is made from. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "profile/contexts.h"

static const struct tc_code_frame *innermost(struct tc_code *code, uint64_t address)
{
	const struct tc_location *location = tc_code_location(code, address);

	return &location->frames[location->depth - 1];
}

/* Ranges overlap, so each instruction's count is summed before it is held against its line's. */
static int add_lines(struct tc_code *code, struct tc_context *context)
{
	const struct tc_pairs *ranges = &context->counters.ranges;
	struct tc_pairs instructions = { 0 };
	int result = 0;

	for (size_t i = 0; i < ranges->count; i++) {
		const struct tc_pair *range = &ranges->items[i];

		for (uint64_t at = range->from; at && at <= range->to && !result;
		     at = tc_code_next(code, at))
			result = tc_pairs_add(&instructions, at, at, range->count);
	}
	tc_pairs_sort(&instructions);
	for (size_t i = 0; i < instructions.count && !result; i++) {
		const struct tc_pair *ran = &instructions.items[i];

		context->record.total += ran->count;
		result = tc_record_raise(&context->record, innermost(code, ran->from), ran->count);
	}
	free(instructions.items);
	return result;
}

static int add_calls(struct tc_contexts *contexts, struct tc_code *code, struct tc_context *caller)
{
	static const struct tc_code_frame nowhere;

	for (size_t i = 0; i < caller->counters.branches.count; i++) {
		const struct tc_pair *branch = &caller->counters.branches.items[i];
		const char *name = tc_code_callee(code, branch->to);
		const struct tc_code_frame *at = &nowhere;
		struct tc_context *callee;

		if (!name)
			continue;
		if (caller->caller) {
			at = innermost(code, branch->from);
			if (tc_record_call(&caller->record, at, name, branch->count))
				return -ENOMEM;
		}
		/* llvm-profgen leaves the discriminator encoded here, and nowhere else. */
		callee = tc_context_callee(contexts, caller, at->offset, at->encoded, name);
		if (!callee)
			return -ENOMEM;
		callee->listed = true;
		callee->record.head += branch->count;
	}
	return 0;
}

/* No branch into @callee was seen, as with an inlined call: its first line stands in for one. */
static int infer_call(const struct tc_context *callee)
{
	const struct tc_code_frame at = { .offset = callee->offset,
					  .discriminator = callee->discriminator };
	const struct tc_record *seen = &callee->record;
	struct tc_record *record = &callee->caller->record;
	struct tc_record_line *line = tc_record_line(record, &at);
	uint64_t count = seen->lines.count ? seen->lines.items[0].count : 1;

	if (!line)
		return -ENOMEM;
	if (!count && seen->total)
		count = 1;
	callee->caller->listed = true;
	line->count += count;
	record->total += count;
	return tc_record_call(record, &at, callee->function, count);
}

static int fill_records(struct tc_contexts *contexts, struct tc_code *code)
{
	for (size_t i = 0; i < contexts->all.count; i++) {
		struct tc_context *context = contexts->all.items[i];

		if (context->caller && context->counted) {
			context->listed = true;
			if (add_lines(code, context))
				return -ENOMEM;
		}
		if (add_calls(contexts, code, context))
			return -ENOMEM;
	}
	for (size_t i = contexts->all.count - 1; i > 0; i--) {
		struct tc_context *context = contexts->all.items[i];

		if (context->listed && !context->record.head && context->caller->caller &&
		    infer_call(context))
			return -ENOMEM;
		tc_record_cover_calls(&context->record);
	}
	return 0;
}

static int by_name(const void *left, const void *right)
{
	const struct tc_context *const *a = left, *const *b = right;

	return strcmp((*a)->name ?: "", (*b)->name ?: "");
}

static int by_total(const void *left, const void *right)
{
	const struct tc_context *const *a = left, *const *b = right;

	if ((*a)->record.total != (*b)->record.total)
		return (*a)->record.total < (*b)->record.total ? 1 : -1;
	return by_name(left, right);
}

static int print_records(struct tc_contexts *contexts, FILE *out)
{
	struct tc_context **all = contexts->all.items;

	for (size_t i = 0; i < contexts->all.count; i++)
		if (all[i]->listed && tc_context_name(all[i]))
			return -ENOMEM;
	qsort(all, contexts->all.count, sizeof(struct tc_context *), by_total);
	for (size_t i = 0; i < contexts->all.count; i++) {
		if (!all[i]->listed || tc_record_is_ambiguous(all[i]->function))
			continue;
		fprintf(out, "[%s]:%" PRIu64 ":%" PRIu64 "\n", all[i]->name, all[i]->record.total,
			all[i]->record.head);
		tc_record_print_body(&all[i]->record, 1, out);
		if (all[i]->inlined)
			fputs(" !Attributes: 1\n", out);
	}
	return 0;
}

static int print_counters(struct tc_contexts *contexts, uint64_t base, FILE *out)
{
	struct tc_context **all = contexts->all.items;

	for (size_t i = 0; i < contexts->all.count; i++)
		if (all[i]->counted && tc_context_name(all[i]))
			return -ENOMEM;
	qsort(all, contexts->all.count, sizeof(struct tc_context *), by_name);
	for (size_t i = 0; i < contexts->all.count; i++) {
		if (!all[i]->counted)
			continue;
		fprintf(out, "[%s]\n", all[i]->name);
		tc_counters_print(&all[i]->counters, base, 2, out);
	}
	return 0;
}

int tc_profile_context(struct tc_profile_job *job, FILE *out, struct tc_error *error)
{
	struct tc_contexts contexts = { 0 };
	int result = tc_contexts_read(&contexts, job, error);

	if (!result && (fill_records(&contexts, job->code) || print_records(&contexts, out)))
		result = tc_fail_memory(error);
	tc_contexts_release(&contexts);
	return result;
}

int tc_profile_context_counts(struct tc_profile_job *job, FILE *out, struct tc_error *error)
{
	struct tc_contexts contexts = { 0 };
	int result = tc_contexts_read(&contexts, job, error);

	if (!result && print_counters(&contexts, tc_code_base(job->code), out))
		result = tc_fail_memory(error);
	tc_contexts_release(&contexts);
	return result;
}
