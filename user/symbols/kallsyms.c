// SPDX-License-Identifier: MIT
#include "symbols/kallsyms.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A line is "ADDRESS TYPE NAME", then "\t[MODULE]" if it has one. */
#define TYPE_COLUMN 17
#define NAME_COLUMN 19

static bool is_padding(const char *name)
{
	return !strncmp(name, "__pfx_", 6) || !strncmp(name, "__cfi_", 6);
}

static bool parse_function(char *line, size_t length, bool cold, struct tc_kallsym *symbol)
{
	char *name, *end, *suffix;

	if (length <= NAME_COLUMN || !strchr("tTwW", line[TYPE_COLUMN]))
		return false;
	name = line + NAME_COLUMN;
	if (is_padding(name))
		return false;

	symbol->module = "";
	end = name + strcspn(name, "\t\n");
	if (end[0] == '\t' && end[1] == '[') {
		symbol->module = end + 2;
		*strchrnul(end + 2, ']') = '\0';
	}
	*end = '\0';

	suffix = strchr(name, '.');
	if (suffix) {
		if (suffix == name || (!cold && strstr(suffix, ".cold")))
			return false;
		*suffix = '\0';
	}
	symbol->clone = suffix;
	symbol->name = name;
	symbol->address = strtoull(line, NULL, 16);
	return true;
}

static int each(const char *path, bool cold, tc_kallsyms_visit *visit, void *context,
		struct tc_error *error)
{
	/* The file's own block size would make each read a quarter of what the kernel offers. */
	char buffer[16384];
	FILE *file = fopen(path, "re");
	struct tc_kallsym symbol;
	size_t capacity = 0;
	char *line = NULL;
	ssize_t length;
	int result = 0;

	if (!file)
		return tc_fail_errno(error, "cannot read the kernel's symbols from %s", path);
	setbuffer(file, buffer, sizeof(buffer));
	while (!result && (length = getline(&line, &capacity, file)) > 0) {
		if (parse_function(line, length, cold, &symbol))
			result = visit(&symbol, context);
	}
	if (!result && !feof(file))
		result = tc_fail_errno(error, "cannot read the kernel's symbols from %s", path);
	free(line);
	fclose(file);
	return result;
}

int tc_kallsyms_each(const char *path, tc_kallsyms_visit *visit, void *context,
		     struct tc_error *error)
{
	return each(path, false, visit, context, error);
}

int tc_kallsyms_each_part(const char *path, tc_kallsyms_visit *visit, void *context,
			  struct tc_error *error)
{
	return each(path, true, visit, context, error);
}
