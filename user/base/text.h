/* SPDX-License-Identifier: MIT */
/* Writes users' bytes so that they stay text. Write errors are left in the stream. */
#ifndef TC_BASE_TEXT_H
#define TC_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/*
 * For a terminal, on one line. Control characters, characters that reorder text and
 * invalid UTF-8 become \n, \x1b, \u202e and so on. The caller serialises use of @out.
 */
void tc_text_write(FILE *out, const char *data, size_t size);
void tc_text_print(FILE *out, const char *string);

/* As a quoted JSON string, with the same characters escaped. Invalid bytes become U+FFFD. */
void tc_text_write_json(FILE *out, const char *data, size_t size);
void tc_text_print_json(FILE *out, const char *string);

/* Whether @data is printable ASCII that neither of those would escape. */
bool tc_text_is_plain(const char *data, size_t size);

/* Whether the @length bytes at @word are @name, in any letter case. */
bool tc_text_is_word(const char *word, size_t length, const char *name);
/* The length of the byte order mark that @string starts with, or 0. */
size_t tc_text_bom_length(const char *string);
/* Stores a string of 2 * @size hex digits. */
void tc_text_hex(char *digits, const void *data, size_t size);

/* Finds the known word nearest to a misspelt one. Starts as { .typed = word }. */
struct tc_nearest {
	const char *typed;
	const char *best; /* NULL while nothing offered is near */
	size_t distance;
};

void tc_nearest_offer(struct tc_nearest *nearest, const char *candidate);

#endif /* TC_BASE_TEXT_H */
