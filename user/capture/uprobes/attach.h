/* SPDX-License-Identifier: MIT */
/* The keeper's side of bpf/uprobe.bpf.c: the hooks on the chosen functions, and their rings. */
#ifndef TC_CAPTURE_UPROBES_ATTACH_H
#define TC_CAPTURE_UPROBES_ATTACH_H

#include "capture/bpf/rings.h"
#include "capture/trigger.h"
#include "capture/uprobes/choice.h"

struct uprobe_bpf;

/* Starts zeroed. A function's id is its index in the choice. */
struct tc_uprobes {
	struct tc_uprobe_choice choice;
	struct tc_bpf_rings rings; /* in use once @rings.keeper is set */
	struct uprobe_bpf *object;
	TC_ARRAY(struct bpf_link *) links;
	struct ring_buffer *firings;
	struct tc_uprobe_firing firing; /* the last that was taken */
};

/* Hooks the choice. Nothing is recorded until the rings start. */
int tc_uprobes_attach(struct tc_uprobes *uprobes, const struct tc_capture_options *options,
		      struct tc_error *error);

/* Brings the rings up to date. With @stop, also ends the recording. */
void tc_uprobes_flush(struct tc_uprobes *uprobes, bool stop);
/* Removes the hooks, unless this is a child of the keeper. May be called again. */
void tc_uprobes_detach(struct tc_uprobes *uprobes);

int tc_uprobes_write_names(const struct tc_uprobes *uprobes, struct tc_trace_writer *writer,
			   struct tc_error *error);

/* As the operations of a source. Taking leaves @firing alone if none waits. */
int tc_uprobes_firing_fd(const struct tc_uprobes *uprobes);
void tc_uprobes_take_firing(struct tc_uprobes *uprobes, struct tc_firing *firing);

void tc_uprobes_free(struct tc_uprobes *uprobes);

#endif /* TC_CAPTURE_UPROBES_ATTACH_H */
