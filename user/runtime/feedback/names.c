// SPDX-License-Identifier: MIT
/* Gives ids to functions, sites and shapes. */
#include <errno.h>

#include "base/order.h"
#include "runtime/feedback/recorder.h"
#include "runtime/feedback/tree.h"

#define UNKNOWN "(unknown)"
#define PAGE_RECORDS 4096

/* Records by number, from 1. They are added under the lock, and read without it. */
struct directory {
	void ***pages;
	uint32_t last;
};

struct shape {
	const char *text;
	uint32_t id;
	uint32_t name_size; /* the text starts with the name */
};

static struct directory sites, shapes;
static void *function_tree, *shape_tree;

static void *record_at(const struct directory *directory, uint32_t number)
{
	/* Pairs with the store in append(). */
	if (!number || number > __atomic_load_n(&directory->last, __ATOMIC_ACQUIRE))
		return NULL;
	return directory->pages[number / PAGE_RECORDS][number % PAGE_RECORDS];
}

/* Returns the number that append() will give, or 0 if there is no room. */
static uint32_t reserve(struct directory *directory, uint32_t max)
{
	const uint32_t number = directory->last + 1;
	void ***page;

	if (!directory->pages)
		directory->pages = calloc(max / PAGE_RECORDS, sizeof(*directory->pages));
	if (!directory->pages || number == max)
		return 0;
	page = &directory->pages[number / PAGE_RECORDS];
	if (!*page)
		*page = calloc(PAGE_RECORDS, sizeof(**page));
	return *page ? number : 0;
}

static void append(struct directory *directory, void *record)
{
	const uint32_t number = directory->last + 1;

	directory->pages[number / PAGE_RECORDS][number % PAGE_RECORDS] = record;
	__atomic_store_n(&directory->last, number, __ATOMIC_RELEASE);
}

struct tc_feedback_site *tc_feedback_site_of(uint32_t id)
{
	return id % TC_FEEDBACK_SITE_WORDS ? NULL : record_at(&sites, id / TC_FEEDBACK_SITE_WORDS);
}

static uint32_t shape_id(uint32_t number)
{
	uint32_t id = 0;

	if (number >= TC_FEEDBACK_EARLY_SHAPES)
		return number | TC_FEEDBACK_LATE_SHAPE;
	for (uint32_t bit = 4; number; number /= 2, bit *= 4)
		id |= number % 2 * bit;
	return id;
}

static const struct shape *shape_of(uint32_t id)
{
	uint32_t number = id & ~TC_FEEDBACK_LATE_SHAPE;
	const struct shape *shape;

	if (number == id) {
		/* Gathers every second bit. */
		number = id >> 2;
		number = (number | number >> 1) & 0x33333333;
		number = (number | number >> 2) & 0x0f0f0f0f;
		number = (number | number >> 4) & 0x00ff00ff;
		number = (number | number >> 8) & 0x0000ffff;
	}
	shape = record_at(&shapes, number);
	return shape && shape->id == id ? shape : NULL;
}

bool tc_feedback_is_shape(uint32_t shape)
{
	return shape_of(shape);
}

const char *tracecore_feedback_shape_text(uint32_t shape)
{
	const struct shape *record = shape_of(shape);

	return record ? record->text : UNKNOWN;
}

static int compare_shapes(const void *left, const void *right)
{
	const struct shape *a = left, *b = right;

	return strcmp(a->text, b->text);
}

static int compare_functions(const void *left, const void *right)
{
	const struct tc_feedback_function *a = left, *b = right;

	if (a->code_hash != b->code_hash)
		return TC_ORDER(a->code_hash, b->code_hash);
	if (a->entry.line != b->entry.line)
		return TC_ORDER(a->entry.line, b->entry.line);
	return strcmp(a->name, b->name) ?: strcmp(a->unit, b->unit);
}

static int compare_sites(const void *left, const void *right)
{
	const struct tc_feedback_site *a = left, *b = right;

	return TC_ORDER(a->offset, b->offset) ?: TC_ORDER(a->kind, b->kind);
}

static bool fits(const char *text)
{
	return strnlen(text, TC_FEEDBACK_TEXT_MAX + 1) <= TC_FEEDBACK_TEXT_MAX;
}

static struct tc_feedback_function *add_function(const struct tc_feedback_function *key)
{
	const size_t unit_size = strlen(key->unit) + 1, name_size = strlen(key->name) + 1;
	const uint32_t number = reserve(&sites, TC_FEEDBACK_SITES_MAX);
	struct tc_feedback_function *function;

	function = number ? malloc(sizeof(*function) + unit_size + name_size) : NULL;
	if (!function)
		return NULL;
	*function = *key;
	function->unit = memcpy(function + 1, key->unit, unit_size);
	function->name = memcpy((char *)(function + 1) + unit_size, key->name, name_size);
	function->entry.function = function;
	function->entry.id = number * TC_FEEDBACK_SITE_WORDS;
	if (!tc_tree_add(&function_tree, function, compare_functions))
		return NULL;
	append(&sites, &function->entry);
	return function;
}

uint32_t tracecore_feedback_function(const char *unit, const char *name, uint32_t line,
				     const void *code, size_t size)
{
	const struct tc_feedback_function key = {
		.unit = unit ?: "",
		.name = name ?: "",
		.code_hash = tc_feedback_code_hash(code, size),
		.entry.line = line,
	};
	const struct tc_feedback_function *function;
	const int saved_errno = errno;

	if (!fits(key.unit) || !fits(key.name))
		return 0;
	tc_feedback_lock();
	function = tc_tree_find(&function_tree, &key, compare_functions) ?: add_function(&key);
	tc_feedback_unlock();
	errno = saved_errno;
	return function ? function->entry.id : 0;
}

static struct tc_feedback_site *add_site(const struct tc_feedback_site *key)
{
	const uint32_t number = reserve(&sites, TC_FEEDBACK_SITES_MAX);
	struct tc_feedback_function *function = key->function;
	const size_t label_size = strlen(key->label) + 1;
	struct tc_feedback_site *site = number ? malloc(sizeof(*site) + label_size) : NULL;

	if (!site)
		return NULL;
	*site = *key;
	site->label = memcpy(site + 1, key->label, label_size);
	site->id = number * TC_FEEDBACK_SITE_WORDS;
	if (!tc_tree_add(&function->sites, site, compare_sites))
		return NULL;
	append(&sites, site);
	return site;
}

uint32_t tracecore_feedback_site(uint32_t function, uint32_t offset,
				 enum tracecore_feedback_kind kind, uint32_t line,
				 const char *label)
{
	struct tc_feedback_site key = {
		.offset = offset, .kind = kind, .line = line, .label = label ?: ""
	};
	const struct tc_feedback_site *entry = tc_feedback_site_of(function), *site;
	const int saved_errno = errno;

	if (!entry || entry->kind || !tc_feedback_is_kind(kind) || !fits(key.label))
		return 0;
	key.function = entry->function;
	tc_feedback_lock();
	site = tc_tree_find(&key.function->sites, &key, compare_sites) ?: add_site(&key);
	tc_feedback_unlock();
	errno = saved_errno;
	return site ? site->id : 0;
}

/* Adds to the @size bytes of @text, or only counts if that is NULL. Returns the new size. */
static size_t put_bytes(char *text, size_t size, const char *bytes, size_t length)
{
	if (text)
		*(char *)mempcpy(text + size, bytes, length) = '\0';
	return size + length;
}

static size_t put(char *text, size_t size, const char *part)
{
	return part ? put_bytes(text, size, part, strlen(part)) : size;
}

static size_t spell(char *text, const char *name, uint32_t parent, const char *const *fields,
		    size_t nr_fields)
{
	const struct shape *base = shape_of(parent);
	size_t size = put(text, 0, name);

	if (base) {
		size = put(text, size, "(");
		size = put_bytes(text, size, base->text, base->name_size);
		size = put(text, size, ")");
	}
	for (size_t i = 0; i < nr_fields && size <= TC_FEEDBACK_TEXT_MAX; i++) {
		size = put(text, size, i ? ", " : "{");
		size = put(text, size, fields[i]);
	}
	return nr_fields ? put(text, size, "}") : size;
}

/* Takes @shape, and returns its id or that of its equal. */
static uint32_t add_shape(struct shape *shape)
{
	const struct shape *known = tc_tree_find(&shape_tree, shape, compare_shapes);

	/* Shape 0 has that text. */
	shape->id = known || !strcmp(shape->text, UNKNOWN) ?
			    0 :
			    shape_id(reserve(&shapes, TC_FEEDBACK_SHAPES_MAX));
	if (!shape->id) {
		free(shape);
		return known ? known->id : 0;
	}
	if (!tc_tree_add(&shape_tree, shape, compare_shapes))
		return 0;
	append(&shapes, shape);
	return shape->id;
}

uint32_t tracecore_feedback_shape(const char *name, uint32_t parent, const char *const *fields,
				  size_t nr_fields)
{
	const size_t size = spell(NULL, name, parent, fields, nr_fields);
	const int saved_errno = errno;
	struct shape *shape;
	uint32_t id = 0;

	if (!size || size > TC_FEEDBACK_TEXT_MAX)
		return 0;
	tc_feedback_lock();
	shape = malloc(sizeof(*shape) + size + 1);
	if (shape) {
		spell((char *)(shape + 1), name, parent, fields, nr_fields);
		shape->text = (char *)(shape + 1);
		shape->name_size = name ? strlen(name) : 0;
		id = add_shape(shape);
	}
	tc_feedback_unlock();
	errno = saved_errno;
	return id;
}
