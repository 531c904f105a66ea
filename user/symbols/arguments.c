// SPDX-License-Identifier: MIT
#include "symbols/arguments.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ARGUMENT_REGISTERS 6

static const struct btf_type *resolve(const struct btf *btf, __u32 id)
{
	const int resolved = btf__resolve_type(btf, id);

	return btf__type_by_id(btf, resolved < 0 ? 0 : resolved);
}

static bool has_unaligned_member(const struct btf *btf, const struct btf_type *type)
{
	for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		const int alignment = btf__align_of(btf, btf_members(type)[i].type);

		if (alignment > 0 && !btf_member_bitfield_size(type, i) &&
		    btf_member_bit_offset(type, i) % (8 * alignment))
			return true;
	}
	return false;
}

/* The System V ABI's class MEMORY: never passed or returned in registers. */
static bool is_in_memory(const struct btf *btf, __u32 id)
{
	return btf__resolve_size(btf, id) > 16 || has_unaligned_member(btf, resolve(btf, id));
}

static int count_stack_words(const struct btf *btf, const struct btf_type *prototype)
{
	/* A result in memory takes a register for its address. */
	int registers = ARGUMENT_REGISTERS - is_in_memory(btf, prototype->type);
	const struct btf_param *parameters = btf_params(prototype);
	int stack = 0;

	for (int i = 0; i < btf_vlen(prototype); i++) {
		const __u32 id = parameters[i].type;
		const __s64 size = btf__resolve_size(btf, id);
		const int words = (int)((size + 7) / 8);

		if (!id)
			return TC_ARGUMENTS_VARIADIC;
		if (size < 0 || btf_is_float(resolve(btf, id)))
			return TC_ARGUMENTS_UNKNOWN;
		if (words <= registers && !is_in_memory(btf, id)) {
			registers -= words;
			continue;
		}
		if (size == 16 && btf_is_int(resolve(btf, id)))
			stack += stack % 2;
		stack += words;
	}
	return stack;
}

static void add_prototype(struct tc_arguments *function, int stack_words)
{
	if (!function->nr_prototypes++ || stack_words == TC_ARGUMENTS_VARIADIC)
		function->stack_words = stack_words;
	else if (function->stack_words != stack_words &&
		 function->stack_words != TC_ARGUMENTS_VARIADIC)
		function->stack_words = TC_ARGUMENTS_UNKNOWN;
}

static int compare_name(const void *name, const void *function)
{
	return strcmp(name, ((const struct tc_arguments *)function)->name);
}

/* One pass over the types: libbpf's search by name would take one for each function. */
static void scan(const struct btf *btf, __u32 first_id, struct tc_arguments *functions,
		 size_t count)
{
	const __u32 end = btf__type_cnt(btf);

	for (__u32 id = first_id; id < end; id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		struct tc_arguments *function;

		if (!btf_is_func(type))
			continue;
		function = bsearch(btf__name_by_offset(btf, type->name_off), functions, count,
				   sizeof(*functions), compare_name);
		if (function)
			add_prototype(function,
				      count_stack_words(btf, btf__type_by_id(btf, type->type)));
	}
}

static struct btf *load(const char *directory, const char *name, struct btf *base)
{
	const libbpf_print_fn_t print = libbpf_set_print(NULL);
	char path[PATH_MAX];
	struct btf *btf;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	btf = btf__parse_raw_split(path, base);
	libbpf_set_print(print);
	return btf;
}

int tc_arguments_compare(const void *a, const void *b)
{
	const struct tc_arguments *x = a, *y = b;

	return strcmp(x->module, y->module) ?: strcmp(x->name, y->name);
}

bool tc_arguments_count(const char *directory, struct tc_arguments *functions, size_t count)
{
	struct btf *kernel = load(directory, "vmlinux", NULL);

	for (size_t i = 0; i < count; i++) {
		functions[i].stack_words = TC_ARGUMENTS_UNKNOWN;
		functions[i].nr_prototypes = 0;
	}
	if (!kernel)
		return false;

	for (size_t first = 0, end = 0; first < count; first = end) {
		const char *module = functions[first].module;
		struct btf *split = *module ? load(directory, module, kernel) : NULL;

		while (end < count && !strcmp(functions[end].module, module))
			end++;
		if (split)
			scan(split, btf__type_cnt(kernel), functions + first, end - first);
		else if (!*module)
			scan(kernel, 1, functions + first, end - first);
		btf__free(split);
	}
	btf__free(kernel);
	return true;
}
