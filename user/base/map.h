/* SPDX-License-Identifier: MIT */
/* A hash map from 64-bit keys to pointers. For string keys, use libiberty's hashtab. */
#ifndef TC_BASE_MAP_H
#define TC_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

struct tc_map_entry {
	uint64_t key;
	void *value; /* NULL in a free entry */
};

/* Starts zeroed. */
struct tc_map {
	struct tc_map_entry *entries;
	size_t capacity; /* 0 or a power of two */
	size_t count;
};

/* Returns NULL if @key is absent. */
void *tc_map_get(const struct tc_map *map, uint64_t key);
/* Adds or replaces; @value is not NULL. Returns 0 or -ENOMEM. */
int tc_map_put(struct tc_map *map, uint64_t key, void *value);
/* Passes each value to @release, unless that is NULL, and empties the map. */
void tc_map_clear(struct tc_map *map, void (*release)(void *value));

#endif /* TC_BASE_MAP_H */
