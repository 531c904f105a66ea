/* SPDX-License-Identifier: MIT */
/* json-c, with users' bytes made safe. Streams of many lines use base/text.h directly. */
#ifndef TC_BASE_JSON_H
#define TC_BASE_JSON_H

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* A document being built. It starts zeroed, and remembers a lack of memory until it is printed. */
struct tc_json {
	struct json_object *root;
	bool failed;
};

struct json_object *tc_json_root(struct tc_json *json);

/* Each adds to the object @parent or, if @key is NULL, to the array @parent. */
struct json_object *tc_json_object(struct tc_json *json, struct json_object *parent,
				   const char *key);
struct json_object *tc_json_array(struct tc_json *json, struct json_object *parent,
				  const char *key);
void tc_json_number(struct tc_json *json, struct json_object *parent, const char *key,
		    uint64_t value);
void tc_json_bool(struct tc_json *json, struct json_object *parent, const char *key, bool value);
/* A NULL @text gives null. */
void tc_json_text(struct tc_json *json, struct json_object *parent, const char *key,
		  const char *text);

/* Prints the document on one line, and frees it. */
int tc_json_print(struct tc_json *json, FILE *out, struct tc_error *error);

#endif /* TC_BASE_JSON_H */
