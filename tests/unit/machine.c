// SPDX-License-Identifier: MIT
#include "machine.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "trace/writer.h"
#include "writer.h"

#define STEPS 12000
#define DEPTH_MAX 8
#define BLOCKS_MAX 64
#define TICKS_PER_NS 3
#define SECOND 1000000000ull
#define BOOT_NS (100000 * SECOND)

struct ring {
	struct tc_writer writer;
	struct tracecore_ring header;
	struct tracecore_block *slots[BLOCKS_MAX];
	const struct thread *last;
};

struct stack {
	struct frame {
		uint32_t id;
		bool tail_called;
		struct item item;
	} frames[DEPTH_MAX];
	unsigned int depth;
};

struct thread {
	struct tracecore_task task;
	struct stack user, kernel;
	unsigned int cpu;
	bool running;
};

static struct machine {
	const struct machine_setup *setup;
	struct history *truth;
	unsigned int acts, faults; /* two sequences of random numbers */
	uint64_t now_ns, jump_ns;
	struct ring rings[MACHINE_CPUS + MACHINE_THREADS];
	struct thread threads[MACHINE_THREADS], *running[MACHINE_CPUS];
} machine;

static unsigned int roll(unsigned int sides)
{
	return rand_r(&machine.acts) % sides;
}

static unsigned int roll_fault(unsigned int sides)
{
	return rand_r(&machine.faults) % sides;
}

static __u64 read_clock(void)
{
	return machine.now_ns;
}

static uint64_t read_tsc(unsigned int cpu)
{
	return (machine.now_ns + machine.jump_ns - cpu * machine.setup->skew_ns) * TICKS_PER_NS;
}

static struct ring *ring_of(const struct thread *thread, bool kernel_side)
{
	return &machine.rings[kernel_side ? thread->cpu :
					    MACHINE_CPUS + (thread - machine.threads)];
}

static void begin_event(void)
{
	machine.now_ns += roll(1000) ? 1 + roll(40) : SECOND / 2;
	machine.truth->events++;
}

static void prepare(struct ring *ring, const struct thread *thread, uint32_t bytes)
{
	const struct tc_writer_context context = {
		.tsc = read_tsc(thread->cpu),
		.mono_ns = read_clock,
		.task = &thread->task,
		.switched = ring->last != thread,
	};

	tc_writer_prepare(&ring->writer, &context, bytes);
	ring->last = thread;
}

static void follow_cpu(struct ring *ring, const struct thread *thread)
{
	if (ring->writer.cpu == thread->cpu)
		return;
	ring->writer.cpu = thread->cpu;
	prepare(ring, thread, 0);
	tc_writer_put(&ring->writer,
		      &(struct tc_record){ .type = TRACECORE_CPU, .arg = thread->cpu });
}

static void write_call(struct thread *thread, bool kernel_side, enum tracecore_kind kind,
		       uint32_t id)
{
	struct ring *ring = ring_of(thread, kernel_side);
	uint64_t tsc;

	begin_event();
	follow_cpu(ring, thread);
	tsc = read_tsc(thread->cpu);
	if (ring->last == thread &&
	    tc_writer_try_call(&ring->writer, kind, id, tsc >> 32, (uint32_t)tsc))
		return;
	prepare(ring, thread, 0);
	tc_writer_put_call(&ring->writer, kind, id);
}

static void write_record(struct thread *thread, bool kernel_side, const struct tc_record *record)
{
	struct ring *ring = ring_of(thread, kernel_side);

	begin_event();
	follow_cpu(ring, thread);
	prepare(ring, thread, record->head_size + record->data_size);
	tc_writer_put(&ring->writer, record);
}

static void remember(const struct thread *thread, struct item item)
{
	item.end_ns = machine.now_ns;
	assert_int_equal(tc_array_push(&machine.truth->threads[thread - machine.threads], item), 0);
}

static void enter(struct thread *thread, struct stack *stack, uint32_t first_id, const char *prefix)
{
	const bool kernel_side = stack == &thread->kernel;
	const unsigned int number = roll(3);
	struct frame *frame;

	if (stack->depth == DEPTH_MAX)
		return;
	write_call(thread, kernel_side, TRACECORE_ENTER, first_id + number);
	frame = &stack->frames[stack->depth++];
	*frame = (struct frame){
		.id = first_id + number,
		.tail_called = stack->depth > 1 && !roll(4),
		.item = { .kernel_side = kernel_side,
			  .start_ns = machine.now_ns,
			  .cpu = thread->cpu },
	};
	snprintf(frame->item.name, sizeof(frame->item.name), "%s%u", prefix, number);
}

/* Ends the innermost call, and the chain of those that jumped to it. */
static void leave(struct thread *thread, struct stack *stack)
{
	static const struct way {
		enum tracecore_kind kind;
		enum tc_call_end end;
	} ways[] = {
		{ TRACECORE_EXIT, TC_END_RETURN },
		{ TRACECORE_EXIT_TAIL_OUT, TC_END_TAIL_OUT },
		{ TRACECORE_EXIT_UNWOUND, TC_END_UNWOUND },
	}, tail = { TRACECORE_EXIT_TAIL, TC_END_TAIL };

	for (const struct way *way = &ways[roll(3)]; stack->depth; way = &tail) {
		struct frame *frame = &stack->frames[--stack->depth];

		write_call(thread, stack == &thread->kernel, way->kind, frame->id);
		frame->item.end = way->end;
		remember(thread, frame->item);
		if (!frame->tail_called)
			break;
	}
}

static void mark(struct thread *thread, bool kernel_ring, bool kernel_side)
{
	static const char text[] = "a mark";
	const struct stack *stack = kernel_ring ? &thread->kernel : &thread->user;
	/* Behind the text is a word that the writer must not take for the open call's enter. */
	const __u64 decoy = tracecore_record(TRACECORE_ENTER,
					     stack->depth ? stack->frames[stack->depth - 1].id : 0,
					     (uint32_t)read_tsc(thread->cpu));
	__u64 payload[] = { 0, decoy };
	const struct tc_record record = {
		.type = TRACECORE_MARK,
		.arg = kernel_side ? TRACECORE_SIDE_KERNEL : TRACECORE_SIDE_USER,
		.data = payload,
		.data_size = sizeof(payload),
	};
	struct item item = { .is_mark = true, .kernel_side = kernel_side, .cpu = thread->cpu };

	memcpy(payload, text, sizeof(text));
	write_record(thread, kernel_ring, &record);
	item.start_ns = machine.now_ns;
	memcpy(item.name, text, sizeof(text));
	remember(thread, item);
}

static void switch_to(unsigned int cpu, struct thread *next)
{
	struct thread *previous = machine.running[cpu];
	const struct tracecore_peer peer = { .tid = next->task.tid, .pid = next->task.pid };
	const struct tc_record record = { .type = TRACECORE_SWITCH,
					  .head = &peer,
					  .head_size = sizeof(peer) };

	if (next->running)
		return;
	if (previous) {
		write_record(previous, true, &record);
		previous->running = false;
	}
	machine.rings[cpu].last = NULL;
	machine.running[cpu] = next;
	next->task.migrations += next->cpu != cpu;
	next->cpu = cpu;
	next->running = true;
}

static void act(struct thread *thread)
{
	const bool in_kernel = thread->kernel.depth;
	struct stack *stack = in_kernel ? &thread->kernel : &thread->user;
	const unsigned int choice = roll(100);

	/* As with `tracectl mark`, only a thread outside traced code has the kernel mark for it. */
	if (choice < 2)
		mark(thread, in_kernel, in_kernel && (thread->user.depth || roll(2)));
	else if (choice < 8)
		switch_to(thread->cpu, &machine.threads[roll(MACHINE_THREADS)]);
	else if (choice < 12)
		enter(thread, &thread->kernel, TRACECORE_ID_IRQ, "irq_");
	else if (choice < 24 && !in_kernel)
		enter(thread, &thread->kernel, TRACECORE_ID_SYSCALL, "syscall_");
	else if (choice < 56 && in_kernel)
		enter(thread, stack, TRACECORE_ID_FUNCTION, "function_");
	else if (choice < 64 && !in_kernel)
		enter(thread, stack, 0, "#");
	else
		leave(thread, stack);
}

static void boot(const struct machine_setup *setup, struct history *truth)
{
	*truth = (struct history){ 0 };
	machine = (struct machine){
		.setup = setup,
		.truth = truth,
		.acts = setup->seed,
		.faults = ~setup->seed,
		.now_ns = BOOT_NS,
	};
	for (unsigned int i = 0; i < TC_ARRAY_SIZE(machine.rings); i++) {
		struct ring *ring = &machine.rings[i];
		const unsigned int nr_blocks = setup->wraps ? 2 + roll_fault(12) : BLOCKS_MAX;

		for (unsigned int slot = 0; slot < nr_blocks; slot++) {
			ring->slots[slot] = calloc(1, TC_BLOCK_SIZE);
			assert_non_null(ring->slots[slot]);
		}
		tc_writer_init(&ring->writer, &ring->header, ring->slots, nr_blocks, i,
			       setup->threshold_ns * TICKS_PER_NS);
	}
	for (unsigned int i = 0; i < MACHINE_THREADS; i++)
		machine.threads[i].task = (struct tracecore_task){ .tid = MACHINE_FIRST_TID + i,
								   .pid = 1 };
	for (unsigned int cpu = 0; cpu < MACHINE_CPUS; cpu++)
		switch_to(cpu, &machine.threads[cpu]);
}

/* Leaves alone what the trace's writer would refuse: the magic, the version, seq and state. */
static void scribble(struct tracecore_block *block)
{
	__u64 *words = (__u64 *)block;

	for (unsigned int n = roll_fault(6); n; n--) {
		__u64 *word = &words[3 + roll_fault(roll_fault(4) ? TC_BLOCK_WORDS - 3 : 12)];

		*word ^= (__u64)roll_fault(1u << (1 + roll_fault(30))) << roll_fault(64);
	}
}

static void save_ring(struct tc_trace_writer *writer, unsigned int index)
{
	const struct tracecore_ring *header = &machine.rings[index].header;
	const struct tc_trace_ring cpu = { .kind = TC_RING_CPU, .cpu = index };
	const struct tc_trace_ring thread = {
		.kind = TC_RING_THREAD,
		.image = 1,
		.pid = 1,
		.tid = MACHINE_FIRST_TID + index - MACHINE_CPUS,
	};
	struct tc_error error;

	assert_int_equal(tc_trace_write_ring(writer, index < MACHINE_CPUS ? &cpu : &thread, &error),
			 index);
	for (uint64_t seq = 1; seq <= header->head; seq++) {
		struct tracecore_block *block =
			machine.rings[index].slots[(seq - 1) % header->nr_blocks];

		if (block->seq != seq ||
		    (machine.setup->wraps && seq < header->head && !roll_fault(8)))
			continue;
		if (machine.setup->garbage)
			scribble(block);
		assert_int_equal(tc_trace_write_block(writer, index, block, &error), 0);
	}
	for (unsigned int slot = 0; slot < header->nr_blocks; slot++)
		free(machine.rings[index].slots[slot]);
}

static struct tc_trace *save(void)
{
	const struct tc_trace_meta meta = {
		.clock = { TICKS_PER_NS * SECOND, TICKS_PER_NS * BOOT_NS, BOOT_NS, 0 },
		.threshold_ns = machine.setup->threshold_ns,
		.tsc_unstable = machine.setup->tsc_unstable,
	};
	const int fd = memfd_create("machine", MFD_CLOEXEC);
	struct tc_trace_writer *writer;
	struct tc_trace *trace;
	struct tc_error error;

	assert_int_equal(tc_trace_writer_open(&writer, fd, "machine", &error), 0);
	assert_int_equal(tc_trace_write_meta(writer, &meta, &error), 0);
	for (unsigned int i = 0; i < TC_ARRAY_SIZE(machine.rings); i++)
		save_ring(writer, i);
	assert_int_equal(tc_trace_writer_finish(writer, &error), 0);
	tc_trace_writer_free(writer);
	assert_int_equal(tc_trace_open(&trace, fd, "machine", &error), 0);
	return trace;
}

struct tc_trace *machine_run(const struct machine_setup *setup, struct history *truth)
{
	boot(setup, truth);
	for (unsigned int step = 0; step < STEPS; step++) {
		if (setup->jumps && !roll_fault(STEPS / 4))
			machine.jump_ns += (roll_fault(2) ? 1 : -1) * (100ll + step) * SECOND;
		act(machine.running[roll(MACHINE_CPUS)]);
	}
	for (unsigned int i = 0; i < MACHINE_THREADS; i++) {
		struct thread *thread = &machine.threads[i];

		switch_to(0, thread);
		while (thread->kernel.depth)
			leave(thread, &thread->kernel);
		while (thread->user.depth)
			leave(thread, &thread->user);
	}
	return save();
}

void history_release(struct history *history)
{
	for (unsigned int i = 0; i < MACHINE_THREADS; i++)
		free(history->threads[i].items);
}
