// SPDX-License-Identifier: MIT
#include "import/pt/functions.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/map.h"
#include "import/namer.h"
#include "symbols/binary.h"
#include "trace/format.h"

#define CACHE_BITS 14

struct file {
	struct tc_binary *binary; /* or NULL */
	bool is_kernel;
};

struct answer {
	uint64_t address;
	uint64_t from_ns, until_ns; /* while the same mapping holds it */
	uint32_t pid;
	struct tc_pt_function function;
};

struct name {
	struct tc_trace_name stored;
	enum tc_pt_role role;
	char text[];
};

struct tc_pt_functions {
	const struct tc_pt_capture *capture;
	const char *sysroot;
	struct tc_map files; /* by tc_mapping_key() */
	struct tc_map names; /* by the hash of layer and text */
	struct answer cache[1 << CACHE_BITS];
};

static enum tc_pt_role role_of(const char *name)
{
	static const struct {
		const char *glob;
		enum tc_pt_role role;
	} roles[] = {
		{ "__x86_indirect_*", TC_PT_ROLE_THUNK },
		{ "__x86_return_thunk", TC_PT_ROLE_THUNK },
		{ "__llvm_retpoline_*", TC_PT_ROLE_THUNK },
		{ "*setjmp", TC_PT_ROLE_SETJMP },
		{ "*longjmp", TC_PT_ROLE_LEAP },
		{ "*longjmp_chk", TC_PT_ROLE_LEAP },
		{ "_Unwind_Raise*", TC_PT_ROLE_LEAP },
		{ "_Unwind_Resume", TC_PT_ROLE_ONWARD },
		{ "_Unwind_Resume_or_Rethrow", TC_PT_ROLE_LEAP },
		{ "_Unwind_Forced*", TC_PT_ROLE_LEAP },
		{ "execve", TC_PT_ROLE_LEAP },
		{ "*swapcontext", TC_PT_ROLE_SWITCH },
	};

	for (size_t i = 0; i < TC_ARRAY_SIZE(roles); i++)
		if (!fnmatch(roles[i].glob, name, 0))
			return roles[i].role;
	return TC_PT_ROLE_PLAIN;
}

static struct name *intern(struct tc_pt_functions *functions, enum tc_layer layer, const char *text)
{
	const size_t size = strlen(text) + 1;
	const uint64_t key = XXH3_64bits_withSeed(text, size, layer);
	const uint32_t id = (uint32_t)functions->names.count;
	struct name *name = tc_map_get(&functions->names, key);

	if (name)
		return name;
	name = malloc(sizeof(*name) + size);
	if (!name || tc_map_put(&functions->names, key, name)) {
		free(name);
		return NULL;
	}
	name->stored = (struct tc_trace_name){ .id = id, .layer = layer, .name = name->text };
	name->role = role_of(text);
	memcpy(name->text, text, size);
	return name;
}

static enum tc_layer layer_of(bool is_kernel)
{
	return is_kernel ? TC_LAYER_KERNEL : TC_LAYER_USER;
}

struct tc_pt_functions *tc_pt_functions_open(const struct tc_pt_capture *capture,
					     const char *sysroot)
{
	struct tc_pt_functions *functions = calloc(1, sizeof(*functions));

	if (!functions || !intern(functions, TC_LAYER_SYSCALL, "syscall") ||
	    !intern(functions, TC_LAYER_IRQ, "interrupt")) {
		tc_pt_functions_close(functions);
		return NULL;
	}
	functions->capture = capture;
	functions->sysroot = sysroot;
	return functions;
}

/* Also narrows the times for which @answer holds. */
static const struct tc_trace_mapping *find_mapping(const struct tc_pt_functions *functions,
						   uint64_t ns, struct answer *answer)
{
	const struct tc_pt_capture *capture = functions->capture;
	const tc_id_list *own = tc_pt_mappings_of(capture, answer->pid);
	const struct tc_trace_mapping *found = NULL;

	for (size_t i = 0; i < own->count; i++) {
		const struct tc_trace_mapping *mapping = &capture->mappings.items[own->items[i]];

		if (answer->address - mapping->start >= mapping->size)
			continue;
		/* The first holds from the start, since @ns may be that of an earlier packet. */
		if (found && mapping->ns > ns) {
			answer->until_ns = mapping->ns;
			break;
		}
		answer->from_ns = found ? mapping->ns : 0;
		found = mapping;
	}
	return found;
}

static struct file *get_file(struct tc_pt_functions *functions,
			     const struct tc_trace_mapping *mapping)
{
	const uint64_t key = tc_mapping_key(mapping);
	struct file *file = tc_map_get(&functions->files, key);

	if (file)
		return file;
	file = malloc(sizeof(*file));
	if (!file || tc_map_put(&functions->files, key, file)) {
		free(file);
		return NULL;
	}
	file->binary = tc_namer_open_mapped(mapping, functions->sysroot);
	file->is_kernel = tc_address_is_kernel(mapping->start);
	return file;
}

static int name_by_place(struct tc_pt_functions *functions, const char *path, uint64_t offset,
			 struct answer *answer)
{
	char text[NAME_MAX + 32];
	const struct name *name;

	snprintf(text, sizeof(text), TC_UNNAMED_FORMAT, basename(path), offset);
	name = intern(functions, layer_of(tc_address_is_kernel(answer->address)), text);
	if (!name)
		return -ENOMEM;
	answer->function.id = name->stored.id;
	return 0;
}

static int name_by_symbol(struct tc_pt_functions *functions, const struct file *file,
			  uint64_t start, const char *symbol, struct tc_pt_function *function)
{
	struct name *name = intern(functions, layer_of(file->is_kernel), symbol);

	if (!name)
		return -ENOMEM;
	function->id = name->stored.id;
	function->role = tc_binary_is_fragment(file->binary, start) ? TC_PT_ROLE_FRAGMENT :
								      name->role;
	if (!name->stored.file)
		name->stored.file = tc_binary_function_line(file->binary, start,
							    &name->stored.line);
	return 0;
}

static int resolve(struct tc_pt_functions *functions, uint64_t ns, struct answer *answer)
{
	const struct tc_trace_mapping *mapping = find_mapping(functions, ns, answer);
	struct tc_pt_function *function = &answer->function;
	struct tc_binary_extent extent;
	uint64_t offset, address;
	const struct file *file;
	const char *symbol;

	*function = (struct tc_pt_function){ answer->address, 1, .role = TC_PT_ROLE_UNBOUNDED };
	if (!mapping)
		return name_by_place(functions, "[unknown]", answer->address, answer);
	file = get_file(functions, mapping);
	if (!file)
		return -ENOMEM;
	offset = answer->address - mapping->start + mapping->offset;
	address = file->binary ? tc_binary_code_address(file->binary, offset) : 0;
	if (!address || !tc_binary_extent(file->binary, address, &extent))
		return name_by_place(functions, mapping->path, address ?: offset, answer);

	function->start = answer->address - (address - extent.start);
	function->size = extent.size;
	function->role = extent.is_plt ? TC_PT_ROLE_STUB : TC_PT_ROLE_PLAIN;
	if (extent.is_plt)
		return 0;
	symbol = tc_binary_function_name(file->binary, extent.start);
	return symbol ? name_by_symbol(functions, file, extent.start, symbol, function) :
			name_by_place(functions, mapping->path, extent.start, answer);
}

int tc_pt_functions_find(struct tc_pt_functions *functions, uint32_t pid, uint64_t ns,
			 uint64_t address, struct tc_pt_function *result)
{
	const uint32_t owner = tc_address_is_kernel(address) ? TC_PID_KERNEL : pid;
	struct answer *answer =
		&functions->cache[(address + owner) * 0x9e3779b97f4a7c15ull >> (64 - CACHE_BITS)];
	int ret = 0;

	if (answer->address != address || answer->pid != owner || ns < answer->from_ns ||
	    ns >= answer->until_ns) {
		*answer =
			(struct answer){ .address = address, .pid = owner, .until_ns = UINT64_MAX };
		ret = resolve(functions, ns, answer);
	}
	*result = answer->function;
	return ret;
}

static int add_uncalled(struct tc_pt_functions *functions, const struct file *file)
{
	const size_t count = file && file->binary ? tc_binary_nr_functions(file->binary) : 0;

	for (size_t i = 0; i < count && functions->names.count < TC_NAMES_MAX; i++) {
		const char *symbol = tc_binary_function_name(
			file->binary, tc_binary_function_address(file->binary, i));

		if (symbol && !intern(functions, layer_of(file->is_kernel), symbol))
			return -ENOMEM;
	}
	return 0;
}

int tc_pt_functions_write(struct tc_pt_functions *functions, struct tc_trace_writer *writer,
			  struct tc_error *error)
{
	struct tc_trace_name *names;
	int ret;

	for (size_t i = 0; i < functions->files.capacity; i++)
		if (add_uncalled(functions, functions->files.entries[i].value))
			return tc_fail_memory(error);
	names = calloc(functions->names.count, sizeof(*names));
	if (!names)
		return tc_fail_memory(error);
	for (size_t i = 0; i < functions->names.capacity; i++) {
		const struct name *name = functions->names.entries[i].value;

		if (name)
			names[name->stored.id] = name->stored;
	}
	ret = tc_trace_write_names(writer, TC_IMPORT_IMAGE, names,
				   MIN(functions->names.count, TC_NAMES_MAX), error);
	free(names);
	return ret;
}

static void free_file(void *value)
{
	struct file *file = value;

	tc_binary_close(file->binary);
	free(file);
}

void tc_pt_functions_close(struct tc_pt_functions *functions)
{
	if (!functions)
		return;
	tc_map_clear(&functions->files, free_file);
	tc_map_clear(&functions->names, free);
	free(functions);
}
