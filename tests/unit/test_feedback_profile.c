// SPDX-License-Identifier: MIT
/* Type-feedback profiles: merging against a plain model, and the file against damage. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/array.h"
#include "runtime/feedback/format.h"

#define STORED "tests/formats/version-1.feedback"
#define NR_FUNCTIONS 4
#define NR_SITES 4
#define NR_FACTS 150
#define NR_PARTS 6

struct file {
	void *bytes;
	size_t size;
};

/* Wide enough never to saturate. Indexes rise as the identities and texts do. */
struct model {
	unsigned __int128 entries[NR_FUNCTIONS];
	unsigned __int128 counts[NR_FUNCTIONS][NR_SITES][NR_FACTS];
	uint32_t lines[NR_FUNCTIONS][NR_SITES];
};

static char shapes[NR_FACTS][16];

static const char *right_of(int fact)
{
	return fact % 2 ? "int" : "";
}

static uint64_t clamp(unsigned __int128 count)
{
	return count > UINT64_MAX ? UINT64_MAX : count;
}

static struct file finish(struct tc_feedback_builder *builder)
{
	struct file file;

	assert_int_equal(tc_feedback_encode(builder, &file.bytes, &file.size), 0);
	tc_feedback_builder_free(builder);
	return file;
}

static struct tracecore_feedback_profile *decode(struct file file)
{
	struct tracecore_feedback_profile *profile;

	assert_int_equal(tc_feedback_decode(file.bytes, file.size, &profile, NULL), 0);
	return profile;
}

static void assert_same(struct file a, struct file b)
{
	assert_int_equal(a.size, b.size);
	assert_memory_equal(a.bytes, b.bytes, a.size);
}

static struct file merge(const struct file *files, size_t count)
{
	struct tc_feedback_builder *builder = tc_feedback_builder_new();

	for (size_t i = 0; i < count; i++) {
		struct tracecore_feedback_profile *profile = decode(files[i]);

		assert_int_equal(tc_feedback_add_profile(builder, profile), 0);
		tracecore_feedback_unload(profile);
	}
	return finish(builder);
}

static void add_random(struct tc_feedback_builder *builder, struct model *model, int f)
{
	static const int variety[NR_SITES] = { 1, 4, 6, NR_FACTS };
	const int s = random() % 2 ? NR_SITES - 1 : random() % NR_SITES, k = random() % variety[s];
	const uint64_t count = random() % 150 ? 1 + (uint64_t)random() % 9 : UINT64_MAX / 2 + 1;
	const struct tracecore_feedback_fact fact = { shapes[k], right_of(k), count };
	const struct tracecore_feedback_site_info site = {
		.offset = s / 2,
		.kind = 1 + s % 2,
		.line = 1 + random() % 500,
		.label = "+",
		.count = count,
		.facts = &fact,
		.nr_facts = 1,
	};
	const struct tracecore_feedback_function_info function = {
		.unit = "unit",
		.name = "name",
		.code_hash = f / 2,
		.line = f % 2,
		.count = count,
		.sites = &site,
		.nr_sites = 1,
	};

	assert_int_equal(tc_feedback_add_function(builder, &function), 0);
	model->entries[f] += count;
	model->counts[f][s][k] += count;
	if (!model->lines[f][s] || site.line < model->lines[f][s])
		model->lines[f][s] = site.line;
}

static uint64_t count_of(const struct tracecore_feedback_site_info *site, int k)
{
	for (size_t i = 0; i < site->nr_facts; i++)
		if (!strcmp(site->facts[i].shape, shapes[k]) &&
		    !strcmp(site->facts[i].right, right_of(k)))
			return site->facts[i].count;
	return 0;
}

/* Returns how many facts the site saw. */
static size_t check_site(const struct tracecore_feedback_site_info *site,
			 const unsigned __int128 *counts)
{
	unsigned __int128 total = 0;
	size_t seen = 0;

	for (int k = 0; k < NR_FACTS; k++) {
		total += counts[k];
		seen += !!counts[k];
		assert_int_equal(count_of(site, k), seen <= 64 ? clamp(counts[k]) : 0);
	}
	assert_int_equal(site->count, clamp(total));
	assert_int_equal(site->nr_facts, seen < 64 ? seen : 64);
	assert_int_equal(site->state, 1 + (seen > 1) + (seen > 4));
	for (size_t i = 1; i < site->nr_facts; i++)
		assert_true(site->facts[i - 1].count >= site->facts[i].count);
	return seen;
}

static void check_model(struct file file, const struct model *model, int *overfull, int *saturated)
{
	struct tracecore_feedback_profile *profile = decode(file);

	assert_int_equal(profile->nr_functions, NR_FUNCTIONS);
	for (int f = 0; f < NR_FUNCTIONS; f++) {
		assert_int_equal(profile->functions[f].count, clamp(model->entries[f]));
		for (int s = 0; s < NR_SITES; s++) {
			const struct tracecore_feedback_site_info *site =
				tracecore_feedback_lookup_site(&profile->functions[f], s / 2,
							       1 + s % 2);

			assert_int_equal(site ? site->line : 0, model->lines[f][s]);
			if (!site)
				continue;
			*overfull += check_site(site, model->counts[f][s]) > 64;
			*saturated += site->facts[0].count == UINT64_MAX;
		}
	}
	tracecore_feedback_unload(profile);
}

/* Merges random pairs until one file is left. */
static struct file merge_randomly(const struct file *parts)
{
	struct file pool[NR_PARTS];

	for (int i = 0; i < NR_PARTS; i++)
		pool[i] = merge(&parts[i], 1);
	for (int count = NR_PARTS; count > 1; count--) {
		struct file pair[2];

		for (int i = 0; i < 2; i++) {
			const int pick = random() % (count - i);

			pair[i] = pool[pick];
			pool[pick] = pool[count - 1 - i];
		}
		pool[count - 2] = merge(pair, 2);
		free(pair[0].bytes);
		free(pair[1].bytes);
	}
	return pool[0];
}

static void order_and_grouping_change_no_byte(void **state)
{
	int overfull = 0, saturated = 0;

	(void)state;
	for (int k = 0; k < NR_FACTS; k++)
		snprintf(shapes[k], sizeof(shapes[k]), "T%03d", k / 2);
	for (int seed = 1; seed <= 25; seed++) {
		struct file parts[NR_PARTS], whole;
		struct model model = { 0 };

		srandom(seed);
		for (int i = 0; i < NR_PARTS; i++) {
			struct tc_feedback_builder *builder = tc_feedback_builder_new();

			for (int left = i ? random() % (seed * 60) : NR_FUNCTIONS; left; left--)
				add_random(builder, &model, left % NR_FUNCTIONS);
			parts[i] = finish(builder);
		}
		whole = merge(parts, NR_PARTS);
		check_model(whole, &model, &overfull, &saturated);
		for (int i = 0; i < 4; i++) {
			const struct file other = merge_randomly(parts);

			assert_same(other, whole);
			free(other.bytes);
		}
		free(whole.bytes);
		for (int i = 0; i < NR_PARTS; i++)
			free(parts[i].bytes);
	}
	assert_true(overfull > 10 && saturated > 10);
}

/* What the stored file holds. */
static struct tc_feedback_builder *sample(void)
{
	const struct tracecore_feedback_fact sums[] = { { "float", "int", 3 },
							{ "int", "int", 7 } };
	const struct tracecore_feedback_fact loads[] = { { "Point{x, y}", "", 10 } };
	const struct tracecore_feedback_site_info sites[] = {
		{ 8, TRACECORE_FEEDBACK_OPERANDS, 4, 0, "+", 10, sums, 2 },
		{ 2, TRACECORE_FEEDBACK_LOAD, 4, 0, ".x", 10, loads, 1 },
	};
	const struct tracecore_feedback_function_info functions[] = {
		{ "app.vm", "shift", 3, tc_feedback_code_hash("abc", 3), 10, sites, 2 },
		{ "app.vm", "main", 7, tc_feedback_code_hash("", 0), 1, NULL, 0 },
	};
	const struct tracecore_feedback_profile profile = { functions, TC_ARRAY_SIZE(functions) };
	struct tc_feedback_builder *builder = tc_feedback_builder_new();

	assert_int_equal(tc_feedback_add_profile(builder, &profile), 0);
	return builder;
}

static void version_1_is_read_and_written(void **state)
{
	const struct tracecore_feedback_function_info *function;
	const struct tracecore_feedback_site_info *site;
	struct tracecore_feedback_profile *profile;
	const struct file file = finish(sample());
	FILE *stream = fopen(STORED, "r");
	char stored[1024];

	(void)state;
	assert_non_null(stream);
	assert_same(file, (struct file){ stored, fread(stored, 1, sizeof(stored), stream) });
	fclose(stream);
	free(file.bytes);

	assert_int_equal(tracecore_feedback_load(STORED, &profile, NULL), 0);
	assert_int_equal(tracecore_feedback_lookup(profile, "app.vm", "shift", "abc", 3, &function),
			 0);
	assert_int_equal(function->code_hash, 0x44bc2cf5ad770999); /* XXH64 of "abc" */
	site = tracecore_feedback_lookup_site(function, 8, TRACECORE_FEEDBACK_OPERANDS);
	assert_string_equal(site->label, "+");
	assert_int_equal(site->state, TRACECORE_FEEDBACK_POLYMORPHIC);
	assert_string_equal(site->facts[0].shape, "int");
	assert_int_equal(site->facts[0].count, 7);
	assert_null(tracecore_feedback_lookup_site(function, 8, TRACECORE_FEEDBACK_LOAD));
	for (int code = 0; code < 26; code++) {
		assert_int_equal(tracecore_feedback_lookup(profile, "app.vm", "shift", &code, 1,
							   &function),
				 -ESTALE);
		assert_null(function);
	}
	assert_int_equal(tracecore_feedback_lookup(profile, "app.vm", "other", "abc", 3, &function),
			 -ENOENT);
	assert_int_equal(tracecore_feedback_lookup(profile, "lib.vm", "shift", "abc", 3, &function),
			 -ENOENT);
	tracecore_feedback_unload(profile);
}

/* Decodes a copy of just that size, so that a sanitizer sees any read past it. */
static int try_decode(const void *bytes, size_t size)
{
	void *copy = memcpy(malloc(size ?: 1), bytes, size);
	struct tracecore_feedback_profile *profile;
	const char *why = NULL;
	const int err = tc_feedback_decode(copy, size, &profile, &why);

	assert_true(err ? why && !profile : profile && !why);
	tracecore_feedback_unload(profile);
	free(copy);
	return err;
}

static void every_cut_and_changed_byte_is_refused(void **state)
{
	const struct file file = finish(sample());
	uint8_t *bytes = file.bytes;

	(void)state;
	for (size_t at = 0; at < file.size; at++) {
		assert_int_equal(try_decode(bytes, at), -EBADMSG);
		for (int flip = 1; flip < 256; flip++) {
			bytes[at] ^= flip;
			assert_int_equal(try_decode(bytes, file.size), -EBADMSG);
			bytes[at] ^= flip;
		}
	}
	free(bytes);
}

static void reseal(struct file file)
{
	const uint64_t checksum = tc_feedback_checksum(file.bytes, file.size - 8);

	memcpy((char *)file.bytes + file.size - 8, &checksum, 8);
}

/* Whatever is accepted must survive being merged and read again. */
static void damage_behind_a_right_checksum_is_survived(void **state)
{
	const struct file file = finish(sample());
	uint8_t *bytes = file.bytes;
	int refused = 0;

	(void)state;
	for (size_t at = 0; at < file.size - 8; at++) {
		for (int flip = 1; flip < 256; flip++) {
			bytes[at] ^= flip;
			reseal(file);
			if (try_decode(bytes, file.size)) {
				refused++;
			} else {
				const struct file again = merge(&file, 1);

				assert_true(at >= sizeof(struct tc_feedback_file_header));
				assert_int_equal(try_decode(again.bytes, again.size), 0);
				free(again.bytes);
			}
			bytes[at] ^= flip;
		}
	}
	assert_true(refused > 100 * 255);
	bytes[offsetof(struct tc_feedback_file_header, version)] = 2;
	reseal(file);
	assert_int_equal(try_decode(bytes, file.size), -EPROTONOSUPPORT);
	free(bytes);
}

static void limits_and_odd_files_are_refused(void **state)
{
	char directory[] = "/tmp/feedback-XXXXXX", path[64], *text = calloc(1, 65537);
	const struct tracecore_feedback_function_info function = { .name = text };
	struct tc_feedback_builder *builder = sample();
	struct tracecore_feedback_profile *profile;

	(void)state;
	memset(text, 'x', 65536);
	assert_int_equal(tc_feedback_add_function(builder, &function), -EFBIG);
	text[65535] = '\0';
	assert_int_equal(tc_feedback_add_function(builder, &function), 0);
	snprintf(path, sizeof(path), "%s/p", mkdtemp(directory));
	assert_int_equal(tracecore_feedback_load(path, &profile, NULL), -ENOENT);
	assert_int_equal(tracecore_feedback_load(directory, &profile, NULL), -EISDIR);
	assert_int_equal(tc_feedback_write(builder, directory), -EISDIR);
	assert_int_equal(tc_feedback_write(builder, path), 0);
	assert_int_equal(tracecore_feedback_load(path, &profile, NULL), 0);
	tracecore_feedback_unload(profile);
	assert_int_equal(truncate(path, (256 << 20) + 1), 0);
	assert_int_equal(tracecore_feedback_load(path, &profile, NULL), -EFBIG);
	assert_int_equal(unlink(path) ?: mkfifo(path, 0600), 0);
	assert_int_equal(tracecore_feedback_load(path, &profile, NULL), -EBADMSG);
	assert_int_equal(tc_feedback_write(builder, path), -EINVAL);
	/* No temporary file is left. */
	assert_int_equal(unlink(path) ?: rmdir(directory), 0);
	tc_feedback_builder_free(builder);
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(order_and_grouping_change_no_byte),
		cmocka_unit_test(version_1_is_read_and_written),
		cmocka_unit_test(every_cut_and_changed_byte_is_refused),
		cmocka_unit_test(damage_behind_a_right_checksum_is_survived),
		cmocka_unit_test(limits_and_odd_files_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
