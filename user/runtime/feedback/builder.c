// SPDX-License-Identifier: MIT
/* Sums profiles. Each rule here is commutative and associative. */
#include "runtime/feedback/builder.h"

#include <errno.h>

#include "base/order.h"
#include "runtime/feedback/tree.h"

static int compare_texts(const void *left, const void *right)
{
	const struct tc_sum_text *a = left, *b = right;

	return a == b ? 0 : strcmp(a->text, b->text);
}

static int compare_functions(const void *left, const void *right)
{
	const struct tc_sum_function *a = left, *b = right;
	const int order = compare_texts(a->unit, b->unit) ?: compare_texts(a->name, b->name);

	if (order)
		return order;
	return TC_ORDER(a->code_hash, b->code_hash) ?: TC_ORDER(a->line, b->line);
}

static int compare_sites(const void *left, const void *right)
{
	const struct tc_sum_site *a = left, *b = right;

	return TC_ORDER(a->offset, b->offset) ?: TC_ORDER(a->kind, b->kind);
}

static int compare_facts(const struct tc_sum_fact *a, const struct tc_sum_fact *b)
{
	return compare_texts(a->shape, b->shape) ?: compare_texts(a->right, b->right);
}

static int intern(struct tc_feedback_builder *builder, const char *text, struct tc_sum_text **found)
{
	struct tc_sum_text key = { .text = text ?: "" }, *record;
	size_t size;

	*found = tc_tree_find(&builder->texts, &key, compare_texts);
	if (*found)
		return 0;
	size = strlen(key.text);
	if (size > TC_FEEDBACK_TEXT_MAX)
		return -EFBIG;
	record = malloc(sizeof(*record) + size + 1);
	if (!record)
		return -ENOMEM;
	*record = (struct tc_sum_text){ .text = memcpy(record + 1, key.text, size + 1) };
	*found = tc_tree_add(&builder->texts, record, compare_texts);
	return *found ? 0 : -ENOMEM;
}

static int add_fact(struct tc_feedback_builder *builder, struct tc_sum_site *site,
		    const struct tracecore_feedback_fact *info)
{
	struct tc_sum_fact fact = { .count = info->count }, *facts = site->facts;
	int err = intern(builder, info->shape, &fact.shape) ?:
			  intern(builder, info->right, &fact.right);
	uint32_t at = 0;

	if (err)
		return err;
	while (at < site->nr_facts && compare_facts(&facts[at], &fact) < 0)
		at++;
	if (at == TC_FEEDBACK_FACTS_MAX)
		return 0;
	if (at < site->nr_facts && !compare_facts(&facts[at], &fact)) {
		facts[at].count = tc_feedback_sum(facts[at].count, fact.count);
		return 0;
	}
	if (site->nr_facts < TC_FEEDBACK_FACTS_MAX) {
		facts = reallocarray(facts, site->nr_facts + 1, sizeof(fact));
		if (!facts)
			return -ENOMEM;
		site->facts = facts;
		site->nr_facts++;
	}
	memmove(&facts[at + 1], &facts[at], (site->nr_facts - 1 - at) * sizeof(fact));
	facts[at] = fact;
	return 0;
}

/* At least what its facts add up to. */
static uint64_t count_of(const struct tracecore_feedback_site_info *info)
{
	uint64_t count = 0;

	for (size_t i = 0; i < info->nr_facts; i++)
		count = tc_feedback_sum(count, info->facts[i].count);
	return count > info->count ? count : info->count;
}

static int add_site(struct tc_feedback_builder *builder, struct tc_sum_function *function,
		    const struct tracecore_feedback_site_info *info)
{
	struct tc_sum_site key = { .offset = info->offset, .kind = info->kind, .line = info->line };
	const uint64_t count = count_of(info);
	struct tc_sum_site *site;
	int err;

	if (!tc_feedback_is_kind(info->kind))
		return -EINVAL;
	if (!count)
		return 0;
	err = intern(builder, info->label, &key.label);
	if (err)
		return err;
	site = tc_tree_get(&function->sites, &key, sizeof(key), compare_sites);
	if (!site)
		return -ENOMEM;
	function->nr_sites += !site->count;
	site->count = tc_feedback_sum(site->count, count);
	/* An edit can move or relabel a site and leave the code's hash as it was. */
	if ((TC_ORDER(key.line, site->line) ?: compare_texts(key.label, site->label)) < 0) {
		site->line = key.line;
		site->label = key.label;
	}
	for (size_t i = 0; !err && i < info->nr_facts; i++)
		if (info->facts[i].count)
			err = add_fact(builder, site, &info->facts[i]);
	return err;
}

int tc_feedback_add_function(struct tc_feedback_builder *builder,
			     const struct tracecore_feedback_function_info *function)
{
	struct tc_sum_function key = { .code_hash = function->code_hash, .line = function->line };
	int err = intern(builder, function->unit, &key.unit) ?:
			  intern(builder, function->name, &key.name);
	struct tc_sum_function *sum;

	if (err)
		return err;
	sum = tc_tree_get(&builder->functions, &key, sizeof(key), compare_functions);
	if (!sum)
		return -ENOMEM;
	sum->count = tc_feedback_sum(sum->count, function->count);
	for (size_t i = 0; !err && i < function->nr_sites; i++)
		err = add_site(builder, sum, &function->sites[i]);
	return err;
}

int tc_feedback_add_profile(struct tc_feedback_builder *builder,
			    const struct tracecore_feedback_profile *profile)
{
	int err = 0;

	for (size_t i = 0; !err && i < profile->nr_functions; i++)
		err = tc_feedback_add_function(builder, &profile->functions[i]);
	return err;
}

struct tc_feedback_builder *tc_feedback_builder_new(void)
{
	return calloc(1, sizeof(struct tc_feedback_builder));
}

static void free_site(void *record)
{
	struct tc_sum_site *site = record;

	free(site->facts);
	free(site);
}

static void free_function(void *record)
{
	struct tc_sum_function *function = record;

	tdestroy(function->sites, free_site);
	free(function);
}

void tc_feedback_builder_free(struct tc_feedback_builder *builder)
{
	if (!builder)
		return;
	tdestroy(builder->functions, free_function);
	tdestroy(builder->texts, free);
	free(builder);
}
