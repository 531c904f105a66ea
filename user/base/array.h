/* SPDX-License-Identifier: MIT */
/* Arrays that grow. */
#ifndef TC_BASE_ARRAY_H
#define TC_BASE_ARRAY_H

#include <stddef.h>
#include <stdint.h>

#define TC_ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Starts zeroed; release it with free(array.items). */
#define TC_ARRAY(type)           \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

typedef TC_ARRAY(const char *) tc_string_list;
typedef TC_ARRAY(uint32_t) tc_id_list;

int tc_array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for @wanted items, the new ones zeroed. Yields 0 or -ENOMEM. */
#define tc_array_reserve(array, wanted)                                       \
	((wanted) <= (array)->capacity ?                                      \
		 0 :                                                          \
		 tc_array_grow(&(array)->items, &(array)->capacity, (wanted), \
			       sizeof(__typeof__((array)->items[0]))))

/* Appends one item, which may move the others. Yields 0 or -ENOMEM. */
#define tc_array_push(array, ...)                       \
	(tc_array_reserve(array, (array)->count + 1) ?: \
		 ((array)->items[(array)->count++] = (__VA_ARGS__), 0))

#endif /* TC_BASE_ARRAY_H */
