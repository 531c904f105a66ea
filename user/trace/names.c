// SPDX-License-Identifier: MIT
/* Each image's table of names. Their strings point into the decompressed chunks. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/order.h"
#include "trace/internal.h"

struct unnamed {
	uint32_t id;
	uint64_t offset;
	const char *build_id;
};

struct image {
	TC_ARRAY(struct tc_trace_name) names;
	TC_ARRAY(struct unnamed) unnamed; /* joined to the names once those are sorted */
};

static struct image *get_image(struct tc_trace *trace, uint32_t number)
{
	struct image *image = tc_map_get(&trace->images, number);

	if (image)
		return image;
	image = calloc(1, sizeof(*image));
	if (image && tc_map_put(&trace->images, number, image)) {
		free(image);
		return NULL;
	}
	return image;
}

/* Returns where the next name starts, or NULL. The byte before @end is a NUL. */
static const char *parse_name(struct tc_trace_name *name, const char *at, const char *end)
{
	struct tc_file_name stored;
	const char *file;

	if ((size_t)(end - at) <= sizeof(stored))
		return NULL;
	memcpy(&stored, at, sizeof(stored));
	at += sizeof(stored);
	file = at + strlen(at) + 1;
	if (file == end || stored.layer >= TC_NR_LAYERS)
		return NULL;
	*name = (struct tc_trace_name){ .id = stored.id,
					.layer = stored.layer,
					.name = at,
					.file = file[0] ? file : NULL,
					.line = stored.line };
	return file + strlen(file) + 1;
}

int tc_names_keep(struct tc_trace *trace, char *text, size_t size, struct tc_error *error)
{
	if (tc_array_push(&trace->name_texts, text)) {
		free(text);
		return tc_fail_memory(error);
	}
	trace->names_size += size;
	if (trace->names_size > TC_NAMES_SIZE_MAX)
		return tc_fail(error, -E2BIG, "%s is over the limit of %u MiB of names",
			       trace->name, TC_NAMES_SIZE_MAX >> 20);
	return !size || text[size - 1] ? -EBADMSG : 0;
}

static int keep_text(struct tc_trace *trace, uint32_t image, char *text, size_t size,
		     struct image **table, struct tc_error *error)
{
	const int ret = tc_names_keep(trace, text, size, error);

	*table = get_image(trace, image);
	return ret ?: *table ? 0 : tc_fail_memory(error);
}

int tc_names_add(struct tc_trace *trace, uint32_t image, char *text, size_t size,
		 struct tc_error *error)
{
	struct image *table;
	int ret = keep_text(trace, image, text, size, &table, error);

	if (ret)
		return ret;
	for (const char *at = text; at < text + size;) {
		struct tc_trace_name name;

		at = parse_name(&name, at, text + size);
		if (!at)
			return -EBADMSG;
		if (++trace->nr_names > TC_NAMES_MAX)
			return tc_fail(error, -E2BIG, "%s is over the limit of %u names",
				       trace->name, TC_NAMES_MAX);
		if (tc_array_push(&table->names, name))
			return tc_fail_memory(error);
	}
	return 0;
}

int tc_names_add_unnamed(struct tc_trace *trace, uint32_t image, char *text, size_t size,
			 struct tc_error *error)
{
	struct image *table;
	int ret = keep_text(trace, image, text, size, &table, error);

	if (ret)
		return ret;
	for (const char *at = text; at < text + size; at += strlen(at) + 1) {
		struct tc_file_unnamed stored;

		if ((size_t)(text + size - at) <= sizeof(stored))
			return -EBADMSG;
		memcpy(&stored, at, sizeof(stored));
		at += sizeof(stored);
		if (++trace->nr_unnamed > TC_NAMES_MAX)
			return tc_fail(error, -E2BIG,
				       "%s is over the limit of %u functions without a name",
				       trace->name, TC_NAMES_MAX);
		if (tc_array_push(&table->unnamed,
				  (struct unnamed){ stored.id, stored.offset, at }))
			return tc_fail_memory(error);
	}
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	const struct tc_trace_name *left = a, *right = b;

	return TC_ORDER(left->id, right->id);
}

/* Ids are never reused, so a repeat says nothing new. */
static void sort_image(struct image *image)
{
	struct tc_trace_name *names = image->names.items;
	size_t kept = 1;

	qsort(names, image->names.count, sizeof(*names), compare_names);
	for (size_t i = 1; i < image->names.count; i++)
		if (names[i].id != names[kept - 1].id)
			names[kept++] = names[i];
	image->names.count = kept;

	for (size_t i = 0; i < image->unnamed.count; i++) {
		const struct unnamed *unnamed = &image->unnamed.items[i];
		const struct tc_trace_name key = { .id = unnamed->id };
		struct tc_trace_name *name = bsearch(&key, names, kept, sizeof(key), compare_names);

		if (name) {
			name->build_id = unnamed->build_id;
			name->offset = unnamed->offset;
		}
	}
}

void tc_names_sort(struct tc_trace *trace)
{
	for (size_t i = 0; i < trace->images.capacity; i++) {
		struct image *image = trace->images.entries[i].value;

		if (image && image->names.count)
			sort_image(image);
	}
}

const struct tc_trace_name *tc_trace_names(const struct tc_trace *trace, uint32_t image,
					   size_t *count)
{
	const struct image *table = tc_map_get(&trace->images, image);

	*count = table ? table->names.count : 0;
	return table ? table->names.items : NULL;
}

const struct tc_trace_name *tc_trace_name(const struct tc_trace *trace, uint32_t image, uint32_t id)
{
	const struct tc_trace_name key = { .id = id };
	size_t count;
	const struct tc_trace_name *names = tc_trace_names(trace, image, &count);

	return count ? bsearch(&key, names, count, sizeof(key), compare_names) : NULL;
}

int tc_trace_each_name(const struct tc_trace *trace,
		       int (*visit)(const struct tc_trace_name *name, void *context), void *context)
{
	int ret = 0;

	for (size_t i = 0; i < trace->images.capacity; i++) {
		const struct image *image = trace->images.entries[i].value;

		for (size_t j = 0; image && j < image->names.count && !ret; j++)
			ret = visit(&image->names.items[j], context);
	}
	return ret;
}

int tc_trace_each_unnamed(struct tc_trace *trace, tc_trace_name_visit *visit, void *context)
{
	int ret = 0;

	for (size_t i = 0; i < trace->images.capacity; i++) {
		struct image *image = trace->images.entries[i].value;

		for (size_t j = 0; image && j < image->names.count && !ret; j++)
			if (image->names.items[j].build_id)
				ret = visit(&image->names.items[j], context);
	}
	return ret;
}

int tc_trace_rename(struct tc_trace *trace, struct tc_trace_name *name, const char *text,
		    const char *file, uint32_t line)
{
	char *copy;

	if (asprintf(&copy, "%s%c%s", text, '\0', file ?: "") < 0)
		return -ENOMEM;
	if (tc_array_push(&trace->name_texts, copy)) {
		free(copy);
		return -ENOMEM;
	}
	*name = (struct tc_trace_name){ .id = name->id,
					.layer = name->layer,
					.name = copy,
					.file = file ? copy + strlen(copy) + 1 : NULL,
					.line = line };
	return 0;
}

static void free_image(void *value)
{
	struct image *image = value;

	free(image->names.items);
	free(image->unnamed.items);
	free(image);
}

void tc_names_free(struct tc_trace *trace)
{
	tc_map_clear(&trace->images, free_image);
	for (size_t i = 0; i < trace->name_texts.count; i++)
		free(trace->name_texts.items[i]);
	free(trace->name_texts.items);
}
