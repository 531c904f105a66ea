/* SPDX-License-Identifier: MIT */
/*
 * Gathers the pieces of a line for one write to its stream. It is for output of millions of
 * lines, where printf() would take most of the time. Write errors are left in the stream.
 */
#ifndef TC_BASE_LINE_H
#define TC_BASE_LINE_H

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The most that one piece may take. Users' text, and the line itself, have no limit. */
#define TC_LINE_PIECE_MAX 128

struct tc_line {
	FILE *out;
	size_t used;
	char data[4 * TC_LINE_PIECE_MAX];
};

static inline void tc_line_begin(struct tc_line *line, FILE *out)
{
	line->out = out;
	line->used = 0;
}

/* Writes what has been gathered. The line may go on. */
void tc_line_flush(struct tc_line *line);

/* Adds a piece of @size bytes, for the caller to fill. */
static inline char *tc_line_extend(struct tc_line *line, size_t size)
{
	if (line->used + size > sizeof(line->data))
		tc_line_flush(line);
	line->used += size;
	return line->data + line->used - size;
}

/* @piece is ours, and needs no escapes. */
static inline void tc_line_put(struct tc_line *line, const char *piece)
{
	const size_t size = strlen(piece);

	memcpy(tc_line_extend(line, size), piece, size);
}

/* Adds the spaces that bring a piece of @size bytes to @width. */
static inline void tc_line_pad(struct tc_line *line, size_t size, size_t width)
{
	if (size < width)
		memset(tc_line_extend(line, width - size), ' ', width - size);
}

/* In decimal, after as many of @fill as make it @width wide. */
void tc_line_padded(struct tc_line *line, uint64_t value, size_t width, char fill);

static inline void tc_line_number(struct tc_line *line, uint64_t value)
{
	tc_line_padded(line, value, 0, ' ');
}

/* Users' bytes, as tc_text_write() and tc_text_write_json() write them. */
void tc_line_text(struct tc_line *line, const char *data, size_t size);
void tc_line_json(struct tc_line *line, const char *data, size_t size);

/* For the rare pieces. */
void tc_line_printf(struct tc_line *line, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif /* TC_BASE_LINE_H */
