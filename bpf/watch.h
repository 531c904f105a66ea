/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Triggers on the length of a call. There is room for one firing. Until the keeper has taken
 * that, others are only counted, so it sets the rate.
 */
#ifndef TC_BPF_WATCH_H
#define TC_BPF_WATCH_H

#include "writer.h"

struct tc_call_key {
	__u64 task;
	__u64 frame; /* tells a task's open calls apart */
};

/* Some syscalls never exit, and some exits have no enter. The id keeps such a pair apart. */
struct tc_open_call {
	__u64 began_ns;
	__u64 id;
};

/* Nanoseconds by id; 0 where there is no trigger. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, TRACECORE_ID_FUNCTION + TC_BPF_FUNCTIONS_MAX);
	__type(key, __u32);
	__type(value, __u64);
} tc_limits SEC(".maps");

/* When each open call with a trigger began. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 32768);
	__type(key, struct tc_call_key);
	__type(value, struct tc_open_call);
} tc_began SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} tc_firings SEC(".maps");

__u64 firing_waits, firings_held_back;

static __always_inline void tc_fire(__u32 id, __u64 began_ns, __u64 now_ns)
{
	const __u64 ids = bpf_get_current_pid_tgid();
	struct tc_bpf_firing firing = {
		.id = id, .tid = ids, .pid = ids >> 32, .began_ns = began_ns, .ended_ns = now_ns
	};

	if (__sync_lock_test_and_set(&firing_waits, 1)) {
		__sync_fetch_and_add(&firings_held_back, 1);
	} else if (bpf_ringbuf_output(&tc_firings, &firing, sizeof(firing), BPF_RB_FORCE_WAKEUP)) {
		__sync_fetch_and_add(&firings_held_back, 1);
		WRITE_ONCE(firing_waits, 0);
	}
}

/* Follows the recording of an enter or an exit. */
static __always_inline void tc_watch_call(enum tracecore_kind kind, __u32 id, __u64 frame)
{
	const __u64 *limit = bpf_map_lookup_elem(&tc_limits, &id);
	const struct tc_open_call *found;
	const struct tc_bpf_cpu *cpu;
	struct tc_open_call call;
	struct tc_call_key key;
	__u64 now;

	if (!limit || !*limit)
		return;
	/* The programs are attached before the capture begins, and until after it ends. */
	cpu = tc_this_cpu();
	if (!cpu || !READ_ONCE(cpu->on))
		return;
	key = (struct tc_call_key){ bpf_get_current_task(), frame };
	now = bpf_ktime_get_ns();
	if (kind == TRACECORE_ENTER) {
		call = (struct tc_open_call){ now, id };
		bpf_map_update_elem(&tc_began, &key, &call, BPF_ANY);
		return;
	}
	found = bpf_map_lookup_elem(&tc_began, &key);
	if (!found)
		return;
	call = *found;
	bpf_map_delete_elem(&tc_began, &key);
	if (call.id == id && now > call.began_ns && now - call.began_ns >= *limit)
		tc_fire(id, call.began_ns, now);
}

/* The current task's last syscall will not exit, and must not keep its entry. */
static __always_inline void tc_watch_task_exit(void)
{
	const struct tc_call_key key = { bpf_get_current_task(), 0 };

	bpf_map_delete_elem(&tc_began, &key);
}

#endif /* TC_BPF_WATCH_H */
