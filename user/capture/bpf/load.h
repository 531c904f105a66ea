/* SPDX-License-Identifier: MIT */
/* Getting BPF objects into the kernel, with errors that name the cause. */
#ifndef TC_CAPTURE_BPF_LOAD_H
#define TC_CAPTURE_BPF_LOAD_H

#include <bpf/libbpf.h>

#include "capture/options.h"

#ifdef __clang_analyzer__
/* It takes a system header's function to free nothing, and would find a leak in each skeleton. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s)
	__attribute__((ownership_takes(malloc, 1)));
#endif

/*
 * Comes before any other use of libbpf, which it silences. Fails with -EACCES for want of a
 * capability, and with -ENODEV if the kernel has no BTF.
 */
int tc_bpf_check(struct tc_error *error);

/* Fails with -EACCES, -ENODEV or -ENOMEM. Under --verbose, libbpf's warnings become ours. */
int tc_bpf_load(struct bpf_object_skeleton *skeleton, const struct tc_capture_options *options,
		struct tc_error *error);

/* The same codes, for the negative errno @failure of an attempt to @action. */
int tc_bpf_fail(struct tc_error *error, int failure, const char *action);

/* Passes on each line of @log as a warning. */
void tc_bpf_show_log(const struct tc_capture_options *options, const char *log);

/* How often the kernel has skipped @program because it was already running on that CPU. */
uint64_t tc_bpf_misses(int program);

#endif /* TC_CAPTURE_BPF_LOAD_H */
