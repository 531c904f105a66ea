/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The layout of rings, blocks and records. Every writer uses it: the module and
 * BPF for their per-CPU rings, the runtime for its per-thread rings.
 *
 * A ring is a struct tracecore_ring followed by nr_blocks blocks. Blocks are
 * numbered from 1, and block N lives in slot (N - 1) % nr_blocks. A block is an
 * array of 64-bit words: a header, then records. It decodes alone.
 *
 * A ring has one writer, which never waits for a reader.
 *
 *   append   store the words, then release-store block->state
 *   rewind   store block->state with a lower position and one more rewound call
 *   advance  store seq = 0 in the next slot, fill in its header, release-store
 *            its new seq, release-store ring->head
 *
 * Blocks below ring->head are sealed: they do not change until their slot is
 * reused. To copy one, acquire-load seq, copy, and load seq again after a read
 * barrier. In the open block (ring->head), only a rewind changes words below the
 * position, and it can only take back a trailing run of enters and arguments. So
 * a copy of it is also sound if state's rewound count is the same on both sides.
 */
#ifndef _UAPI_TRACECORE_RING_H
#define _UAPI_TRACECORE_RING_H

#include <linux/types.h>

#define TRACECORE_RING_MAGIC 0x47524354u  /* "TCRG" */
#define TRACECORE_BLOCK_MAGIC 0x4b424354u /* "TCBK" */
#define TRACECORE_FORMAT_VERSION 1

struct tracecore_ring {
	__u32 magic;
	__u16 version;
	__u16 reserved;
	__u32 block_size; /* bytes, header included */
	__u32 nr_blocks;
	__u64 first_block; /* offset of slot 0 from this structure */
	__u64 head;	   /* seq of the open block; 0 while the ring is empty */
};

/* Set by a reader on its copy of an open block that would not hold still: the end is missing. */
#define TRACECORE_BLOCK_CUT (1u << 0)

struct tracecore_block {
	__u32 magic;
	__u16 version;
	__u16 flags;
	__u64 seq;
	__u64 state;   /* see tracecore_state_words() and tracecore_state_rewound() */
	__u64 tsc;     /* when the block was opened; gives records their high half */
	__u64 mono_ns; /* CLOCK_MONOTONIC at tsc, or 0 if unknown */
	__u32 owner;   /* the CPU of a per-CPU ring, the tid of a per-thread ring */
	__u32 cpu;     /* where the block was opened */
	/* Totals of all of the ring's earlier blocks, in events. A call is two events. */
	__u64 written_before; /* stored, and not rewound by the writer */
	__u64 rewound_before;
	__u64 dropped_before;
};

#define TRACECORE_HEADER_WORDS 9

/*
 * state is | calls rewound in this block:32 | the writer's own:16 | position:16 |,
 * so that one store commits any change. The position counts the header's words.
 */
#define TRACECORE_STATE_REWOUND_ONE (1ull << 32)

static inline __u32 tracecore_state_words(__u64 state)
{
	return state & 0xffff;
}

static inline __u32 tracecore_state_rewound(__u64 state)
{
	return state >> 32;
}

/*
 * A record starts with the word | kind:3 | id:29 | low half of the TSC:32 |.
 * A call is one enter and one of the four exits, each with the function's id.
 */
enum tracecore_kind {
	TRACECORE_PAD = 0, /* no meaning and no time */
	TRACECORE_ENTER = 1,
	TRACECORE_EXIT = 2,
	/* Left by a tail call into traced code. Written when the chain returns, after its exits. */
	TRACECORE_EXIT_TAIL = 3,
	/* Left by a tail call into untraced code. Written at the jump. */
	TRACECORE_EXIT_TAIL_OUT = 4,
	/* Left by longjmp or an exception. Written when the writer finds out. */
	TRACECORE_EXIT_UNWOUND = 5,
	/* The id is | type:6 | payload words:9 | arg:14 |, and the payload follows. */
	TRACECORE_EXTENDED = 7,
};

#define TRACECORE_ID_MAX 0x1fffffffu

static inline __u64 tracecore_record(enum tracecore_kind kind, __u32 id, __u32 tsc_low)
{
	return (__u64)((__u32)kind << 29 | id) << 32 | tsc_low;
}

static inline enum tracecore_kind tracecore_record_kind(__u64 record)
{
	return (enum tracecore_kind)(record >> 61);
}

static inline __u32 tracecore_record_id(__u64 record)
{
	return (record >> 32) & TRACECORE_ID_MAX;
}

/*
 * Extended records. Readers skip types that they do not know, and ignore payload
 * beyond what they know. Types below TRACECORE_FIRST_EVENT give other records
 * their context; each of the others counts as one event.
 *
 * Writers rewind by looking at the last word alone. So a payload whose last word
 * would read as an enter is followed by a TRACECORE_PAD word.
 */
enum tracecore_type {
	TRACECORE_TIME = 1, /* struct tracecore_time; arg: TRACECORE_TIME_* */
	TRACECORE_CPU = 2,  /* per-thread rings; arg: the thread's new CPU */
	TRACECORE_TASK = 3, /* per-CPU rings; struct tracecore_task */
	TRACECORE_LOST = 4, /* __u64 events, 0 if unknown; arg: enum tracecore_loss */
	TRACECORE_ARG = 5,  /* __u64, an argument of the innermost open call */
	/* Importers alone write these two. */
	TRACECORE_SEEN = 6, /* no payload; the thread is running */
	/* __u32, the id of a call without enter or exit around all open ones; arg: a gap follows */
	TRACECORE_INSIDE = 7,

	TRACECORE_FIRST_EVENT = 16,
	TRACECORE_MARK = 16,	  /* text, padded with NULs; arg: TRACECORE_SIDE_* */
	TRACECORE_TYPED = 17,	  /* struct tracecore_typed, then its data; arg: TRACECORE_SIDE_* */
	TRACECORE_SWITCH = 18,	  /* struct tracecore_peer, the next task; arg: TRACECORE_OUT_* */
	TRACECORE_WAKEUP = 19,	  /* struct tracecore_wakeup; arg: enum tracecore_context */
	TRACECORE_FORK = 20,	  /* struct tracecore_peer, the child */
	TRACECORE_EXEC = 21,	  /* struct tracecore_exec, under the task's new identity */
	TRACECORE_TASK_EXIT = 22, /* no payload; the task runs on in the kernel for a while */
	TRACECORE_RENAME = 23,	  /* struct tracecore_peer, with the new name */
	TRACECORE_BRANCHES =
		24, /* struct tracecore_branches and its arrays; arg: TRACECORE_SIDE_* */
	/* For importers whose source times a switch's two halves apart. They have no payload. */
	TRACECORE_SWITCH_OUT = 25, /* arg: TRACECORE_OUT_* */
	TRACECORE_SWITCH_IN = 26,
};

#define TRACECORE_ARG_MAX 0x3fffu
#define TRACECORE_PAYLOAD_WORDS_MAX 511u
/* The longest text of a mark, and the longest data of a typed event, in bytes. */
#define TRACECORE_DATA_MAX 1024u

static inline __u64 tracecore_extended(enum tracecore_type type, __u32 words, __u32 arg,
				       __u32 tsc_low)
{
	return tracecore_record(TRACECORE_EXTENDED, (__u32)type << 23 | words << 14 | arg, tsc_low);
}

static inline enum tracecore_type tracecore_extended_type(__u64 record)
{
	return (enum tracecore_type)(tracecore_record_id(record) >> 23);
}

static inline __u32 tracecore_extended_words(__u64 record)
{
	return (tracecore_record_id(record) >> 14) & TRACECORE_PAYLOAD_WORDS_MAX;
}

static inline __u32 tracecore_extended_arg(__u64 record)
{
	return tracecore_record_id(record) & TRACECORE_ARG_MAX;
}

/* The TSC's high half changed, or the TSC went back. */
struct tracecore_time {
	__u64 tsc;
	__u64 mono_ns; /* 0 if unknown */
};

/* It went back, though rewinding may have erased the records that would show it. */
#define TRACECORE_TIME_BACKWARD (1u << 0)

#define TRACECORE_COMM_SIZE 16

/*
 * Whose records follow. It comes before a task's first record in each block and
 * after each switch. Ids are those of the initial pid namespace; tid 0 is this
 * CPU's idle task.
 */
struct tracecore_task {
	__u32 tid;
	__u32 pid;
	__u32 inner_tid; /* what gettid() tells the task, or 0 late in its exit */
	/* How often it has changed CPU: shows whether it may have written to a lost block. */
	__u32 migrations;
	char comm[TRACECORE_COMM_SIZE]; /* padded with NULs, not always terminated */
};

enum tracecore_loss {
	TRACECORE_LOSS_NESTED = 0,   /* dropped: the write interrupted another write */
	TRACECORE_LOSS_STACK = 1,    /* dropped: too little stack to trace the call */
	TRACECORE_LOSS_DAMAGED = 2,  /* an importer could not read this part of its input */
	TRACECORE_LOSS_OVERFLOW = 3, /* dropped, and not as whole calls: BPF's queue was full */
	/* In an imported processor trace: */
	TRACECORE_LOSS_CPU_OVERFLOW = 4, /* the CPU made packets faster than it could store them */
	TRACECORE_LOSS_NO_BINARY = 5,
	TRACECORE_LOSS_NO_SWITCH = 6,
	TRACECORE_LOSS_ENDLESS = 7, /* a loop that needs no packets */
};

/* The side of the user/kernel boundary whose open calls a mark keeps. */
#define TRACECORE_SIDE_USER 0
#define TRACECORE_SIDE_KERNEL 1

struct tracecore_typed {
	__u32 type;
	__u32 size; /* bytes of data */
};

/* A task other than the one that writes. */
struct tracecore_peer {
	__u32 tid;
	__u32 pid;
	char comm[TRACECORE_COMM_SIZE];
};

/* Why the task left its CPU. */
#define TRACECORE_OUT_RUNNABLE 0
#define TRACECORE_OUT_SLEEPING 1
#define TRACECORE_OUT_UNINTERRUPTIBLE 2
#define TRACECORE_OUT_STOPPED 3
#define TRACECORE_OUT_DEAD 4
#define TRACECORE_OUT_MASK 0xfu
#define TRACECORE_OUT_IOWAIT (1u << 4)

struct tracecore_wakeup {
	__u32 tid;
	__u32 pid;
};

/* Outside TRACECORE_IN_TASK, the task that writes a wake-up was merely interrupted. */
enum tracecore_context {
	TRACECORE_IN_TASK = 0,
	TRACECORE_IN_SOFTIRQ = 1,
	TRACECORE_IN_HARDIRQ = 2,
	TRACECORE_IN_NMI = 3,
};

struct tracecore_exec {
	__u32 old_tid; /* differs when a thread other than the leader called exec */
	__u32 reserved;
};

#define TRACECORE_BRANCH_MISPREDICTED (1u << 0)
#define TRACECORE_BRANCH_PREDICTED (1u << 1) /* with neither, the source cannot tell */
#define TRACECORE_BRANCH_IN_TRANSACTION (1u << 2)
#define TRACECORE_BRANCH_ABORT (1u << 3)

/* One taken branch. */
struct tracecore_branch {
	__u64 from;
	__u64 to;
	__u16 cycles; /* since the branch before it; 0 if unknown */
	__u16 flags;
	__u32 reserved;
};

enum tracecore_occasion {
	TRACECORE_AT_SAMPLE = 0,
	TRACECORE_AT_MARK = 1,
	TRACECORE_AT_TRIGGER = 2,
	TRACECORE_AT_EXIT = 3,	  /* of a kernel function */
	TRACECORE_AT_REQUEST = 4, /* tracecore_lbr_snapshot() */
};

#define TRACECORE_BRANCHES_SIMULATED (1u << 0)	/* read from a model of the registers */
#define TRACECORE_BRANCHES_SOFTWARE (1u << 1)	/* followed in software, without an LBR */
#define TRACECORE_BRANCHES_CALL_STACK (1u << 2) /* the calls that are open, and no others */

#define TRACECORE_BRANCHES_MAX 128u
#define TRACECORE_FRAMES_MAX 96u

/*
 * A snapshot of the last branches. They follow it, newest first. Then come nr_frames
 * __u64: the address that the thread had reached, and the return addresses outwards.
 */
struct tracecore_branches {
	__u16 nr_branches;
	__u16 nr_frames;
	__u16 flags;
	__u16 occasion; /* enum tracecore_occasion */
};

/*
 * Ids in per-CPU rings. Syscalls do not nest, and sigreturn and exec change their
 * number on the way, so any syscall's exit ends whichever syscall is open.
 */
#define TRACECORE_NR_SYSCALLS 1024u	   /* the last stands for all invalid numbers */
#define TRACECORE_ID_SYSCALL 0u		   /* + the x86-64 number */
#define TRACECORE_ID_SYSCALL_IA32 1024u	   /* + the i386 number */
#define TRACECORE_ID_SOFTIRQ 2048u	   /* + the softirq's number */
#define TRACECORE_ID_VECTOR 2080u	   /* + enum tracecore_vector */
#define TRACECORE_ID_IRQ 2112u		   /* + the interrupt's number */
#define TRACECORE_NR_IRQS (65536u - 2112u) /* the last stands for all higher numbers */
#define TRACECORE_ID_FUNCTION 65536u	   /* + the index in the capture's list of functions */

enum tracecore_vector {
	TRACECORE_VECTOR_LOCAL_TIMER,
	TRACECORE_VECTOR_RESCHEDULE,
	TRACECORE_VECTOR_CALL_FUNCTION,
	TRACECORE_VECTOR_CALL_FUNCTION_SINGLE,
	TRACECORE_VECTOR_IRQ_WORK,
	TRACECORE_VECTOR_PLATFORM_IPI,
	TRACECORE_VECTOR_THERMAL,
	TRACECORE_NR_VECTORS,
};

_Static_assert(sizeof(struct tracecore_ring) == 32, "ring header");
_Static_assert(sizeof(struct tracecore_block) == TRACECORE_HEADER_WORDS * sizeof(__u64),
	       "block header");
_Static_assert(sizeof(struct tracecore_task) == 32, "task record");
_Static_assert(sizeof(struct tracecore_peer) == 24, "peer record");
_Static_assert(sizeof(struct tracecore_branch) == 24, "branch");
_Static_assert(sizeof(struct tracecore_branches) == 8, "branches record");

#endif /* _UAPI_TRACECORE_RING_H */
