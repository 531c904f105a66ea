// SPDX-License-Identifier: MIT
#include "export/markup.h"

#include <string.h>

#include "base/text.h"

#define EMBED(symbol, file)                                                \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n" #symbol ":\n" \
		".incbin \"user/export/assets/" file "\"\n.byte 0\n.popsection")

EMBED(tc_asset_flame_css, "flame.css");
EMBED(tc_asset_flame_js, "flame.js");
EMBED(tc_asset_page_css, "page.css");

static void write_entities(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (strchr("&<>\"'", *text)) {
			fprintf(out, "&#%d;", *text);
		} else if (!strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3)) {
			/* Valid UTF-8, but an XML parser stops at them. */
			text += 2;
			fputs(*text == '\xbe' ? "\\ufffe" : "\\uffff", out);
		} else {
			fputc(*text, out);
		}
	}
}

static void write_clipped(FILE *out, const char *text, size_t limit)
{
	char escaped[sizeof("\\xff") * TC_MARKUP_TEXT_MAX];
	FILE *memory = fmemopen(escaped, sizeof(escaped), "w");
	size_t size = memory ? strnlen(text, limit) : 0;

	/* Back to the start of a character, which has at most three more bytes. */
	for (int i = 0; i < 3 && size && (text[size] & 0xc0) == 0x80; i++)
		size--;
	escaped[0] = '\0';
	if (memory) {
		tc_text_write(memory, text, size);
		fclose(memory);
	}
	write_entities(out, escaped);
	if (text[size])
		fputs("&#8230;", out);
}

void tc_markup_name(FILE *out, const char *name)
{
	write_clipped(out, name, TC_MARKUP_NAME_MAX);
}

void tc_markup_text(FILE *out, const char *text)
{
	write_clipped(out, text, TC_MARKUP_TEXT_MAX);
}
