// SPDX-License-Identifier: MIT
/*
 * Converts one thread's records. XRay writes a tail exit at the jump, and tracecore when the
 * chain returns, so this follows the thread's stack.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/progress.h"
#include "import/xray.h"
#include "trace/encoder.h"

#define BLOCK_SIZE (32u << 10)
#define DEPTH_MAX (4u << 20)
/* How far down the stack an exit looks for its enter. Past that, the decoder flags the calls. */
#define UNWIND_MAX 256
/* Some minutes: a longer step in time is a reason to look for half a record. */
#define STEP_SUSPECT (1ull << 41)
#define ID_PLAUSIBLE (1u << 20)

/* A function record is | id:28 | kind:3 | 0 |, then 32 bits of ticks since the last record. */
enum function_kind {
	ENTER,
	EXIT,
	TAIL_EXIT,
	ENTER_WITH_ARGUMENT
};

struct frame {
	uint32_t id;
	bool jumped; /* it left by a tail call, and ends with the frame above */
};

struct thread {
	struct tc_import *import;
	struct tc_encoder *encoder;
	struct tc_error *error;
	uint64_t offset, end; /* of the next record, and of its buffer */
	uint64_t tsc;
	uint32_t tid, cpu, highest_id;
	TC_ARRAY(struct frame) stack;
	/* The top frame has just jumped, and the next event will show where to. */
	bool jumping;
	uint64_t jump_tsc;
};

static void pop(struct thread *thread, uint64_t tsc, enum tracecore_kind kind)
{
	do {
		tc_encoder_call(thread->encoder, tsc, kind,
				thread->stack.items[--thread->stack.count].id);
		kind = kind == TRACECORE_EXIT_UNWOUND ? kind : TRACECORE_EXIT_TAIL;
	} while (thread->stack.count && thread->stack.items[thread->stack.count - 1].jumped);
}

/* Comes before each event. Only an enter can be what a tail call jumped to. */
static void settle(struct thread *thread, bool entering)
{
	if (thread->jumping && entering)
		thread->stack.items[thread->stack.count - 1].jumped = true;
	else if (thread->jumping)
		pop(thread, thread->jump_tsc, TRACECORE_EXIT_TAIL_OUT);
	thread->jumping = false;
	tc_encoder_set_cpu(thread->encoder, thread->cpu);
}

/* What was open may have ended unseen, so it is left for the decoder to flag. */
static void lose(struct thread *thread)
{
	thread->jumping = false;
	thread->stack.count = 0;
	tc_encoder_lost(thread->encoder, thread->tsc, TRACECORE_LOSS_DAMAGED, 0);
}

static void report(struct thread *thread, uint64_t offset, const char *what)
{
	tc_import_problem(thread->import, "thread %u's buffer is damaged at byte %" PRIu64 ": %s",
			  thread->tid, offset, what);
}

static int push(struct thread *thread, uint32_t id)
{
	if (thread->stack.count == DEPTH_MAX)
		return tc_fail(thread->error, -E2BIG, "%s is over the limit of %u nested calls",
			       thread->import->path, DEPTH_MAX);
	if (tc_array_push(&thread->stack, (struct frame){ .id = id }))
		return tc_fail_memory(thread->error);
	return 0;
}

/* Puts @id's frame on top. Frames above it were left by longjmp or an exception. */
static int unwind_to(struct thread *thread, uint32_t id)
{
	for (size_t above = 0; above < thread->stack.count && above < UNWIND_MAX; above++) {
		size_t depth = thread->stack.count - above;
		const struct frame *frame = &thread->stack.items[depth - 1];

		if (frame->id != id || frame->jumped)
			continue;
		while (thread->stack.count > depth)
			pop(thread, thread->tsc, TRACECORE_EXIT_UNWOUND);
		return 0;
	}
	/* Its enter is not in the log, so it is older than any frame that is. */
	thread->stack.count = 0;
	return push(thread, id);
}

static int convert_function(struct thread *thread, const uint8_t *record)
{
	enum function_kind kind = record[0] >> 1 & 7;
	uint32_t id = tc_xray_field(record, 4) >> 4;
	bool entering = kind == ENTER || kind == ENTER_WITH_ARGUMENT;
	int ret;

	if (kind > ENTER_WITH_ARGUMENT || !id)
		return -EBADMSG;
	if (id > thread->highest_id)
		thread->highest_id = id;
	thread->tsc += tc_xray_field(record + 4, 4);
	settle(thread, entering);
	if (entering) {
		tc_encoder_call(thread->encoder, thread->tsc, TRACECORE_ENTER, id);
		return push(thread, id);
	}
	ret = unwind_to(thread, id);
	if (ret)
		return ret;
	thread->jumping = kind == TAIL_EXIT;
	thread->jump_tsc = thread->tsc;
	if (kind == EXIT)
		pop(thread, thread->tsc, TRACECORE_EXIT);
	return 0;
}

static bool take(struct thread *thread, void *data, size_t size)
{
	if (size > thread->end - thread->offset ||
	    fread_unlocked(data, 1, size, thread->import->file) != size)
		return false;
	thread->offset += size;
	return true;
}

static bool seek(struct thread *thread, uint64_t offset)
{
	thread->offset = offset;
	return !fseeko(thread->import->file, (off_t)offset, SEEK_SET);
}

static int convert_event(struct thread *thread, const uint8_t *record)
{
	size_t size = tc_xray_field(record + 1, 4);
	size_t kept = size < TRACECORE_DATA_MAX ? size : TRACECORE_DATA_MAX;
	char data[TRACECORE_DATA_MAX];

	if (size > thread->end - thread->offset || !take(thread, data, kept) ||
	    (kept < size && !seek(thread, thread->offset + size - kept)))
		return -ENODATA;
	thread->tsc += tc_xray_field(record + 5, 4);
	settle(thread, false);
	if (record[0] == TC_XRAY_CUSTOM)
		tc_encoder_mark(thread->encoder, thread->tsc, TRACECORE_SIDE_USER, data, kept);
	else
		tc_encoder_typed(thread->encoder, thread->tsc, TRACECORE_SIDE_USER,
				 tc_xray_field(record + 9, 2), data, kept);
	return 0;
}

/*
 * When XRay rewinds a tail call, it can erase the second half of the time record before it.
 * The next function record then lies where the TSC's top bytes and the padding were.
 */
static int convert_time(struct thread *thread, const uint8_t *record, size_t tsc_offset)
{
	const uint8_t *half = record + TC_XRAY_FUNCTION_SIZE;
	uint64_t known = (1ull << 8 * (TC_XRAY_FUNCTION_SIZE - tsc_offset)) - 1;
	uint64_t tsc = tc_xray_field(record + tsc_offset, 8), id = tc_xray_field(half, 4) >> 4;
	uint64_t step = tsc > thread->tsc ? tsc - thread->tsc : thread->tsc - tsc;

	if (step < STEP_SUSPECT || half[0] & 9 || !id || id >= ID_PLAUSIBLE ||
	    !tc_xray_field(half + 4, 4)) {
		thread->tsc = tsc;
		return 0;
	}
	report(thread, thread->offset - TC_XRAY_METADATA_SIZE,
	       "half of a time record was erased, and calls with it");
	thread->tsc += (tsc - thread->tsc) & known;
	lose(thread);
	return convert_function(thread, half);
}

/* Returns -ENODATA if the buffer ends inside the record, and -EBADMSG if it is no record. */
static int convert_record(struct thread *thread)
{
	uint8_t record[TC_XRAY_METADATA_SIZE];

	if (!take(thread, record, TC_XRAY_FUNCTION_SIZE))
		return -ENODATA;
	if (!(record[0] & 1))
		return convert_function(thread, record);
	if (!take(thread, record + TC_XRAY_FUNCTION_SIZE, sizeof(record) - TC_XRAY_FUNCTION_SIZE))
		return -ENODATA;
	switch (record[0]) {
	case TC_XRAY_CPU:
		thread->cpu = tc_xray_field(record + 1, 2);
		return convert_time(thread, record, 3);
	case TC_XRAY_TSC:
		return convert_time(thread, record, 1);
	case TC_XRAY_CUSTOM:
	case TC_XRAY_TYPED:
		return convert_event(thread, record);
	case TC_XRAY_ARGUMENT:
		settle(thread, false);
		tc_encoder_extended(thread->encoder, thread->tsc, TRACECORE_ARG, 0, record + 1,
				    sizeof(uint64_t));
		return 0;
	default:
		return -EBADMSG;
	}
}

/* Times are steps from the record before, so nothing after a bad record can be placed. */
static int convert_buffer(struct thread *thread, const struct tc_xray_buffer *buffer)
{
	uint64_t offset = buffer->start;
	int ret = 0;

	tc_progress("converting", thread->import->converted, thread->import->size);
	thread->import->converted += buffer->end - buffer->start;
	if (buffer->after_loss)
		lose(thread);
	thread->tsc = buffer->tsc;
	thread->cpu = buffer->cpu;
	thread->end = buffer->end;
	if (!seek(thread, offset))
		return tc_fail_errno(thread->error, "cannot read %s", thread->import->path);
	while (!ret && thread->offset < thread->end) {
		offset = thread->offset;
		ret = convert_record(thread);
	}
	if (ret == -EBADMSG)
		report(thread, offset, "an unknown record; the rest of the buffer was skipped");
	else if (ret == -ENODATA && !buffer->cut)
		report(thread, offset, "it ends inside a record, and the events after are missing");
	else if (ret && ret != -ENODATA)
		return ret;
	if (ret || buffer->cut)
		lose(thread);
	return tc_encoder_status(thread->encoder);
}

int tc_xray_convert_thread(struct tc_import *import, const struct tc_xray_buffer *buffers,
			   size_t count, uint32_t *highest_id, struct tc_error *error)
{
	const struct tc_trace_ring ring = { .kind = TC_RING_THREAD,
					    .image = TC_IMPORT_IMAGE,
					    .pid = buffers->pid,
					    .tid = buffers->tid };
	struct thread thread = {
		.import = import, .error = error, .tid = ring.tid, .highest_id = *highest_id
	};
	int ret = tc_encoder_open(&thread.encoder, import->writer, &ring, BLOCK_SIZE, error);
	int finished;

	if (ret)
		return ret;
	for (size_t i = 0; i < count && !ret; i++)
		ret = convert_buffer(&thread, &buffers[i]);
	settle(&thread, false);
	finished = tc_encoder_finish(thread.encoder);
	free(thread.stack.items);
	*highest_id = thread.highest_id;
	return ret ?: finished;
}
