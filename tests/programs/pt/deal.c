// SPDX-License-Identifier: MIT
/* Plays the scheduler: deals the run out to threads and CPUs, and spoils one block on request. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "pt.h"

/* In ticks of the TSC. All are even, so that nanoseconds are exact. */
#define FIRST_TSC 2000000000
#define INSTRUCTION_TICKS 10
#define KERNEL_TICKS 200
#define IDLE_TICKS 4000
#define NEAR_TICKS 20

#define TIMING_PERIOD 256 /* instructions */
#define OVERFLOW_LOSS 40  /* instructions */
#define PSB_GROUP_SIZE 40 /* bytes, at most */
#define NOISE_SIZE 8

struct thread {
	uint32_t tid;
	uint64_t done, total, tsc;
	FILE *truth;
};

static unsigned long pick(unsigned long count)
{
	return lrand48() % count;
}

/* The first pass notes the blocks that could be spoilt, and the second spoils one. */
static void end_block(struct capture *capture, struct stream *stream)
{
	size_t size = stream->bytes.count - stream->block_offset;
	unsigned short state[3] = { capture->seed };
	uint8_t *at;

	if (size < 2 * (size_t)PSB_GROUP_SIZE)
		return;
	if (!capture->hit)
		push(&capture->roomy, stream->block);
	if (stream->block != capture->hit)
		return;
	at = stream->bytes.items + stream->block_offset + PSB_GROUP_SIZE +
	     nrand48(state) % (size - PSB_GROUP_SIZE - 2 * (size_t)NOISE_SIZE);
	/* No packet begins 02 02, and none is long enough to hide all of these. */
	if (capture->fault == BAD_PACKET)
		memset(at, 0x02, 2 * (size_t)NOISE_SIZE);
	for (int i = 0; capture->fault == NOISE && i < NOISE_SIZE; i++)
		at[i] = nrand48(state);
}

static void begin_block(struct capture *capture, struct stream *stream, uint64_t ip)
{
	end_block(capture, stream);
	put_psb(stream, ip);
	stream->block = ++capture->nr_blocks;
}

static void note_switch(struct capture *capture, struct stream *stream, uint32_t tid, uint16_t misc)
{
	const struct switch_record record = {
		.header = { PERF_RECORD_SWITCH_CPU_WIDE, misc, sizeof(record) },
		.sample = { PID, tid, TIME_ZERO + stream->tsc / 2, stream - capture->streams,
			    .id = TRACKING_ID },
	};

	if (capture->mode != PER_THREAD)
		push(&stream->switches, record);
}

static void switch_in(struct capture *capture, struct stream *stream, const struct thread *thread)
{
	bool early_psb = capture->mode == SWITCH_IN_BLOCK && !pick(8);

	stream->tsc = MAX(stream->tsc, thread->tsc) + IDLE_TICKS;
	if (early_psb)
		begin_block(capture, stream, 0);
	stream->tsc += NEAR_TICKS;
	note_switch(capture, stream, thread->tid, 0);
	stream->tsc += KERNEL_TICKS;
	if (capture->mode == PSB_AT_SWITCH || !stream->block)
		begin_block(capture, stream, 0);
	else if (!early_psb)
		put_time(stream);
	capture->nr_executions++;
}

static void switch_out(struct capture *capture, struct stream *stream, struct thread *thread)
{
	stream->tsc += KERNEL_TICKS;
	note_switch(capture, stream, thread->tid, PERF_RECORD_MISC_SWITCH_OUT);
	stream->tsc += NEAR_TICKS;
	if (capture->mode == SWITCH_IN_BLOCK && !pick(8))
		begin_block(capture, stream, 0);
	thread->tsc = stream->tsc;
}

static const struct stepper_instruction *upcoming(const struct capture *capture,
						  const struct thread *thread)
{
	return &capture->run.items[thread->done % capture->run.count];
}

static void retire(struct capture *capture, struct stream *stream, struct thread *thread)
{
	if (thread->truth)
		fprintf(thread->truth, "%#" PRIx64 " %lu\n", upcoming(capture, thread)->address,
			stream->block);
	thread->done++;
	stream->tsc += INSTRUCTION_TICKS;
	capture->nr_instructions++;
}

/* Returns whether tracing is still on. The run ends by leaving the code that is traced. */
static bool execute(struct capture *capture, struct stream *stream, struct thread *thread)
{
	const struct stepper_instruction *done = upcoming(capture, thread);

	retire(capture, stream, thread);
	if (done->kind == STEPPER_SYSCALL || thread->done % capture->run.count == 0) {
		if (done->kind == STEPPER_SYSCALL)
			put_disable(stream);
		else
			put_filtered(stream, capture->left_for);
		stream->tsc += KERNEL_TICKS;
		put_time(stream);
		return false;
	}
	put_branch(stream, done, done[1].address, capture->compress_returns);
	if (thread->done % TIMING_PERIOD == 0)
		put_time(stream);
	return true;
}

static void run_slice(struct capture *capture, struct stream *stream, struct thread *thread)
{
	uint64_t length = 1 + pick(2 * capture->slice);
	uint64_t end = MIN(thread->total, thread->done + length);
	bool tracing = false;

	switch_in(capture, stream, thread);
	while (thread->done < end) {
		size_t used = stream->bytes.count - stream->block_offset;

		if (!tracing)
			put_enable(stream, upcoming(capture, thread)->address);
		if (used >= capture->block_size) {
			begin_block(capture, stream, upcoming(capture, thread)->address);
		} else if (capture->fault == OVERFLOW && stream->block == capture->hit &&
			   used > PSB_GROUP_SIZE) {
			for (int i = 0; i < OVERFLOW_LOSS && thread->done + 1 < end; i++)
				retire(capture, stream, thread);
			put_overflow(stream, upcoming(capture, thread)->address);
			capture->fault = NO_FAULT;
		}
		tracing = execute(capture, stream, thread);
	}
	if (tracing)
		put_interrupt(stream, upcoming(capture, thread)->address);
	stream->nr_returns = 0;
	switch_out(capture, stream, thread);
}

static void schedule(struct capture *capture)
{
	struct thread threads[MAX_STREAMS] = {};
	unsigned long left = capture->nr_threads;

	srand48((long)capture->seed);
	for (unsigned long i = 0; i < capture->nr_threads; i++) {
		threads[i].tid = PID + i;
		threads[i].total = (capture->repeats + i) * capture->run.count;
		threads[i].tsc = FIRST_TSC;
		threads[i].truth = capture->with_truth ? create("%lu.truth", PID + i) : NULL;
	}
	while (left) {
		struct thread *thread = &threads[pick(left)];
		size_t on = capture->mode == PER_THREAD ? thread->tid - PID :
							  pick(capture->nr_cpus);

		run_slice(capture, &capture->streams[on], thread);
		if (thread->done < thread->total)
			continue;
		if (thread->truth)
			finish(thread->truth);
		*thread = threads[--left];
	}
	for (unsigned long i = 0; i < capture->nr_streams; i++)
		end_block(capture, &capture->streams[i]);
}

void deal_out(struct capture *capture)
{
	capture->nr_streams = capture->mode == PER_THREAD ? capture->nr_threads : capture->nr_cpus;
	schedule(capture);
	if (!capture->fault)
		return;
	if (!capture->roomy.count)
		errx(1, "no block is long enough to spoil");
	/* The same seed makes the same schedule again. */
	capture->hit = capture->roomy.items[pick(capture->roomy.count)];
	capture->nr_blocks = capture->nr_instructions = capture->nr_executions = 0;
	for (unsigned long i = 0; i < capture->nr_streams; i++) {
		free(capture->streams[i].bytes.items);
		free(capture->streams[i].switches.items);
	}
	memset(capture->streams, 0, sizeof(capture->streams));
	schedule(capture);
}
