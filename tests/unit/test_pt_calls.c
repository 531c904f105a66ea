// SPDX-License-Identifier: MIT
/* Hand-made steps go through the stack model, a trace file and the decoder, and yield calls. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/outfile.h"
#include "decode/decode.h"
#include "import/pt/stack.h"

/* Each function takes SIZE bytes, and each step is one instruction of one byte. */
#define SIZE 0x100
#define KERNEL 0xffffffff81000000ull
#define START_NS 1000

enum {
	MAIN = 2 * SIZE,
	A = 3 * SIZE,
	B = 4 * SIZE,
	C = 5 * SIZE,
	A_COLD = 6 * SIZE,
	PLT = 7 * SIZE,
	THUNK = 8 * SIZE,
	SETJMP = 9 * SIZE,
	LONGJMP = 10 * SIZE,
	RESOLVE = 11 * SIZE,
	RESTORE = 12 * SIZE,
	ENTRY = 13 * SIZE,
	HANDLER = 14 * SIZE,
	ONWARD = 15 * SIZE,
	SWAP = 16 * SIZE,
};

static const struct {
	const char *name;
	enum tc_pt_role role;
	enum tc_layer layer;
} program[] = {
	[TC_PT_ID_SYSCALL] = { "syscall", .layer = TC_LAYER_SYSCALL },
	[TC_PT_ID_INTERRUPT] = { "interrupt", .layer = TC_LAYER_IRQ },
	[MAIN / SIZE] = { .name = "main" },
	[A / SIZE] = { .name = "a" },
	[B / SIZE] = { .name = "b" },
	[C / SIZE] = { .name = "c" },
	[A_COLD / SIZE] = { "a.cold", .role = TC_PT_ROLE_FRAGMENT },
	[PLT / SIZE] = { "plt", .role = TC_PT_ROLE_STUB },
	[THUNK / SIZE] = { "thunk", .role = TC_PT_ROLE_THUNK },
	[SETJMP / SIZE] = { "setjmp", .role = TC_PT_ROLE_SETJMP },
	[LONGJMP / SIZE] = { "longjmp", .role = TC_PT_ROLE_LEAP },
	[ONWARD / SIZE] = { "onward", .role = TC_PT_ROLE_ONWARD },
	[SWAP / SIZE] = { "swap", .role = TC_PT_ROLE_SWITCH },
	[RESOLVE / SIZE] = { .name = "resolve" },
	[RESTORE / SIZE] = { .name = "restore" },
	[ENTRY / SIZE] = { "entry", .layer = TC_LAYER_KERNEL },
	[HANDLER / SIZE] = { "handler", .layer = TC_LAYER_KERNEL },
};

#define STEP(how, at)                                                                            \
	{                                                                                        \
		.first = (at), .last = (at), .nr_instructions = 1, .last_size = 1, .kind = (how) \
	}
#define RUN(at) STEP(TC_PT_STEP_STRAIGHT, at)
#define JUMP(at) STEP(TC_PT_STEP_JUMP, at)
#define CALL(at) STEP(TC_PT_STEP_CALL, at)
#define RET(at) STEP(TC_PT_STEP_RETURN, at)
#define SYSCALL(at) STEP(TC_PT_STEP_FAR_CALL, at)
#define IRET(at) STEP(TC_PT_STEP_FAR_RETURN, at)
#define INTERRUPT(at)                                       \
	{                                                   \
		.first = (at), .kind = TC_PT_STEP_INTERRUPT \
	}
#define PAUSE                            \
	{                                \
		.kind = TC_PT_STEP_PAUSE \
	}
#define PAUSE_AT(at)                                    \
	{                                               \
		.first = (at), .kind = TC_PT_STEP_PAUSE \
	}
#define GAP(cause)                                     \
	{                                              \
		.kind = TC_PT_STEP_GAP, .gap = (cause) \
	}

/* Lists calls as they end: "?" for an unknown start, then the name, and any odd end. */
struct listing {
	FILE *out;
	bool timed;
};

static int find(void *context, uint64_t address, struct tc_pt_function *result)
{
	const uint32_t index = (uint16_t)address / SIZE;

	(void)context;
	*result = (struct tc_pt_function){ .start = address - address % SIZE,
					   .size = SIZE,
					   .id = index == A_COLD / SIZE ? A / SIZE : index,
					   .role = program[index].role };
	return 0;
}

static int list_call(void *context, const struct tc_call *call)
{
	const struct listing *listing = context;

	fprintf(listing->out, " %s%s", call->flags & TC_CALL_START_UNKNOWN ? "?" : "",
		call->function->name);
	if (call->end != TC_END_RETURN)
		fprintf(listing->out, ":%s", tc_call_end_name(call->end));
	if (call->flags & TC_CALL_SPANS_GAP)
		fputc('!', listing->out);
	if (listing->timed)
		fprintf(listing->out, "@%" PRIu64 "+%" PRIu64, call->start_ns - START_NS,
			call->dur_ns);
	return 0;
}

static int list_gap(void *context, const struct tc_gap *gap)
{
	fprintf(((struct listing *)context)->out, " [%s]", tc_gap_cause_name(gap->cause));
	return 0;
}

static void write_steps(struct tc_trace_writer *writer, const struct tc_pt_step *steps,
			size_t count, struct tc_error *error)
{
	const struct tc_trace_ring ring = {
		.kind = TC_RING_THREAD, .image = TC_IMPORT_IMAGE, .pid = 1, .tid = 1
	};
	struct tc_pt_timing timing = { .ns = START_NS };
	struct tc_pt_stack stack = { .find = find, .timing = &timing };

	assert_int_equal(tc_encoder_open(&timing.encoder, writer, &ring, 4096, error), 0);
	for (size_t i = 0; i < count; i++) {
		if (steps[i].tsc)
			tc_pt_timing_settle(&timing, steps[i].tsc, steps[i].tsc);
		tc_pt_stack_follow(&stack, &steps[i], 1);
	}
	tc_pt_stack_finish(&stack);
	tc_pt_timing_settle(&timing, UINT64_MAX, 0);
	assert_false(timing.failed);
	assert_int_equal(tc_encoder_finish(timing.encoder), 0);
	free(stack.frames.items);
	free(timing.waiting.items);
}

static struct tc_trace *make_trace(const struct tc_pt_step *steps, size_t count)
{
	const struct tc_trace_meta meta = { .clock.hz = 1000000000 };
	struct tc_trace_writer *writer;
	struct tc_trace *trace;
	struct tc_error error;
	const int fd = tc_tempfile_open(&error);

	assert_int_equal(tc_trace_writer_open(&writer, fd, "steps", &error), 0);
	assert_int_equal(tc_trace_write_meta(writer, &meta, &error), 0);
	for (uint32_t id = 0; id < TC_ARRAY_SIZE(program); id++) {
		const struct tc_trace_name name = { id, program[id].layer,
						    .name = program[id].name };

		assert_int_equal(tc_trace_write_names(writer, TC_IMPORT_IMAGE, &name, 1, &error),
				 0);
	}
	write_steps(writer, steps, count, &error);
	assert_int_equal(tc_trace_writer_finish(writer, &error), 0);
	tc_trace_writer_free(writer);
	assert_int_equal(tc_trace_open(&trace, fd, "steps", &error), 0);
	return trace;
}

static void expect(const char *calls, const struct tc_pt_step *steps, size_t count)
{
	struct tc_trace *trace = make_trace(steps, count);
	char *text;
	size_t size;
	struct listing listing = { open_memstream(&text, &size), strchr(calls, '@') };
	const struct tc_sink sink = { &listing, .call = list_call, .gap = list_gap };
	struct tc_decoder *decoder;
	struct tc_error error;

	assert_int_equal(tc_decoder_open(&decoder, trace, &error), 0);
	assert_int_equal(tc_decoder_run(decoder, 0, &sink, &error), 0);
	assert_int_equal(fclose(listing.out), 0);
	assert_string_equal(text + !!size, calls);
	free(text);
	tc_decoder_close(decoder);
	tc_trace_close(trace);
}

#define EXPECT(calls, ...)                                         \
	do {                                                       \
		const struct tc_pt_step steps[] = { __VA_ARGS__ }; \
		expect(calls, steps, TC_ARRAY_SIZE(steps));        \
	} while (0)

static void recursion_and_loops(void **state)
{
	(void)state;
	EXPECT("a a main", CALL(MAIN), CALL(A), RET(A), RET(A + 1), RET(MAIN + 1));
	EXPECT("a main", CALL(MAIN), JUMP(A), JUMP(A), RET(A + 9), RET(MAIN + 1));
	/* The call only fetches its own address. */
	EXPECT("a main", CALL(MAIN), CALL(A), RET(A + 1), RET(MAIN + 1));
}

static void tail_calls_last_until_the_chain_returns(void **state)
{
	(void)state;
	EXPECT("c b:tail a:tail main", CALL(MAIN), JUMP(A), JUMP(B), RET(C), RET(MAIN + 1));
	EXPECT("b a:tail main", CALL(MAIN), JUMP(A), JUMP(PLT + 16), RET(B), RET(MAIN + 1));
}

static void stubs_are_no_calls(void **state)
{
	(void)state;
	EXPECT("a main", CALL(MAIN), JUMP(PLT + 16), RET(A), RET(MAIN + 1));
	EXPECT("c resolve a main", CALL(MAIN), JUMP(PLT + 16), JUMP(PLT + 22), JUMP(PLT),
	       CALL(RESOLVE), RET(C), JUMP(RESOLVE + 1), RET(A), RET(MAIN + 1));
}

static void cold_parts_belong_to_their_function(void **state)
{
	(void)state;
	EXPECT("b a main", CALL(MAIN), JUMP(A), CALL(A_COLD), RET(B), JUMP(A_COLD + 1), RET(A + 9),
	       RET(MAIN + 1));
}

static void retpolines_are_indirect_branches(void **state)
{
	(void)state;
	EXPECT("a main", CALL(MAIN), CALL(THUNK), RET(THUNK + 9), RET(A), RET(MAIN + 1));
	EXPECT("b a:tail main", CALL(MAIN), JUMP(A), CALL(THUNK), RET(THUNK + 9), RET(B),
	       RET(MAIN + 1));
	/* A return thunk, and an inlined retpoline. */
	EXPECT("a main", CALL(MAIN), JUMP(A), CALL(THUNK), RET(THUNK + 9), RET(MAIN + 1));
	EXPECT("a main", CALL(MAIN), CALL(MAIN + 20), RET(MAIN + 30), RET(A), RET(MAIN + 1));
}

static void longjmp_unwinds_to_the_frame_that_called_setjmp(void **state)
{
	(void)state;
	EXPECT("setjmp longjmp:unwound a:unwound a main", CALL(MAIN), CALL(A), RET(SETJMP),
	       CALL(A + 1), JUMP(A), CALL(A + 9), JUMP(LONGJMP), RET(A + 1), RET(MAIN + 1));
	EXPECT("longjmp:unwound ?a:unwound ?main:open", CALL(A + 5), JUMP(LONGJMP), RUN(MAIN + 7));
}

static void exceptions_unwind_to_their_landing_pad(void **state)
{
	(void)state;
	EXPECT("c:unwound b:unwound a main", CALL(MAIN), CALL(A), CALL(B), JUMP(C), RET(A_COLD + 4),
	       RET(MAIN + 1));
	/* An unwinder that ends in a return. */
	EXPECT("c:unwound b:unwound a main", CALL(MAIN), CALL(A), CALL(B), RET(C), RET(A + 40),
	       RET(MAIN + 1));
}

static void an_exception_leaves_a_recursion_one_cleanup_at_a_time(void **state)
{
	(void)state;
	EXPECT("onward:unwound a:unwound b a main", CALL(MAIN), CALL(A), CALL(A), JUMP(ONWARD),
	       CALL(A + 40), RET(B), RET(A + 41), RET(MAIN + 1));
}

static void a_coroutine_nests_in_the_call_that_resumed_it(void **state)
{
	(void)state;
	/* a calls b, which yields. Once resumed, b returns, and a yields. */
	EXPECT("swap:unwound b:unwound a:unwound swap b swap:unwound a:unwound swap main",
	       CALL(MAIN), RET(SWAP), CALL(A), CALL(B), RET(SWAP), CALL(MAIN + 1), RET(SWAP),
	       RET(B + 1), CALL(A + 1), RET(SWAP), RET(MAIN + 2));
}

static void a_return_to_a_first_byte_reveals_no_caller(void **state)
{
	(void)state;
	EXPECT("a b", RET(A), RET(B));
}

static void steps_may_begin_in_mid_stack(void **state)
{
	(void)state;
	EXPECT("c ?b ?a ?a b:open ?main:open", CALL(B + 5), RET(C), RET(B + 6), RET(A + 3),
	       RET(A + 3), CALL(MAIN + 8), RUN(B));
	EXPECT("?handler ?entry ?main:open", RET(KERNEL + HANDLER + 3), IRET(KERNEL + ENTRY + 5),
	       RUN(MAIN + 8));
}

static void the_kernel_nests_in_syscalls_and_interrupts(void **state)
{
	(void)state;
	EXPECT("syscall main", SYSCALL(MAIN), PAUSE, RET(MAIN + 1));
	EXPECT("handler interrupt entry syscall main", SYSCALL(MAIN), RUN(KERNEL + ENTRY),
	       INTERRUPT(KERNEL + ENTRY + 1), IRET(KERNEL + HANDLER), IRET(KERNEL + ENTRY + 1),
	       RET(MAIN + 1));
	/* It strikes between a call and the callee's first instruction. */
	EXPECT("interrupt a main", CALL(MAIN), INTERRUPT(A), PAUSE, RET(A), RET(MAIN + 1));
}

static void a_signal_handler_is_a_call(void **state)
{
	(void)state;
	EXPECT("interrupt b syscall a main", CALL(MAIN), RUN(A), INTERRUPT(A + 1), PAUSE, RET(B),
	       SYSCALL(RESTORE), PAUSE, RET(A + 1), RET(MAIN + 1));
	/* In a capture of user code alone, it follows a call, and then a return. */
	EXPECT("b syscall a main", CALL(MAIN), PAUSE_AT(A), RET(B), SYSCALL(RESTORE), PAUSE, RET(A),
	       RET(MAIN + 1));
	EXPECT("a b syscall main", CALL(MAIN), RET(A), PAUSE_AT(MAIN + 1), RET(B), SYSCALL(RESTORE),
	       PAUSE, RET(MAIN + 1));
}

static void gaps_keep_their_causes_and_pair_nothing(void **state)
{
	(void)state;
	EXPECT("a:open! ?main:open! [overflow] ?a ?main", CALL(MAIN + 4), RUN(A),
	       GAP(TC_PT_GAP_OVERFLOW), RET(A + 8), RET(MAIN + 5));
	EXPECT("[missing-binary] [missing-switch] [damaged] [endless-loop] [dropped]",
	       GAP(TC_PT_GAP_NO_BINARY), GAP(TC_PT_GAP_NO_BINARY), GAP(TC_PT_GAP_NO_SWITCH),
	       GAP(TC_PT_GAP_DAMAGED), GAP(TC_PT_GAP_ENDLESS), GAP(TC_PT_GAP_LOST));
}

static void times_follow_the_instruction_count(void **state)
{
	struct tc_pt_step steps[] = { CALL(MAIN),	 RET(A), RUN(MAIN + 1),
				      SYSCALL(MAIN + 2), PAUSE,	 RET(MAIN + 3) };

	(void)state;
	steps[1].nr_instructions = 8;
	steps[3].tsc = START_NS + 100;
	steps[5].tsc = START_NS + 5000;
	/* The wait goes to the syscall, and not to the instruction before it. */
	expect("a@10+80 syscall@110+4890 main@0+5010", steps, TC_ARRAY_SIZE(steps));
}

static void endless_tail_calls_take_bounded_memory(void **state)
{
	static const struct tc_pt_step steps[] = { JUMP(A), JUMP(B) };
	struct tc_pt_timing timing = { 0 };
	struct tc_pt_stack stack = { .find = find, .timing = &timing };

	(void)state;
	for (int i = 0; i < 2 * TC_PT_CHAIN_MAX; i++)
		tc_pt_stack_follow(&stack, steps, TC_ARRAY_SIZE(steps));
	assert_int_equal(stack.frames.count, TC_PT_CHAIN_MAX + 1);
	free(stack.frames.items);
	free(timing.waiting.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(recursion_and_loops),
		cmocka_unit_test(tail_calls_last_until_the_chain_returns),
		cmocka_unit_test(stubs_are_no_calls),
		cmocka_unit_test(cold_parts_belong_to_their_function),
		cmocka_unit_test(retpolines_are_indirect_branches),
		cmocka_unit_test(longjmp_unwinds_to_the_frame_that_called_setjmp),
		cmocka_unit_test(exceptions_unwind_to_their_landing_pad),
		cmocka_unit_test(an_exception_leaves_a_recursion_one_cleanup_at_a_time),
		cmocka_unit_test(a_coroutine_nests_in_the_call_that_resumed_it),
		cmocka_unit_test(a_return_to_a_first_byte_reveals_no_caller),
		cmocka_unit_test(steps_may_begin_in_mid_stack),
		cmocka_unit_test(the_kernel_nests_in_syscalls_and_interrupts),
		cmocka_unit_test(a_signal_handler_is_a_call),
		cmocka_unit_test(gaps_keep_their_causes_and_pair_nothing),
		cmocka_unit_test(times_follow_the_instruction_count),
		cmocka_unit_test(endless_tail_calls_take_bounded_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
