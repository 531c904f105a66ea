/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the uprobe programs and the keeper share. A hook's cookie is its function's id. */
#ifndef TC_BPF_UPROBE_H
#define TC_BPF_UPROBE_H

#include <linux/types.h>

/* The kernel waits for several grace periods to remove each hook, and a function has two. */
#define TC_UPROBES_MAX 256

/* A call that a trigger is on has been slow. */
struct tc_uprobe_firing {
	__u64 end_ns, dur_ns;
	__u32 pid, tid;
	__u32 id;
	__u32 reserved;
};

#endif /* TC_BPF_UPROBE_H */
