// SPDX-License-Identifier: MIT
#include "base/json.h"

#include <stdlib.h>

#include "base/text.h"

/* Takes over @value; NULL is JSON's null. */
static struct json_object *attach(struct tc_json *json, struct json_object *parent, const char *key,
				  struct json_object *value)
{
	if (parent && !(key ? json_object_object_add(parent, key, value) :
			      json_object_array_add(parent, value)))
		return value;
	json_object_put(value);
	json->failed = true;
	return NULL;
}

static struct json_object *add(struct tc_json *json, struct json_object *parent, const char *key,
			       struct json_object *value)
{
	json->failed |= !value;
	return attach(json, parent, key, value);
}

struct json_object *tc_json_root(struct tc_json *json)
{
	if (!json->root)
		json->root = json_object_new_object();
	json->failed |= !json->root;
	return json->root;
}

struct json_object *tc_json_object(struct tc_json *json, struct json_object *parent,
				   const char *key)
{
	return add(json, parent, key, json_object_new_object());
}

struct json_object *tc_json_array(struct tc_json *json, struct json_object *parent, const char *key)
{
	return add(json, parent, key, json_object_new_array());
}

void tc_json_number(struct tc_json *json, struct json_object *parent, const char *key,
		    uint64_t value)
{
	add(json, parent, key, json_object_new_uint64(value));
}

void tc_json_bool(struct tc_json *json, struct json_object *parent, const char *key, bool value)
{
	add(json, parent, key, json_object_new_boolean(value));
}

/* json-c would pass invalid UTF-8 through, so the string carries its own rendering. */
static struct json_object *new_text(const char *text)
{
	struct json_object *value;
	char *quoted = NULL;
	size_t size;
	FILE *out = open_memstream(&quoted, &size);

	if (!out)
		return NULL;
	tc_text_print_json(out, text);
	value = fclose(out) ? NULL : json_object_new_string(text);
	if (!value) {
		free(quoted);
		return NULL;
	}
	json_object_set_serializer(value, json_object_userdata_to_json_string, quoted,
				   json_object_free_userdata);
	return value;
}

void tc_json_text(struct tc_json *json, struct json_object *parent, const char *key,
		  const char *text)
{
	if (text)
		add(json, parent, key, new_text(text));
	else
		attach(json, parent, key, NULL);
}

int tc_json_print(struct tc_json *json, FILE *out, struct tc_error *error)
{
	const char *text = json_object_to_json_string_ext(json->root, JSON_C_TO_STRING_PLAIN);
	int ret = json->failed || !text ? tc_fail_memory(error) : 0;

	if (!ret)
		fprintf(out, "%s\n", text);
	json_object_put(json->root);
	*json = (struct tc_json){ 0 };
	return ret;
}
