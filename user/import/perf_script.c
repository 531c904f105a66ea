// SPDX-License-Identifier: MIT
/* Gathers the lines of `perf script` text into samples, as llvm-profgen does. */
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/progress.h"
#include "import/perf_fields.h"

#define LINE_SIZE_MAX (256u << 10)
#define RECORD "PERF_RECORD_"
#define BOM "\xef\xbb\xbf"
#define HOW "`perf script --show-mmap-events -F ip,brstack`"

enum form {
	FORM_UNKNOWN,
	FORM_FLAT,
	FORM_HYBRID
};

struct script {
	struct tc_import *import;
	const struct tc_sample_sink *sink;
	struct tc_error *error;
	enum form form;
	struct tc_map pids; /* those that have mappings */
	uint64_t line, samples, broken, first_broken, too_deep, bare_stacks;

	/* The sample being gathered. */
	struct tc_perf_heading heading;
	uint64_t count;
	uint32_t nr_frames;
	bool after_blank;
	uint64_t frames[TC_PERF_DEPTH_MAX];
	struct tracecore_branch branches[TC_PERF_DEPTH_MAX];

	char text[LINE_SIZE_MAX + 1 + TC_PERF_LINE_SLACK];
};

bool tc_perf_script_recognise(const void *start, size_t size)
{
	static const char *const signs[] = { "/0x", "/0X", RECORD, "# captured on" };

	if (memchr(start, '\0', size < 64 ? size : 64))
		return false;
	for (size_t i = 0; i < sizeof(signs) / sizeof(signs[0]); i++)
		if (memmem(start, size, signs[i], strlen(signs[i])))
			return true;
	return false;
}

static void forget_sample(struct script *script)
{
	script->heading = (struct tc_perf_heading){ 0 };
	script->count = 1;
	script->nr_frames = 0;
}

static void note_broken(struct script *script)
{
	if (!script->broken++)
		script->first_broken = script->line;
}

static int deliver(struct script *script, uint32_t nr_branches)
{
	const struct tc_perf_heading *heading = &script->heading;
	struct tc_sample sample = {
		.pid = heading->pid,
		.tid = heading->tid,
		.cpu = heading->cpu,
		.ns = heading->ns,
		.count = script->count,
		.branches = script->branches,
		.nr_branches = nr_branches,
		.frames = script->frames,
		.nr_frames = script->form == FORM_HYBRID ? script->nr_frames : 0,
	};

	/* By default perf prints only the tid, which for a main thread is the pid. */
	if (!sample.pid && sample.tid && tc_map_get(&script->pids, sample.tid))
		sample.pid = sample.tid;
	script->samples++;
	return script->sink->sample ? script->sink->sample(script->sink->context, &sample) : 0;
}

/* Whether the text before @end is an address, alone or with its "symbol (file)". */
static bool parse_place(const char *at, const char *end, uint64_t *address)
{
	while (end > at && tc_perf_is_blank(end[-1]))
		end--;
	at = tc_perf_parse_hex(at, address);
	return at && (at == end || (tc_perf_is_blank(*at) && end[-1] == ')'));
}

static int take_branches(struct script *script, const char *start, const char *first,
			 const char *end)
{
	const bool bare = first == start;
	uint32_t count = 0;
	const char *rest = first;
	uint64_t ip;
	int ret = 0;

	if (bare || tc_perf_parse_heading(start, first, &script->heading) ||
	    parse_place(start, first, &ip))
		count = tc_perf_parse_branches(first, script->branches, &rest);
	if (count && script->form == FORM_UNKNOWN)
		script->form = bare && script->nr_frames ? FORM_HYBRID : FORM_FLAT;
	if (script->form == FORM_HYBRID && (!bare || !script->nr_frames))
		count = 0;
	if (count == TC_PERF_DEPTH_MAX && *rest)
		script->too_deep++;
	else if (!count || rest != end)
		note_broken(script);
	if (count && script->count)
		ret = deliver(script, count);
	forget_sample(script);
	return ret;
}

static int take_record(struct script *script, const char *line, char *name)
{
	struct tc_perf_heading heading = { 0 };
	struct tc_trace_mapping mapping;
	char *at = name + strlen(RECORD);
	int ret;

	script->nr_frames = 0;
	if (strncmp(at, "MMAP", 4) != 0)
		return 0;
	at += at[4] == '2' ? 5 : 4;
	ret = tc_perf_parse_mapping(at, &mapping);
	if (ret < 0)
		note_broken(script);
	if (ret <= 0)
		return 0;
	tc_perf_parse_heading(line, name, &heading);
	mapping.ns = heading.ns;
	if (tc_map_put(&script->pids, mapping.pid, script))
		return tc_fail_memory(script->error);
	return script->sink->mapping ? script->sink->mapping(script->sink->context, &mapping) : 0;
}

static void take_frame(struct script *script, uint64_t address, bool after_blank)
{
	if (script->form == FORM_FLAT) {
		forget_sample(script); /* it has no branches */
		return;
	}
	/* perf ends a sample that has no branches with a blank line. */
	if (after_blank && script->nr_frames) {
		script->bare_stacks++;
		forget_sample(script);
	}
	if (script->nr_frames < TC_PERF_DEPTH_MAX)
		script->frames[script->nr_frames++] = address;
}

static bool parse_count(const char *line, const char *end, uint64_t *count)
{
	if (end - line > 19 || line + strspn(line, "0123456789") != end)
		return false;
	*count = strtoull(line, NULL, 10);
	return true;
}

static int take_line(struct script *script, char *line, char *end)
{
	const bool after_blank = script->after_blank;
	const char *start, *first;
	uint64_t address;
	char *name;

	if (!script->line++ && end - line >= 3 && !memcmp(line, BOM, 3))
		line += 3;
	while (end > line && (end[-1] == '\r' || tc_perf_is_blank(end[-1])))
		end--;
	*end = '\0';
	start = tc_perf_skip_blanks(line);
	script->after_blank = start == end;
	if (start == end || *line == '#')
		return 0;
	first = tc_perf_find_branches(start);
	name = memmem(line, (first ?: end) - line, RECORD, strlen(RECORD));
	if (name)
		return take_record(script, start, name);
	if (first)
		return take_branches(script, start, first, end);
	if (parse_count(line, end, &script->count) ||
	    (*line != '\t' && tc_perf_parse_heading(start, end, &script->heading))) {
		script->nr_frames = 0;
	} else if (!parse_place(start, end, &address)) {
		note_broken(script);
		script->nr_frames = 0;
	} else {
		take_frame(script, address, after_blank);
	}
	return 0;
}

/* A last branch that lacks the flags of the one before it may lack digits too. */
static char *trim_cut_branch(struct script *script, char *line, char *end)
{
	char *last = memrchr(line, ' ', end - line), *slash;

	*end = '\0';
	if (!last || !memmem(line, last - line, "/-/", 3))
		return end;
	slash = strchr(last, '/');
	if (!slash || strchr(slash + 1, '/'))
		return end;
	if (!script->broken++)
		script->first_broken = script->line + 1;
	return last;
}

/* Most lines are a tab and a frame's bare address. Takes those at @line, and returns the next. */
static char *take_bare_frames(struct script *script, char *line, const char *limit)
{
	uint64_t address;

	while (limit - line >= TC_PERF_FRAME_LINE && tc_perf_parse_frame_line(line, &address)) {
		script->line++;
		take_frame(script, address, script->after_blank);
		script->after_blank = false;
		line += TC_PERF_FRAME_LINE;
	}
	return line;
}

static int take_lines(struct script *script)
{
	struct tc_import *import = script->import;
	char *const text = script->text;
	size_t held = 0, got;
	char newline = '\0';
	int ret;

	while ((got = fread(text + held, 1, LINE_SIZE_MAX - held, import->file))) {
		char *line = text, *const limit = text + held + got, *end;

		if (!newline)
			newline = memchr(text, '\n', got) ? '\n' : '\r';
		while ((end = memchr(line, newline, limit - line))) {
			ret = take_line(script, line, end);
			if (ret)
				return ret;
			line = take_bare_frames(script, end + 1, limit);
		}
		held = limit - line;
		if (held == LINE_SIZE_MAX)
			return tc_fail(script->error, -E2BIG,
				       "%s: line %" PRIu64 " is over the limit of %u KiB",
				       import->path, script->line + 1, LINE_SIZE_MAX >> 10);
		memmove(text, line, held);
		import->converted += got;
		tc_progress("reading", import->converted, import->size);
	}
	if (ferror(import->file))
		return tc_fail_errno(script->error, "cannot read %s", import->path);
	return held ? take_line(script, text, trim_cut_branch(script, text, text + held)) : 0;
}

static int conclude(const struct script *script)
{
	struct tc_import *import = script->import;

	if (!script->samples)
		return tc_fail(script->error, -ENODATA,
			       "%s has no branch samples; record them with `perf record -b`, "
			       "and print them with " HOW,
			       import->path);
	if (script->nr_frames && !script->after_blank)
		return tc_fail(script->error, -ENODATA,
			       "%s is cut short: its last stack has no line of branches; "
			       "remove that stack, or print the file again",
			       import->path);
	if (script->broken)
		tc_import_problem(import, "%" PRIu64 " broken %s; the first is line %" PRIu64,
				  script->broken, script->broken == 1 ? "line" : "lines",
				  script->first_broken);
	if (script->bare_stacks || script->nr_frames)
		tc_import_problem(import, "stacks skipped for having no branches: %" PRIu64,
				  script->bare_stacks + !!script->nr_frames);
	if (script->too_deep)
		tc_import_problem(import, "samples cut to their newest %u branches: %" PRIu64,
				  TC_PERF_DEPTH_MAX, script->too_deep);
	return 0;
}

int tc_perf_script_read(struct tc_import *import, const struct tc_sample_sink *sink,
			struct tc_error *error)
{
	struct script *script = calloc(1, sizeof(*script));
	int ret;

	if (!script)
		return tc_fail_memory(error);
	script->import = import;
	script->sink = sink;
	script->error = error;
	forget_sample(script);
	ret = take_lines(script) ?: conclude(script);
	tc_map_clear(&script->pids, NULL);
	free(script);
	return ret;
}
