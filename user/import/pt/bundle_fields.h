/* SPDX-License-Identifier: MIT */
/* Typed access to a bundle's JSON. Every failure names its field, as in "cpus[1].iptTrace". */
#ifndef TC_IMPORT_PT_BUNDLE_FIELDS_H
#define TC_IMPORT_PT_BUNDLE_FIELDS_H

#include "base/json.h"

#define TC_PT_BUNDLE_SIZE_MAX (16u << 20)
#define TC_PT_BUNDLE_DEPTH_MAX 32
/* json-c takes most of a kilobyte for each. */
#define TC_PT_BUNDLE_OBJECTS_MAX (1u << 18)

struct tc_pt_field {
	struct json_object *value; /* NULL if it is absent or null */
	const char *file;
	struct tc_error *error;
	char name[96];
};

/* The text after any byte order mark. */
const char *tc_pt_field_skip_mark(const char *text);
/* Reads @file, which is open as @fd. The caller puts root->value. */
int tc_pt_field_parse(struct tc_pt_field *root, int fd, const char *file, struct tc_error *error);

/* @parent is known to be an object, or an array. */
struct tc_pt_field tc_pt_field_member(const struct tc_pt_field *parent, const char *key);
struct tc_pt_field tc_pt_field_item(const struct tc_pt_field *parent, size_t index);

/* @fault continues a sentence that begins with the field's name. */
void tc_pt_field_blame(const struct tc_pt_field *field, const char *fault);
#define tc_pt_field_fail(field, fault) (tc_pt_field_blame(field, fault), -EINVAL)

int tc_pt_field_expect(const struct tc_pt_field *field, enum json_type type);
int tc_pt_field_string(const struct tc_pt_field *parent, const char *key, const char **text);
/* Also takes a string, in decimal or with 0x. */
int tc_pt_field_number(const struct tc_pt_field *parent, const char *key, uint64_t max,
		       uint64_t *number);

#endif /* TC_IMPORT_PT_BUNDLE_FIELDS_H */
