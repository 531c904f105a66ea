/* SPDX-License-Identifier: MIT */
/* What a BPF capture has attached to the kernel: tracepoints, and kernel functions. */
#ifndef TC_CAPTURE_BPF_HOOKS_H
#define TC_CAPTURE_BPF_HOOKS_H

#include "capture/bpf/rings.h"
#include "capture/functions.h"

struct events_bpf;

/* A program of which each function gets a copy, with what libbpf would load it with. */
struct tc_bpf_template {
	const struct bpf_program *program;
	void *func_info;
	uint32_t func_info_count, func_info_size;
};

/* Starts zeroed. */
struct tc_bpf_hooks {
	struct events_bpf *object;
	struct tc_bpf_template enter, exit;
	TC_ARRAY(int) links;
	TC_ARRAY(int) copies; /* of the templates */
};

/* Loads what @options need, and attaches the tracepoints. */
int tc_bpf_hooks_attach(struct tc_bpf_hooks *hooks, const struct tc_bpf_rings *rings,
			const struct tc_capture_options *options, struct tc_error *error);

/* Then: chooses @functions, which starts zeroed, and attaches to each that it can. */
int tc_bpf_hooks_attach_functions(struct tc_bpf_hooks *hooks, struct tc_functions *functions,
				  const struct tc_capture_options *options, struct tc_error *error);

/* The events so far for which the kernel did not run a program. */
uint64_t tc_bpf_hooks_misses(const struct tc_bpf_hooks *hooks);

/* Leaves the object's maps, and the program that flushes. */
void tc_bpf_hooks_detach(struct tc_bpf_hooks *hooks);
void tc_bpf_hooks_free(struct tc_bpf_hooks *hooks);

#endif /* TC_CAPTURE_BPF_HOOKS_H */
