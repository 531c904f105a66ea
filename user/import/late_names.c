// SPDX-License-Identifier: MIT
#include "import/late_names.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "import/namer.h"
#include "symbols/binary.h"
#include "trace/places.h"

struct naming {
	struct tc_trace *trace;
	struct tc_binary *binary;
	const struct tc_trace_name *foreign; /* one that is not from this build */
	size_t nr_matched, nr_named;
};

static int name_function(struct tc_trace_name *name, void *context)
{
	struct naming *naming = context;
	const char *text, *file;
	char *part = NULL;
	uint32_t line;
	int ret;

	if (!name->build_id[0] || strcmp(name->build_id, tc_binary_build_id(naming->binary)) != 0) {
		naming->foreign = name;
		return 0;
	}
	naming->nr_matched++;
	text = tc_binary_function_name(naming->binary, name->offset);
	if (!text)
		return 0;
	naming->nr_named++;
	/* It was recorded as a call, which must not add to its function's count. */
	if (tc_binary_is_fragment(naming->binary, name->offset) &&
	    asprintf(&part, "%s.part", text) < 0)
		return -ENOMEM;
	file = tc_binary_function_line(naming->binary, name->offset, &line);
	ret = tc_trace_rename(naming->trace, name, part ?: text, file, line);
	free(part);
	return ret;
}

static int name_place(struct tc_trace_place *place, void *context)
{
	struct naming *naming = context;
	struct tc_trace_place named = *place;

	naming->nr_matched++;
	tc_namer_name_place(naming->binary, &named);
	naming->nr_named += place->function || named.function;
	if (!place->function && named.function) {
		place->function = tc_trace_keep_text(naming->trace, named.function);
		place->within = named.within;
		if (!place->function)
			return -ENOMEM;
	}
	if (!place->source && named.source) {
		place->source = tc_trace_keep_text(naming->trace, named.source);
		place->line = named.line;
		if (!place->source)
			return -ENOMEM;
	}
	return 0;
}

static int name_places(struct naming *naming)
{
	const struct tc_trace_mapping own = { .build_id = tc_binary_build_id(naming->binary) };

	if (!own.build_id[0])
		return 0;
	return tc_trace_each_place(naming->trace, tc_mapping_key(&own), name_place, naming);
}

/* Fails if the trace has mappings, and none of them is this build. */
static int check_mapped(const struct naming *naming, const char *path, struct tc_error *error)
{
	const char *id = tc_binary_build_id(naming->binary);
	size_t count;
	const struct tc_trace_mapping *mappings = tc_trace_mappings(naming->trace, &count);

	for (size_t i = 0; id[0] && i < count; i++)
		if (!strcmp(mappings[i].build_id, id))
			return 0;
	if (!count)
		return 0;
	return tc_fail(
		error, -ENOEXEC,
		"%s is another build: its build id is %s, which no traced file had; give --binary the build that ran",
		path, id[0] ? id : "missing");
}

static int check_outcome(const struct naming *naming, const char *path, struct tc_error *error)
{
	const struct tc_trace_name *foreign = naming->foreign;
	const char *id = tc_binary_build_id(naming->binary);
	int length;

	if (naming->nr_matched && !naming->nr_named)
		return tc_fail(
			error, -ENOEXEC,
			"%s is stripped too; give --binary the unstripped build or its debug file",
			path);
	if (naming->nr_matched)
		return 0;
	if (!foreign)
		return check_mapped(naming, path, error);
	length = (int)((strrchr(foreign->name, '+') ?: foreign->name) - foreign->name);
	if (!foreign->build_id[0])
		return tc_fail(
			error, -ENOEXEC,
			"the traced %.*s had no build id, so %s cannot be matched to it; link with -Wl,--build-id and record again",
			length, foreign->name, path);
	return tc_fail(
		error, -ENOEXEC,
		"%s is another build: its build id is %s, but the traced %.*s had %s; give --binary that build",
		path, id[0] ? id : "missing", length, foreign->name, foreign->build_id);
}

static int open_binary(struct tc_binary **binary, const char *path, struct tc_error *error)
{
	int ret, fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char *real;

	if (fd < 0)
		return tc_fail_errno(error, "cannot open %s", path);
	/* A debuglink is relative to where the file really is. */
	real = realpath(path, NULL);
	ret = tc_binary_open(binary, fd, NULL, real ?: path, error);
	free(real);
	close(fd);
	return ret;
}

int tc_import_late_names(struct tc_trace *trace, const char *path, struct tc_error *error)
{
	struct naming naming = { .trace = trace };
	int ret = open_binary(&naming.binary, path, error);

	if (ret)
		return ret;
	if (tc_trace_each_unnamed(trace, name_function, &naming) || name_places(&naming))
		ret = tc_fail_memory(error);
	else
		ret = check_outcome(&naming, path, error);
	tc_binary_close(naming.binary);
	return ret;
}
