// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/text.h"

static void check(void (*write)(FILE *, const char *, size_t), const char *data, size_t size,
		  const char *expected)
{
	char buffer[128] = "";
	FILE *out = fmemopen(buffer, sizeof(buffer), "w");

	assert_non_null(out);
	write(out, data, size);
	assert_int_equal(fclose(out), 0);
	assert_string_equal(buffer, expected);
}

static void bytes_stay_text(void **state)
{
	static const struct {
		const char *data, *terminal, *json;
	} examples[] = {
		{ "", "", "\"\"" },
		{ "a\"b\\", "a\"b\\", "\"a\\\"b\\\\\"" },
		{ "\u00e9\u4e16\U0001f600", "\u00e9\u4e16\U0001f600",
		  "\"\u00e9\u4e16\U0001f600\"" },
		{ "\r\n\t", "\\r\\n\\t", "\"\\r\\n\\t\"" },
		{ "\033[m\x7f", "\\x1b[m\\x7f", "\"\\u001b[m\\u007f\"" },
		{ "\xc2\x9b", "\\u009b", "\"\\u009b\"" },
		{ "\xe2\x80\xae\xe2\x80\xac", "\\u202e\\u202c", "\"\\u202e\\u202c\"" },
		{ "\x9b", "\\x9b", "\"\\ufffd\"" },
		/* Overlong, a surrogate, beyond Unicode, and cut short. */
		{ "\xc0\xaf", "\\xc0\\xaf", "\"\\ufffd\\ufffd\"" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\\ufffd\\ufffd\\ufffd\"" },
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", "\"\\ufffd\\ufffd\\ufffd\\ufffd\"" },
		{ "\xe4\xb8x", "\\xe4\\xb8x", "\"\\ufffd\\ufffdx\"" },
	};

	(void)state;
	for (size_t i = 0; i < TC_ARRAY_SIZE(examples); i++) {
		const char *data = examples[i].data;

		check(tc_text_write, data, strlen(data), examples[i].terminal);
		check(tc_text_write_json, data, strlen(data), examples[i].json);
	}
}

static void the_size_ends_the_text(void **state)
{
	(void)state;
	check(tc_text_write, "a\0b", 3, "a\\x00b");
	check(tc_text_write, "\u00e9", 1, "\\xc3");
}

static const char *nearest_to(const char *typed)
{
	static const char *const words[] = { "start", "stop", "status", "show", "threshold" };
	struct tc_nearest nearest = { .typed = typed };

	for (size_t i = 0; i < TC_ARRAY_SIZE(words); i++)
		tc_nearest_offer(&nearest, words[i]);
	return nearest.best ?: "nothing";
}

static void only_near_words_are_suggested(void **state)
{
	(void)state;
	assert_string_equal(nearest_to("sotp"), "stop");
	assert_string_equal(nearest_to("STATSU"), "status");
	assert_string_equal(nearest_to("thr"), "threshold");
	assert_string_equal(nearest_to("banana"), "nothing");
	assert_string_equal(nearest_to(""), "nothing");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bytes_stay_text),
		cmocka_unit_test(the_size_ends_the_text),
		cmocka_unit_test(only_near_words_are_suggested),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
