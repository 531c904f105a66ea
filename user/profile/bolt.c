// SPDX-License-Identifier: MIT
/* BOLT's pre-aggregated profile, which `llvm-bolt --pa` reads. Addresses are as linked. */
#include <inttypes.h>

#include "profile/flow.h"

static uint64_t bolt_address(uint64_t address)
{
	return address == TC_EXTERNAL ? 0 : address;
}

static void print_range(char type, const struct tc_pair *range, uint64_t count, FILE *out)
{
	if (count)
		fprintf(out, "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", type, range->from,
			range->to, count);
}

static void print_flow(const struct tc_flow *flow, FILE *out)
{
	for (size_t i = 0; i < flow->all.branches.count; i++) {
		const struct tc_pair *branch = &flow->all.branches.items[i];

		fprintf(out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
			bolt_address(branch->from), bolt_address(branch->to), branch->count,
			tc_flow_count(&flow->mispredicted, branch));
	}
	for (size_t i = 0; i < flow->all.ranges.count; i++) {
		const struct tc_pair *range = &flow->all.ranges.items[i];
		uint64_t resumed = tc_flow_count(&flow->resumed, range);

		print_range('F', range, range->count - resumed, out);
		/* For this type BOLT also counts the edge from the call to the block after it. */
		print_range('f', range, resumed, out);
	}
}

int tc_profile_bolt(struct tc_profile_job *job, FILE *out, struct tc_error *error)
{
	struct tc_flow flow = { 0 };
	int result = tc_flow_read(&flow, job, error);

	if (!result)
		print_flow(&flow, out);
	tc_flow_release(&flow);
	return result;
}
