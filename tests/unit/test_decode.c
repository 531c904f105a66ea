// SPDX-License-Identifier: MIT
/* The decoder's rules for threads and for calls that are only half seen, one small trace each. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "base/array.h"
#include "decode/decode.h"
#include "runtime/protocol.h"
#include "trace/encoder.h"

#define FN TRACECORE_ID_FUNCTION

static struct tc_error error;
static struct tc_trace_meta meta;
static struct tc_trace_writer *writer;
static struct tc_encoder *cpu0, *cpu1, *user, *probe0, *probe1;
static struct tc_decode_totals totals;
static int fd;

static void run_on(struct tc_encoder *cpu, uint32_t tid, uint32_t migrations)
{
	tc_encoder_set_task(cpu, &(struct tracecore_task){ tid, 7, .migrations = migrations });
}

/* A tick is a nanosecond, and thread 7 is on CPU 0. */
static int begin(void **state)
{
	const struct tc_trace_ring rings[] = {
		{ .kind = TC_RING_CPU, .cpu = 0 },
		{ .kind = TC_RING_CPU, .cpu = 1 },
		{ .kind = TC_RING_THREAD, .image = 1, .pid = 7, .tid = 7 },
	};
	struct tc_encoder **const encoders[] = { &cpu0, &cpu1, &user };

	(void)state;
	probe0 = probe1 = NULL;
	meta = (struct tc_trace_meta){ .clock.hz = 1000000000 };
	fd = memfd_create("test", MFD_CLOEXEC);
	assert_int_equal(tc_trace_writer_open(&writer, fd, "test", &error), 0);
	assert_int_equal(tc_trace_write_meta(writer, &meta, &error), 0);
	for (size_t i = 0; i < TC_ARRAY_SIZE(rings); i++)
		assert_int_equal(tc_encoder_open(encoders[i], writer, &rings[i], 4096, &error), 0);
	run_on(cpu0, 7, 0);
	return 0;
}

static int begin_with_probes(void **state)
{
	struct tc_trace_ring ring = { .kind = TC_RING_CPU, .image = TC_IMAGE_UPROBES };
	const struct tc_trace_name names[] = { { .id = 1, .name = "p" }, { .id = 2, .name = "q" } };

	begin(state);
	assert_int_equal(tc_trace_write_names(writer, ring.image, names, 2, &error), 0);
	assert_int_equal(tc_encoder_open(&probe0, writer, &ring, 4096, &error), 0);
	ring.cpu = 1;
	assert_int_equal(tc_encoder_open(&probe1, writer, &ring, 4096, &error), 0);
	run_on(probe0, 7, 0);
	return 0;
}

static void in(struct tc_encoder *ring, uint64_t tsc, uint32_t id)
{
	tc_encoder_call(ring, tsc, TRACECORE_ENTER, id);
}

static void out(struct tc_encoder *ring, uint64_t tsc, uint32_t id)
{
	tc_encoder_call(ring, tsc, TRACECORE_EXIT, id);
}

static void peer(uint64_t tsc, enum tracecore_type type, uint32_t arg, uint32_t tid)
{
	const struct tracecore_peer other = { .tid = tid, .pid = 7 };

	tc_encoder_extended(cpu0, tsc, type, arg, &other, sizeof(other));
}

/* name(start-end/items inside), with ? for an unknown start or end, ~ for a gap, ! for the clock */
static int print_call(void *file, const struct tc_call *call)
{
	if (call->has_arg)
		fprintf(file, "%" PRIu64 ":", call->arg);
	fprintf(file, "%s(%s%" PRIu64 "-%" PRIu64 "%s/%" PRIu64 ")%s%s ", call->function->name,
		call->flags & TC_CALL_START_UNKNOWN ? "?" : "", call->start_ns,
		call->start_ns + call->dur_ns, call->flags & TC_CALL_END_UNKNOWN ? "?" : "",
		call->nr_inside, call->flags & TC_CALL_SPANS_GAP ? "~" : "",
		call->flags & TC_CALL_BAD_CLOCK ? "!" : "");
	return 0;
}

static int print_mark(void *file, const struct tc_mark *mark)
{
	fprintf(file, "%u[", mark->type);
	for (size_t i = 0; i < mark->size; i++)
		fprintf(file, "%02x", (unsigned char)mark->data[i]);
	fprintf(file, "]@%" PRIu64 " ", mark->ts_ns);
	return 0;
}

static int print_gap(void *file, const struct tc_gap *gap)
{
	if (gap->thread)
		fprintf(file, "%s ", tc_gap_cause_name(gap->cause));
	return 0;
}

/* Decodes twice, since a second run must give the same. */
static void expect(uint64_t threshold_ns, const char *wanted)
{
	struct tc_decoder *decoder;
	struct tc_trace *trace;

	assert_int_equal(
		tc_encoder_finish(cpu0) | tc_encoder_finish(cpu1) | tc_encoder_finish(user), 0);
	if (probe0)
		assert_int_equal(tc_encoder_finish(probe0) | tc_encoder_finish(probe1), 0);
	assert_int_equal(tc_trace_write_meta(writer, &meta, &error), 0);
	assert_int_equal(tc_trace_writer_finish(writer, &error), 0);
	tc_trace_writer_free(writer);
	assert_int_equal(tc_trace_open(&trace, fd, "test", &error), 0);
	assert_int_equal(tc_decoder_open(&decoder, trace, &error), 0);
	for (int run = 0; run < 2; run++) {
		char *text;
		size_t size;
		FILE *file = open_memstream(&text, &size);
		const struct tc_sink sink = { file, wanted ? print_call : NULL, print_mark,
					      .gap = print_gap };

		assert_int_equal(tc_decoder_run(decoder, threshold_ns, &sink, &error), 0);
		assert_int_equal(fclose(file), 0);
		assert_string_equal(text, wanted ?: "");
		free(text);
	}
	totals = *tc_decoder_totals(decoder);
	tc_decoder_close(decoder);
	tc_trace_close(trace);
}

static void exits_unwind_or_enclose(void **state)
{
	(void)state;
	in(user, 10, 1);
	in(user, 20, 2);
	out(user, 30, 1);
	out(user, 40, 3);
	in(user, 50, 4);
	expect(15, "#2(20-20?/0) #1(10-30/1) #3(?10-40/2) #4(50-50?/0) ");
	assert_int_equal(totals.kept, 5);
}

static void syscalls_do_not_nest(void **state)
{
	(void)state;
	in(cpu0, 10, FN);
	in(cpu0, 20, 15);
	out(cpu0, 30, FN + 1);
	out(cpu0, 40, 1023);
	out(cpu0, 50, 2);
	expect(0,
	       "function_0(10-10?/0) function_1(?20-30/0) syscall_15(20-40/1) syscall_2(?40-50/0) ");
}

static void user_record_ends_kernel_calls(void **state)
{
	(void)state;
	in(user, 10, 1);
	in(cpu0, 20, 0);
	in(user, 30, 2);
	out(cpu0, 40, 0);
	expect(0, "syscall_0(20-20?/0) syscall_0(?30-40/0) #2(30-40?/1) #1(10-40?/3) ");
}

static void forked_child_returns_from_no_call(void **state)
{
	(void)state;
	in(cpu0, 10, 56);
	peer(20, TRACECORE_FORK, 0, 8);
	out(cpu0, 30, 56);
	run_on(cpu1, 8, 0);
	out(cpu1, 40, 56);
	expect(0, "syscall_56(10-30/0) ");
	assert_int_equal(totals.kept, 4);
}

static void reused_tid_does_not_end_a_dead_threads_call(void **state)
{
	(void)state;
	in(cpu0, 10, 60);
	peer(20, TRACECORE_SWITCH, TRACECORE_OUT_DEAD, 0);
	run_on(cpu1, 7, 1);
	out(cpu1, 30, 56);
	expect(0, "syscall_60(10-20?/0) syscall_56(?30-30/0) ");
}

static void exec_ends_user_calls_and_may_change_the_tid(void **state)
{
	const struct tracecore_exec exec = { .old_tid = 7 };

	(void)state;
	in(user, 10, 1);
	in(cpu0, 20, 59);
	run_on(cpu0, 6, 0);
	tc_encoder_extended(cpu0, 30, TRACECORE_EXEC, 0, &exec, sizeof(exec));
	out(cpu0, 40, 59);
	in(cpu0, 50, 0);
	expect(0, "syscall_59(20-40/0) #1(10-40?/1) syscall_0(50-50?/0) ");
}

static void dropped_calls_flag_their_own_side(void **state)
{
	(void)state;
	in(user, 10, 1);
	in(cpu0, 20, 0);
	in(cpu0, 30, FN);
	tc_encoder_lost(cpu0, 40, TRACECORE_LOSS_NESTED, 6);
	out(cpu0, 50, FN);
	out(cpu0, 60, 0);
	out(user, 70, 1);
	expect(1000, "dropped function_0(30-50/1)~ syscall_0(20-60/2)~ ");
	assert_int_equal(totals.dropped, 6);
}

static void visit_to_a_cpu_that_was_copied_earlier_is_a_gap(void **state)
{
	(void)state;
	meta.complete_until_ns = 15;
	in(cpu0, 10, 0);
	run_on(cpu0, 7, 2);
	out(cpu0, 30, 0);
	in(cpu0, 40, 1);
	out(cpu0, 50, 1);
	expect(0, "syscall_0(10-10?/0)~ in-flight syscall_0(?30-30/0) syscall_1(40-50/0) ");
}

static void migration_count_orders_skewed_cpus(void **state)
{
	(void)state;
	in(cpu0, 10, 0);
	out(cpu0, 30, 0);
	in(cpu0, 40, 1);
	run_on(cpu1, 7, 1);
	out(cpu1, 20, 1);
	expect(0, "syscall_0(10-30/0) syscall_1(40-41/0)! ");
}

static void step_back_flags_the_open_calls(void **state)
{
	(void)state;
	in(user, 100, 1);
	in(user, 200, 2);
	out(user, 150, 2);
	out(user, 300, 1);
	expect(1000, "#2(200-200/0)! #1(100-300/1)! ");
}

/* A virtual CPU was held up for two seconds between reading the TSC and reading the clock. */
static void late_stamp_moves_nothing(void **state)
{
	const struct tracecore_time late = { .tsc = 200, .mono_ns = 2000000200 };

	(void)state;
	in(user, 100, 1);
	tc_encoder_extended(user, 200, TRACECORE_TIME, 0, &late, sizeof(late));
	out(user, 2000000300, 1);
	expect(0, "#1(100-2000000300/0) ");
}

static void what_ended_before_the_window_counts_as_overwritten(void **state)
{
	(void)state;
	meta.from_ns = 35;
	in(user, 10, 1);
	in(user, 20, 2);
	out(user, 30, 2);
	out(user, 40, 1);
	expect(0, "#1(10-40/0) ");
	assert_int_equal(totals.overwritten, 2);
}

static void argument(uint64_t tsc, uint64_t value)
{
	tc_encoder_extended(user, tsc, TRACECORE_ARG, 0, &value, sizeof(value));
}

static void argument_belongs_to_the_open_call_and_is_erased_with_it(void **state)
{
	(void)state;
	argument(5, 9);
	in(user, 10, 1);
	argument(11, UINT64_MAX);
	in(user, 20, 2);
	argument(21, 7);
	out(user, 22, 2);
	in(user, 30, 3);
	out(user, 50, 3);
	in(user, 60, 4);
	argument(61, 0);
	out(user, 80, 4);
	out(user, 90, 1);
	expect(10, "#3(30-50/0) 0:#4(60-80/0) 18446744073709551615:#1(10-90/2) ");
}

static void typed_event_keeps_its_bytes_and_the_calls_around_it(void **state)
{
	(void)state;
	in(user, 10, 1);
	in(user, 20, 2);
	tc_encoder_typed(user, 30, TRACECORE_SIDE_USER, 42, "\0\xff\0", 3);
	out(user, 40, 2);
	in(user, 50, 3);
	out(user, 60, 3);
	tc_encoder_typed(user, 70, TRACECORE_SIDE_USER, 43, "", 0);
	out(user, 80, 1);
	expect(1000, "42[00ff00]@30 #2(20-40/1) 43[]@70 #1(10-80/3) ");
}

static struct tc_encoder *another_ring(uint32_t image, uint32_t pid, uint32_t tid)
{
	const struct tc_trace_ring ring = { TC_RING_THREAD, image, .pid = pid, .tid = tid };
	struct tc_encoder *encoder;

	assert_int_equal(tc_encoder_open(&encoder, writer, &ring, 4096, &error), 0);
	return encoder;
}

static void name(uint32_t image, uint32_t id, const char *text)
{
	const struct tc_trace_name name = { .id = id, .name = text };

	assert_int_equal(tc_trace_write_names(writer, image, &name, 1, &error), 0);
}

/* With no kernel ring to tell of the exec, the same ids mean other functions in the next ring. */
static void next_ring_of_a_tid_ends_no_call_of_the_last(void **state)
{
	struct tc_encoder *after = another_ring(2, 7, 7);

	(void)state;
	name(1, TC_FIRST_FUNCTION_ID, "old");
	name(2, TC_FIRST_FUNCTION_ID, "new");
	in(user, 10, TC_FIRST_FUNCTION_ID);
	out(after, 30, TC_FIRST_FUNCTION_ID);
	in(after, 40, TC_FIRST_FUNCTION_ID);
	out(after, 50, TC_FIRST_FUNCTION_ID);
	assert_int_equal(tc_encoder_finish(after), 0);
	expect(0, "old(10-10?/0) new(?30-30/0) new(40-50/0) ");
}

/* A service that was released and joined again: nothing is known of the time between. */
static void later_ring_of_the_same_image_starts_afresh(void **state)
{
	struct tc_encoder *later = another_ring(1, 7, 7);

	(void)state;
	in(user, 10, 1);
	in(cpu0, 20, 0);
	out(cpu0, 30, 0);
	out(later, 100, 1);
	in(cpu0, 110, 1);
	out(cpu0, 120, 1);
	assert_int_equal(tc_encoder_finish(later), 0);
	expect(0, "syscall_0(20-30/0) #1(10-30?/1) #1(?100-100/0) syscall_1(110-120/0) ");
}

static void forked_child_shares_names_and_leaves_its_parents_calls(void **state)
{
	struct tc_encoder *child = another_ring(1, 8, 8);

	(void)state;
	name(1, 1, "span");
	name(1, TC_FIRST_FUNCTION_ID, "main");
	in(user, 10, TC_FIRST_FUNCTION_ID);
	out(user, 90, TC_FIRST_FUNCTION_ID);
	in(child, 20, 1);
	out(child, 30, 1);
	out(child, 40, TC_FIRST_FUNCTION_ID);
	assert_int_equal(tc_encoder_finish(child), 0);
	expect(0, "main(10-90/0) span(20-30/0) main(?20-40/1) ");
}

static void depth_past_the_limit_loses_no_event(void **state)
{
	const uint64_t depth = TC_DECODE_DEPTH_MAX + 1;

	(void)state;
	for (uint64_t i = 0; i < 2 * depth; i++)
		(i < depth ? in : out)(user, 1 + i, 1);
	expect(0, NULL);
	assert_int_equal(totals.kept, 2 * depth);
	assert_int_equal(totals.flagged_calls, 2ull * TC_DECODE_DEPTH_MAX);
}

static void probes_nest_with_syscalls_and_instrumented_calls(void **state)
{
	(void)state;
	in(probe0, 10, 1);
	in(user, 20, 1);
	in(probe0, 30, 2);
	in(cpu0, 40, 1);
	out(cpu0, 50, 1);
	run_on(probe1, 7, 1);
	out(probe1, 60, 2);
	out(user, 70, 1);
	in(probe1, 72, 2);
	out(probe1, 74, 2);
	out(probe1, 80, 1);
	expect(5, "syscall_1(40-50/0) q(30-60/1) #1(20-70/2) p(10-80/3) ");
}

static void return_hooks_syscall_is_no_call(void **state)
{
	(void)state;
	in(probe0, 10, 1);
	in(cpu0, 20, 335);
	out(probe0, 30, 1);
	out(cpu0, 40, TRACECORE_NR_SYSCALLS - 1);
	in(cpu0, 50, 1);
	out(cpu0, 60, 1);
	expect(0, "p(10-30/0) syscall_1(50-60/0) ");
	assert_int_equal(totals.rewound, 2);
}

static void unmatched_exit_spares_the_other_writers_calls(void **state)
{
	(void)state;
	in(user, 10, 1);
	out(probe0, 20, 1);
	in(probe0, 30, 2);
	out(user, 40, 2);
	out(probe0, 50, 2);
	out(user, 60, 1);
	expect(0, "p(?10-20/0) #2(?30-40/0) q(30-50/1) #1(10-60/3) ");
}

static void longjmp_over_a_probe_ends_it_once(void **state)
{
	(void)state;
	in(user, 10, 1);
	in(probe0, 20, 1);
	out(user, 30, 1);
	tc_encoder_call(probe0, 40, TRACECORE_EXIT_UNWOUND, 1);
	expect(0, "p(20-20?/0) #1(10-30/1) ");
}

static void probes_are_not_paired_across_a_wrap(void **state)
{
	(void)state;
	in(probe0, 10, 1);
	run_on(probe1, 7, 1);
	out(probe1, 20, 1);
	in(probe1, 30, 1);
	tc_encoder_discard(probe1);
	run_on(probe1, 8, 0);
	in(probe1, 35, 2);
	out(probe1, 36, 2);
	run_on(probe0, 7, 2);
	out(probe0, 40, 1);
	expect(0, "q(35-36/0) p(10-10?/0)~ overwritten p(?40-40/0) ");
}

static void each_side_outlives_the_others_wrap(void **state)
{
	(void)state;
	in(probe0, 10, 1);
	in(cpu0, 20, 1);
	out(cpu0, 30, 1);
	tc_encoder_discard(cpu0);
	in(cpu0, 40, 2);
	run_on(probe0, 8, 0);
	tc_encoder_seal(probe0);
	run_on(probe1, 8, 0);
	in(probe1, 45, 2);
	tc_encoder_discard(probe1);
	out(probe1, 55, 2);
	run_on(cpu0, 7, 2);
	out(cpu0, 60, 2);
	run_on(probe0, 7, 0);
	out(probe0, 70, 1);
	expect(0, "q(?55-55/0) syscall_2(40-60/0) p(10-70/1) ");
}

static void lost_probe_event_ends_the_hooked_calls(void **state)
{
	(void)state;
	in(probe0, 10, 1);
	tc_encoder_lost(probe0, 20, TRACECORE_LOSS_DAMAGED, 2);
	out(probe0, 30, 1);
	expect(0, "p(10-20?/0)~ damaged p(?30-30/0) ");
}

static void late_exec_ends_the_hooked_calls(void **state)
{
	const struct tracecore_exec exec = { .old_tid = 7 };

	(void)state;
	in(probe0, 10, 1);
	tc_encoder_extended(probe0, 20, TRACECORE_EXEC, 0, &exec, sizeof(exec));
	in(probe0, 20, 2);
	out(probe0, 30, 2);
	expect(0, "p(10-20?/0) q(20-30/0) ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(exits_unwind_or_enclose, begin),
		cmocka_unit_test_setup(syscalls_do_not_nest, begin),
		cmocka_unit_test_setup(user_record_ends_kernel_calls, begin),
		cmocka_unit_test_setup(forked_child_returns_from_no_call, begin),
		cmocka_unit_test_setup(reused_tid_does_not_end_a_dead_threads_call, begin),
		cmocka_unit_test_setup(exec_ends_user_calls_and_may_change_the_tid, begin),
		cmocka_unit_test_setup(dropped_calls_flag_their_own_side, begin),
		cmocka_unit_test_setup(visit_to_a_cpu_that_was_copied_earlier_is_a_gap, begin),
		cmocka_unit_test_setup(migration_count_orders_skewed_cpus, begin),
		cmocka_unit_test_setup(step_back_flags_the_open_calls, begin),
		cmocka_unit_test_setup(late_stamp_moves_nothing, begin),
		cmocka_unit_test_setup(what_ended_before_the_window_counts_as_overwritten, begin),
		cmocka_unit_test_setup(argument_belongs_to_the_open_call_and_is_erased_with_it,
				       begin),
		cmocka_unit_test_setup(typed_event_keeps_its_bytes_and_the_calls_around_it, begin),
		cmocka_unit_test_setup(next_ring_of_a_tid_ends_no_call_of_the_last, begin),
		cmocka_unit_test_setup(later_ring_of_the_same_image_starts_afresh, begin),
		cmocka_unit_test_setup(forked_child_shares_names_and_leaves_its_parents_calls,
				       begin),
		cmocka_unit_test_setup(depth_past_the_limit_loses_no_event, begin),
		cmocka_unit_test_setup(probes_nest_with_syscalls_and_instrumented_calls,
				       begin_with_probes),
		cmocka_unit_test_setup(return_hooks_syscall_is_no_call, begin_with_probes),
		cmocka_unit_test_setup(unmatched_exit_spares_the_other_writers_calls,
				       begin_with_probes),
		cmocka_unit_test_setup(longjmp_over_a_probe_ends_it_once, begin_with_probes),
		cmocka_unit_test_setup(probes_are_not_paired_across_a_wrap, begin_with_probes),
		cmocka_unit_test_setup(each_side_outlives_the_others_wrap, begin_with_probes),
		cmocka_unit_test_setup(lost_probe_event_ends_the_hooked_calls, begin_with_probes),
		cmocka_unit_test_setup(late_exec_ends_the_hooked_calls, begin_with_probes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
