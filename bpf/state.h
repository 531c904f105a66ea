/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the BPF programs and the keeper share, beside the rings. Both come from one build, so
 * none of it is an ABI.
 *
 * The rings are those of uapi/ring.h, but BPF cannot read the TSC: wherever the layout has a
 * TSC, they hold CLOCK_MONOTONIC. The keeper restamps each block that it copies.
 */
#ifndef TC_BPF_STATE_H
#define TC_BPF_STATE_H

#include "uapi/ring.h"

#define TC_BPF_BLOCK_SIZE 4096u
#define TC_BPF_BLOCK_WORDS (TC_BPF_BLOCK_SIZE / 8)
#define TC_BPF_QUEUE_LENGTH 1024u
#define TC_BPF_PAYLOAD_WORDS 3
#define TC_BPF_FUNCTIONS_MAX 1024u
#define TC_BPF_PID_LIMIT (1u << 22)

/* The keeper replaces this immediate in each copy of a function's programs. */
#define TC_BPF_PLACEHOLDER_ID 0x1d1d1d1d

#define TC_BPF_FILTER_PIDS (1u << 0)
#define TC_BPF_FILTER_CGROUP (1u << 1)

/* An event on its way to the ring. */
struct tc_bpf_event {
	__u64 ticket; /* its place in the queue plus one, once the rest is filled in */
	__u64 ns;
	__u64 record; /* without its time; 0 if only @overflowed is to be written */
	__u64 payload[TC_BPF_PAYLOAD_WORDS];
	__u64 overflowed; /* events dropped just before this one */
	__u64 task_key;
	struct tracecore_task task;
};

/* Only its own CPU writes to this, once the keeper has set @on. */
struct tc_bpf_cpu {
	/* Set by the keeper. */
	__u64 threshold_ns; /* at most 1 << 32 */
	__u32 ring_page;    /* in tc_pages: the ring's header, which its blocks follow */
	__u32 nr_blocks;
	__u32 filters;
	__u32 on;

	/* The owner's: see writer.h. */
	__u64 owned;
	__u64 last_ns;
	__u64 last_task;     /* named by the latest task record; only ever compared */
	__u32 open_page;     /* 0 before the first block */
	__u32 context_words; /* words of the open block that are no event's first */
	__u64 dropped;	     /* the sum of the loss records so far */
	__u64 taken;

	/* Any writer's. */
	__u64 queued;
	__u64 overflowed;
	struct tc_bpf_event queue[TC_BPF_QUEUE_LENGTH];
};

struct tc_bpf_firing {
	__u32 id, tid, pid, unused;
	__u64 began_ns, ended_ns;
};

/* The arguments of the program that the keeper runs on a CPU to bring its ring up to date. */
struct tc_bpf_flush {
	__u64 missed; /* events for which the kernel did not run a program */
	__u64 stop;
};

#endif /* TC_BPF_STATE_H */
