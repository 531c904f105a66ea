/* SPDX-License-Identifier: MIT */
/* Numbers for names, the same in every process that shares the table. */
#ifndef TC_RUNTIME_NAMES_H
#define TC_RUNTIME_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TC_NAME_PROBES_MAX 64

/* FNV-1a: the runtime has libc alone, and may not even call that. Never 0. */
static inline uint64_t tc_name_hash(const char *name, size_t size)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ (uint8_t)name[i]) * 0x100000001b3;
	return hash ?: 1;
}

/* Finds or claims the name's place in @hashes, from @first to before @end. 0 if they are full. */
static inline uint32_t tc_name_index(uint64_t *hashes, uint32_t first, uint32_t end,
				     const char *name, size_t size)
{
	const uint64_t hash = tc_name_hash(name, size);

	for (uint32_t i = 0; i < TC_NAME_PROBES_MAX; i++) {
		const uint32_t index = first + (hash + i) % (end - first);
		uint64_t *slot = &hashes[index];
		uint64_t found = __atomic_load_n(slot, __ATOMIC_RELAXED);

		if (!found && __atomic_compare_exchange_n(slot, &found, hash, false,
							  __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			return index;
		if (found == hash)
			return index;
	}
	return 0;
}

#endif /* TC_RUNTIME_NAMES_H */
