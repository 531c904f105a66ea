// SPDX-License-Identifier: MIT
/*
 * gcc's own nops and tables will not do: it refuses the former in position-independent code,
 * and the latter hold absolute addresses, keep dropped functions alive and name no function.
 */
#include "compile/assembly.h"

#include <string.h>

#include "symbols/site_table.h"
#include "symbols/sites.h"

#define ENDBR_SIZE 4
/* The assembler takes time in the square of the number of sections that share a name. */
#define SITES_PER_NAME 2048

enum line_kind {
	LINE_OTHER,	  /* blank, a comment, a label, or a directive that makes no code */
	LINE_FUNCTION,	  /* declares a function, which ends the one before */
	LINE_INLINE,	  /* the user's own assembly */
	LINE_ENTER,	  /* the marker */
	LINE_EXIT,	  /* the marker */
	LINE_ENDBR,	  /* endbr64 */
	LINE_FILLER,	  /* all that gcc adds to a naked function */
	LINE_JUMP,	  /* but not to a return thunk */
	LINE_INSTRUCTION, /* any other */
};

/* Copy it to look ahead. */
struct cursor {
	const char *line, *next; /* the line includes its newline */
	enum line_kind kind;
	bool in_inline;
};

struct rewriter {
	FILE *out;
	unsigned int nr_sites; /* which numbers their labels */
	size_t offset;	       /* in the function, or SIZE_MAX once that is unknown */
	bool listed;	       /* the function has sites */
};

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static bool is_word(const char *text, const char *word)
{
	return starts_with(text, word) && strchr(" \t\r\n", text[strlen(word)]);
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

static bool holds(const char *text, size_t size, const char *part)
{
	return memmem(text, size, part, strlen(part));
}

static enum line_kind classify_directive(const char *text, size_t size)
{
	if (is_word(text, ".type") && holds(text, size, "@function"))
		return holds(text, size, ".cold,") || holds(text, size, ".cold.") ? LINE_OTHER :
										    LINE_FUNCTION;
	if (is_word(text, ".byte") || is_word(text, ".value"))
		return LINE_INSTRUCTION;
	return LINE_OTHER;
}

static enum line_kind classify(const char *line)
{
	const char *text = skip_blanks(starts_with(line, "1:") ? line + 2 : line);
	size_t size = strcspn(text, "#\r\n");

	/* gcc indents all but labels. */
	if (!size || text == line)
		return LINE_OTHER;
	if (text[0] == '.')
		return classify_directive(text, size);
	if (is_word(text, "call") && holds(text, size, TC_ENTER_MARKER))
		return LINE_ENTER;
	if (is_word(text, "call") && is_word(skip_blanks(text + strlen("call")), TC_EXIT_MARKER))
		return LINE_EXIT;
	if (is_word(text, "endbr64"))
		return LINE_ENDBR;
	if (is_word(text, "nop") || is_word(text, "ud2"))
		return LINE_FILLER;
	if (is_word(text, "notrack"))
		text = skip_blanks(text + strlen("notrack"));
	if (is_word(text, "jmp") && !starts_with(skip_blanks(text + strlen("jmp")), "__x86_return"))
		return LINE_JUMP;
	return LINE_INSTRUCTION;
}

static bool advance(struct cursor *cursor)
{
	const char *line = cursor->next, *end = strchrnul(line, '\n');

	if (!*line)
		return false;
	cursor->line = line;
	cursor->next = *end ? end + 1 : end;
	if (is_word(line, "#APP"))
		cursor->in_inline = true;
	else if (is_word(line, "#NO_APP"))
		cursor->in_inline = false;
	cursor->kind = cursor->in_inline ? LINE_INLINE : classify(line);
	return true;
}

static bool advance_in_function(struct cursor *cursor)
{
	return advance(cursor) && cursor->kind != LINE_FUNCTION && cursor->kind != LINE_ENTER;
}

/* A naked function returns from the user's assembly, where no exit would be seen. */
static bool is_naked(struct cursor cursor)
{
	bool has_inline = false;

	while (advance_in_function(&cursor)) {
		if (cursor.kind == LINE_INLINE)
			has_inline = true;
		else if (cursor.kind == LINE_FILLER && is_word(skip_blanks(cursor.line), "ud2"))
			return has_inline;
		else if (cursor.kind != LINE_OTHER && cursor.kind != LINE_FILLER)
			return false;
	}
	return false;
}

/* A tail call through an inlined retpoline does not start with its jump, and counts as an exit. */
static enum tc_site_kind exit_kind(struct cursor cursor)
{
	while (advance(&cursor) && cursor.kind == LINE_OTHER)
		;
	return cursor.kind == LINE_JUMP ? TC_SITE_TAIL : TC_SITE_EXIT;
}

static void write_entry(const struct rewriter *rewriter, unsigned int site, enum tc_site_kind kind)
{
	fprintf(rewriter->out, ".long .Ltracecore%u-., .Ltracecore%u-%zu-., %d; ", site,
		rewriter->nr_sites, rewriter->offset, kind);
}

/*
 * The table lives and dies with its function: "?" puts it in the same COMDAT group, and "o"
 * ties it to the same section for --gc-sections. gold ignores that, and needs the relocation.
 */
static void write_table(const struct rewriter *rewriter, struct cursor cursor)
{
	unsigned int entry = rewriter->nr_sites, site = entry;

	fprintf(rewriter->out, "; .reloc .Ltracecore%u, R_X86_64_NONE, .Ltracecore_table%u", entry,
		entry);
	fputs("; .pushsection " TC_SITE_SECTION, rewriter->out);
	if (entry >= SITES_PER_NAME)
		fprintf(rewriter->out, ".%u", entry / SITES_PER_NAME);
	fprintf(rewriter->out,
		",\"ao?\",@progbits,.Ltracecore%u; .balign 4; .Ltracecore_table%u: ", entry, entry);
	write_entry(rewriter, site, TC_SITE_ENTER);
	while (advance_in_function(&cursor))
		if (cursor.kind == LINE_EXIT)
			write_entry(rewriter, ++site, exit_kind(cursor));
	fputs(".popsection", rewriter->out);
}

static void rewrite_marker(struct rewriter *rewriter, const struct cursor *cursor)
{
	/* A hook needs the return address on top, and a nested function has pushed its chain. */
	if (cursor->kind == LINE_ENTER)
		rewriter->listed = rewriter->offset <= ENDBR_SIZE && !is_naked(*cursor);
	/* -mrecord-mcount refers to this label. */
	if (starts_with(cursor->line, "1:"))
		fputs("1: ", rewriter->out);
	if (rewriter->listed) {
		fprintf(rewriter->out, ".Ltracecore%u: .byte 0x0f, 0x1f, 0x44, 0, 0",
			rewriter->nr_sites);
		if (cursor->kind == LINE_ENTER)
			write_table(rewriter, *cursor);
		rewriter->nr_sites++;
	}
	fputc('\n', rewriter->out);
}

bool tc_assembly_has_markers(const char *text)
{
	return strstr(text, TC_ENTER_MARKER) || strstr(text, TC_EXIT_MARKER);
}

void tc_assembly_rewrite(const char *text, FILE *out)
{
	struct rewriter rewriter = { .out = out, .offset = SIZE_MAX };
	struct cursor cursor = { .next = text };

	while (advance(&cursor)) {
		if (cursor.kind == LINE_ENTER || cursor.kind == LINE_EXIT)
			rewrite_marker(&rewriter, &cursor);
		else
			fwrite(cursor.line, 1, cursor.next - cursor.line, out);

		if (cursor.kind == LINE_FUNCTION) {
			rewriter.offset = 0;
			rewriter.listed = false;
		} else if (cursor.kind == LINE_ENDBR && !rewriter.offset) {
			rewriter.offset = ENDBR_SIZE;
		} else if (cursor.kind != LINE_OTHER) {
			rewriter.offset = SIZE_MAX;
		}
	}
}
