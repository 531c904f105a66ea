// SPDX-License-Identifier: MIT
#include "base/line.h"

#include <stdarg.h>
#include <sys/param.h>

#include "base/text.h"

#define TEN_PAIRS(tens) \
	tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

void tc_line_flush(struct tc_line *line)
{
	fwrite_unlocked(line->data, 1, line->used, line->out);
	line->used = 0;
}

static size_t count_digits(uint64_t value)
{
	size_t count = 1;

	for (; value >= 10000; value /= 10000)
		count += 4;
	return count + (value >= 10) + (value >= 100) + (value >= 1000);
}

void tc_line_padded(struct tc_line *line, uint64_t value, size_t width, char fill)
{
	static const char pairs[] = TEN_PAIRS("0") TEN_PAIRS("1") TEN_PAIRS("2") TEN_PAIRS("3")
		TEN_PAIRS("4") TEN_PAIRS("5") TEN_PAIRS("6") TEN_PAIRS("7") TEN_PAIRS("8")
			TEN_PAIRS("9");
	const size_t digits = count_digits(value), size = MAX(digits, width);
	char *const first = tc_line_extend(line, size);
	char *at = first + size;

	for (; value >= 100; value /= 100) {
		at -= 2;
		memcpy(at, pairs + 2 * (value % 100), 2);
	}
	*--at = pairs[2 * value + 1];
	if (value >= 10)
		*--at = pairs[2 * value];
	while (at > first)
		*--at = fill;
}

void tc_line_text(struct tc_line *line, const char *data, size_t size)
{
	if (size <= TC_LINE_PIECE_MAX && tc_text_is_plain(data, size)) {
		memcpy(tc_line_extend(line, size), data, size);
	} else {
		tc_line_flush(line);
		tc_text_write(line->out, data, size);
	}
}

void tc_line_json(struct tc_line *line, const char *data, size_t size)
{
	if (size + 2 <= TC_LINE_PIECE_MAX && tc_text_is_plain(data, size)) {
		char *at = tc_line_extend(line, size + 2);

		at[0] = at[size + 1] = '"';
		memcpy(at + 1, data, size);
	} else {
		tc_line_flush(line);
		tc_text_write_json(line->out, data, size);
	}
}

void tc_line_printf(struct tc_line *line, const char *format, ...)
{
	va_list arguments;

	tc_line_flush(line);
	va_start(arguments, format);
	vfprintf(line->out, format, arguments);
	va_end(arguments);
}
