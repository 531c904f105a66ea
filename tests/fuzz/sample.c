// SPDX-License-Identifier: MIT
#include "sample.h"

#include <tracecore/feedback.h>

#include "fuzz.h"
#include "runtime/feedback/event.h"
#include "trace/encoder.h"

#define IMAGE 1
#define ROUNDS 3
#define ROUND_TICKS 100000
/* The TSC's high half changes in the second round. */
#define START ((1ull << 32) - ROUND_TICKS * 3 / 2)
#define CODE 0x400000

enum {
	MAIN = 1,
	HANDLE,
	PARSE,
	FLUSH,
	STRIPPED,
	READ = TRACECORE_ID_SYSCALL,
	TIMER = TRACECORE_ID_VECTOR,
	VFS_READ = TRACECORE_ID_FUNCTION,
	FAULT,
};

static const struct tracecore_task idle = { .comm = "swapper" },
				   server = { 11, 10, 11, 0, "server" },
				   flusher = { 12, 10, 12, 0, "flusher" };

static struct tc_error error;

static void write_tables(struct tc_trace_writer *writer)
{
	const struct tc_trace_meta meta = {
		.source = "module",
		.command = "tracectl record",
		.clock = { .hz = 2000000000, .tsc = START, .mono_ns = 5000000000, .real_ns = 1 },
		.events = TC_EVENTS_ALL,
		.trigger = { "call", "handle>1us", "handle", "user", 10, 11, 5000125000, 23500 },
	};
	const struct tc_trace_name kernel[] = {
		{ .id = READ, .layer = TC_LAYER_SYSCALL, .name = "read" },
		{ .id = TIMER, .layer = TC_LAYER_IRQ, .name = "local_timer" },
		{ .id = VFS_READ, .layer = TC_LAYER_KERNEL, .name = "vfs_read" },
		{ .id = FAULT, .layer = TC_LAYER_FAULT, .name = "page_fault" },
	};
	const struct tc_trace_name user[] = {
		{ .id = MAIN, .name = "main" },
		{ .id = HANDLE, .name = "handle", .file = "app.c", .line = 7 },
		{ .id = PARSE, .name = "parse" },
		{ .id = FLUSH, .name = "flush" },
		{ .id = STRIPPED, .name = "app+0x40", .build_id = "ab12", .offset = 0x40 },
	};
	const struct tc_trace_muted muted = { IMAGE, STRIPPED, START + ROUND_TICKS };
	const struct tc_trace_mapping mapping = { 10, 0, CODE, 4096, 0, "app", "ab12" };
	const struct tc_trace_place place = {
		tc_mapping_key(&mapping), 16, 16, "handle", "app.c", 4, 8
	};

	fuzz_assert(!tc_trace_write_meta(writer, &meta, &error));
	fuzz_assert(!tc_trace_write_names(writer, TC_IMAGE_KERNEL, kernel, TC_ARRAY_SIZE(kernel),
					  &error));
	fuzz_assert(!tc_trace_write_names(writer, IMAGE, user, TC_ARRAY_SIZE(user), &error));
	fuzz_assert(!tc_trace_write_muted(writer, &muted, 1, &error));
	fuzz_assert(!tc_trace_write_mappings(writer, &mapping, 1, &error));
	fuzz_assert(!tc_trace_write_places(writer, &place, 1, &error));
}

static void call(struct tc_encoder *ring, uint32_t id, uint64_t from, uint64_t to,
		 enum tracecore_kind end)
{
	tc_encoder_call(ring, from, TRACECORE_ENTER, id);
	tc_encoder_call(ring, to, end, id);
}

static void write_marks(struct tc_encoder *ring, uint64_t tsc)
{
	const struct {
		struct tc_feedback_event event;
		char texts[24];
	} news = { { TC_FEEDBACK_EVENT_MAGIC, 2, 3, 2, TRACECORE_FEEDBACK_LOAD },
		   "a.py\0area\0.x\0Square" };
	const struct tracecore_branches snapshot = { 1, 1, TRACECORE_BRANCHES_SOFTWARE,
						     TRACECORE_AT_MARK };
	const struct tracecore_branch branch = { .from = CODE + 16, .to = CODE + 32, .cycles = 3 };
	const uint64_t frame = CODE + 16;

	tc_encoder_extended(ring, tsc, TRACECORE_ARG, 0, &frame, sizeof(frame));
	tc_encoder_mark(ring, tsc, TRACECORE_SIDE_USER, "a,<\"b\"\n", 7);
	tc_encoder_typed(ring, tsc, TRACECORE_SIDE_USER, TC_FEEDBACK_EVENT_TYPE, &news,
			 sizeof(news));
	tc_encoder_branches(ring, tsc, TRACECORE_SIDE_USER, &snapshot, &branch, &frame);
}

static void server_round(struct tc_encoder *ring, uint64_t tsc, unsigned int round)
{
	if (!round)
		tc_encoder_call(ring, tsc, TRACECORE_ENTER, MAIN);
	tc_encoder_call(ring, tsc + 1000, TRACECORE_ENTER, HANDLE);
	if (!round)
		write_marks(ring, tsc + 1000);
	call(ring, PARSE, tsc + 2000, tsc + 3000, TRACECORE_EXIT + round);
	tc_encoder_call(ring, tsc + 30000 + 9000ull * round, TRACECORE_EXIT, HANDLE);
}

static void flusher_round(struct tc_encoder *ring, uint64_t tsc, unsigned int round)
{
	if (!round)
		tc_encoder_set_cpu(ring, 1);
	call(ring, FLUSH, tsc + 4000, tsc + 50000, TRACECORE_EXIT);
	call(ring, STRIPPED, tsc + 51000, tsc + 52000, TRACECORE_EXIT_UNWOUND);
}

static void peer_event(struct tc_encoder *ring, uint64_t tsc, enum tracecore_type type,
		       uint32_t arg, const struct tracecore_task *task)
{
	struct tracecore_peer peer = { .tid = task->tid, .pid = task->pid };

	memcpy(peer.comm, task->comm, sizeof(peer.comm));
	tc_encoder_extended(ring, tsc, type, arg, &peer, sizeof(peer));
}

static void cpu0_round(struct tc_encoder *ring, uint64_t tsc, unsigned int round)
{
	const uint64_t woken = tsc + 20000 + 9000ull * round;

	tc_encoder_set_task(ring, &server);
	call(ring, FAULT, tsc + 2200, tsc + 2400, TRACECORE_EXIT);
	tc_encoder_call(ring, tsc + 5000, TRACECORE_ENTER, READ);
	tc_encoder_call(ring, tsc + 6000, TRACECORE_ENTER, VFS_READ);
	peer_event(ring, tsc + 7000, TRACECORE_SWITCH, TRACECORE_OUT_SLEEPING, &idle);
	tc_encoder_set_task(ring, &idle);
	peer_event(ring, woken + 1000, TRACECORE_SWITCH, TRACECORE_OUT_RUNNABLE, &server);
	tc_encoder_set_task(ring, &server);
	call(ring, TIMER, woken + 2000, woken + 3000, TRACECORE_EXIT);
	tc_encoder_call(ring, woken + 4000, TRACECORE_EXIT, VFS_READ);
	tc_encoder_call(ring, woken + 5000, TRACECORE_EXIT, READ);
}

static void cpu1_round(struct tc_encoder *ring, uint64_t tsc, unsigned int round)
{
	static const struct tracecore_task child = { 13, 13, 13, 0, "child" };
	const struct tracecore_wakeup wakeup = { server.tid, server.pid };
	const struct tracecore_exec exec = { .old_tid = child.tid };

	tc_encoder_set_task(ring, &flusher);
	tc_encoder_extended(ring, tsc + 20000 + 9000ull * round, TRACECORE_WAKEUP,
			    TRACECORE_IN_TASK, &wakeup, sizeof(wakeup));
	if (round < ROUNDS - 1)
		return;
	peer_event(ring, tsc + 60000, TRACECORE_FORK, 0, &child);
	tc_encoder_extended(ring, tsc + 61000, TRACECORE_SWITCH_OUT, TRACECORE_OUT_IOWAIT, "", 0);
	tc_encoder_set_task(ring, &child);
	tc_encoder_extended(ring, tsc + 62000, TRACECORE_SWITCH_IN, 0, "", 0);
	tc_encoder_extended(ring, tsc + 63000, TRACECORE_SEEN, 0, "", 0);
	tc_encoder_extended(ring, tsc + 64000, TRACECORE_INSIDE, 0, &(uint32_t){ READ }, 4);
	tc_encoder_extended(ring, tsc + 65000, TRACECORE_EXEC, 0, &exec, sizeof(exec));
	peer_event(ring, tsc + 66000, TRACECORE_RENAME, 0, &child);
	tc_encoder_extended(ring, tsc + 67000, TRACECORE_TASK_EXIT, 0, "", 0);
	peer_event(ring, tsc + 68000, TRACECORE_SWITCH, TRACECORE_OUT_DEAD, &idle);
}

static void write_rings(struct tc_trace_writer *writer)
{
	static const struct {
		struct tc_trace_ring ring;
		void (*round)(struct tc_encoder *ring, uint64_t tsc, unsigned int round);
	} rings[] = {
		{ { .kind = TC_RING_CPU, .cpu = 0 }, cpu0_round },
		{ { .kind = TC_RING_CPU, .cpu = 1 }, cpu1_round },
		{ { TC_RING_THREAD, IMAGE, 0, 10, 11, "server" }, server_round },
		{ { TC_RING_THREAD, IMAGE, 0, 10, 12, "flusher" }, flusher_round },
	};

	for (size_t i = 0; i < TC_ARRAY_SIZE(rings); i++) {
		struct tc_encoder *ring;

		fuzz_assert(!tc_encoder_open(&ring, writer, &rings[i].ring, 4096, &error));
		for (unsigned int round = 0; round < ROUNDS; round++) {
			rings[i].round(ring, START + (uint64_t)round * ROUND_TICKS, round);
			if (!round)
				tc_encoder_seal(ring);
		}
		fuzz_assert(!tc_encoder_finish(ring));
	}
}

const char *fuzz_sample(void)
{
	static struct fuzz_file file;
	struct tc_trace_writer *writer;

	if (*file.path)
		return file.path;
	file = fuzz_file(NULL, 0);
	fuzz_assert(!tc_trace_writer_open(&writer, file.fd, "the sample", &error));
	write_tables(writer);
	write_rings(writer);
	fuzz_assert(!tc_trace_writer_finish(writer, &error));
	tc_trace_writer_free(writer);
	return file.path;
}
