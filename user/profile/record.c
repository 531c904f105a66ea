// SPDX-License-Identifier: MIT
#include "profile/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define PLACE(at) ((uint64_t)(at)->offset << 32 | (at)->discriminator)

/* The index of the first item of a sorted array that is not before @at. */
#define LOWER_BOUND(array, at)                                         \
	({                                                             \
		size_t low = 0, high = (array).count;                  \
		while (low < high) {                                   \
			size_t middle = low + (high - low) / 2;        \
			if (PLACE(&(array).items[middle]) < PLACE(at)) \
				low = middle + 1;                      \
			else                                           \
				high = middle;                         \
		}                                                      \
		low;                                                   \
	})

/* The room is already reserved. */
#define OPEN_SLOT(array, index)                                     \
	memmove(&(array).items[(index) + 1], &(array).items[index], \
		((array).count++ - (index)) * sizeof((array).items[0]))

struct tc_record_line *tc_record_line(struct tc_record *record, const struct tc_code_frame *at)
{
	size_t i = LOWER_BOUND(record->lines, at);

	if (i < record->lines.count && PLACE(&record->lines.items[i]) == PLACE(at))
		return &record->lines.items[i];
	if (tc_array_reserve(&record->lines, record->lines.count + 1))
		return NULL;
	OPEN_SLOT(record->lines, i);
	record->lines.items[i] = (struct tc_record_line){ .offset = at->offset,
							  .discriminator = at->discriminator };
	return &record->lines.items[i];
}

struct tc_record *tc_record_inlinee(struct tc_record *record, const struct tc_code_frame *at,
				    const char *name)
{
	size_t i = LOWER_BOUND(record->inlinees, at);
	struct tc_record *inlinee;

	for (; i < record->inlinees.count && PLACE(&record->inlinees.items[i]) == PLACE(at); i++) {
		inlinee = record->inlinees.items[i].record;
		if (inlinee->name == name)
			return inlinee;
		if (strcmp(inlinee->name, name) > 0)
			break;
	}
	if (tc_array_reserve(&record->inlinees, record->inlinees.count + 1))
		return NULL;
	inlinee = calloc(1, sizeof(*inlinee));
	if (!inlinee)
		return NULL;
	inlinee->name = name;
	OPEN_SLOT(record->inlinees, i);
	record->inlinees.items[i] = (struct tc_record_inlinee){ at->offset, at->discriminator,
								inlinee };
	return inlinee;
}

int tc_record_raise(struct tc_record *record, const struct tc_code_frame *at, uint64_t count)
{
	struct tc_record_line *line = tc_record_line(record, at);

	if (!line)
		return -ENOMEM;
	if (line->count < count * at->factor)
		line->count = count * at->factor;
	return 0;
}

int tc_record_call(struct tc_record *record, const struct tc_code_frame *at, const char *callee,
		   uint64_t count)
{
	struct tc_record_line *line = tc_record_line(record, at);

	if (!line)
		return -ENOMEM;
	for (size_t i = 0; i < line->targets.count; i++) {
		if (line->targets.items[i].name == callee) {
			line->targets.items[i].count += count;
			return 0;
		}
	}
	return tc_array_push(&line->targets, (struct tc_record_target){ callee, count });
}

void tc_record_cover_calls(struct tc_record *record)
{
	for (size_t i = 0; i < record->lines.count; i++) {
		struct tc_record_line *line = &record->lines.items[i];
		uint64_t calls = 0;

		for (size_t j = 0; j < line->targets.count; j++)
			calls += line->targets.items[j].count;
		if (line->count < calls)
			line->count = calls;
	}
}

bool tc_record_is_ambiguous(const char *name)
{
	static const char *const prefixes[] = { "__cxx_global_var_init", "__tls_init" };

	for (size_t i = 0; i < TC_ARRAY_SIZE(prefixes); i++)
		if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

static int compare_targets(const void *left, const void *right)
{
	const struct tc_record_target *a = left, *b = right;

	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	return strcmp(a->name, b->name);
}

static void print_place(uint32_t offset, uint32_t discriminator, int indent, FILE *out)
{
	fprintf(out, "%*s%" PRIu32, indent, "", offset);
	if (discriminator)
		fprintf(out, ".%" PRIu32, discriminator);
}

static void print_line(struct tc_record_line *line, int indent, FILE *out)
{
	struct tc_record_target *targets = line->targets.items;

	print_place(line->offset, line->discriminator, indent, out);
	fprintf(out, ": %" PRIu64, line->count);
	if (line->targets.count)
		qsort(targets, line->targets.count, sizeof(*targets), compare_targets);
	for (size_t i = 0; i < line->targets.count; i++)
		fprintf(out, " %s:%" PRIu64, targets[i].name, targets[i].count);
	fputc('\n', out);
}

void tc_record_print_body(struct tc_record *record, int indent, FILE *out)
{
	for (size_t i = 0; i < record->lines.count; i++)
		print_line(&record->lines.items[i], indent, out);
	for (size_t i = 0; i < record->inlinees.count; i++) {
		const struct tc_record_inlinee *inlinee = &record->inlinees.items[i];

		if (tc_record_is_ambiguous(inlinee->record->name))
			continue;
		print_place(inlinee->offset, inlinee->discriminator, indent, out);
		fprintf(out, ": %s:%" PRIu64 "\n", inlinee->record->name, inlinee->record->total);
		tc_record_print_body(inlinee->record, indent + 1, out);
	}
}

void tc_record_release(struct tc_record *record)
{
	for (size_t i = 0; i < record->lines.count; i++)
		free(record->lines.items[i].targets.items);
	free(record->lines.items);
	for (size_t i = 0; i < record->inlinees.count; i++) {
		tc_record_release(record->inlinees.items[i].record);
		free(record->inlinees.items[i].record);
	}
	free(record->inlinees.items);
}
