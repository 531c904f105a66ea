// SPDX-License-Identifier: MIT
/* Verdicts in words: plain, as TAP and as JUnit XML. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/check.h"
#include "cli/why.h"

/* One rule's verdict. Users' text in it is escaped for a terminal, so it is valid UTF-8. */
struct entry {
	size_t number;
	enum tc_verdict verdict;
	const char *trace, *rule, *figure;
	const char *detail; /* whole lines, or none */
};

typedef void entry_writer(FILE *out, const struct entry *entry);

static void describe_figure(FILE *out, const struct tc_rule *rule, const struct tc_outcome *outcome)
{
	if (outcome->calls && rule->figure != TC_FIGURE_COUNT)
		fprintf(out, "%s, of ",
			outcome->has_value ? tc_duration_text(outcome->value).text : "unknown");
	fprintf(out, "%s call%s%s", outcome->calls ? tc_count_text(outcome->calls).text : "no",
		outcome->calls == 1 ? "" : "s",
		outcome->verdict == TC_VERDICT_INCONCLUSIVE ? " seen" : "");
}

static int describe_detail(FILE *out, const struct tc_outcome *outcome, uint64_t first_ns)
{
	for (enum tc_doubt doubt = TC_DOUBT_REWOUND; doubt < TC_NR_DOUBTS; doubt++)
		if (outcome->doubts & 1u << doubt)
			fprintf(out, "%s: %s\n", tc_doubt_words(doubt)->reason,
				tc_doubt_words(doubt)->fix);
	return outcome->has_offender ? tc_why_print(out, &outcome->offender, first_ns) : 0;
}

static int write_entry(FILE *out, const struct tc_verdicts *verdicts, size_t index,
		       entry_writer *writer)
{
	const struct tc_outcome *outcome = &verdicts->outcomes[index];
	struct entry entry = { .number = index + 1, .verdict = outcome->verdict };
	char *strings = NULL;
	size_t size;
	FILE *words = open_memstream(&strings, &size);
	int ret;

	if (!words)
		return -ENOMEM;
	tc_text_print(words, verdicts->path);
	fputc('\0', words);
	tc_text_print(words, verdicts->rules[index].text);
	fputc('\0', words);
	describe_figure(words, &verdicts->rules[index], outcome);
	fputc('\0', words);
	ret = describe_detail(words, outcome, verdicts->totals->first_ns) ?: ferror(words);
	ret |= fclose(words);
	if (!ret) {
		entry.trace = strings;
		entry.rule = entry.trace + strlen(entry.trace) + 1;
		entry.figure = entry.rule + strlen(entry.rule) + 1;
		entry.detail = entry.figure + strlen(entry.figure) + 1;
		writer(out, &entry);
	}
	free(strings);
	return ret;
}

static int write_entries(FILE *out, const struct tc_verdicts *verdicts, entry_writer *writer,
			 struct tc_error *error)
{
	for (size_t i = 0; i < verdicts->count; i++)
		if (write_entry(out, verdicts, i, writer))
			return tc_fail_memory(error);
	return 0;
}

/* @margin starts every line, and @indent those that are not empty. */
static void write_lines(FILE *out, const char *margin, const char *indent, const char *text)
{
	while (*text) {
		const int length = (int)strcspn(text, "\n");

		fprintf(out, "%s%s%.*s\n", margin, length ? indent : "", length, text);
		text += length + (text[length] == '\n');
	}
}

static void write_plain(FILE *out, const struct entry *entry)
{
	static const char *const labels[] = { "PASS", "FAIL", "INCONCLUSIVE" };

	fprintf(out, "%s  %s  (%s)\n", labels[entry->verdict], entry->rule, entry->figure);
	write_lines(out, "", "      ", entry->detail);
	if (*entry->detail)
		fputc('\n', out);
}

int tc_verdicts_text(FILE *out, const struct tc_verdicts *verdicts, struct tc_error *error)
{
	const int ret = write_entries(out, verdicts, write_plain, error);

	if (!ret)
		fprintf(out, "%zu passed, %zu failed, %zu inconclusive\n",
			verdicts->tally[TC_VERDICT_PASS], verdicts->tally[TC_VERDICT_FAIL],
			verdicts->tally[TC_VERDICT_INCONCLUSIVE]);
	return ret;
}

/* An inconclusive rule is "not ok": a harness would take SKIP or TODO for a pass. */
static void write_tap(FILE *out, const struct entry *entry)
{
	fprintf(out, "%sok %zu - ", entry->verdict == TC_VERDICT_PASS ? "" : "not ", entry->number);
	for (const char *at = entry->rule; *at; at++) {
		if (*at == '#' || *at == '\\')
			fputc('\\', out);
		fputc(*at, out);
	}
	fprintf(out, "\n# %s: %s\n", tc_verdict_name(entry->verdict), entry->figure);
	write_lines(out, "#", " ", entry->detail);
}

int tc_verdicts_tap(FILE *out, const struct tc_verdicts *verdicts, struct tc_error *error)
{
	fprintf(out, "TAP version 13\n1..%zu\n", verdicts->count);
	return write_entries(out, verdicts, write_tap, error);
}

static void write_xml(FILE *out, const char *before, const char *text, const char *after)
{
	fputs(before, out);
	for (; *text; text++) {
		static const char *const entities[UCHAR_MAX + 1] = {
			['&'] = "&amp;",
			['<'] = "&lt;",
			['>'] = "&gt;",
			['"'] = "&quot;",
		};

		if (entities[(unsigned char)*text]) {
			fputs(entities[(unsigned char)*text], out);
		} else if (!strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3)) {
			/* XML has no way to write these two. */
			fputs(text[2] & 1 ? "\\uffff" : "\\ufffe", out);
			text += 2;
		} else {
			fputc(*text, out);
		}
	}
	fputs(after, out);
}

static void write_junit(FILE *out, const struct entry *entry)
{
	const char *element = entry->verdict == TC_VERDICT_FAIL ? "failure" : "error";

	write_xml(out, "    <testcase classname=\"", entry->trace, "\"");
	write_xml(out, " name=\"", entry->rule, "\">\n");
	if (entry->verdict == TC_VERDICT_PASS) {
		write_xml(out, "      <system-out>", entry->figure, "</system-out>\n");
	} else {
		fprintf(out, "      <%s type=\"%s\"", element, tc_verdict_name(entry->verdict));
		write_xml(out, " message=\"", entry->figure, "\"");
		write_xml(out, ">", entry->detail, "");
		fprintf(out, "</%s>\n", element);
	}
	fputs("    </testcase>\n", out);
}

int tc_verdicts_junit(FILE *out, const struct tc_verdicts *verdicts, struct tc_error *error)
{
	int ret;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
		"  <testsuite name=\"tracectl check\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" "
		"skipped=\"0\">\n",
		verdicts->count, verdicts->tally[TC_VERDICT_FAIL],
		verdicts->tally[TC_VERDICT_INCONCLUSIVE]);
	ret = write_entries(out, verdicts, write_junit, error);
	fputs("  </testsuite>\n</testsuites>\n", out);
	return ret;
}
