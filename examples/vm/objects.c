// SPDX-License-Identifier: MIT
/* Classes, objects and their fields. Each site tries its guards, if it has any, then looks up. */
#include <string.h>

#include "vm.h"

static struct shape *new_shape(const struct node *node, const char *name,
			       const struct object *class)
{
	struct shape *shape = allocate(node->line, sizeof(*shape));

	shape->name = name;
	shape->class = class;
	shape->fields = node->fields;
	shape->nr_fields = node->nr_args - 1;
	return shape;
}

static struct value build(struct node *node, struct value *locals, enum type type,
			  const struct shape *shape)
{
	struct object *object = allocate(node->line,
					 sizeof(*object) + shape->nr_fields * sizeof(struct value));

	object->shape = shape;
	for (size_t i = 0; i < shape->nr_fields; i++)
		object->slots[i] = eval(node->args[i + 1], locals);
	return (struct value){ type, .object = object };
}

struct value eval_class(struct node *node, struct value *locals)
{
	struct value parent = eval(node->args[0], locals);
	struct shape *shape;

	if (parent.type != NIL)
		expect(node, parent, CLASS);
	shape = new_shape(node, node->name->text, parent.type == NIL ? NULL : parent.object);
	shape->id = name_shape(shape, shape->class ? shape->class->shape->id : 0);
	if (node->site)
		tracecore_feedback_define(node->site, shape->id);
	return build(node, locals, CLASS, shape);
}

static const struct shape *find_layout(const struct node *node, struct object *class)
{
	size_t nr_fields = node->nr_args - 1;
	struct shape *shape;

	for (shape = class->layouts; shape; shape = shape->next)
		if (shape->nr_fields == nr_fields &&
		    !memcmp(shape->fields, node->fields, nr_fields * sizeof(*node->fields)))
			return shape;
	shape = new_shape(node, class->shape->name, class);
	shape->id = name_shape(shape, 0);
	shape->next = class->layouts;
	class->layouts = shape;
	return shape;
}

struct value eval_new(struct node *node, struct value *locals)
{
	struct value class = eval(node->args[0], locals);
	const struct guard *hit;
	const struct shape *shape;
	struct guard *guard;

	expect(node, class, CLASS);
	hit = find_guard(node, class.object);
	if (hit)
		return build(node, locals, OBJECT, hit->shape);

	shape = find_layout(node, class.object);
	if (node->site)
		tracecore_feedback_create(node->site, shape->id);
	guard = node->guards ? bind_guard(node, shape->id, class.object) : NULL;
	if (guard)
		guard->shape = shape;
	return build(node, locals, OBJECT, shape);
}

/* The generic path of a load or a store. Only a load looks in the object's classes. */
static inline const struct value *look_up(struct node *node, const struct object *object)
{
	const struct shape *shape = object->shape;
	struct guard *guard;

	if (node->site)
		tracecore_feedback_access(node->site, shape->id);
	for (const struct object *owner = object; owner; owner = owner->shape->class) {
		for (size_t i = 0; i < owner->shape->nr_fields; i++) {
			if (owner->shape->fields[i] != node->name)
				continue;
			guard = node->guards ? bind_guard(node, shape->id, shape) : NULL;
			if (guard) {
				guard->slot = i;
				guard->method = owner == object ? NULL : &owner->slots[i];
			}
			return &owner->slots[i];
		}
		if (node->kind == TRACECORE_FEEDBACK_STORE)
			break;
	}
	fail(node->line, "%s has no field %s", shape->name, node->name->text);
}

struct value eval_get(struct node *node, struct value *locals)
{
	struct value from = eval(node->args[0], locals);
	const struct guard *hit;

	expect(node, from, OBJECT);
	hit = find_guard(node, from.object->shape);
	if (hit)
		return hit->method ? *hit->method : from.object->slots[hit->slot];
	return *look_up(node, from.object);
}

struct value eval_set(struct node *node, struct value *locals)
{
	struct value to = eval(node->args[0], locals);
	struct value value = eval(node->args[1], locals);
	const struct guard *hit;
	size_t slot;

	expect(node, to, OBJECT);
	hit = find_guard(node, to.object->shape);
	slot = hit ? hit->slot : (size_t)(look_up(node, to.object) - to.object->slots);
	return to.object->slots[slot] = value;
}
