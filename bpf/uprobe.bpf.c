// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Calls of functions in programs that were not rebuilt.
 *
 * The kernel says nothing of the calls that a longjmp leaves, nor of those that nest too deep for
 * a return hook. So each thread has a stack of its hooked calls here, kept by the kernel's rules.
 */
#include "control.h"
#include "uprobe.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define MAX_URETPROBE_DEPTH 64

struct pt_regs___uprobe {
	unsigned long sp;
} __relocated;

struct xol_area {
	unsigned long vaddr; /* where hooked calls return to */
} __relocated;

struct uprobes_state {
	struct xol_area *xol_area;
} __relocated;

struct file {
	struct inode *f_inode;
} __relocated;

struct mm_struct {
	struct file *exe_file;
	struct uprobes_state uprobes_state;
} __relocated;

struct uprobe_task {
	unsigned int depth;
} __relocated;

struct task_struct___uprobe {
	struct mm_struct *mm;
	struct uprobe_task *utask;
	__u64 self_exec_id;
} __relocated;

struct frame {
	__u64 slot; /* the address of its return address */
	__u64 start_ns;
	__u32 id;
	__u32 exit; /* enum tracecore_kind */
};

/* Only its own thread touches it, from user context. */
struct thread {
	__u64 exec_id;
	__u64 migrations; /* plus one, so that a new thread differs */
	__u64 depth;
	struct frame frames[MAX_URETPROBE_DEPTH];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} firings SEC(".maps");

/* From which length each function's calls fire a trigger, or 0. */
const volatile __u64 trigger_ns[TC_UPROBES_MAX];

/* Since the keeper last took one. Only the first is sent. */
__u64 nr_firings;
__u64 keeper_program;

static __always_inline const struct task_struct___uprobe *current(void)
{
	return (const void *)bpf_get_current_task();
}

static __always_inline __u64 current_program(void)
{
	const struct task_struct___uprobe *task = current();

	return (__u64)BPF_CORE_READ(task, mm, exe_file, f_inode);
}

static __always_inline struct thread *find_thread(bool create)
{
	return bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL,
				    create ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
}

static __always_inline struct frame *frame_at(struct thread *thread, __u64 index)
{
	barrier_var(index); /* or the verifier sees the bound on a copy */
	return index < MAX_URETPROBE_DEPTH ? &thread->frames[index] : NULL;
}

/* A call that began inside the filter gets its exit wherever it ends. */
__noinline int put_call(__u32 kind, __u32 id)
{
	if (!tc_record_call(kind, id))
		tc_record_event(tracecore_record(kind, id, 0), 0, 0, 0);
	return 0;
}

static __always_inline void put_loss(__u64 events)
{
	tc_record_event(tracecore_extended(TRACECORE_LOST, 1, TRACECORE_LOSS_STACK, 0), events, 0,
			0);
}

static __always_inline bool is_wanted(void)
{
	const struct tc_bpf_cpu *cpu = tc_this_cpu();

	/* Else a trigger on a library's function could fire on the writing of its own file. */
	return cpu && READ_ONCE(cpu->on) && tc_filter_wants(cpu, bpf_get_current_task_btf()) &&
	       current_program() != keeper_program;
}

/* No switch or exec is recorded in these rings, so each event looks for itself. */
static __always_inline void catch_up(struct thread *thread)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct task_struct___uprobe *same = current();
	const __u64 exec_id = BPF_CORE_READ(same, self_exec_id);
	const __u64 migrations = task->se.nr_migrations + 1;

	if (thread->migrations == migrations && thread->exec_id == exec_id)
		return;
	tc_forget_task();
	if (thread->exec_id != exec_id && thread->depth) {
		tc_record_event(tracecore_extended(TRACECORE_EXEC, 1, 0, 0), (__u32)task->pid, 0,
				0);
		thread->depth = 0;
	}
	thread->migrations = migrations;
	thread->exec_id = exec_id;
}

static long unwind_one(__u64 index __attribute__((unused)), const __u64 *lowest_alive)
{
	struct thread *thread = find_thread(false);
	const struct frame *top = thread ? frame_at(thread, thread->depth - 1) : NULL;

	if (!top || top->slot >= *lowest_alive)
		return 1;
	put_call(TRACECORE_EXIT_UNWOUND, top->id);
	thread->depth--;
	return 0;
}

/* Ends the calls whose return addresses lie below @lowest_alive, and gives the innermost left. */
static __always_inline struct frame *unwind(struct thread *thread, __u64 lowest_alive)
{
	const struct frame *top = frame_at(thread, thread->depth - 1);

	if (top && top->slot < lowest_alive)
		bpf_loop(MAX_URETPROBE_DEPTH, unwind_one, &lowest_alive, 0);
	return frame_at(thread, thread->depth - 1);
}

/* After a jump from a hooked function, the return address is the hook's already. */
static __always_inline bool is_tail_call(__u64 slot)
{
	const struct task_struct___uprobe *task = current();
	__u64 address;

	return !bpf_probe_read_user(&address, sizeof(address), (const void *)slot) &&
	       address == BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
}

SEC("uprobe")
int function_enter(struct pt_regs___uprobe *regs)
{
	const struct task_struct___uprobe *task = current();
	const __u64 slot = regs->sp;
	const __u32 id = bpf_get_attach_cookie(regs) % TC_UPROBES_MAX;
	struct frame *caller, *frame;
	struct thread *thread;
	bool tail;

	if (!is_wanted())
		return 0;
	thread = find_thread(true);
	if (!thread) {
		put_loss(1);
		return 0;
	}
	catch_up(thread);
	tail = is_tail_call(slot);
	caller = unwind(thread, tail ? slot : slot + 1);
	frame = frame_at(thread, thread->depth);
	if (!frame || BPF_CORE_READ(task, utask, depth) >= MAX_URETPROBE_DEPTH) {
		put_loss(2);
		return 0;
	}
	if (caller && caller->slot == slot)
		caller->exit = TRACECORE_EXIT_TAIL;
	*frame = (struct frame){ .slot = slot, .id = id, .exit = TRACECORE_EXIT };
	thread->depth++;
	put_call(TRACECORE_ENTER, id);
	if (trigger_ns[id])
		frame->start_ns = bpf_ktime_get_ns();
	return 0;
}

static __always_inline void fire(__u32 id, __u64 dur_ns)
{
	const __u64 ids = bpf_get_current_pid_tgid();
	struct tc_uprobe_firing firing = { .end_ns = bpf_ktime_get_ns(),
					   .dur_ns = dur_ns,
					   .pid = ids >> 32,
					   .tid = (__u32)ids,
					   .id = id };

	/* Pairs with the keeper's exchange, which comes after it has taken the last one. */
	if (!__sync_fetch_and_add(&nr_firings, 1))
		bpf_ringbuf_output(&firings, &firing, sizeof(firing), BPF_RB_FORCE_WAKEUP);
}

SEC("uretprobe")
int function_exit(struct pt_regs___uprobe *regs)
{
	const __u64 slot = regs->sp - sizeof(__u64);
	const __u32 id = bpf_get_attach_cookie(regs) % TC_UPROBES_MAX;
	const bool wanted = is_wanted();
	struct thread *thread = find_thread(wanted);
	const struct frame *frame;
	__u64 dur_ns;

	if (!thread) {
		if (wanted)
			put_loss(1);
		return 0;
	}
	catch_up(thread);
	frame = unwind(thread, slot);
	if (!frame || frame->slot != slot || frame->id != id) {
		/* It began before the capture, or in the parent of a fork. */
		if (wanted)
			put_call(TRACECORE_EXIT, id);
		return 0;
	}
	dur_ns = frame->start_ns ? bpf_ktime_get_ns() - frame->start_ns : 0;
	put_call(frame->exit, id);
	thread->depth--;
	if (frame->start_ns && dur_ns >= trigger_ns[id])
		fire(id, dur_ns);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int follow_fork(const __u64 *args)
{
	tc_filter_fork((const void *)args[0], (const void *)args[1]);
	return 0;
}

/* The keeper runs this once. */
SEC("raw_tp")
int meet_keeper(const void *context __attribute__((unused)))
{
	keeper_program = current_program();
	return 0;
}
