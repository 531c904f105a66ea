// SPDX-License-Identifier: MIT
#include "base/map.h"

#include <errno.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static struct tc_map_entry *find(const struct tc_map *map, uint64_t key)
{
	const size_t mask = map->capacity - 1;
	size_t i = XXH3_64bits(&key, sizeof(key)) & mask;

	while (map->entries[i].value && map->entries[i].key != key)
		i = (i + 1) & mask;
	return &map->entries[i];
}

static int grow(struct tc_map *map)
{
	struct tc_map grown = { .capacity = map->capacity ? 2 * map->capacity : 8,
				.count = map->count };

	grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
	if (!grown.entries)
		return -ENOMEM;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->entries[i].value)
			*find(&grown, map->entries[i].key) = map->entries[i];
	free(map->entries);
	*map = grown;
	return 0;
}

void *tc_map_get(const struct tc_map *map, uint64_t key)
{
	return map->capacity ? find(map, key)->value : NULL;
}

int tc_map_put(struct tc_map *map, uint64_t key, void *value)
{
	struct tc_map_entry *entry;

	if (2 * map->count >= map->capacity && grow(map))
		return -ENOMEM;
	entry = find(map, key);
	map->count += !entry->value;
	*entry = (struct tc_map_entry){ key, value };
	return 0;
}

void tc_map_clear(struct tc_map *map, void (*release)(void *value))
{
	for (size_t i = 0; release && i < map->capacity; i++)
		if (map->entries[i].value)
			release(map->entries[i].value);
	free(map->entries);
	*map = (struct tc_map){ 0 };
}
