// SPDX-License-Identifier: MIT
#include "feedback/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/order.h"
#include "base/text.h"

#define FILE_SIZE_MAX (16 << 20)
#define LINE_SIZE_MAX 200

struct source {
	char *text; /* NULL if it cannot be read */
	TC_ARRAY(char *) lines;
	bool newer;
};

static void split_lines(struct source *source)
{
	char *line = source->text;

	line += tc_text_bom_length(line);
	while (*line && !tc_array_push(&source->lines, line + strspn(line, " \t"))) {
		char *end = line + strcspn(line, "\r\n");

		line = end + (end[0] == '\r' && end[1] == '\n' ? 2 : !!*end);
		*end = '\0';
	}
}

static void read_source(struct source *source, const char *path, const struct timespec *recorded)
{
	struct stat status;
	FILE *file;

	/* A profile can name anything, and merely opening a device or a pipe has effects. */
	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    status.st_size > FILE_SIZE_MAX)
		return;
	source->newer = (TC_ORDER(status.st_mtim.tv_sec, recorded->tv_sec) ?:
				 TC_ORDER(status.st_mtim.tv_nsec, recorded->tv_nsec)) > 0;
	file = fopen(path, "re");
	if (!file)
		return;
	source->text = malloc(status.st_size + 1);
	if (source->text) {
		source->text[fread(source->text, 1, status.st_size, file)] = '\0';
		split_lines(source);
	}
	fclose(file);
}

static struct source *find_source(struct tc_sources *sources, const char *path)
{
	const uint64_t key = XXH3_64bits(path, strlen(path));
	struct source *source = tc_map_get(&sources->files, key);

	if (source)
		return source;
	source = calloc(1, sizeof(*source));
	if (!source || tc_map_put(&sources->files, key, source)) {
		free(source);
		return NULL;
	}
	read_source(source, path, &sources->recorded);
	return source;
}

/* A label such as ".x" names a field. Python spells a private __x as _Class__x. */
static bool may_hold(const char *line, const char *label)
{
	return label[0] != '.' || strstr(line, strstr(label, "__") ?: label + 1);
}

const char *tc_source_line(struct tc_sources *sources, const struct tc_site *site)
{
	const struct source *source = find_source(sources, site->function->unit);
	const uint32_t number = site->info->line;
	const char *line;

	if (!source || !source->text || !number)
		return NULL;
	if (source->newer || number > source->lines.count) {
		sources->changed = sources->changed ?: site->function->unit;
		return NULL;
	}
	line = source->lines.items[number - 1];
	if (!*line || strnlen(line, LINE_SIZE_MAX + 1) > LINE_SIZE_MAX)
		return NULL;
	return may_hold(line, site->info->label) ? line : NULL;
}

static void free_source(void *value)
{
	struct source *source = value;

	free((void *)source->lines.items);
	free(source->text);
	free(source);
}

void tc_sources_release(struct tc_sources *sources)
{
	tc_map_clear(&sources->files, free_source);
}
