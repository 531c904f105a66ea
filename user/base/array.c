// SPDX-License-Identifier: MIT
#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int tc_array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
	const size_t grown = wanted > 2 * *capacity ? wanted : 2 * *capacity;
	char *items;

	memcpy(&items, items_pointer, sizeof(items));
	items = reallocarray(items, grown, item_size);
	if (!items)
		return -ENOMEM;
	memset(items + *capacity * item_size, 0, (grown - *capacity) * item_size);
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = grown;
	return 0;
}
