// SPDX-License-Identifier: MIT
#include "import/pt/bundle_fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "trace/reader.h"

#define BLANKS " \t\r\n"

const char *tc_pt_field_skip_mark(const char *text)
{
	static const char mark[] = "\xef\xbb\xbf";

	return strncmp(text, mark, strlen(mark)) ? text : text + strlen(mark);
}

static int parse_text(struct tc_pt_field *root, const char *text)
{
	struct json_tokener *tokener = json_tokener_new_ex(TC_PT_BUNDLE_DEPTH_MAX);
	enum json_tokener_error fault;
	size_t end, line = 1;

	if (!tokener)
		return tc_fail_memory(root->error);
	root->value = json_tokener_parse_ex(tokener, text, (int)strlen(text) + 1);
	fault = json_tokener_get_error(tokener);
	end = strnlen(text, json_tokener_get_parse_end(tokener));
	json_tokener_free(tokener);
	if (!fault && !text[end + strspn(text + end, BLANKS)])
		return tc_pt_field_expect(root, json_type_object);
	if (fault == json_tokener_error_depth)
		return tc_fail(root->error, -E2BIG, "%s is over the limit of %u levels of nesting",
			       root->file, TC_PT_BUNDLE_DEPTH_MAX);
	for (size_t i = 0; i < end; i++)
		line += text[i] == '\n';
	return tc_fail(root->error, -EINVAL, "%s is not a trace bundle: line %zu: bad JSON: %s",
		       root->file, line,
		       fault ? json_tokener_error_desc(fault) : "text after the end");
}

/* Of objects and arrays. Brackets in strings count too. */
static size_t count_openings(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == '{' || *text == '[';
	return count;
}

int tc_pt_field_parse(struct tc_pt_field *root, int fd, const char *file, struct tc_error *error)
{
	uint64_t size;
	char *text;
	int ret = tc_trace_check_file(fd, file, &size, error);

	*root = (struct tc_pt_field){ .file = file, .error = error };
	if (ret)
		return ret;
	if (size > TC_PT_BUNDLE_SIZE_MAX)
		return tc_fail(error, -EFBIG,
			       "%s is not a trace bundle: its description may take %u MiB at most",
			       file, TC_PT_BUNDLE_SIZE_MAX >> 20);
	text = calloc(1, size + 1);
	if (!text)
		return tc_fail_memory(error);
	if (pread(fd, text, size, 0) < 0)
		ret = tc_fail_errno(error, "cannot read %s", file);
	else if (count_openings(text) > TC_PT_BUNDLE_OBJECTS_MAX)
		ret = tc_fail(error, -E2BIG, "%s is over the limit of %u objects and arrays", file,
			      TC_PT_BUNDLE_OBJECTS_MAX);
	else
		ret = parse_text(root, tc_pt_field_skip_mark(text));
	free(text);
	return ret;
}

struct tc_pt_field tc_pt_field_member(const struct tc_pt_field *parent, const char *key)
{
	struct tc_pt_field field = *parent;
	const size_t used = strlen(field.name);

	field.value = json_object_object_get(parent->value, key);
	snprintf(field.name + used, sizeof(field.name) - used, "%s%s", used ? "." : "", key);
	return field;
}

struct tc_pt_field tc_pt_field_item(const struct tc_pt_field *parent, size_t index)
{
	struct tc_pt_field field = *parent;
	const size_t used = strlen(field.name);

	field.value = json_object_array_get_idx(parent->value, index);
	snprintf(field.name + used, sizeof(field.name) - used, "[%zu]", index);
	return field;
}

void tc_pt_field_blame(const struct tc_pt_field *field, const char *fault)
{
	tc_error_set(field->error, "%s: the trace bundle's %s %s", field->file,
		     field->name[0] ? field->name : "description", fault);
}

int tc_pt_field_expect(const struct tc_pt_field *field, enum json_type type)
{
	char fault[64];

	if (!field->value)
		return tc_pt_field_fail(field, "is missing");
	if (json_object_is_type(field->value, type))
		return 0;
	snprintf(fault, sizeof(fault), "must be a JSON %s", json_type_to_name(type));
	return tc_pt_field_fail(field, fault);
}

int tc_pt_field_string(const struct tc_pt_field *parent, const char *key, const char **text)
{
	const struct tc_pt_field field = tc_pt_field_member(parent, key);

	*text = json_object_get_string(field.value) ?: "";
	return tc_pt_field_expect(&field, json_type_string);
}

static bool parse_number(const char *text, uint64_t *number)
{
	char *end;

	text += strspn(text, BLANKS);
	errno = 0;
	*number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	return isdigit((unsigned char)text[0]) && !errno && !end[strspn(end, BLANKS)];
}

int tc_pt_field_number(const struct tc_pt_field *parent, const char *key, uint64_t max,
		       uint64_t *number)
{
	const struct tc_pt_field field = tc_pt_field_member(parent, key);
	char fault[64];

	*number = 0;
	if (!field.value)
		return tc_pt_field_fail(&field, "is missing");
	if (parse_number(json_object_get_string(field.value), number) && *number <= max)
		return 0;
	snprintf(fault, sizeof(fault), "must be a whole number from 0 to %" PRIu64, max);
	return tc_pt_field_fail(&field, fault);
}
