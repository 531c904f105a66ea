/* SPDX-License-Identifier: MIT */
/* What a trace holds beside its blocks: the types that its writer and its reader share. */
#ifndef TC_TRACE_TRACE_H
#define TC_TRACE_TRACE_H

#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "uapi/ring.h"

enum tc_layer {
	TC_LAYER_USER,
	TC_LAYER_SYSCALL,
	TC_LAYER_KERNEL,
	TC_LAYER_IRQ,
	TC_LAYER_FAULT,
	TC_NR_LAYERS,
};

/* "user", "syscall", "kernel", "irq" or "fault". */
const char *tc_layer_name(enum tc_layer layer);

/* What --events chooses from. */
#define TC_EVENTS_SCHED (1u << 0)
#define TC_EVENTS_SYSCALL (1u << 1)
#define TC_EVENTS_IRQ (1u << 2)
#define TC_EVENTS_FAULT (1u << 3)
#define TC_EVENTS_ALL 0xfu

/* Puts the TSC on the timeline, which is CLOCK_MONOTONIC of the traced machine. */
struct tc_clock {
	uint64_t hz;
	uint64_t tsc, mono_ns; /* one instant, on both clocks */
	uint64_t real_ns;      /* the same instant on CLOCK_REALTIME, or 0 */
};

/* Rounds up. This is the one place where a threshold becomes ticks. */
uint64_t tc_clock_ticks(const struct tc_clock *clock, uint64_t ns);

/* What made a capture save this trace. */
struct tc_trace_trigger {
	const char *kind; /* "call", "mark", "request" or "signal"; NULL if nothing fired */
	const char *text; /* the trigger, as it was typed; or NULL */
	const char *name; /* the call's or the signal's, the mark's text, or the request's reason */
	const char *layer; /* a call's tc_layer_name() */
	uint32_t pid, tid;
	uint64_t end_ns; /* just after the event: a call's own end is a little earlier */
	uint64_t dur_ns;
};

/* Strings may be NULL. */
struct tc_trace_meta {
	const char *source; /* "module", "bpf", "none", or the tool whose file was imported */
	const char *host;
	const char *kernel;  /* its release */
	const char *command; /* the tracectl command line that began the capture */
	struct tc_clock clock;
	uint64_t threshold_ns;
	uint32_t events; /* TC_EVENTS_*: what was captured */
	bool tsc_unstable;
	bool estimated;	   /* calls' times are interpolated between a processor trace's packets */
	bool uncalibrated; /* the TSC's rate is unknown, and a tick stands for a nanosecond */
	/* If nonzero: what ended before this was not asked for. */
	uint64_t from_ns;
	/* If nonzero: rings were copied while recording, and any may lack events after this. */
	uint64_t complete_until_ns;
	struct tc_trace_trigger trigger;
};

static inline bool tc_trace_is_pt(const struct tc_trace_meta *meta)
{
	return meta->source && !strcmp(meta->source, "intel-pt");
}

/* How to get the scheduling that such a trace lacks. */
static inline const char *tc_scheduling_advice(const struct tc_trace_meta *meta)
{
	return tc_trace_is_pt(meta) ?
		       "capture Intel PT per CPU, which brings switch records: 'perf record -a'" :
		       "capture it as root with --events sched, through the module or BPF";
}

/* An image is one space of function ids: the kernel, or a process between two execs. */
#define TC_IMAGE_KERNEL 0
/* The functions that --uprobe hooks, in whichever process. Its rings are per CPU. */
#define TC_IMAGE_UPROBES 0x7fffffffu

struct tc_trace_name {
	uint32_t id;
	enum tc_layer layer;
	const char *name;
	const char *file; /* or NULL */
	uint32_t line;
	/*
	 * Set only for a function that had no symbol, so that it can be named later. Its
	 * name is then TC_UNNAMED_FORMAT of its ELF file's base name and @offset.
	 */
	const char *build_id; /* in hex */
	uint64_t offset;      /* from the file's ELF header as it is mapped */
};

#define TC_UNNAMED_FORMAT "%s+0x%" PRIx64

/* A function that the capture stopped tracing. From then on, its time is its caller's own. */
struct tc_trace_muted {
	uint32_t image, id;
	uint64_t tsc;
};

/* The pid of the kernel's own mappings and places. */
#define TC_PID_KERNEL UINT32_MAX

/* Part of a file, mapped as code. It holds from @ns until a later one overlaps it. */
struct tc_trace_mapping {
	uint32_t pid;
	uint64_t ns; /* 0 if it was there from the start */
	uint64_t start, size;
	uint64_t offset; /* of @start, in the file */
	const char *path;
	const char *build_id; /* in hex, or "" if unknown */
};

/* Stands for a mapping's file, in whichever process and at whichever address. */
uint64_t tc_mapping_key(const struct tc_trace_mapping *mapping);

#define TC_KEY_KERNEL 0

static inline bool tc_address_is_kernel(uint64_t address)
{
	return address >> 63;
}

/* An instruction that a branch snapshot refers to. */
struct tc_trace_place {
	uint64_t key;	      /* tc_mapping_key(), or TC_KEY_KERNEL */
	uint64_t offset;      /* in that file; for the kernel, the address */
	uint64_t address;     /* from the file's ELF header as it is mapped; 0 if unknown */
	const char *function; /* or NULL */
	const char *source;   /* or NULL */
	uint32_t within;      /* bytes from the function's start */
	uint32_t line;
};

enum tc_ring_kind {
	TC_RING_CPU,	/* task records say whose the events are */
	TC_RING_THREAD, /* every event is one thread's */
};

struct tc_trace_ring {
	enum tc_ring_kind kind;
	uint32_t image;
	uint32_t cpu;			    /* TC_RING_CPU */
	uint32_t pid, tid;		    /* TC_RING_THREAD */
	char comm[TRACECORE_COMM_SIZE + 1]; /* TC_RING_THREAD */
};

#endif /* TC_TRACE_TRACE_H */
