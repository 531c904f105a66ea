// SPDX-License-Identifier: MIT
/*
 * A random machine does one thing each tick, and notes for every tick what each thread was
 * doing. The explanation of every call must agree with a count of those ticks.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "analysis/why.h"
#include "trace/encoder.h"

#define CPUS 2
#define THREADS 4 /* tids from 1; 0 is idle */
#define TICKS 3000
#define DEPTH 8
#define SEEDS 40

enum {
	IRQ = TRACECORE_ID_IRQ,
	FAULT = TRACECORE_ID_FUNCTION,
	KERNEL_FN,
	BY_INTERRUPT = THREADS + 1,
};

static const struct tc_trace_name kernel_names[] = {
	{ 0, TC_LAYER_SYSCALL, .name = "read" },
	{ IRQ, TC_LAYER_IRQ, .name = "disk" },
	{ FAULT, TC_LAYER_FAULT, .name = "page_fault" },
	{ KERNEL_FN, TC_LAYER_KERNEL, .name = "vfs_read" },
};

struct frame {
	uint32_t id;
	enum tc_part part;
};

struct thread {
	struct tc_encoder *ring;
	struct frame frames[DEPTH + 1];
	uint32_t tid, depth, cpu, migrations;
	enum tc_part state; /* TC_PART_USER while it runs */
	bool preempted;
};

static struct machine {
	struct tc_trace_meta meta;
	struct tc_encoder *rings[CPUS];
	struct thread threads[THREADS + 1], idle[CPUS], *current[CPUS];
	uint64_t now, horizon;
	unsigned int seed;
	bool wraps;
	uint8_t part[THREADS + 1][TICKS + 1], waker[THREADS + 1][TICKS + 1];
} machine;

static struct tc_error error;
static uint64_t seen_parts[TC_NR_PARTS], seen_links[TC_LINK_IDLE + 1], seen_chains;

static uint32_t pick(uint32_t count)
{
	return (uint32_t)rand_r(&machine.seed) % count;
}

static struct frame *top(struct thread *thread)
{
	return &thread->frames[thread->depth];
}

static struct tc_encoder *cpu_ring(const struct thread *thread)
{
	const struct tracecore_task task = { thread->tid, thread->tid,
					     .migrations = thread->migrations };

	tc_encoder_set_task(machine.rings[thread->cpu], &task);
	return machine.rings[thread->cpu];
}

static void write_call(struct thread *thread, enum tracecore_kind kind)
{
	const struct frame *frame = top(thread);
	const uint32_t layer = frame->id == IRQ	  ? TC_EVENTS_IRQ :
			       frame->id == FAULT ? TC_EVENTS_FAULT :
						    TC_EVENTS_SYSCALL;

	if (frame->part == TC_PART_USER)
		tc_encoder_call(thread->ring, machine.now, kind, frame->id);
	else if (machine.meta.events & layer)
		tc_encoder_call(cpu_ring(thread), machine.now, kind, frame->id);
}

static void enter(struct thread *thread, uint32_t id, enum tc_part part)
{
	if (thread->depth == DEPTH)
		return;
	thread->frames[++thread->depth] = (struct frame){ id, part };
	write_call(thread, TRACECORE_ENTER);
}

static void write_sched(struct thread *thread, enum tracecore_type type, uint32_t arg, uint32_t tid)
{
	const struct tracecore_peer peer = { .tid = tid, .pid = tid };

	if (machine.meta.events & TC_EVENTS_SCHED)
		tc_encoder_extended(cpu_ring(thread), machine.now, type, arg, &peer, sizeof(peer));
}

static void wake(struct thread *waker, uint32_t tid)
{
	const bool in_irq = top(waker)->part == TC_PART_IRQ;

	/* The kernel wakes only a task that means to sleep, though it may never get to. */
	if (machine.threads[tid].state == TC_PART_RUNNABLE && !machine.threads[tid].preempted)
		return;
	/* A wake-up that is a thread's first record after a gap is taken to end a sleep. */
	if (machine.wraps && machine.threads[tid].state != TC_PART_BLOCKED)
		return;
	write_sched(waker, TRACECORE_WAKEUP, in_irq ? TRACECORE_IN_HARDIRQ : TRACECORE_IN_TASK,
		    tid);
	if (machine.threads[tid].state != TC_PART_BLOCKED)
		return;
	machine.threads[tid].state = TC_PART_RUNNABLE;
	machine.waker[tid][machine.now] = in_irq ? BY_INTERRUPT : (uint8_t)waker->tid;
}

static void switch_out(struct thread *thread, bool sleeps)
{
	struct thread *next = &machine.threads[1 + pick(THREADS)];
	struct thread *other = machine.current[!thread->cpu];
	const uint32_t cpu = thread->cpu;

	if (next->state != TC_PART_RUNNABLE)
		next = &machine.idle[cpu];
	if (next == thread)
		return;
	thread->state = sleeps ? TC_PART_BLOCKED : TC_PART_RUNNABLE;
	thread->preempted = !sleeps;
	/* The wake-up overtakes it on its way out. It takes a tick of its own. */
	if (sleeps && !pick(4) && machine.now < TICKS - 1 && !machine.wraps) {
		thread->state = TC_PART_USER;
		wake(other, thread->tid);
		for (uint32_t tid = 1; tid <= THREADS; tid++)
			machine.part[tid][machine.now] = machine.part[tid][machine.now - 1];
		machine.now++;
		thread->state = TC_PART_RUNNABLE;
	}
	write_sched(thread, TRACECORE_SWITCH,
		    sleeps ? TRACECORE_OUT_SLEEPING : TRACECORE_OUT_RUNNABLE, next->tid);
	next->state = TC_PART_USER;
	next->migrations += next->cpu != cpu;
	next->cpu = cpu;
	if (next->ring)
		tc_encoder_set_cpu(next->ring, cpu);
	machine.current[cpu] = next;
}

static void act(struct thread *thread)
{
	const enum tc_part part = top(thread)->part;
	const uint32_t choice = pick(16);

	if (choice < 5 && thread->depth) {
		write_call(thread, TRACECORE_EXIT);
		thread->depth--;
	} else if (choice == 5 && part != TC_PART_IRQ) {
		enter(thread, IRQ, TC_PART_IRQ);
	} else if (choice == 6 && part != TC_PART_USER) {
		enter(thread, KERNEL_FN, part);
	} else if (choice >= 7 && choice < 10 && part != TC_PART_USER) {
		wake(thread, 1 + pick(THREADS));
	} else if (choice >= 10 && choice < 13 && part != TC_PART_IRQ) {
		switch_out(thread, thread->tid && part != TC_PART_USER);
	} else if (choice == 13 && thread->tid && part <= TC_PART_KERNEL) {
		enter(thread, FAULT, TC_PART_FAULT);
	} else if (choice == 14 && thread->tid && part == TC_PART_USER) {
		enter(thread, 0, TC_PART_KERNEL);
	} else if (thread->tid && part == TC_PART_USER) {
		enter(thread, 1 + pick(3), TC_PART_USER);
	}
}

static void simulate(uint64_t wrap_at)
{
	machine.wraps = wrap_at;
	for (machine.now = 1; machine.now < TICKS; machine.now++) {
		if (wrap_at && !machine.horizon && machine.now >= wrap_at) {
			tc_encoder_discard(machine.rings[0]);
			machine.horizon = machine.now;
		}
		if (pick(3))
			act(machine.current[pick(CPUS)]);
		for (uint32_t tid = 1; tid <= THREADS; tid++) {
			struct thread *thread = &machine.threads[tid];

			machine.part[tid][machine.now] = thread->state == TC_PART_USER ?
								 top(thread)->part :
								 thread->state;
		}
	}
}

static struct tc_trace *record(unsigned int seed, uint32_t events, uint64_t wrap_at)
{
	const int fd = memfd_create("test", MFD_CLOEXEC);
	struct tc_trace_writer *writer;
	struct tc_trace *trace;
	int ret;

	machine = (struct machine){ .seed = seed,
				    .meta = { .clock.hz = 1000000000, .events = events } };
	assert_int_equal(tc_trace_writer_open(&writer, fd, "test", &error), 0);
	ret = tc_trace_write_meta(writer, &machine.meta, &error);
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		const struct tc_trace_ring ring = { .kind = TC_RING_CPU, .cpu = cpu };

		ret |= tc_encoder_open(&machine.rings[cpu], writer, &ring, 32768, &error);
		machine.idle[cpu].cpu = cpu;
		machine.current[cpu] = &machine.idle[cpu];
	}
	for (uint32_t tid = 1; tid <= THREADS; tid++) {
		const struct tc_trace_ring ring = { TC_RING_THREAD, 1, .pid = tid, .tid = tid };

		machine.threads[tid] = (struct thread){ .tid = tid, .state = TC_PART_RUNNABLE };
		ret |= tc_encoder_open(&machine.threads[tid].ring, writer, &ring, 4096, &error);
	}
	assert_int_equal(ret, 0);
	simulate(wrap_at);
	for (uint32_t cpu = 0; cpu < CPUS; cpu++)
		ret |= tc_encoder_finish(machine.rings[cpu]);
	for (uint32_t tid = 1; tid <= THREADS; tid++)
		ret |= tc_encoder_finish(machine.threads[tid].ring);
	ret |= tc_trace_write_names(writer, TC_IMAGE_KERNEL, kernel_names,
				    TC_ARRAY_SIZE(kernel_names), &error);
	assert_int_equal(ret | tc_trace_writer_finish(writer, &error), 0);
	tc_trace_writer_free(writer);
	assert_int_equal(tc_trace_open(&trace, fd, "test", &error), 0);
	return trace;
}

typedef TC_ARRAY(struct tc_call) call_list;

static int collect(void *calls, const struct tc_call *call)
{
	return call->thread->tid ? tc_array_push((call_list *)calls, *call) : 0;
}

/* @truth counts the call's ticks by part. */
typedef void checker(const struct tc_why *why, const uint64_t *truth);

static void check_answer(const struct tc_why *why, checker *check)
{
	uint64_t truth[TC_NR_PARTS] = { 0 }, sum = 0;

	for (uint64_t tick = 0; tick < why->call.dur_ns; tick++)
		truth[machine.part[why->call.thread->tid][why->call.start_ns + tick]]++;
	for (enum tc_part part = TC_PART_USER; part < TC_NR_PARTS; part++) {
		sum += why->time[part];
		seen_parts[part] += why->time[part];
	}
	assert_int_equal(sum, why->call.dur_ns);
	assert_ptr_equal(why->path.items[0].function, why->call.function);
	for (size_t i = 1; i < why->path.count; i++)
		assert_true(why->path.items[i].total_ns <= why->path.items[i - 1].total_ns);
	check(why, truth);
}

static void explain_all(struct tc_trace *trace, uint64_t threshold_ns, checker *check)
{
	const struct tc_filter filter = { .threshold_ns = threshold_ns };
	call_list calls = { 0 };
	const struct tc_sink sink = { &calls, .call = collect };
	struct tc_explainer *explainer;
	struct tc_decoder *decoder;
	struct tc_why *answers;

	assert_int_equal(tc_decoder_open(&decoder, trace, &error), 0);
	assert_int_equal(tc_decoder_run(decoder, threshold_ns, &sink, &error), 0);
	assert_true(calls.count > 10);
	answers = calloc(calls.count + 1, sizeof(*answers));
	assert_int_equal(tc_explainer_open(&explainer, trace, decoder, &filter, &error), 0);
	assert_int_equal(tc_why_explain(explainer, calls.items, calls.count, answers, &error), 0);
	for (size_t i = 0; i < calls.count; i++) {
		check_answer(&answers[i], check);
		tc_why_release(&answers[i]);
	}
	free(answers);
	free(calls.items);
	tc_explainer_close(explainer);
	tc_decoder_close(decoder);
	tc_trace_close(trace);
}

static void check_link(const struct tc_why_link *link, uint32_t waiter, uint64_t until)
{
	const bool woken = link->kind == TC_LINK_WAKER || link->kind == TC_LINK_INTERRUPT;
	const uint64_t end = link->window.to_ns;

	seen_links[link->kind]++;
	seen_chains += link->depth > 1;
	assert_true(link->window.from_ns < end && end <= until);
	for (uint64_t tick = link->window.from_ns; tick < end; tick++) {
		assert_int_equal(machine.part[waiter][tick],
				 woken ? TC_PART_BLOCKED : TC_PART_RUNNABLE);
		if (link->kind == TC_LINK_PREEMPTOR)
			assert_true(machine.part[link->thread.tid][tick] < TC_PART_RUNNABLE);
	}
	if (link->kind == TC_LINK_WAKER)
		assert_int_equal(machine.waker[waiter][end], link->thread.tid);
	if (link->kind == TC_LINK_INTERRUPT) {
		assert_int_equal(machine.waker[waiter][end], BY_INTERRUPT);
		assert_string_equal(link->interrupt->name, "disk");
	}
}

static void is_exact(const struct tc_why *why, const uint64_t *truth)
{
	assert_memory_equal(why->time, truth, sizeof(why->time));
	for (enum tc_part part = TC_PART_USER; why->call.dur_ns && part < TC_NR_PARTS; part++)
		assert_true((int64_t)(why->time[part] - why->typical_time[part]) <=
			    (int64_t)(why->time[why->cause] - why->typical_time[why->cause]));
	for (size_t i = 0; i < why->links.count; i++) {
		const struct tc_why_link *link = &why->links.items[i];

		if (link->depth)
			check_link(link, link[-1].thread.tid, link[-1].window.to_ns);
		else
			check_link(link, why->call.thread->tid,
				   why->call.start_ns + why->call.dur_ns);
	}
}

static void parts_and_chains_match_the_model(void **state)
{
	(void)state;
	for (unsigned int seed = 1; seed <= SEEDS; seed++)
		explain_all(record(seed, TC_EVENTS_ALL, 0), 0, is_exact);
	for (enum tc_part part = TC_PART_USER; part < TC_PART_UNKNOWN; part++)
		assert_true(seen_parts[part]);
	for (size_t kind = 0; kind < TC_ARRAY_SIZE(seen_links); kind++)
		assert_true(seen_links[kind]);
	assert_true(seen_chains);
}

static void has_exact_waits(const struct tc_why *why, const uint64_t *truth)
{
	assert_int_equal(why->time[TC_PART_RUNNABLE], truth[TC_PART_RUNNABLE]);
	assert_int_equal(why->time[TC_PART_BLOCKED], truth[TC_PART_BLOCKED]);
	assert_int_equal(why->time[TC_PART_UNKNOWN], 0);
}

static void rewinding_moves_only_time_on_a_cpu(void **state)
{
	(void)state;
	for (unsigned int seed = 1; seed <= SEEDS; seed++)
		explain_all(record(seed, TC_EVENTS_ALL, 0), seed, has_exact_waits);
}

static void claims_only_what_its_layers_show(const struct tc_why *why, const uint64_t *truth)
{
	const bool sched = machine.meta.events & TC_EVENTS_SCHED;

	assert_int_equal(why->time[TC_PART_USER], 0);
	assert_int_equal(why->time[TC_PART_RUNNABLE], sched ? truth[TC_PART_RUNNABLE] : 0);
	assert_int_equal(why->time[TC_PART_BLOCKED], sched ? truth[TC_PART_BLOCKED] : 0);
	assert_int_equal(why->time[TC_PART_IRQ],
			 machine.meta.events & TC_EVENTS_IRQ ? truth[TC_PART_IRQ] : 0);
	if (!sched)
		assert_int_equal(why->time[TC_PART_KERNEL] + why->time[TC_PART_FAULT], 0);
	if (why->time[TC_PART_UNKNOWN])
		assert_non_null(strstr(why->notes.items[0], "--events"));
}

static void missing_layers_are_unknown(void **state)
{
	(void)state;
	for (unsigned int seed = 0; seed < 2 * TC_EVENTS_ALL; seed++)
		explain_all(record(seed, seed % TC_EVENTS_ALL, 0), 0,
			    claims_only_what_its_layers_show);
}

static void never_guesses(const struct tc_why *why, const uint64_t *truth)
{
	assert_true(why->time[TC_PART_RUNNABLE] <= truth[TC_PART_RUNNABLE]);
	assert_true(why->time[TC_PART_BLOCKED] <= truth[TC_PART_BLOCKED]);
	assert_true(why->time[TC_PART_USER] <= truth[TC_PART_USER]);
	if (why->time[TC_PART_UNKNOWN])
		assert_non_null(strstr(why->notes.items[0], "--buffer"));
	if (why->call.start_ns > machine.horizon + TICKS / 4 && !why->call.flags)
		assert_int_equal(why->time[TC_PART_UNKNOWN], 0);
}

static void a_wrapped_ring_is_unknown(void **state)
{
	(void)state;
	seen_parts[TC_PART_UNKNOWN] = 0;
	for (unsigned int seed = 1; seed <= SEEDS; seed++)
		explain_all(record(seed, TC_EVENTS_ALL, TICKS / 3), 0, never_guesses);
	assert_true(seen_parts[TC_PART_UNKNOWN]);
}

static uint64_t start_of_fired(const struct tc_trace_trigger *trigger)
{
	static const uint64_t calls[][2] = {
		{ 100000, 900000 }, { 1000000, 1050000 }, { 1050100, 1050200 }, { 2000000, 2050000 }
	};
	const struct tc_trace_meta meta = { .clock.hz = 1000000000, .trigger = *trigger };
	const struct tc_trace_ring ring = { TC_RING_THREAD, 1, .pid = 7, .tid = 7 };
	const struct tc_trace_name name = { 1, TC_LAYER_USER, .name = "handle" };
	const int fd = memfd_create("test", MFD_CLOEXEC);
	const struct tc_filter filter = { 0 };
	struct tc_explainer *explainer;
	struct tc_trace_writer *writer;
	struct tc_decoder *decoder;
	struct tc_encoder *encoder;
	struct tc_trace *trace;
	uint64_t start_ns = 0;
	struct tc_why why;

	assert_int_equal(tc_trace_writer_open(&writer, fd, "test", &error), 0);
	assert_int_equal(tc_trace_write_meta(writer, &meta, &error), 0);
	assert_int_equal(tc_encoder_open(&encoder, writer, &ring, 4096, &error), 0);
	for (size_t i = 0; i < TC_ARRAY_SIZE(calls); i++) {
		tc_encoder_call(encoder, calls[i][0], TRACECORE_ENTER, 1);
		tc_encoder_call(encoder, calls[i][1], TRACECORE_EXIT, 1);
	}
	assert_int_equal(tc_encoder_finish(encoder), 0);
	assert_int_equal(tc_trace_write_names(writer, 1, &name, 1, &error), 0);
	assert_int_equal(tc_trace_writer_finish(writer, &error), 0);
	tc_trace_writer_free(writer);

	assert_int_equal(tc_trace_open(&trace, fd, "test", &error), 0);
	assert_int_equal(tc_decoder_open(&decoder, trace, &error), 0);
	assert_int_equal(tc_explainer_open(&explainer, trace, decoder, &filter, &error), 0);
	if (!tc_why_fired(explainer, &why, &error)) {
		start_ns = why.call.start_ns;
		tc_why_release(&why);
	}
	tc_explainer_close(explainer);
	tc_decoder_close(decoder);
	tc_trace_close(trace);
	return start_ns;
}

static void the_call_that_fired_is_found_among_its_like(void **state)
{
	struct tc_trace_trigger trigger = { "call",   .name = "handle",	 .layer = "user",
					    .tid = 7, .end_ns = 1060000, .dur_ns = 50000 };

	(void)state;
	assert_int_equal(start_of_fired(&trigger), 1000000);
	trigger.tid = 8;
	assert_int_equal(start_of_fired(&trigger), 0);
	assert_int_equal(start_of_fired(&(struct tc_trace_trigger){ 0 }), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parts_and_chains_match_the_model),
		cmocka_unit_test(rewinding_moves_only_time_on_a_cpu),
		cmocka_unit_test(missing_layers_are_unknown),
		cmocka_unit_test(a_wrapped_ring_is_unknown),
		cmocka_unit_test(the_call_that_fired_is_found_among_its_like),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
