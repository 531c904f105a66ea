// SPDX-License-Identifier: MIT
#include "base/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#define INVALID UINT32_MAX
#define LONGEST_WORD 128

/* Returns the bytes used. mbrtowc() will not do: it follows the locale, and JSON does not. */
static size_t next_character(const unsigned char *data, size_t size, uint32_t *character)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	size_t length = 2 + (data[0] >= 0xe0) + (data[0] >= 0xf0);
	uint32_t value = data[0] & (0x7fu >> length);

	*character = data[0] < 0x80 ? data[0] : INVALID;
	if (data[0] < 0xc0 || data[0] > 0xf4 || length > size)
		return 1;
	for (size_t i = 1; i < length; i++) {
		if ((data[i] & 0xc0) != 0x80)
			return 1;
		value = value << 6 | (data[i] & 0x3f);
	}
	if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 1;
	*character = value;
	return length;
}

/* C0, DEL and C1; line separators; and marks, overrides and isolates of direction. */
static bool is_unsafe(uint32_t c)
{
	if (c < 0xa0)
		return c < 0x20 || c >= 0x7f;
	return c == INVALID || c == 0x61c || c == 0x200e || c == 0x200f ||
	       (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static void write_escape(FILE *out, uint32_t character, unsigned char byte, bool json)
{
	if (character == '\n')
		fputs("\\n", out);
	else if (character == '\r')
		fputs("\\r", out);
	else if (character == '\t')
		fputs("\\t", out);
	else if (character == '"' || character == '\\')
		fprintf(out, "\\%c", byte);
	else if (!json && (character < 0x80 || character == INVALID))
		fprintf(out, "\\x%02x", byte);
	else
		fprintf(out, "\\u%04x", character == INVALID ? 0xfffd : character);
}

static void write_escaped(FILE *out, const unsigned char *data, size_t size, bool json)
{
	size_t written = 0, length;

	for (size_t at = 0; at < size; at += length) {
		uint32_t c;

		length = next_character(data + at, size - at, &c);
		if (!is_unsafe(c) && !(json && (c == '"' || c == '\\')))
			continue;
		fwrite_unlocked(data + written, 1, at - written, out);
		write_escape(out, c, data[at], json);
		written = at + length;
	}
	if (written < size)
		fwrite_unlocked(data + written, 1, size - written, out);
}

bool tc_text_is_plain(const char *data, size_t size)
{
	static const bool plain[256] = { [' ' ... '!'] = true,
					 ['#' ... '['] = true,
					 [']' ... '~'] = true };
	bool all = true;

	for (size_t i = 0; i < size; i++)
		all &= plain[(unsigned char)data[i]];
	return all;
}

bool tc_text_is_word(const char *word, size_t length, const char *name)
{
	return !strncasecmp(word, name, length) && !name[length];
}

size_t tc_text_bom_length(const char *string)
{
	static const char mark[] = "\xef\xbb\xbf";

	return strncmp(string, mark, strlen(mark)) ? 0 : strlen(mark);
}

void tc_text_hex(char *digits, const void *data, size_t size)
{
	*digits = '\0';
	for (size_t i = 0; i < size; i++)
		snprintf(digits + 2 * i, 3, "%02x", ((const uint8_t *)data)[i]);
}

void tc_text_write(FILE *out, const char *data, size_t size)
{
	write_escaped(out, (const unsigned char *)data, size, false);
}

void tc_text_print(FILE *out, const char *string)
{
	tc_text_write(out, string, strlen(string));
}

void tc_text_write_json(FILE *out, const char *data, size_t size)
{
	putc_unlocked('"', out);
	write_escaped(out, (const unsigned char *)data, size, true);
	putc_unlocked('"', out);
}

void tc_text_print_json(FILE *out, const char *string)
{
	tc_text_write_json(out, string, strlen(string));
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours each count as one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t rows[3][LONGEST_WORD + 1] = { 0 };

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		const size_t *above = rows[(i - 1) % 3];
		size_t *row = rows[i % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], rows[(i - 2) % 3][j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void tc_nearest_offer(struct tc_nearest *nearest, const char *candidate)
{
	size_t typed = strlen(nearest->typed), known = strlen(candidate), distance;
	size_t limit = 1 + typed / 4;

	if (known > LONGEST_WORD || typed > LONGEST_WORD)
		return;
	distance = edit_distance(nearest->typed, typed, candidate, known);
	if (typed >= 3 && strcasestr(candidate, nearest->typed))
		distance = MIN(distance, limit);
	if (distance <= limit && (!nearest->best || distance < nearest->distance)) {
		nearest->best = candidate;
		nearest->distance = distance;
	}
}
