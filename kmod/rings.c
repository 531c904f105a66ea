// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Each block is a page from its CPU's node, which the writer reaches through the
 * direct map. A reader sees the ring's header page and then the blocks.
 */
#include <linux/cpumask.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "record.h"
#include "rings.h"

/* A ring is never worth the OOM killer. */
#define RING_GFP (GFP_KERNEL | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

struct ring {
	void **pages; /* set once, and kept when the CPU goes offline */
	bool started; /* it has its header, so readers may have it */
};

struct tc_rings {
	u32 nr_pages; /* of each ring, with its header */
	u64 threshold;
	struct ring cpus[];
};

static void free_ring(void **pages, u32 nr_pages)
{
	for (u32 i = 0; pages && i < nr_pages && pages[i]; i++) {
		put_page(virt_to_page(pages[i]));
		cond_resched();
	}
	kvfree(pages);
}

static int alloc_ring(struct tc_rings *rings, unsigned int cpu)
{
	const int node = cpu_to_node(cpu);
	void **pages = kvmalloc_node(rings->nr_pages * sizeof(*pages), RING_GFP, node);

	if (!pages)
		return -ENOMEM;
	for (u32 i = 0; i < rings->nr_pages; i++) {
		struct page *page = NULL;

		if (!fatal_signal_pending(current))
			page = alloc_pages_node(node, RING_GFP, 0);
		if (!page) {
			free_ring(pages, i);
			return -ENOMEM;
		}
		pages[i] = page_address(page);
		cond_resched();
	}
	rings->cpus[cpu].pages = pages;
	return 0;
}

/* Leaves the machine a quarter of what it has free. */
static bool affordable(u64 nr_pages)
{
	return nr_pages <= si_mem_available() / 4 * 3;
}

struct tc_rings *tc_rings_alloc(u64 ring_bytes, u64 threshold)
{
	const u32 nr_pages = 1 + DIV_ROUND_UP(ring_bytes, PAGE_SIZE);
	struct tc_rings *rings;
	unsigned int cpu;

	BUILD_BUG_ON(TC_BLOCK_SIZE != PAGE_SIZE);
	if (!affordable((u64)nr_pages * num_online_cpus()))
		return ERR_PTR(-ENOMEM);
	rings = kvzalloc(struct_size(rings, cpus, nr_cpu_ids), GFP_KERNEL);
	if (!rings)
		return ERR_PTR(-ENOMEM);
	rings->nr_pages = nr_pages;
	rings->threshold = threshold;
	for_each_online_cpu(cpu) {
		if (alloc_ring(rings, cpu)) {
			tc_rings_free(rings);
			return ERR_PTR(-ENOMEM);
		}
	}
	return rings;
}

void tc_rings_free(struct tc_rings *rings)
{
	for (unsigned int cpu = 0; rings && cpu < nr_cpu_ids; cpu++)
		free_ring(rings->cpus[cpu].pages, rings->nr_pages);
	kvfree(rings);
}

int tc_rings_start_cpu(struct tc_rings *rings, unsigned int cpu)
{
	struct tc_cpu *state = per_cpu_ptr(&tc_cpu, cpu);
	struct ring *ring = &rings->cpus[cpu];

	if (ring->started)
		return 0;
	if (!ring->pages && (!affordable(rings->nr_pages) || alloc_ring(rings, cpu)))
		return -ENOMEM;
	tc_writer_init(&state->writer, ring->pages[0], (struct tracecore_block **)&ring->pages[1],
		       rings->nr_pages - 1, cpu, rings->threshold);
	/* Pairs with tc_rings_map(). */
	smp_store_release(&ring->started, true);
	tc_record_enable(cpu);
	return 0;
}

u64 tc_rings_span(const struct tc_rings *rings)
{
	return (u64)rings->nr_pages * PAGE_SIZE;
}

int tc_rings_map(const struct tc_rings *rings, struct vm_area_struct *vma)
{
	/* Every page is mapped at once. One that the reader drops is not made up again. */
	static const struct vm_operations_struct no_faults;
	const unsigned long cpu = vma->vm_pgoff / rings->nr_pages;
	void **pages;
	int err = 0;

	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return -EPERM;
	if (!(vma->vm_flags & VM_MAYSHARE) || cpu >= nr_cpu_ids ||
	    vma->vm_pgoff % rings->nr_pages || vma_pages(vma) != rings->nr_pages)
		return -EINVAL;
	/* Pairs with tc_rings_start_cpu(). */
	if (!smp_load_acquire(&rings->cpus[cpu].started))
		return -ENXIO;
	pages = rings->cpus[cpu].pages;

	vm_flags_mod(vma, VM_DONTEXPAND | VM_DONTDUMP, VM_MAYWRITE | VM_MAYEXEC);
	vma->vm_ops = &no_faults;
	for (u32 i = 0; i < rings->nr_pages && !err; i++) {
		err = vm_insert_page(vma, vma->vm_start + i * PAGE_SIZE, virt_to_page(pages[i]));
		cond_resched();
	}
	return err;
}
