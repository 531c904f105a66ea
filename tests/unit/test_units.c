// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/units.h"

struct example {
	const char *text;
	uint64_t value;
	const char *complaint; /* part of the message, if the text is refused */
};

static void check(int (*parse)(const char *, uint64_t *, struct tc_error *),
		  const struct example *examples, size_t count)
{
	for (const struct example *e = examples; e < examples + count; e++) {
		struct tc_error error = { "" };
		uint64_t value = 0;
		int ret = parse(e->text, &value, &error);

		if (value != e->value || !ret != !e->complaint ||
		    (e->complaint && !strstr(error.message, e->complaint)))
			fail_msg("'%s' gave %ju, '%s'", e->text, (uintmax_t)value, error.message);
	}
}

static void durations_parse_as_typed(void **state)
{
	static const struct example examples[] = {
		{ "0", 0, NULL },
		{ "0.0", 0, NULL },
		{ "5us", 5000, NULL },
		{ " 5 US\r\n", 5000, NULL },
		{ "5\u00b5s", 5000, NULL },
		{ "5\u03bcs", 5000, NULL },
		{ "1.5ms", 1500000, NULL },
		{ ".25s", 250000000, NULL },
		{ "0.1ns", 1, NULL },
		{ "2min", 120000000000, NULL },
		{ "1h", 3600000000000, NULL },
		{ "18446744073.709551615s", UINT64_MAX, NULL },
		{ "18446744073.709551616s", 0, "too large" },
		{ "9999999999999999999999999999999999999999999h", 0, "too large" },
		{ "5", 0, "no unit" },
		{ "0.5", 0, "no unit" },
		{ "-1ms", 0, "negative" },
		{ "", 0, "not a duration" },
		{ "ms", 0, "not a duration" },
		{ "1,5ms", 0, "not a duration" },
		{ "0x", 0, "not a duration" },
		{ "5us7", 0, "not a duration" },
	};

	(void)state;
	check(tc_duration_parse, examples, TC_ARRAY_SIZE(examples));
}

static void sizes_parse_as_typed(void **state)
{
	static const struct example examples[] = {
		{ "4096", 4096, NULL },
		{ "8M", 8388608, NULL },
		{ "8 mib", 8388608, NULL },
		{ "1.5GB", 1610612736, NULL },
		{ "64k", 65536, NULL },
		{ "16777216T", 0, "too large" },
		{ "-8M", 0, "negative" },
		{ "8X", 0, "not a size" },
		{ "1.5", 0, "fraction of a byte" },
	};

	(void)state;
	check(tc_size_parse, examples, TC_ARRAY_SIZE(examples));
}

static int parse_up_to_99(const char *text, uint64_t *value, struct tc_error *error)
{
	return tc_count_parse(text, 99, value, error);
}

static void counts_are_whole_and_bounded(void **state)
{
	static const struct example examples[] = {
		{ " 099 ", 99, NULL },	     { "100", 0, "the most is 99" },
		{ "1.0", 0, "not a whole" }, { "1k", 0, "not a whole" },
		{ "-1", 0, "negative" },
	};

	(void)state;
	check(parse_up_to_99, examples, TC_ARRAY_SIZE(examples));
}

static void figures_print_compactly(void **state)
{
	(void)state;
	assert_string_equal(tc_duration_text(999).text, "999 ns");
	assert_string_equal(tc_duration_text(1000).text, "1.00 us");
	assert_string_equal(tc_duration_text(9999).text, "10.0 us");
	assert_string_equal(tc_duration_text(999499).text, "999 us");
	assert_string_equal(tc_duration_text(999999).text, "1.00 ms");
	assert_string_equal(tc_duration_text(UINT64_MAX).text, "18446744074 s");
	assert_string_equal(tc_size_text(1023).text, "1023 B");
	assert_string_equal(tc_size_text(1536).text, "1.5 KiB");
	assert_string_equal(tc_size_text(8388608).text, "8 MiB");
	assert_string_equal(tc_size_text(UINT64_MAX).text, "16.0 EiB");
	assert_string_equal(tc_count_text(100).text, "100");
	assert_string_equal(tc_count_text(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_parse_as_typed),
		cmocka_unit_test(sizes_parse_as_typed),
		cmocka_unit_test(counts_are_whole_and_bounded),
		cmocka_unit_test(figures_print_compactly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
