// SPDX-License-Identifier: MIT
/* The process's counts as a profile. Repeats go on meanwhile; new facts and names wait. */
#include "runtime/feedback/recorder.h"

static uint64_t take_count(uint64_t *counts)
{
	const uint64_t count = tc_feedback_sum(counts[TC_TALLY_EXITED], counts[TC_TALLY_RUNNING]);

	counts[TC_TALLY_RUNNING] = 0;
	return count;
}

/* Without a @builder, this only clears the running tally. */
static int take_site(struct tc_feedback_builder *builder, struct tc_feedback_site *site)
{
	struct tracecore_feedback_fact facts[TC_FEEDBACK_FACTS_MAX];
	const struct tracecore_feedback_site_info info = {
		.offset = site->offset,
		.kind = site->kind,
		.line = site->line,
		.label = site->label,
		.count = take_count(site->counts),
		.facts = facts,
		.nr_facts = site->nr_facts,
	};
	const struct tracecore_feedback_function_info function = {
		.unit = site->function->unit,
		.name = site->function->name,
		.line = site->function->entry.line,
		.code_hash = site->function->code_hash,
		.count = site->kind ? 0 : info.count,
		.sites = &info,
		.nr_sites = site->kind ? 1 : 0,
	};

	for (uint32_t i = 0; i < site->nr_facts; i++) {
		facts[i] = tc_feedback_fact_texts(site->facts[i].key);
		facts[i].count = take_count(site->facts[i].counts);
	}
	return builder && info.count ? tc_feedback_add_function(builder, &function) : 0;
}

int tc_feedback_snapshot(struct tc_feedback_builder *builder)
{
	int err = 0;

	tc_feedback_lock();
	tc_feedback_tally_threads();
	tc_feedback_for_each_site(site)
		err = take_site(err ? NULL : builder, site) ?: err;
	tc_feedback_unlock();
	return err;
}
