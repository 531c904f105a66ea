// SPDX-License-Identifier: MIT
/* The tables of mappings and places. Their strings point into the decompressed chunks. */
#include "trace/places.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/order.h"
#include "trace/internal.h"

/* Reads @size bytes and two strings. Returns what follows, or NULL. A NUL comes before @end. */
static const char *parse_entry(const char *at, const char *end, void *fixed, size_t size,
			       const char **first, const char **second)
{
	if ((size_t)(end - at) <= size)
		return NULL;
	memcpy(fixed, at, size);
	*first = at + size;
	*second = *first + strlen(*first) + 1;
	return *second == end ? NULL : *second + strlen(*second) + 1;
}

int tc_places_add_mappings(struct tc_trace *trace, char *text, size_t size, struct tc_error *error)
{
	const int ret = tc_names_keep(trace, text, size, error);

	for (const char *at = text; !ret && at < text + size;) {
		struct tc_trace_mapping mapping;
		struct tc_file_mapping stored;

		at = parse_entry(at, text + size, &stored, sizeof(stored), &mapping.path,
				 &mapping.build_id);
		if (!at)
			return -EBADMSG;
		if (trace->mappings.count == TC_MAPPINGS_MAX)
			return tc_fail(error, -E2BIG, "%s is over the limit of %u mappings",
				       trace->name, TC_MAPPINGS_MAX);
		mapping.pid = stored.pid;
		mapping.ns = stored.ns;
		mapping.start = stored.start;
		mapping.size = stored.size;
		mapping.offset = stored.offset;
		if (tc_array_push(&trace->mappings, mapping))
			return tc_fail_memory(error);
	}
	return ret;
}

int tc_places_add(struct tc_trace *trace, char *text, size_t size, struct tc_error *error)
{
	const int ret = tc_names_keep(trace, text, size, error);

	for (const char *at = text; !ret && at < text + size;) {
		struct tc_file_place stored;
		const char *function, *source;

		at = parse_entry(at, text + size, &stored, sizeof(stored), &function, &source);
		if (!at)
			return -EBADMSG;
		if (trace->places.count == TC_NAMES_MAX)
			return tc_fail(error, -E2BIG, "%s is over the limit of %u named addresses",
				       trace->name, TC_NAMES_MAX);
		if (tc_array_push(&trace->places,
				  (struct tc_trace_place){ .key = stored.key,
							   .offset = stored.offset,
							   .address = stored.address,
							   .function = *function ? function : NULL,
							   .source = *source ? source : NULL,
							   .within = stored.within,
							   .line = stored.line }))
			return tc_fail_memory(error);
	}
	return ret;
}

static int compare_places(const void *a, const void *b)
{
	const struct tc_trace_place *left = a, *right = b;

	return TC_ORDER(left->key, right->key) ?: TC_ORDER(left->offset, right->offset);
}

/* Of two with the same time, the one that was written later holds. */
static int compare_indices(const void *a, const void *b, void *context)
{
	const struct tc_trace_mapping *mappings = context;
	const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return TC_ORDER(mappings[left].ns, mappings[right].ns) ?: TC_ORDER(left, right);
}

static int sort_mappings(struct tc_trace *trace)
{
	const size_t count = trace->mappings.count;
	struct tc_trace_mapping *sorted = calloc(count + 1, sizeof(*sorted));
	uint32_t *order = calloc(count + 1, sizeof(*order));

	if (!sorted || !order) {
		free(sorted);
		free(order);
		return -ENOMEM;
	}
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_indices, trace->mappings.items);
	for (size_t i = 0; i < count; i++)
		sorted[i] = trace->mappings.items[order[i]];
	free(order);
	free(trace->mappings.items);
	trace->mappings.items = sorted;
	trace->mappings.capacity = count + 1;
	return 0;
}

struct space_entry {
	const struct tc_trace_mapping *mapping;
	uint64_t key;
	uint64_t reach; /* the highest end, of this one and those before it */
};

/* One process's mappings, in rising start. */
typedef TC_ARRAY(struct space_entry) space;

static int add_to_space(struct tc_trace *trace, const struct tc_trace_mapping *mapping)
{
	space *entries = tc_map_get(&trace->spaces, mapping->pid);

	if (!entries) {
		entries = calloc(1, sizeof(*entries));
		if (!entries || tc_map_put(&trace->spaces, mapping->pid, entries)) {
			free(entries);
			return -ENOMEM;
		}
	}
	return tc_array_push(entries, (struct space_entry){ mapping, tc_mapping_key(mapping), 0 });
}

static int compare_starts(const void *a, const void *b)
{
	const struct space_entry *left = a, *right = b;

	return TC_ORDER(left->mapping->start, right->mapping->start);
}

static void index_space(space *entries)
{
	uint64_t reach = 0;

	qsort(entries->items, entries->count, sizeof(struct space_entry), compare_starts);
	for (size_t i = 0; i < entries->count; i++) {
		const struct tc_trace_mapping *mapping = entries->items[i].mapping;

		reach = MAX(reach, mapping->start + mapping->size);
		entries->items[i].reach = reach;
	}
}

/* The latest mapping that held @address by @ns, or NULL. */
static const struct space_entry *search_space(const space *entries, uint64_t ns, uint64_t address)
{
	const struct space_entry *latest = NULL;
	size_t low = 0, high = entries->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (entries->items[middle].mapping->start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- && entries->items[low].reach > address) {
		const struct tc_trace_mapping *mapping = entries->items[low].mapping;

		/* They all point into one array, which is in time order. */
		if (mapping->ns <= ns && address - mapping->start < mapping->size &&
		    (!latest || mapping > latest->mapping))
			latest = &entries->items[low];
	}
	return latest;
}

int tc_places_index(struct tc_trace *trace, struct tc_error *error)
{
	int ret = sort_mappings(trace);

	for (size_t i = 0; !ret && i < trace->mappings.count; i++)
		ret = add_to_space(trace, &trace->mappings.items[i]);
	for (size_t i = 0; !ret && i < trace->spaces.capacity; i++)
		if (trace->spaces.entries[i].value)
			index_space(trace->spaces.entries[i].value);
	if (trace->places.count)
		qsort(trace->places.items, trace->places.count, sizeof(struct tc_trace_place),
		      compare_places);
	return ret ? tc_fail_memory(error) : 0;
}

const struct tc_trace_mapping *tc_trace_mappings(const struct tc_trace *trace, size_t *count)
{
	*count = trace->mappings.count;
	return trace->mappings.items;
}

/* The index of the first place that is not before @offset of the file that has @key. */
static size_t place_index(const struct tc_trace *trace, uint64_t key, uint64_t offset)
{
	const struct tc_trace_place wanted = { .key = key, .offset = offset };
	size_t low = 0, high = trace->places.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (compare_places(&trace->places.items[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct tc_trace_place *find_place(const struct tc_trace *trace, uint64_t key,
					       uint64_t offset)
{
	const size_t index = place_index(trace, key, offset);
	const struct tc_trace_place *place;

	if (index == trace->places.count)
		return NULL;
	place = &trace->places.items[index];
	return place->key == key && place->offset == offset ? place : NULL;
}

struct tc_location tc_trace_locate(const struct tc_trace *trace, uint32_t pid, uint64_t ns,
				   uint64_t address)
{
	const space *entries = tc_map_get(&trace->spaces, pid);
	const struct space_entry *found;

	if (tc_address_is_kernel(address))
		return (struct tc_location){ .place = find_place(trace, TC_KEY_KERNEL, address) };
	found = entries ? search_space(entries, ns, address) : NULL;
	if (!found)
		return (struct tc_location){ 0 };
	address += found->mapping->offset - found->mapping->start;
	return (struct tc_location){ found->mapping, find_place(trace, found->key, address) };
}

int tc_trace_each_place(struct tc_trace *trace, uint64_t key, tc_trace_place_visit *visit,
			void *context)
{
	int ret = 0;

	for (size_t i = place_index(trace, key, 0);
	     !ret && i < trace->places.count && trace->places.items[i].key == key; i++)
		ret = visit(&trace->places.items[i], context);
	return ret;
}

const char *tc_trace_keep_text(struct tc_trace *trace, const char *text)
{
	char *copy = strdup(text);

	if (!copy || tc_array_push(&trace->name_texts, copy)) {
		free(copy);
		return NULL;
	}
	return copy;
}

static void free_space(void *value)
{
	space *entries = value;

	free(entries->items);
	free(entries);
}

void tc_places_free(struct tc_trace *trace)
{
	tc_map_clear(&trace->spaces, free_space);
	free(trace->mappings.items);
	free(trace->places.items);
}
