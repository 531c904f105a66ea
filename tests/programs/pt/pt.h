/* SPDX-License-Identifier: MIT */
/* The parts of step_pt. Each function exits with a message if it fails. */
#ifndef TESTS_PT_H
#define TESTS_PT_H

#include <err.h>
#include <linux/perf_event.h>

#include "../stepper/stepper.h"
#include "base/array.h"

#define PID 1000 /* also the first thread's id */
#define MAX_STREAMS 64
#define RETURN_STACK_SIZE 64

/* A clock of 2 GHz. */
#define TIME_ZERO 1000000
#define TIME_MULT (1U << 30)
#define TIME_SHIFT 31

#define push(array, ...)                               \
	do {                                           \
		if (tc_array_push(array, __VA_ARGS__)) \
			errx(1, "out of memory");      \
	} while (0)

/* PERF_RECORD_SWITCH_CPU_WIDE ends with this, as does each of the kernel's records. */
struct sample_id {
	uint32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
	uint64_t id;
};

#define TRACKING_ID 2

struct switch_record {
	struct perf_event_header header;
	uint32_t other_pid, other_tid;
	struct sample_id sample;
};

/* The packets of one CPU or one thread. */
struct stream {
	TC_ARRAY(uint8_t) bytes;
	TC_ARRAY(struct switch_record) switches;
	uint64_t tsc, last_ip;
	uint64_t taken_bits;
	uint8_t nr_bits;
	uint64_t returns[RETURN_STACK_SIZE];
	uint32_t top, nr_returns;
	size_t block_offset;
	unsigned long block;
};

enum mode {
	PER_THREAD,
	PSB_AT_SWITCH,
	SWITCH_IN_BLOCK
};
enum fault {
	NO_FAULT,
	BAD_PACKET,
	NOISE,
	OVERFLOW
};

struct capture {
	enum mode mode;
	enum fault fault;
	unsigned long nr_threads, nr_cpus, repeats, slice, block_size, seed;
	bool compress_returns, with_truth;

	TC_ARRAY(struct stepper_instruction) run;
	uint64_t left_for; /* where the run's last instruction went */
	TC_ARRAY(struct stepper_mapping) mappings;

	struct stream streams[MAX_STREAMS];
	unsigned long nr_streams, nr_instructions, nr_executions;
	unsigned long nr_blocks, hit; /* blocks count from 1, over all streams */
	TC_ARRAY(unsigned long) roomy;
};

void put_psb(struct stream *stream, uint64_t ip); /* @ip is 0 while tracing is off */
void put_time(struct stream *stream);
void put_enable(struct stream *stream, uint64_t ip);
void put_disable(struct stream *stream);
void put_filtered(struct stream *stream, uint64_t target); /* a branch out of the traced code */
void put_interrupt(struct stream *stream, uint64_t ip);
void put_overflow(struct stream *stream, uint64_t resume_ip);
void put_branch(struct stream *stream, const struct stepper_instruction *done, uint64_t next,
		bool compress_returns);

/* These write into the current directory. */
void deal_out(struct capture *capture);
void write_bundle(const struct capture *capture);
void write_perf_data(const struct capture *capture);

FILE *create(const char *format, ...) __attribute__((format(printf, 1, 2)));
void finish(FILE *file);

#endif /* TESTS_PT_H */
