// SPDX-License-Identifier: MIT
/* A site's list of facts, which keeps those that a profile would. */
#include <stdlib.h>
#include <string.h>

#include "runtime/feedback/recorder.h"

struct tracecore_feedback_fact tc_feedback_fact_texts(uint64_t key)
{
	const uint32_t right = tc_feedback_right(key);

	return (struct tracecore_feedback_fact){
		.shape = tracecore_feedback_shape_text(tc_feedback_left(key)),
		.right = right ? tracecore_feedback_shape_text(right) : "",
	};
}

static int compare_keys(uint64_t left, uint64_t right)
{
	const struct tracecore_feedback_fact a = tc_feedback_fact_texts(left);
	const struct tracecore_feedback_fact b = tc_feedback_fact_texts(right);

	return strcmp(a.shape, b.shape) ?: strcmp(a.right, b.right);
}

bool tc_feedback_is_past_list(const struct tc_feedback_site *site, uint64_t key)
{
	/* Pairs with the store in tc_feedback_list_fact(), so that the key's shapes are known. */
	const uint64_t last = __atomic_load_n(&site->last_key, __ATOMIC_ACQUIRE);

	return last && compare_keys(key, last) > 0;
}

static struct tc_feedback_fact *find_fact(const struct tc_feedback_site *site, uint64_t key)
{
	for (uint32_t i = 0; i < site->nr_facts; i++)
		if (site->facts[i].key == key)
			return &site->facts[i];
	return NULL;
}

uint32_t tc_feedback_list_fact(struct tc_feedback_site *site, uint64_t key)
{
	const bool grows = site->nr_facts < TC_FEEDBACK_FACTS_MAX;
	struct tc_feedback_fact *facts = site->facts;
	uint32_t at;

	if (!site->kind || find_fact(site, key) || tc_feedback_is_past_list(site, key))
		return 0;
	if (grows) {
		facts = reallocarray(facts, site->nr_facts + 1, sizeof(*facts));
		if (!facts)
			return 0;
		site->facts = facts;
		site->nr_facts++;
	}
	for (at = site->nr_facts - 1; at && compare_keys(facts[at - 1].key, key) > 0; at--)
		facts[at] = facts[at - 1];
	facts[at] = (struct tc_feedback_fact){ .key = key };
	if (site->nr_facts == TC_FEEDBACK_FACTS_MAX)
		__atomic_store_n(&site->last_key, facts[site->nr_facts - 1].key, __ATOMIC_RELEASE);
	return grows ? site->nr_facts : 0;
}

void tc_feedback_tally(struct tc_feedback_site *site, uint64_t key, enum tc_feedback_tally tally,
		       uint64_t count)
{
	struct tc_feedback_fact *fact = find_fact(site, key);

	site->counts[tally] = tc_feedback_sum(site->counts[tally], count);
	if (fact)
		fact->counts[tally] = tc_feedback_sum(fact->counts[tally], count);
}

void tc_feedback_forget_facts(struct tc_feedback_site *site)
{
	free(site->facts);
	site->facts = NULL;
	site->nr_facts = 0;
	site->last_key = 0;
	memset(site->counts, 0, sizeof(site->counts));
}
