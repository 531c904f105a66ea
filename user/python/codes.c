// SPDX-License-Identifier: MIT
/*
 * A table by address, which the code type's destructor keeps true. co_extra would not do: once a
 * code object has it, CPython calls every other user's free function for that object too, even at
 * exit, when the function may be gone. A weak reference would show, and could start the collector.
 */
#include "python/codes.h"

#include "python/sites.h"

#define FIRST_BITS 10

static struct tc_py_code **buckets;
static unsigned int bits;
static size_t count;
static destructor next_destructor;

static struct tc_py_code **link_to(const PyCodeObject *object)
{
	struct tc_py_code **link = &buckets[(uintptr_t)object * 0x9e3779b97f4a7c15 >> (64 - bits)];

	while (*link && (*link)->object != object)
		link = &(*link)->next;
	return link;
}

/* Without memory, the table stays as it is. */
static void resize(unsigned int new_bits)
{
	struct tc_py_code **old = buckets, **fresh = calloc(1ul << new_bits, sizeof(void *));
	const size_t nr_old = old ? 1ul << bits : 0;

	if (!fresh)
		return;
	buckets = fresh;
	bits = new_bits;
	for (size_t i = 0; i < nr_old; i++) {
		for (struct tc_py_code *code = old[i], *next; code; code = next) {
			next = code->next;
			code->next = NULL;
			*link_to(code->object) = code;
		}
	}
	free(old);
}

static __attribute__((noinline)) struct tc_py_code *add(const PyCodeObject *object)
{
	struct tc_py_code *code = calloc(1, sizeof(*code));

	if (!code)
		return NULL;
	if (++count > 1ul << (bits - 1))
		resize(bits + 1);
	code->object = object;
	*link_to(object) = code;
	return code;
}

struct tc_py_code *tc_py_code(const PyCodeObject *object)
{
	struct tc_py_code *code = *link_to(object);

	return code ? code : add(object);
}

static void destroy(PyObject *object)
{
	struct tc_py_code **link = link_to((PyCodeObject *)object), *code = *link;

	if (code) {
		*link = code->next;
		count--;
		tc_py_sites_free(code->sites);
		free(code);
	}
	next_destructor(object);
}

int tc_py_codes_init(void)
{
	resize(FIRST_BITS);
	if (!buckets) {
		PyErr_NoMemory();
		return -1;
	}
	next_destructor = PyCode_Type.tp_dealloc;
	PyCode_Type.tp_dealloc = destroy;
	return 0;
}
