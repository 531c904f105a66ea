// SPDX-License-Identifier: MIT
/*
 * Naming the program for tracecore, and specialising it from a profile. The observations are in
 * the generic paths of operators.c, objects.c and control.c.
 *
 * A profile only ever says what to try first. What a guard leads to comes from the generic path,
 * so a wrong profile costs time and changes no result.
 */
#include <err.h>
#include <errno.h>
#include <tracecore/tracecore.h>

#include "vm.h"

static const char *label(const struct node *node)
{
	if (node->kind == TRACECORE_FEEDBACK_OPERANDS)
		return op_names[node->op];
	return node->name ? node->name->text : NULL;
}

void name_program(const char *unit, bool observe)
{
	for (enum type type = 0; type < NR_TYPES; type++)
		vm.type_ids[type] = tracecore_feedback_shape(type_names[type], 0, NULL, 0);

	for (struct function *f = vm.functions; f; f = f->next) {
		f->span = tracecore_function(f->name);
		f->callee = tracecore_feedback_shape(f->name, 0, NULL, 0);
		if (!observe)
			continue;
		f->id = tracecore_feedback_function(unit, f->name, f->line, f->code, f->code_size);
		for (struct node *node = f->nodes; node; node = node->next)
			if (node->kind)
				node->site = tracecore_feedback_site(f->id, node->offset,
								     node->kind, node->line,
								     label(node));
	}
}

uint32_t name_shape(const struct shape *shape, uint32_t parent)
{
	const char *fields[shape->nr_fields + 1];

	for (size_t i = 0; i < shape->nr_fields; i++)
		fields[i] = shape->fields[i]->text;
	return tracecore_feedback_shape(shape->name, parent, fields, shape->nr_fields);
}

/* Equal texts get equal ids, so this is the id that the shape will have once it exists. */
static uint32_t id_of(const char *text)
{
	return tracecore_feedback_shape(text, 0, NULL, 0);
}

static bool specialise_operator(struct node *node, const struct tracecore_feedback_site_info *site)
{
	uint32_t type = id_of(site->facts[0].shape);

	if (site->state != TRACECORE_FEEDBACK_MONOMORPHIC || type != id_of(site->facts[0].right))
		return false;
	if (type == vm.type_ids[INT])
		node->eval = eval_ints[node->op];
	else if (type == vm.type_ids[FLOAT])
		node->eval = eval_floats[node->op];
	return node->eval != eval_operator;
}

static bool specialise(struct node *node, const struct tracecore_feedback_site_info *site)
{
	if (!site || !site->nr_facts || site->state == TRACECORE_FEEDBACK_MEGAMORPHIC)
		return false;
	/* A definition makes a new class each time, so there is nothing to reuse. */
	if (node->kind == TRACECORE_FEEDBACK_DEFINE)
		return false;
	if (node->kind == TRACECORE_FEEDBACK_OPERANDS)
		return specialise_operator(node, site);

	/* The most frequent fact comes first, and so does its guard. */
	node->guards = allocate(node->line, site->nr_facts * sizeof(*node->guards));
	node->nr_guards = site->nr_facts;
	for (size_t i = 0; i < site->nr_facts; i++)
		node->guards[i].id = id_of(site->facts[i].shape);
	return true;
}

void specialise_program(const char *unit, const char *path)
{
	struct tracecore_feedback_profile *profile;
	bool known = false;
	const char *why;

	if (tracecore_feedback_load(path, &profile, &why)) {
		warnx("%s: %s; running without it", path, why);
		return;
	}
	for (const struct function *f = vm.functions; f; f = f->next) {
		const struct tracecore_feedback_function_info *info;
		int err = tracecore_feedback_lookup(profile, unit, f->name, f->code, f->code_size,
						    &info);

		known |= err != -ENOENT;
		if (err == -ESTALE)
			warnx("%s:%u: %s has changed, so its profile is stale and is not applied",
			      vm.path, f->line, f->name);
		if (err)
			continue;
		for (struct node *node = f->nodes; node; node = node->next)
			if (node->kind)
				vm.nr_specialised += specialise(
					node, tracecore_feedback_lookup_site(info, node->offset,
									     node->kind));
	}
	if (!known)
		warnx("%s: not a profile of %s; running without it", path, unit);
	tracecore_feedback_unload(profile);
}

/*
 * For the generic path of a site that has guards. If the profile predicted @id, returns its guard
 * for the caller to fill in. Guards compare addresses, because two classes may share a text.
 */
struct guard *bind_guard(struct node *node, uint32_t id, const void *key)
{
	for (size_t i = 0; i < node->nr_guards; i++) {
		if (node->guards[i].id == id && !node->guards[i].key) {
			node->guards[i].key = key;
			return &node->guards[i];
		}
	}
	vm.nr_misses++;
	return NULL;
}
