/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface of /dev/tracecore, which needs CAP_SYS_ADMIN.
 *
 * Each ioctl's structure starts with its size, and may grow at its end. Fields
 * that a caller does not have read as zero. Nonzero bytes that the module does
 * not know fail with E2BIG; unknown flags and nonzero reserved fields with EINVAL.
 * A failed ioctl changes nothing.
 *
 * CPU n's ring is mapped with PROT_READ and MAP_SHARED, ring_span bytes at offset
 * n * ring_span. That fails with ENXIO if the CPU was never online during the
 * capture. A mapping keeps showing the capture that it was made for.
 */
#ifndef _UAPI_TRACECORE_DEVICE_H
#define _UAPI_TRACECORE_DEVICE_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define TRACECORE_DEVICE "/dev/tracecore"
#define TRACECORE_ABI_VERSION 1

/* The module that functions are traced through. Only a reboot replaces it, hence the version. */
#define TRACECORE_TRAMPOLINE_MODULE "tracecore_trampoline_v1"

/* Forks, execs, exits and renames are always recorded: they give tids their meaning. */
#define TRACECORE_EVENTS_SCHED (1u << 0) /* switches and wake-ups, of all tasks */
#define TRACECORE_EVENTS_SYSCALL (1u << 1)
#define TRACECORE_EVENTS_IRQ (1u << 2)
#define TRACECORE_EVENTS_ALL 0x7u

#define TRACECORE_RING_BYTES_MIN (8ull << 10)
#define TRACECORE_RING_BYTES_MAX (16ull << 30)
#define TRACECORE_PIDS_MAX 4096u
#define TRACECORE_NOTE_MAX (64u << 20)
#define TRACECORE_PROBE_MAX (1u << 20)

/* The most stack words that are passed on to a function, and the value to give if unsure. */
#define TRACECORE_STACK_WORDS_MAX 32u

enum tracecore_site {
	TRACECORE_SITE_NONE = 0,   /* the kernel offers no hook at this address */
	TRACECORE_SITE_FREE = 1,   /* traceable */
	TRACECORE_SITE_HOOKED = 2, /* traceable, unless its current user is BPF or a live patch */
};

struct tracecore_function {
	__u64 address;	   /* the symbol's, as in /proc/kallsyms */
	__u16 stack_words; /* 8-byte words of arguments that it takes on the stack */
	__u16 site;	   /* out, from TRACECORE_IOC_PROBE: enum tracecore_site */
	__u32 reserved;
};

/* Fills in each function's site. */
struct tracecore_probe {
	__u32 size;
	__u32 nr_functions;
	__aligned_u64 functions; /* struct tracecore_function * */
};

/* Fires when a call of a syscall or a function returns after at least this long. */
struct tracecore_watch {
	__u32 id; /* as in the rings */
	__u32 reserved;
	__u64 ticks; /* not 0 */
};

#define TRACECORE_WATCHES_MAX (1u << 20)
#define TRACECORE_MARK_GLOBS_MAX 4096u

/* Which branches the LBR records: those on one side or both, or only the open calls. */
#define TRACECORE_LBR_USER (1u << 0)
#define TRACECORE_LBR_KERNEL (1u << 1)
#define TRACECORE_LBR_CALL_STACK (1u << 2)

/* When to take snapshots, besides at exits, samples and tracecore_lbr_snapshot(). */
#define TRACECORE_LBR_AT_MARKS (1u << 8)
#define TRACECORE_LBR_AT_TRIGGERS (1u << 9)

#define TRACECORE_LBR_HZ_MAX 20000u

enum tracecore_lbr_kind {
	TRACECORE_LBR_NONE = 0,		/* the CPU announces none that the module knows */
	TRACECORE_LBR_UNRESPONSIVE = 1, /* announced, but its registers fault or ignore writes */
	TRACECORE_LBR_INTEL_LEGACY = 2,
	TRACECORE_LBR_INTEL_ARCH = 3,
	TRACECORE_LBR_AMD_V2 = 4,
};

#define TRACECORE_START_CGROUP (1u << 0)	/* cgroup_fd is set */
#define TRACECORE_START_STOP_ON_CLOSE (1u << 1) /* the capture ends with this open file */

/*
 * Replaces the last capture's history and starts recording. Fails with:
 *   EBUSY       a capture is recording
 *   ENOMEM      the rings do not fit in the available memory
 *   ESRCH       one of the pids does not exist
 *   EBADF       cgroup_fd is not a directory of the cgroup2 file system
 *   ENOPKG      there are functions, and TRACECORE_TRAMPOLINE_MODULE is not loaded
 *   ENOSPC      there are more than max_functions functions
 *   ENOENT      a function has no site
 *   EADDRINUSE  BPF or a live patch holds a function's site
 *   ESHUTDOWN   there are functions, and kernel.ftrace_enabled is 0
 *   EKEYREJECTED  the kernel is locked down for confidentiality
 *   EOPNOTSUPP  the kernel lacks a tracepoint that events needs
 *   ENODEV      lbr_flags is set, and there is no working LBR
 *   EPROTONOSUPPORT  this LBR lacks the filter that lbr_flags asks for
 *   EUSERS      perf or the hypervisor will not share the LBR
 *
 * A module whose functions are traced cannot be unloaded until the capture stops.
 *
 * The filters choose whose calls are recorded; a task must pass both. They do not
 * apply to scheduling, which is what explains a wait, or to marks.
 */
struct tracecore_start {
	__u32 size;
	__u32 flags;
	__u32 events;
	__s32 cgroup_fd;	 /* only tasks in this cgroup or below it */
	__u64 ring_bytes;	 /* for each CPU; rounded up to whole pages */
	__u64 threshold_ticks;	 /* calls shorter than this may be rewound */
	__aligned_u64 pids;	 /* __u32 *: only these processes and their later children */
	__aligned_u64 functions; /* struct tracecore_function *, no address twice */
	__aligned_u64 note;	 /* bytes that the module keeps with the rings for their readers */
	__u32 nr_pids;
	__u32 nr_functions;
	__u32 note_size;
	__u32 reserved;
	__aligned_u64 watches;	  /* struct tracecore_watch * */
	__aligned_u64 mark_globs; /* each ends in a NUL; a mark that matches one fires */
	__u32 nr_watches;
	__u32 mark_globs_size;
	__aligned_u64 lbr_exits; /* __u32 *: the ids of functions whose returns take a snapshot */
	__u32 nr_lbr_exits;
	__u16 lbr_flags; /* TRACECORE_LBR_*; 0 leaves the LBR alone */
	__u16 lbr_hz;	 /* samples a second on each CPU, or 0 */
};

#define TRACECORE_FIRING_NONE 0xffffffffu
#define TRACECORE_FIRING_MARK 0x80000000u /* + the glob's index */

/*
 * The module holds one firing, and the device polls as readable while it does. Until
 * that is taken, later ones are only counted. All but size is written by the module.
 */
struct tracecore_firing {
	__u32 size;
	__u32 id;
	__u32 tid;
	__u32 pid;
	__u64 tsc;	 /* just after the record that fired */
	__u64 ticks;	 /* the call's length */
	__u64 held_back; /* since this ioctl was last made */
};

enum tracecore_state {
	TRACECORE_STATE_EMPTY = 0, /* nothing was captured since the module was loaded */
	TRACECORE_STATE_RECORDING = 1,
	TRACECORE_STATE_STOPPED = 2,
};

#define TRACECORE_STATUS_TSC_UNSTABLE (1u << 0)
#define TRACECORE_STATUS_LBR_SIMULATED (1u << 1) /* only in the tests' build of the module */

/* All but size is written by the module. */
struct tracecore_status {
	__u32 size;
	__u32 abi_version;
	__u32 state;
	__u32 flags;
	__u64 capture_id; /* changes with each start, and is unique until the next boot */
	__u64 ring_span;
	__u32 nr_cpu_ids; /* CPU numbers are below this */
	__u32 tsc_khz;
	__u32 max_functions;
	__u32 note_size;
	__u32 lbr_kind; /* enum tracecore_lbr_kind */
	__u32 lbr_depth;
};

/* Reads the note. ESTALE if capture_id is not the current capture, ERANGE if it does not fit. */
struct tracecore_note {
	__u32 size;
	__u32 buffer_size;
	__u64 capture_id;
	__aligned_u64 buffer;
};

/* Records a mark on the calling thread's user side. ENODATA if nothing is recording. */
struct tracecore_user_mark {
	__u32 size;
	__u32 length; /* at most TRACECORE_DATA_MAX, else EMSGSIZE */
	__aligned_u64 text;
};

/* The structures carry their own sizes, so the numbers do not. */
#define TRACECORE_IOC_TYPE 0xb9
#define TRACECORE_IOC_STATUS _IO(TRACECORE_IOC_TYPE, 0xc0) /* struct tracecore_status */
#define TRACECORE_IOC_PROBE _IO(TRACECORE_IOC_TYPE, 0xc1)  /* struct tracecore_probe */
#define TRACECORE_IOC_START _IO(TRACECORE_IOC_TYPE, 0xc2)  /* struct tracecore_start */
/* Takes 0. Returns once no writer is left inside a ring. ENODATA if nothing is recording. */
#define TRACECORE_IOC_STOP _IO(TRACECORE_IOC_TYPE, 0xc3)
#define TRACECORE_IOC_NOTE _IO(TRACECORE_IOC_TYPE, 0xc4)   /* struct tracecore_note */
#define TRACECORE_IOC_MARK _IO(TRACECORE_IOC_TYPE, 0xc5)   /* struct tracecore_user_mark */
#define TRACECORE_IOC_FIRING _IO(TRACECORE_IOC_TYPE, 0xc6) /* struct tracecore_firing */

_Static_assert(sizeof(struct tracecore_function) == 16, "function");
_Static_assert(sizeof(struct tracecore_start) == 112, "start");
_Static_assert(sizeof(struct tracecore_status) == 56, "status");

#endif /* _UAPI_TRACECORE_DEVICE_H */
