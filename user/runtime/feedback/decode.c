// SPDX-License-Identifier: MIT
/* The file's bytes to a profile, which is one allocation. No byte is trusted. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/order.h"
#include "runtime/feedback/format.h"

struct decoder {
	const char *bytes;
	struct tc_feedback_layout next;		    /* where each part continues */
	struct tc_feedback_file_header left;	    /* its numbers count down */
	struct tracecore_feedback_site_info *sites; /* the next free */
	struct tracecore_feedback_fact *facts;	    /* likewise */
	char *texts;
};

static void take(struct decoder *decoder, size_t *next, void *data, size_t size)
{
	memcpy(data, decoder->bytes + *next, size);
	*next += size;
}

static bool texts_are_sound(const char *texts, size_t size)
{
	const char *previous = NULL;

	if (size && texts[size - 1])
		return false;
	for (const char *text = texts; text < texts + size; text += strlen(text) + 1) {
		if (strlen(text) > TC_FEEDBACK_TEXT_MAX ||
		    (previous && strcmp(previous, text) >= 0))
			return false;
		previous = text;
	}
	return true;
}

/* NULL unless a text starts at @offset. The results compare as their texts do. */
static const char *text_at(const struct decoder *decoder, uint32_t offset)
{
	if (offset >= decoder->left.texts_size || (offset && decoder->texts[offset - 1]))
		return NULL;
	return decoder->texts + offset;
}

static int by_text(const struct tracecore_feedback_fact *a, const struct tracecore_feedback_fact *b)
{
	return TC_ORDER(a->shape, b->shape) ?: TC_ORDER(a->right, b->right);
}

static int by_frequency(const void *left, const void *right)
{
	const struct tracecore_feedback_fact *a = left, *b = right;

	return TC_ORDER(b->count, a->count) ?: by_text(a, b);
}

static int by_place(const struct tracecore_feedback_site_info *a,
		    const struct tracecore_feedback_site_info *b)
{
	return TC_ORDER(a->offset, b->offset) ?: TC_ORDER(a->kind, b->kind);
}

static int by_identity(const struct tracecore_feedback_function_info *a,
		       const struct tracecore_feedback_function_info *b)
{
	const int order = TC_ORDER(a->unit, b->unit) ?: TC_ORDER(a->name, b->name);

	if (order)
		return order;
	return TC_ORDER(a->code_hash, b->code_hash) ?: TC_ORDER(a->line, b->line);
}

static enum tracecore_feedback_state state_of(size_t nr_facts)
{
	if (nr_facts > TRACECORE_FEEDBACK_POLYMORPHIC_MAX)
		return TRACECORE_FEEDBACK_MEGAMORPHIC;
	if (nr_facts > 1)
		return TRACECORE_FEEDBACK_POLYMORPHIC;
	return nr_facts ? TRACECORE_FEEDBACK_MONOMORPHIC : TRACECORE_FEEDBACK_UNSEEN;
}

static bool take_fact(struct decoder *decoder, struct tracecore_feedback_fact *fact)
{
	struct tc_feedback_file_fact record;

	take(decoder, &decoder->next.facts, &record, sizeof(record));
	*fact = (struct tracecore_feedback_fact){
		.shape = text_at(decoder, record.shape),
		.right = text_at(decoder, record.right),
		.count = record.count,
	};
	return fact->shape && fact->right && fact->count;
}

static bool take_site(struct decoder *decoder, struct tracecore_feedback_site_info *site)
{
	struct tracecore_feedback_fact *facts = decoder->facts;
	struct tc_feedback_file_site record;
	uint64_t sum = 0;

	take(decoder, &decoder->next.sites, &record, sizeof(record));
	if (record.nr_facts > TC_FEEDBACK_FACTS_MAX || record.nr_facts > decoder->left.nr_facts)
		return false;
	decoder->left.nr_facts -= record.nr_facts;
	decoder->facts += record.nr_facts;
	for (size_t i = 0; i < record.nr_facts; i++) {
		if (!take_fact(decoder, &facts[i]) || (i && by_text(&facts[i - 1], &facts[i]) >= 0))
			return false;
		sum = tc_feedback_sum(sum, facts[i].count);
	}
	qsort(facts, record.nr_facts, sizeof(*facts), by_frequency);
	*site = (struct tracecore_feedback_site_info){
		.offset = record.offset,
		.kind = record.kind,
		.line = record.line,
		.state = state_of(record.nr_facts),
		.label = text_at(decoder, record.label),
		.count = record.count,
		.facts = facts,
		.nr_facts = record.nr_facts,
	};
	return site->label && tc_feedback_is_kind(site->kind) && site->count && site->count >= sum;
}

static bool take_function(struct decoder *decoder,
			  struct tracecore_feedback_function_info *function)
{
	struct tracecore_feedback_site_info *sites = decoder->sites;
	struct tc_feedback_file_function record;

	take(decoder, &decoder->next.functions, &record, sizeof(record));
	if (record.nr_sites > decoder->left.nr_sites)
		return false;
	decoder->left.nr_sites -= record.nr_sites;
	decoder->sites += record.nr_sites;
	for (size_t i = 0; i < record.nr_sites; i++)
		if (!take_site(decoder, &sites[i]) ||
		    (i && by_place(&sites[i - 1], &sites[i]) >= 0))
			return false;
	*function = (struct tracecore_feedback_function_info){
		.unit = text_at(decoder, record.unit),
		.name = text_at(decoder, record.name),
		.line = record.line,
		.code_hash = record.code_hash,
		.count = record.count,
		.sites = sites,
		.nr_sites = record.nr_sites,
	};
	return function->unit && function->name;
}

static bool take_profile(struct decoder *decoder, struct tracecore_feedback_profile *profile)
{
	struct tracecore_feedback_function_info *functions = (void *)(profile + 1);
	const struct tc_feedback_file_header *left = &decoder->left;

	*profile = (struct tracecore_feedback_profile){ functions, left->nr_functions };
	decoder->sites = (void *)(functions + left->nr_functions);
	decoder->facts = (void *)(decoder->sites + left->nr_sites);
	decoder->texts = (void *)(decoder->facts + left->nr_facts);
	take(decoder, &decoder->next.texts, decoder->texts, left->texts_size);
	if (left->reserved || !texts_are_sound(decoder->texts, left->texts_size))
		return false;
	for (size_t i = 0; i < profile->nr_functions; i++)
		if (!take_function(decoder, &functions[i]) ||
		    (i && by_identity(&functions[i - 1], &functions[i]) >= 0))
			return false;
	return !left->nr_sites && !left->nr_facts;
}

static size_t profile_size(const struct tc_feedback_file_header *header)
{
	return sizeof(struct tracecore_feedback_profile) +
	       header->nr_functions * sizeof(struct tracecore_feedback_function_info) +
	       header->nr_sites * sizeof(struct tracecore_feedback_site_info) +
	       header->nr_facts * sizeof(struct tracecore_feedback_fact) + header->texts_size;
}

int tc_feedback_refuse(const char **why, int err, const char *text)
{
	if (why)
		*why = text;
	return err;
}

int tc_feedback_check_start(const void *start, size_t size, const char **why)
{
	if (!tc_feedback_has_magic(start, size))
		return tc_feedback_refuse(why, -EBADMSG, "not a type-feedback profile");
	if (size > TC_FEEDBACK_FILE_MAX)
		return tc_feedback_refuse(why, -EFBIG, "larger than a profile's limit of 256 MiB");
	return 0;
}

int tc_feedback_decode(const void *bytes, size_t size, struct tracecore_feedback_profile **profile,
		       const char **why)
{
	static const char unsound[] = "damaged: its contents contradict each other";
	const int err = tc_feedback_check_start(bytes, size, why);
	struct decoder decoder = { .bytes = bytes };
	uint64_t checksum;

	*profile = NULL;
	if (err)
		return err;
	if (size < sizeof(decoder.left) + sizeof(checksum))
		return tc_feedback_refuse(why, -EBADMSG, "damaged: cut short");
	/* Every version ends so, which tells a damaged version field from a later version. */
	memcpy(&checksum, decoder.bytes + size - sizeof(checksum), sizeof(checksum));
	if (checksum != tc_feedback_checksum(bytes, size - sizeof(checksum)))
		return tc_feedback_refuse(why, -EBADMSG, "damaged or cut short: wrong checksum");
	memcpy(&decoder.left, bytes, sizeof(decoder.left));
	if (decoder.left.version > TC_FEEDBACK_VERSION)
		return tc_feedback_refuse(why, -EPROTONOSUPPORT,
					  "written by a later version of tracecore");
	decoder.next = tc_feedback_layout(&decoder.left);
	if (!decoder.left.version || decoder.next.end != size)
		return tc_feedback_refuse(why, -EBADMSG, unsound);
	*profile = malloc(profile_size(&decoder.left));
	if (!*profile)
		return tc_feedback_refuse(why, -ENOMEM, "out of memory");
	if (take_profile(&decoder, *profile))
		return 0;
	free(*profile);
	*profile = NULL;
	return tc_feedback_refuse(why, -EBADMSG, unsound);
}

void tracecore_feedback_unload(struct tracecore_feedback_profile *profile)
{
	free(profile);
}
