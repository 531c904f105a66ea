// SPDX-License-Identifier: MIT
/* Takes rules from arguments and files, and points at their faults. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/check.h"
#include "cli/cli.h"

#define FILE_SIZE_MAX (1u << 20)

/* Escaped, with each tab as a space. Returns the characters written. */
static size_t quote(const char *text, size_t size)
{
	size_t length = 0, width = 0;
	char *escaped = NULL;
	FILE *out = open_memstream(&escaped, &length);

	if (!out)
		return 0;
	for (const char *end = text + size; text < end;) {
		const char *tab = memchr(text, '\t', (size_t)(end - text));

		tc_text_write(out, text, (size_t)((tab ?: end) - text));
		if (tab)
			fputc(' ', out);
		text = tab ? tab + 1 : end;
	}
	if (fclose(out))
		length = 0;
	for (size_t i = 0; i < length; i++)
		width += (escaped[i] & 0xc0) != 0x80;
	fwrite(escaped, 1, length, stderr);
	free(escaped);
	return width;
}

int tc_rule_blame(const struct tc_rule_origin *origin, size_t offset, const struct tc_error *error)
{
	size_t column;

	if (origin->path)
		tc_cli_error("%s:%zu: %s", origin->path, origin->number, error->message);
	else
		tc_cli_error("%s", error->message);
	fputs("  ", stderr);
	column = quote(origin->line, offset);
	quote(origin->line + offset, strnlen(origin->line + offset, TC_RULE_SIZE_MAX));
	fprintf(stderr, "\n  %*s^\n", (int)column, "");
	return TC_EXIT_USAGE;
}

static int add(struct tc_rule_set *set, const char *path, size_t number, const char *text)
{
	struct tc_rule_origin origin = { path, number, NULL };
	const size_t count = set->rules.count;
	struct tc_error error;
	size_t fault;
	int ret;

	if (count == TC_CHECK_RULES_MAX)
		return tc_cli_usage("over the limit of %u rules; check them in several runs",
				    TC_CHECK_RULES_MAX);
	if (tc_array_reserve(&set->rules, count + 1) || tc_array_reserve(&set->origins, count + 1))
		return tc_cli_error("out of memory");
	origin.line = strdup(text);
	if (!origin.line)
		return tc_cli_error("out of memory");
	ret = tc_rule_parse(&set->rules.items[count], text, &fault, &error);
	if (ret) {
		ret = ret == -EINVAL ? tc_rule_blame(&origin, fault, &error) : tc_cli_fail(&error);
		free(origin.line);
		return ret;
	}
	set->origins.items[count] = origin;
	set->rules.count = set->origins.count = count + 1;
	return TC_EXIT_DONE;
}

int tc_rule_set_add(struct tc_rule_set *set, const char *text)
{
	return add(set, NULL, 0, text);
}

/* Lines end with LF, CRLF or CR. Files that were joined have a mark at the start of each. */
static int add_lines(struct tc_rule_set *set, const char *path, char *text)
{
	int status = TC_EXIT_DONE;

	for (size_t number = 1; !status && *text; number++) {
		char *line = text, *end = text + strcspn(text, "\r\n");

		text = end + (*end != '\0') + !strncmp(end, "\r\n", 2);
		*end = '\0';
		line += tc_text_bom_length(line);
		if (!tc_rule_is_blank(line))
			status = add(set, path, number, line);
	}
	return status;
}

static int read_stream(struct tc_rule_set *set, const char *path, FILE *file)
{
	char *text = calloc(1, FILE_SIZE_MAX + 2);
	const size_t size = text ? fread(text, 1, FILE_SIZE_MAX + 1, file) : 0;
	int status;

	if (!text || ferror(file))
		status = tc_cli_usage("cannot read %s: %s", path, strerror(errno));
	else if (strlen(text) != size)
		status = tc_cli_usage("%s is not UTF-8 text; save the rules as UTF-8", path);
	else if (size > FILE_SIZE_MAX)
		status = tc_cli_usage("%s is over the limit of %u MiB for a rules file", path,
				      FILE_SIZE_MAX >> 20);
	else
		status = add_lines(set, path, text);
	free(text);
	return status;
}

int tc_rule_set_read(struct tc_rule_set *set, const char *path)
{
	FILE *file;
	int status;

	if (!strcmp(path, "-"))
		return read_stream(set, "stdin", stdin);
	file = fopen(path, "re");
	if (!file)
		return tc_cli_usage("cannot open %s: %s", path, strerror(errno));
	status = read_stream(set, path, file);
	fclose(file);
	return status;
}

void tc_rule_set_release(struct tc_rule_set *set)
{
	for (size_t i = 0; i < set->rules.count; i++) {
		tc_rule_release(&set->rules.items[i]);
		free(set->origins.items[i].line);
	}
	free(set->rules.items);
	free(set->origins.items);
}
