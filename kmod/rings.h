/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The memory of one capture's rings, and its mapping into readers. */
#ifndef TRACECORE_RINGS_H
#define TRACECORE_RINGS_H

#include <linux/mm_types.h>

struct tc_rings;

/* Allocates a ring for each online CPU. Returns an ERR_PTR() on failure. */
struct tc_rings *tc_rings_alloc(u64 ring_bytes, u64 threshold);
/* Pages that a reader has mapped live on until it unmaps them. */
void tc_rings_free(struct tc_rings *rings);

/*
 * Sets @cpu's writer to its ring, allocating that if need be, and lets it record.
 * Does nothing if it records already. The caller holds the CPU hotplug lock.
 */
int tc_rings_start_cpu(struct tc_rings *rings, unsigned int cpu);

/* The size of one ring's mapping. */
u64 tc_rings_span(const struct tc_rings *rings);
int tc_rings_map(const struct tc_rings *rings, struct vm_area_struct *vma);

#endif /* TRACECORE_RINGS_H */
