// SPDX-License-Identifier: MIT
/* The module's LBR driver, against the model of each family's registers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "../kmod/lbr_model.h"

#define BOTH (TRACECORE_LBR_USER | TRACECORE_LBR_KERNEL)
#define FED_MAX 200

static struct lbr_model model;
static struct tc_lbr lbr;
static struct tracecore_branch got[TC_LBR_DEPTH_MAX];

bool tc_msr_read(__u32 msr, __u64 *value)
{
	return lbr_model_read(&model, msr, value);
}

bool tc_msr_write(__u32 msr, __u64 value)
{
	return lbr_model_write(&model, msr, value);
}

struct tc_cpuid tc_cpuid(__u32 leaf)
{
	return lbr_model_cpuid(&model, leaf);
}

static void boot(const struct lbr_part *part, enum lbr_hypervisor hypervisor)
{
	model = (struct lbr_model){ .part = part, .hypervisor = hypervisor };
	tc_lbr_detect(&lbr);
}

static void start(const struct lbr_part *part, uint32_t filter)
{
	boot(part, LBR_PASSES);
	assert_true(lbr_model_start(&model, filter));
}

/* Also checks that the registers are left as they were. */
static int snapshot(uint32_t sides)
{
	const struct lbr_model before = model;
	int count;

	assert_true(tc_lbr_freeze(&lbr));
	count = tc_lbr_read(&lbr, sides, got);
	tc_lbr_thaw(&lbr);
	assert_memory_equal(&model, &before, sizeof(model));
	return count;
}

/* Canonical in either half, and with five-level paging on the parts that have it. */
static uint64_t random_address(const struct lbr_part *part)
{
	const int spare = part->kind == TRACECORE_LBR_INTEL_LEGACY ? 16 : 7;

	return (int64_t)((uint64_t)mrand48() << 32 | (uint32_t)mrand48()) >> spare | 1;
}

/* Takes a branch, and returns as much of it as the part can tell. */
static struct tracecore_branch take_random(const struct lbr_part *part, enum lbr_type type)
{
	struct tracecore_branch branch = { .from = random_address(part) };

	branch.to = random_address(part);
	branch.cycles = lrand48() % 4 ? lrand48() : 0;
	branch.flags = lrand48() % 2 ? TRACECORE_BRANCH_MISPREDICTED : TRACECORE_BRANCH_PREDICTED;
	branch.flags |= lrand48() & (TRACECORE_BRANCH_IN_TRANSACTION | TRACECORE_BRANCH_ABORT);
	lbr_model_branch(&model, type, &branch);
	if (!part->cycles)
		branch.cycles = 0;
	if (!part->mispredicts)
		branch.flags &= ~(TRACECORE_BRANCH_MISPREDICTED | TRACECORE_BRANCH_PREDICTED);
	if (!part->tsx)
		branch.flags &= ~(TRACECORE_BRANCH_IN_TRANSACTION | TRACECORE_BRANCH_ABORT);
	return branch;
}

static void each_part_is_detected_and_left_as_it_was(void **state)
{
	(void)state;
	for (const struct lbr_part *part = lbr_parts; part->name; part++) {
		struct lbr_model before;

		boot(part, LBR_PASSES);
		assert_int_equal(lbr.kind, part->kind);
		assert_int_equal(lbr.depth, part->depth);
		assert_int_equal(lbr.has_call_stack, part->call_stack);
		assert_int_equal(model.control | model.top | model.faults, 0);

		assert_true(lbr_model_start(&model, BOTH));
		for (int i = 0; i < 37; i++)
			take_random(part, LBR_JUMP);
		before = model;
		tc_lbr_detect(&lbr);
		assert_int_equal(lbr.kind, part->kind);
		assert_memory_equal(&model, &before, sizeof(model));
	}
}

static void snapshots_are_the_newest_branches_at_every_fill(void **state)
{
	struct tracecore_branch fed[FED_MAX];

	(void)state;
	srand48(1);
	for (const struct lbr_part *part = lbr_parts; part->name; part++) {
		start(part, BOTH);
		for (int n = 0; n < FED_MAX; n++) {
			const int count = snapshot(BOTH);

			assert_int_equal(count, n < part->depth ? n : part->depth);
			for (int i = 0; i < count; i++)
				assert_memory_equal(&got[i], &fed[n - 1 - i], sizeof(*got));
			fed[n] = take_random(part, lrand48() % 3);
		}
	}
}

static void check_side(const struct lbr_part *part, uint32_t side)
{
	struct tracecore_branch fed[FED_MAX];
	int count, matched = 0, slots = part->depth;

	start(part, side);
	for (int n = 0; n < FED_MAX; n++)
		fed[n] = take_random(part, LBR_JUMP);
	count = snapshot(side);
	for (int n = FED_MAX - 1; slots; n--) {
		const bool wanted = fed[n].to >> 63 == (side == TRACECORE_LBR_KERNEL);

		if (wanted)
			assert_memory_equal(&got[matched++], &fed[n], sizeof(*got));
		slots -= wanted || !part->filters;
	}
	assert_int_equal(count, matched);
}

static void a_side_is_kept_with_or_without_a_hardware_filter(void **state)
{
	(void)state;
	srand48(2);
	for (const struct lbr_part *part = lbr_parts; part->name; part++) {
		check_side(part, TRACECORE_LBR_USER);
		check_side(part, TRACECORE_LBR_KERNEL);
	}
}

static void call_stack_mode_gives_the_open_calls(void **state)
{
	struct tracecore_branch open[TC_LBR_DEPTH_MAX];

	(void)state;
	srand48(3);
	for (const struct lbr_part *part = lbr_parts; part->name; part++) {
		int depth = 0;

		boot(part, LBR_PASSES);
		assert_int_equal(lbr_model_start(&model, BOTH | TRACECORE_LBR_CALL_STACK),
				 part->call_stack);
		for (int n = 0; n < FED_MAX && part->call_stack; n++) {
			take_random(part, LBR_JUMP);
			if (!depth || (depth < part->depth && lrand48() % 3)) {
				open[depth++] = take_random(part, LBR_CALL);
			} else {
				take_random(part, LBR_RETURN);
				depth--;
			}
			assert_int_equal(snapshot(BOTH), depth);
			for (int i = 0; i < depth; i++)
				assert_memory_equal(&got[i], &open[depth - 1 - i], sizeof(*got));
		}
	}
}

static void hypervisors_that_fault_or_ignore_are_seen_through(void **state)
{
	(void)state;
	for (const struct lbr_part *part = lbr_parts; part->name; part++) {
		boot(part, LBR_FAULTS);
		assert_int_equal(lbr.kind, TRACECORE_LBR_UNRESPONSIVE);
		boot(part, LBR_IGNORES);
		assert_int_equal(lbr.kind, TRACECORE_LBR_UNRESPONSIVE);
		assert_int_equal(lbr.depth, 0);
		if (part->kind == TRACECORE_LBR_AMD_V2)
			continue;
		boot(part, LBR_IGNORES_STACK);
		assert_int_equal(lbr.kind, TRACECORE_LBR_UNRESPONSIVE);
	}
}

static void a_stack_that_moves_or_faults_is_not_trusted(void **state)
{
	(void)state;
	for (const struct lbr_part *part = lbr_parts; part->name; part++) {
		start(part, BOTH);
		assert_int_equal(tc_lbr_read(&lbr, BOTH, got), -1);
		assert_true(tc_lbr_freeze(&lbr));
		assert_false(tc_lbr_freeze(&lbr)); /* so a nested pause does not thaw */
		model.hypervisor = LBR_FAULTS;
		assert_int_equal(tc_lbr_read(&lbr, BOTH, got), -1);
	}
}

static void unknown_legacy_formats_are_no_lbr(void **state)
{
	struct lbr_part part = *lbr_part_find("skylake");

	(void)state;
	for (part.format = 0; part.format < 64; part.format += part.format ? 1 : 8) {
		boot(&part, LBR_PASSES);
		assert_int_equal(lbr.kind, TRACECORE_LBR_NONE);
	}
}

static void amd_entries_that_are_reserved_empty_or_never_retired_are_skipped(void **state)
{
	(void)state;
	start(lbr_part_find("zen4"), BOTH);
	for (uint64_t bits = 0; bits < 8; bits++) {
		model.entries[bits].from = 0x1000;
		model.entries[bits].to = bits << 61 | bits;
	}
	assert_int_equal(snapshot(BOTH), 2);
	assert_int_equal(got[0].to, 4);
	assert_int_equal(got[1].to, 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_part_is_detected_and_left_as_it_was),
		cmocka_unit_test(snapshots_are_the_newest_branches_at_every_fill),
		cmocka_unit_test(a_side_is_kept_with_or_without_a_hardware_filter),
		cmocka_unit_test(call_stack_mode_gives_the_open_calls),
		cmocka_unit_test(hypervisors_that_fault_or_ignore_are_seen_through),
		cmocka_unit_test(a_stack_that_moves_or_faults_is_not_trusted),
		cmocka_unit_test(unknown_legacy_formats_are_no_lbr),
		cmocka_unit_test(amd_entries_that_are_reserved_empty_or_never_retired_are_skipped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
