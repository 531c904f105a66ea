/* SPDX-License-Identifier: MIT */
/* Sets of records, over tsearch(). */
#ifndef TC_RUNTIME_FEEDBACK_TREE_H
#define TC_RUNTIME_FEEDBACK_TREE_H

#include <search.h>
#include <stdlib.h>
#include <string.h>

static inline void *tc_tree_find(void *const *tree, const void *key, comparison_fn_t compare)
{
	void **node = tfind(key, tree, compare);

	return node ? *node : NULL;
}

/* Takes @record, from malloc() or NULL, and returns it. Without memory, frees it and returns NULL. */
static inline void *tc_tree_add(void **tree, void *record, comparison_fn_t compare)
{
	if (record && tsearch(record, tree, compare))
		return record;
	free(record);
	return NULL;
}

/* The record that equals @key, which is copied if there is none. NULL without memory. */
static inline void *tc_tree_get(void **tree, const void *key, size_t size, comparison_fn_t compare)
{
	void *record = tc_tree_find(tree, key, compare);

	if (record)
		return record;
	record = malloc(size);
	return record ? tc_tree_add(tree, memcpy(record, key, size), compare) : NULL;
}

/* For a callback of twalk_r(): the record at @node when its turn has come, else NULL. */
static inline void *tc_tree_visit(const void *node, VISIT visit)
{
	return visit == postorder || visit == leaf ? *(void *const *)node : NULL;
}

#endif /* TC_RUNTIME_FEEDBACK_TREE_H */
