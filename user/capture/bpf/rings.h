/* SPDX-License-Identifier: MIT */
/* The keeper's side of bpf/writer.h: the per-CPU rings, their filters and their clock. */
#ifndef TC_CAPTURE_BPF_RINGS_H
#define TC_CAPTURE_BPF_RINGS_H

#include <bpf/libbpf.h>

#include "bpf/state.h"
#include "capture/dump.h"
#include "capture/loop.h"
#include "capture/options.h"
#include "capture/restamp.h"
#include "capture/stream_tap.h"

enum tc_bpf_map {
	TC_BPF_MAP_PAGES,
	TC_BPF_MAP_CPUS,
	TC_BPF_MAP_PIDS,
	TC_BPF_MAP_CGROUP,
	TC_BPF_NR_MAPS,
};

struct tc_bpf_rings {
	int maps[TC_BPF_NR_MAPS];
	unsigned int nr_cpus;
	uint64_t ring_bytes, span; /* of one ring: its blocks, and those with its header */
	char *pages;		   /* CPU n's ring is at n * span */
	struct tc_bpf_cpu *cpus;
	struct tc_clock clock; /* complete once started */
	struct tc_restamp restamp;
	uint32_t image;	     /* TC_IMAGE_KERNEL unless changed before the start */
	struct tc_tap *taps; /* for each CPU */
	struct tc_loop *loop;
	struct tc_watch *timer; /* reads the clocks while recording */
	pid_t keeper;
};

/* Nothing is recorded yet. The caller fills the map of pids, and frees @rings even on failure. */
int tc_bpf_rings_init(struct tc_bpf_rings *rings, const struct tc_capture_options *options,
		      struct tc_error *error);

/* Makes @object, which is open but not loaded, write to these rings. */
int tc_bpf_rings_share(const struct tc_bpf_rings *rings, struct bpf_object *object,
		       struct tc_error *error);

/* Adds a process to the filter, by running a loaded object's program of that name. */
int tc_bpf_choose_pid(const struct bpf_program *choose_task, uint32_t pid, struct tc_error *error);

int tc_bpf_rings_start(struct tc_bpf_rings *rings, struct tc_loop *loop, struct tc_error *error);

/*
 * Runs the program @flush on each CPU, so that the rings show all losses. With @request.stop,
 * returns once no CPU is writing or will write.
 */
void tc_bpf_rings_flush(struct tc_bpf_rings *rings, int flush, struct tc_bpf_flush request);

/* Adds the rings to @dump, and has it restamp them. */
int tc_bpf_rings_offer(struct tc_bpf_rings *rings, struct tc_dump *dump, struct tc_error *error);

void tc_bpf_rings_stream(struct tc_bpf_rings *rings, struct tc_round *round);

void tc_bpf_rings_free(struct tc_bpf_rings *rings);

#endif /* TC_CAPTURE_BPF_RINGS_H */
