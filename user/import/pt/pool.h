/* SPDX-License-Identifier: MIT */
/* Decodes blocks on several threads, a few ahead of a caller who takes them in order. */
#ifndef TC_IMPORT_PT_POOL_H
#define TC_IMPORT_PT_POOL_H

#include "import/pt/walk.h"

struct tc_pt_pool;

/* @spans must outlive the pool. Returns NULL when out of memory. */
struct tc_pt_pool *tc_pt_pool_open(const struct tc_pt_capture *capture,
				   const struct tc_pt_span *spans, size_t count);
/* Swaps the next block for @decoded, whose memory it reuses. Returns 0 or -ENOMEM. */
int tc_pt_pool_take(struct tc_pt_pool *pool, struct tc_pt_decoded *decoded);
void tc_pt_pool_close(struct tc_pt_pool *pool);

#endif /* TC_IMPORT_PT_POOL_H */
