// SPDX-License-Identifier: MIT
/* Patches a forked child, whose functions and hooks are written out here in assembly. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "capture/patch.h"

#define TEXT_SIZE 12288
#define NOP5 ".byte 0x0f, 0x1f, 0x44, 0, 0\n"
#define JUMP_SLED ".byte 0xeb, 9, 0x66, 0x0f, 0x1f, 0x84, 0, 0, 2, 0, 0\n"
#define EXIT_SLED ".byte 0xc3, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 2, 0, 0\n"

/*
 * Both functions add 1 to their first argument, and leave by a tail call if it is odd. The hooks
 * add their site's cell to one of the three sums that the second argument points to; the third
 * is the module's cells. Each entry straddles two pages.
 */
/* clang-format off */
__asm__(".pushsection .text.patched, \"ax\"\n"
	".macro hook sum\n"
	"	mov (%rsp), %rcx; and $-4, %rcx; mov (%rdx,%rcx), %ecx\n"
	"	add %rcx, 8*\\sum(%rsi); ret\n"
	".endm\n"
	".balign 4096\n"
	"text:\n"
	"enter_hook: hook 0\n"
	"exit_hook: hook 1\n"
	"tail_hook: hook 2\n"
	"leaf: ret\n"
	".org text + 4094\n"
	"nop_enter: " NOP5
	"	lea 1(%rdi), %rax; test $1, %dil; jnz nop_tail\n"
	"nop_exit: " NOP5 "ret\n"
	"nop_tail: " NOP5 "jmp leaf\n"
	".org text + 8184\n"
	"sled_enter: " JUMP_SLED
	"	lea 1(%rdi), %rax; test $1, %dil; jnz sled_tail\n"
	"sled_exit: " EXIT_SLED
	"sled_tail: " JUMP_SLED "jmp leaf\n"
	".org text + 12288\n"
	".popsection\n");
/* clang-format on */

typedef uint64_t code(uint64_t value, uint64_t *sums, uint64_t cells);
#pragma GCC visibility push(hidden)
code text, enter_hook, exit_hook, tail_hook;
code nop_enter, nop_exit, nop_tail, sled_enter, sled_exit, sled_tail;
#pragma GCC visibility pop

/* The child makes four calls, two to each function, when asked changes. */
static struct {
	atomic_uint asked, answered;
	uint64_t sums[3];
} * shared;

static _Alignas(4096) uint32_t cells[TEXT_SIZE / 4];
static struct tc_site site_list[6];
static struct tc_site_function functions[2];
static const struct tc_sites sites = { functions, 2, site_list };
static struct tc_patch_target target;
static pid_t child;

static const struct tc_patch_wish all_on[] = { { 1, 10, true, true }, { 100, 1000, true, true } };

static void call_both(uint64_t *sums)
{
	uint64_t base = (uintptr_t)cells - (uintptr_t)text;

	for (uint64_t i = 0; i < 2; i++)
		if (nop_enter(i, sums, base) != i + 1 || sled_enter(i, sums, base) != i + 1)
			_exit(1);
}

static void *hammer(void *unused)
{
	uint64_t sums[3] = { 0 };

	for (;;)
		call_both(sums);
	return unused;
}

static void serve(int nr_hammers)
{
	pthread_t thread;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* cmocka's handlers would carry on with the tests in here. */
	for (int number = 1; number < SIGRTMIN; number++)
		signal(number, SIG_DFL);
	for (int i = 0; i < nr_hammers; i++)
		if (pthread_create(&thread, NULL, hammer, NULL))
			_exit(1);
	for (;;) {
		while (shared->asked == shared->answered)
			usleep(100);
		shared->sums[0] = shared->sums[1] = shared->sums[2] = 0;
		call_both(shared->sums);
		shared->answered++;
	}
}

static void expect_sums(uint64_t enters, uint64_t exits)
{
	shared->asked++;
	while (shared->asked != shared->answered) {
		assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
		usleep(100);
	}
	assert_int_equal(shared->sums[0], enters);
	assert_int_equal(shared->sums[1], exits);
	assert_int_equal(shared->sums[2], exits);
}

static void start(int nr_hammers)
{
	code *const places[] = { nop_enter, nop_exit, nop_tail, sled_enter, sled_exit, sled_tail };
	char path[64];

	for (int i = 0; i < 6; i++)
		site_list[i] = (struct tc_site){ (uintptr_t)places[i] - (uintptr_t)text, i % 3,
						 i < 3 ? TC_SITE_NOP5 : TC_SITE_SLED };
	functions[0] = (struct tc_site_function){ site_list[0].address, &site_list[0], 3 };
	functions[1] = (struct tc_site_function){ site_list[3].address, &site_list[3], 3 };
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	assert_ptr_not_equal(shared, MAP_FAILED);
	child = fork();
	assert_true(child >= 0);
	if (!child)
		serve(nr_hammers);
	snprintf(path, sizeof(path), "/proc/%d/mem", child);
	target = (struct tc_patch_target){ .memory = open(path, O_RDWR), .sites = &sites };
	assert_true(target.memory >= 0);
	target.module = (struct tc_module){
		.header = (uintptr_t)text,
		.enter_hook = (uintptr_t)enter_hook,
		.exit_hook = (uintptr_t)exit_hook,
		.tail_hook = (uintptr_t)tail_hook,
		.text_start = (uintptr_t)text,
		.text_end = (uintptr_t)text + TEXT_SIZE,
		.cells = (uintptr_t)cells - (uintptr_t)text,
	};
	expect_sums(0, 0);
}

static int stop(void **state)
{
	(void)state;
	if (child > 0) {
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
	child = 0;
	close(target.memory);
	return munmap(shared, sizeof(*shared));
}

static void apply(const struct tc_patch_wish *wishes, bool unstarted, size_t nr_skipped)
{
	target.wishes = wishes;
	tc_patch_apply(&target, 1, unstarted);
	assert_int_equal(target.result, 0);
	assert_int_equal(target.nr_skipped, nr_skipped);
}

/* Returns the byte that was there. */
static uint8_t poke(code *place, off_t offset, uint8_t byte)
{
	uint8_t old;

	offset += (off_t)(uintptr_t)place;
	assert_int_equal(pread(target.memory, &old, 1, offset), 1);
	assert_int_equal(pwrite(target.memory, &byte, 1, offset), 1);
	return old;
}

static void test_entries_and_exits_follow_their_wishes(void **state)
{
	const struct tc_patch_wish mixed[] = { { 2, 20, false, true }, { 200, 2000, true, false } };

	(void)state;
	start(0);
	apply(all_on, true, 0);
	expect_sums(202, 1010);
	apply(mixed, true, 0);
	expect_sums(400, 20);
	apply(NULL, true, 0);
	expect_sums(0, 0);
}

/* A fresh child for each round, since a body is written only the first time. */
static void test_toggling_under_running_threads(void **state)
{
	for (int round = 0; round < 4; round++) {
		if (round)
			stop(state);
		start(2);
		for (int i = 0; i < 2; i++) {
			apply(all_on, false, 0);
			expect_sums(202, 1010);
			apply(NULL, false, 0);
			expect_sums(0, 0);
		}
	}
}

static void test_half_done_patch_is_finished(void **state)
{
	(void)state;
	start(0);
	poke(nop_enter, 0, 0xa9);
	poke(nop_exit, 0, 0xa9);
	poke(nop_exit, 1, 0xcc);
	poke(sled_enter, 2, 0x0f);
	poke(sled_exit, 1, 0xe8);
	expect_sums(0, 0);
	apply(all_on, false, 0);
	expect_sums(202, 1010);
}

static void test_function_under_a_breakpoint_is_left_off(void **state)
{
	uint8_t saved;

	(void)state;
	start(0);
	saved = poke(nop_exit, 0, 0xcc);
	apply(all_on, false, 1);
	assert_int_equal(poke(nop_exit, 0, saved), 0xcc);
	expect_sums(200, 1000);

	saved = poke(sled_enter, 6, 0xcc);
	apply(all_on, false, 1);
	assert_int_equal(poke(sled_enter, 6, saved), 0xcc);
	expect_sums(2, 10);
}

static void test_site_that_cannot_reach_its_hook_is_left_off(void **state)
{
	(void)state;
	start(0);
	target.module.tail_hook += 1ull << 32;
	apply(all_on, true, 2);
	expect_sums(0, 0);
}

static void test_dead_program_is_reported(void **state)
{
	(void)state;
	start(0);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	child = 0;
	target.wishes = all_on;
	tc_patch_apply(&target, 1, false);
	assert_int_equal(target.result, -ESRCH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_entries_and_exits_follow_their_wishes, stop),
		cmocka_unit_test_teardown(test_toggling_under_running_threads, stop),
		cmocka_unit_test_teardown(test_half_done_patch_is_finished, stop),
		cmocka_unit_test_teardown(test_function_under_a_breakpoint_is_left_off, stop),
		cmocka_unit_test_teardown(test_site_that_cannot_reach_its_hook_is_left_off, stop),
		cmocka_unit_test_teardown(test_dead_program_is_reported, stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
