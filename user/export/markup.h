/* SPDX-License-Identifier: MIT */
/* What writing HTML and SVG takes: users' text made safe, and the files in assets/. */
#ifndef TC_EXPORT_MARKUP_H
#define TC_EXPORT_MARKUP_H

#include <stdint.h>
#include <stdio.h>

/* Longer text ends in an ellipsis, which bounds a picture's size. */
#define TC_MARKUP_NAME_MAX 200
#define TC_MARKUP_TEXT_MAX 2000

/* As tc_text_print() does, and safe in an element or a quoted attribute of HTML or XML. */
void tc_markup_name(FILE *out, const char *name);
void tc_markup_text(FILE *out, const char *text);

static inline double tc_percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

extern const char tc_asset_flame_css[], tc_asset_flame_js[], tc_asset_page_css[];

#endif /* TC_EXPORT_MARKUP_H */
