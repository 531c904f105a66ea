// SPDX-License-Identifier: MIT
/* Lines come out as printf() and base/text.h would have written them piece by piece. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/line.h"
#include "base/text.h"

static void compare(void (*write)(struct tc_line *line, FILE *model))
{
	char *got, *wanted;
	size_t got_size, wanted_size;
	FILE *model = open_memstream(&wanted, &wanted_size);
	struct tc_line line;

	tc_line_begin(&line, open_memstream(&got, &got_size));
	write(&line, model);
	tc_line_flush(&line);
	assert_int_equal(fclose(line.out) | fclose(model), 0);
	assert_int_equal(got_size, wanted_size);
	assert_memory_equal(got, wanted, got_size);
	free(got);
	free(wanted);
}

static void write_numbers(struct tc_line *line, FILE *model)
{
	for (uint64_t i = 0, power = 1; i < 20; i++, power *= 10) {
		tc_line_number(line, power - 1);
		tc_line_padded(line, power, 9, '0');
		tc_line_put(line, ",");
		tc_line_padded(line, UINT64_MAX / power, 4, ' ');
		fprintf(model, "%" PRIu64 "%09" PRIu64 ",%4" PRIu64, power - 1, power,
			UINT64_MAX / power);
	}
}

/* Every byte, at the end of texts of lengths on both sides of each limit. */
static void write_texts(struct tc_line *line, FILE *model)
{
	char text[5 * TC_LINE_PIECE_MAX];

	for (size_t size = 1; size <= sizeof(text); size++) {
		memset(text, 'a', size);
		text[size - 1] = (char)size;
		tc_line_text(line, text, size);
		tc_line_json(line, text, size);
		tc_text_write(model, text, size);
		tc_text_write_json(model, text, size);
	}
}

static void numbers_equal_printfs(void **state)
{
	(void)state;
	compare(write_numbers);
}

static void texts_are_escaped_alike(void **state)
{
	(void)state;
	compare(write_texts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_equal_printfs),
		cmocka_unit_test(texts_are_escaped_alike),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
