// SPDX-License-Identifier: MIT
/* A sum of profiles to the file's bytes: one walk measures, and another writes. */
#include <errno.h>

#include "runtime/feedback/builder.h"
#include "runtime/feedback/tree.h"

struct encoder {
	struct tc_feedback_file_header header;
	size_t texts_size;
	char *bytes;
	struct tc_feedback_layout next; /* where each part continues */
};

static void measure_site(const void *node, VISIT visit, void *context)
{
	const struct tc_sum_site *site = tc_tree_visit(node, visit);
	struct encoder *encoder = context;

	if (!site)
		return;
	encoder->header.nr_facts += site->nr_facts;
	site->label->used = true;
	for (uint32_t i = 0; i < site->nr_facts; i++)
		site->facts[i].shape->used = site->facts[i].right->used = true;
}

static void measure_function(const void *node, VISIT visit, void *context)
{
	const struct tc_sum_function *function = tc_tree_visit(node, visit);
	struct encoder *encoder = context;

	if (!function)
		return;
	encoder->header.nr_functions++;
	encoder->header.nr_sites += function->nr_sites;
	function->unit->used = function->name->used = true;
	twalk_r(function->sites, measure_site, encoder);
}

static void measure_text(const void *node, VISIT visit, void *context)
{
	struct tc_sum_text *text = tc_tree_visit(node, visit);
	struct encoder *encoder = context;

	if (!text || !text->used)
		return;
	text->offset = encoder->texts_size;
	encoder->texts_size += strlen(text->text) + 1;
}

static void put(struct encoder *encoder, size_t *next, const void *data, size_t size)
{
	memcpy(encoder->bytes + *next, data, size);
	*next += size;
}

static void put_fact(struct encoder *encoder, const struct tc_sum_fact *fact)
{
	const struct tc_feedback_file_fact record = {
		.shape = fact->shape->offset,
		.right = fact->right->offset,
		.count = fact->count,
	};

	put(encoder, &encoder->next.facts, &record, sizeof(record));
}

static void put_site(const void *node, VISIT visit, void *context)
{
	const struct tc_sum_site *site = tc_tree_visit(node, visit);
	struct tc_feedback_file_site record;
	struct encoder *encoder = context;

	if (!site)
		return;
	record = (struct tc_feedback_file_site){
		.offset = site->offset,
		.kind = site->kind,
		.nr_facts = site->nr_facts,
		.line = site->line,
		.label = site->label->offset,
		.count = site->count,
	};
	put(encoder, &encoder->next.sites, &record, sizeof(record));
	for (uint32_t i = 0; i < site->nr_facts; i++)
		put_fact(encoder, &site->facts[i]);
}

static void put_function(const void *node, VISIT visit, void *context)
{
	const struct tc_sum_function *function = tc_tree_visit(node, visit);
	struct tc_feedback_file_function record;
	struct encoder *encoder = context;

	if (!function)
		return;
	record = (struct tc_feedback_file_function){
		.unit = function->unit->offset,
		.name = function->name->offset,
		.code_hash = function->code_hash,
		.line = function->line,
		.nr_sites = function->nr_sites,
		.count = function->count,
	};
	put(encoder, &encoder->next.functions, &record, sizeof(record));
	twalk_r(function->sites, put_site, encoder);
}

static void put_text(const void *node, VISIT visit, void *context)
{
	const struct tc_sum_text *text = tc_tree_visit(node, visit);
	struct encoder *encoder = context;

	if (text && text->used)
		put(encoder, &encoder->next.texts, text->text, strlen(text->text) + 1);
}

static void reset_text(const void *node, VISIT visit, void *context)
{
	struct tc_sum_text *text = tc_tree_visit(node, visit);

	(void)context;
	if (text)
		text->used = false;
}

int tc_feedback_encode(struct tc_feedback_builder *builder, void **bytes, size_t *size)
{
	struct encoder encoder = { .header = { TC_FEEDBACK_MAGIC,
					       .version = TC_FEEDBACK_VERSION } };
	uint64_t checksum;

	twalk_r(builder->texts, reset_text, NULL);
	twalk_r(builder->functions, measure_function, &encoder);
	twalk_r(builder->texts, measure_text, &encoder);
	encoder.header.texts_size = encoder.texts_size;
	encoder.next = tc_feedback_layout(&encoder.header);
	if (encoder.texts_size > TC_FEEDBACK_FILE_MAX || encoder.next.end > TC_FEEDBACK_FILE_MAX)
		return -EFBIG;
	encoder.bytes = malloc(encoder.next.end);
	if (!encoder.bytes)
		return -ENOMEM;
	memcpy(encoder.bytes, &encoder.header, sizeof(encoder.header));
	twalk_r(builder->functions, put_function, &encoder);
	twalk_r(builder->texts, put_text, &encoder);
	checksum = tc_feedback_checksum(encoder.bytes, encoder.next.checksum);
	put(&encoder, &encoder.next.checksum, &checksum, sizeof(checksum));
	*bytes = encoder.bytes;
	*size = encoder.next.end;
	return 0;
}
