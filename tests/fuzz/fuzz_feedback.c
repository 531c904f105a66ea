// SPDX-License-Identifier: MIT
/*
 * Type-feedback profiles. Each input is tried as it is and with its checksum put right. One that
 * decodes is encoded again, merged with a known profile, reported and compared.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/feedback.h"
#include "fuzz.h"
#include "runtime/feedback/format.h"

struct encoding {
	void *bytes;
	size_t size;
};

static const struct tracecore_feedback_fact facts[] = {
	{ "int", "int", 9 }, { "float", "int", 4 }, { "A{x}", "", 3 },
	{ "B{x}", "", 2 },   { "C{x}", "", 1 },
};
static const struct tracecore_feedback_site_info sites[] = {
	{ 2, TRACECORE_FEEDBACK_OPERANDS, 3, 0, "+", 13, facts, 2 },
	{ 4, TRACECORE_FEEDBACK_LOAD, 4, 0, ".x", 25, facts, 5 },
	{ 4, TRACECORE_FEEDBACK_CALL, 4, 0, "", 3, facts + 2, 1 },
};
static const struct tracecore_feedback_function_info functions[] = {
	{ "Makefile", "area", 2, 1, 20, sites, 3 },
	{ "shapes.py", "scale", 9, 2, 5, sites, 1 },
	{ "shapes.py", "scale", 9, 3, 5, sites + 1, 1 },
};
static const struct tracecore_feedback_profile known = { functions, 2 };

/* @b may be NULL. */
static struct encoding encode(const struct tracecore_feedback_profile *a,
			      const struct tracecore_feedback_profile *b)
{
	struct tc_feedback_builder *sum = tc_feedback_builder_new();
	struct encoding result;

	fuzz_assert(sum && !tc_feedback_add_profile(sum, a));
	fuzz_assert(!b || !tc_feedback_add_profile(sum, b));
	fuzz_assert(!tc_feedback_encode(sum, &result.bytes, &result.size));
	tc_feedback_builder_free(sum);
	return result;
}

static void assert_same(struct encoding a, struct encoding b)
{
	fuzz_assert(a.size == b.size && !memcmp(a.bytes, b.bytes, a.size));
	free(a.bytes);
	free(b.bytes);
}

/* What we write, we read, and then write the same. */
static void assert_canonical(struct encoding encoding)
{
	struct tracecore_feedback_profile *profile;

	fuzz_assert(!tc_feedback_decode(encoding.bytes, encoding.size, &profile, NULL));
	assert_same(encoding, encode(profile, NULL));
	tracecore_feedback_unload(profile);
}

static void assert_found(const struct tracecore_feedback_profile *profile,
			 const struct tracecore_feedback_function_info *function)
{
	const struct tracecore_feedback_function_info *found;

	fuzz_assert(tracecore_feedback_lookup(profile, function->unit, function->name, "", 0,
					      &found) != -ENOENT);
	for (size_t i = 0; i < function->nr_sites; i++) {
		const struct tracecore_feedback_site_info *site = &function->sites[i];

		fuzz_assert(tracecore_feedback_lookup_site(function, site->offset, site->kind) ==
			    site);
	}
}

static void run_commands(const void *bytes, size_t size)
{
	const struct fuzz_file file = fuzz_file(bytes, size);
	const struct encoding encoding = encode(&known, NULL);
	const struct fuzz_file other = fuzz_file(encoding.bytes, encoding.size);

	fuzz_assert(!fuzz_tracectl(&tc_command_feedback_report, file.path, "--all", NULL));
	fuzz_assert(!fuzz_tracectl(&tc_command_feedback_report, file.path, "--json", "--file=*.py",
				   NULL));
	fuzz_assert(!fuzz_tracectl(&tc_command_feedback_diff, other.path, file.path, NULL));
	fuzz_assert(
		!fuzz_tracectl(&tc_command_feedback_diff, file.path, other.path, "--json", NULL));
	free(encoding.bytes);
	close(other.fd);
	close(file.fd);
}

static void try_profile(const void *bytes, size_t size)
{
	struct tracecore_feedback_profile *profile;
	const char *why = NULL;
	bool local = true;

	if (tc_feedback_decode(bytes, size, &profile, &why)) {
		fuzz_assert(why && !profile);
		return;
	}
	for (size_t i = 0; i < profile->nr_functions; i++) {
		assert_found(profile, &profile->functions[i]);
		local &= !strchr(profile->functions[i].unit, '/');
	}
	assert_canonical(encode(profile, NULL));
	assert_canonical(encode(profile, profile));
	assert_same(encode(profile, &known), encode(&known, profile));
	/* The commands quote source files, and a fuzzer should read none outside the checkout. */
	if (local)
		run_commands(bytes, size);
	tracecore_feedback_unload(profile);
}

/* The texts take up whatever the other parts leave, so that they can grow and shrink. */
static void seal(uint8_t *bytes, size_t size)
{
	struct tc_feedback_file_header header;

	memcpy(&header, bytes, sizeof(header));
	header.texts_size += size - tc_feedback_layout(&header).end;
	memcpy(bytes, &header, sizeof(header));
	size -= sizeof(uint64_t);
	memcpy(bytes + size, &(uint64_t){ tc_feedback_checksum(bytes, size) }, sizeof(uint64_t));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t *copy;

	try_profile(data, size);
	if (size < sizeof(struct tc_feedback_file_header))
		return 0;
	copy = malloc(size);
	fuzz_assert(copy);
	seal(memcpy(copy, data, size), size);
	try_profile(copy, size);
	free(copy);
	return 0;
}

void fuzz_make_seeds(void)
{
	static const char *const names[] = { "empty", "one", "known", "stale" };

	for (size_t count = 0; count <= TC_ARRAY_SIZE(functions); count++) {
		const struct encoding seed =
			encode(&(struct tracecore_feedback_profile){ functions, count }, NULL);

		fuzz_seed(names[count], seed.bytes, seed.size);
		free(seed.bytes);
	}
}
