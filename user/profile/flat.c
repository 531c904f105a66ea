// SPDX-License-Identifier: MIT
/* LLVM's flat sample profile: a record for each function, with those inlined into it nested. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "profile/profile.h"
#include "profile/record.h"

struct flat {
	struct tc_code *code;
	struct tc_map records; /* by name */
	struct tc_map zeroed;  /* the names of the parts whose every line is in a record */
};

static struct tc_record *top_record(struct flat *flat, const char *name)
{
	struct tc_record *record = tc_map_get(&flat->records, (uintptr_t)name);

	if (record)
		return record;
	record = calloc(1, sizeof(*record));
	if (!record || tc_map_put(&flat->records, (uintptr_t)name, record)) {
		free(record);
		return NULL;
	}
	record->name = name;
	return record;
}

/* Adds @weight to each total on the way. */
static struct tc_record *leaf_record(struct flat *flat, const struct tc_location *location,
				     uint64_t weight)
{
	const struct tc_code_frame *frames = location->frames;
	struct tc_record *record = top_record(flat, frames[0].function);

	for (uint32_t i = 1; record; i++) {
		record->total += weight;
		if (i == location->depth)
			break;
		record = tc_record_inlinee(record, &frames[i - 1], frames[i].function);
	}
	return record;
}

static int add_instruction(struct flat *flat, uint64_t address, uint64_t count)
{
	const struct tc_location *location = tc_code_location(flat->code, address);
	struct tc_record *record;

	if (!location->depth)
		return 0;
	record = leaf_record(flat, location, count * tc_code_size(flat->code, address));
	return record ? tc_record_raise(record, &location->frames[location->depth - 1], count) :
			-ENOMEM;
}

/* To the compiler, a line at 0 is cold, and a missing one is unknown. */
static int zero_function(struct flat *flat, uint64_t inside)
{
	const struct tc_code_part *first = tc_code_part(flat->code, inside), *part = first;

	if (!first || tc_map_get(&flat->zeroed, (uintptr_t)first->name))
		return 0;
	do {
		for (uint64_t at = tc_code_next(flat->code, part->start - 1); at && at < part->end;
		     at = tc_code_next(flat->code, at))
			if (add_instruction(flat, at, 0))
				return -ENOMEM;
		part = part->sibling;
	} while (part != first);
	return tc_map_put(&flat->zeroed, (uintptr_t)first->name, flat);
}

static int add_ranges(struct flat *flat, const struct tc_pairs *ranges)
{
	struct tc_pairs instructions = { 0 };
	int ret = 0;

	for (size_t i = 0; i < ranges->count && !ret; i++) {
		const struct tc_pair *range = &ranges->items[i];

		ret = zero_function(flat, range->from);
		for (uint64_t at = range->from; at && at <= range->to && !ret;
		     at = tc_code_next(flat->code, at))
			ret = tc_pairs_add(&instructions, at, at, range->count);
	}
	tc_pairs_sort(&instructions);
	for (size_t i = 0; i < instructions.count && !ret; i++)
		ret = add_instruction(flat, instructions.items[i].from,
				      instructions.items[i].count);
	free(instructions.items);
	return ret;
}

static int add_branch(struct flat *flat, const struct tc_pair *branch)
{
	const char *callee = tc_code_callee(flat->code, branch->to);
	const struct tc_location *location;
	struct tc_record *record;

	if (!callee)
		return 0;
	record = top_record(flat, callee);
	if (!record)
		return -ENOMEM;
	record->head += branch->count;
	location = tc_code_location(flat->code, branch->from);
	if (!location->depth)
		return 0;
	record = leaf_record(flat, location, 0);
	if (!record)
		return -ENOMEM;
	return tc_record_call(record, &location->frames[location->depth - 1], callee,
			      branch->count);
}

static int compare_records(const void *left, const void *right)
{
	const struct tc_record *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->total != b->total)
		return a->total > b->total ? -1 : 1;
	return strcmp(a->name, b->name);
}

static int print_records(const struct flat *flat, FILE *out, struct tc_error *error)
{
	void **sorted = calloc(flat->records.count + 1, sizeof(void *));
	size_t count = 0;

	if (!sorted)
		return tc_fail_memory(error);
	for (size_t i = 0; i < flat->records.capacity; i++) {
		struct tc_record *record = flat->records.entries[i].value;

		if (record && !tc_record_is_ambiguous(record->name))
			sorted[count++] = record;
	}
	qsort(sorted, count, sizeof(void *), compare_records);
	for (size_t i = 0; i < count; i++) {
		struct tc_record *record = sorted[i];

		tc_record_cover_calls(record);
		fprintf(out, "%s:%" PRIu64 ":%" PRIu64 "\n", record->name, record->total,
			record->head);
		tc_record_print_body(record, 1, out);
	}
	free(sorted);
	if (count)
		return 0;
	return tc_fail(error, -ENODATA,
		       "no sample lies in a part of %s that has line information; build all of it "
		       "with -g, or record for longer",
		       tc_code_path(flat->code));
}

static int add_counters(struct flat *flat, const struct tc_counters *counters,
			struct tc_error *error)
{
	int ret = add_ranges(flat, &counters->ranges);

	for (size_t i = 0; i < counters->branches.count && !ret; i++)
		ret = add_branch(flat, &counters->branches.items[i]);
	return ret ? tc_fail_memory(error) : tc_code_check(flat->code, error);
}

static void free_record(void *record)
{
	tc_record_release(record);
	free(record);
}

int tc_profile_flat(struct tc_profile_job *job, FILE *out, struct tc_error *error)
{
	struct flat flat = { .code = job->code };
	struct tc_counters counters = { 0 };
	int ret = tc_code_need_lines(job->code, error);

	ret = ret ?: tc_profile_count(job, &counters, error);
	ret = ret ?: add_counters(&flat, &counters, error);
	ret = ret ?: print_records(&flat, out, error);
	tc_map_clear(&flat.records, free_record);
	tc_map_clear(&flat.zeroed, NULL);
	tc_counters_release(&counters);
	return ret;
}
