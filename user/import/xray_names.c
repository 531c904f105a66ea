// SPDX-License-Identifier: MIT
/* XRay numbers functions from 1, in the order of their sleds in the program's map. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "import/xray.h"
#include "symbols/demangle.h"
#include "symbols/elf.h"

/* From this version on, a sled's addresses are relative to the fields that hold them. */
#define SLED_RELATIVE 2

struct sled {
	uint64_t address, function;
	uint8_t kind, always, version;
	uint8_t padding[13];
};

static uint64_t function_of(const struct tc_elf_section *map, size_t offset)
{
	struct sled sled;

	memcpy(&sled, (const uint8_t *)map->data + offset, sizeof(sled));
	if (sled.version < SLED_RELATIVE)
		return sled.function;
	return map->address + offset + offsetof(struct sled, function) + sled.function;
}

static int write_names(struct tc_import *import, const struct tc_elf *elf,
		       const struct tc_elf_section *map, struct tc_error *error)
{
	TC_ARRAY(struct tc_trace_name) names = { 0 };
	uint64_t previous = 0;
	int id = 0, ret = 0;

	for (size_t at = 0; at + sizeof(struct sled) <= map->size && !ret;
	     at += sizeof(struct sled)) {
		uint64_t function = function_of(map, at);
		const char *symbol = tc_elf_function(elf, function);
		struct tc_trace_name name = { .layer = TC_LAYER_USER };

		if (function == previous)
			continue;
		previous = function;
		name.id = ++id;
		if (!symbol)
			continue;
		name.name = tc_demangle(symbol);
		if (!name.name || tc_array_push(&names, name)) {
			free((char *)name.name);
			ret = tc_fail_memory(error);
		}
	}
	if (names.count < (size_t)id)
		tc_import_problem(import,
				  "%zu functions have no symbol; give --binary an unstripped build",
				  id - names.count);
	if (!ret)
		ret = tc_trace_write_names(import->writer, TC_IMPORT_IMAGE, names.items,
					   names.count, error);
	for (size_t i = 0; i < names.count; i++)
		free((char *)names.items[i].name);
	free(names.items);
	return ret ?: id;
}

int tc_xray_write_names(struct tc_import *import, struct tc_error *error)
{
	const char *path = import->options->binary;
	struct tc_elf_section map;
	struct tc_elf *elf;
	int ret = tc_elf_open(&elf, path, error);

	if (ret)
		return ret;
	if (tc_elf_section(elf, "xray_instr_map", &map))
		ret = write_names(import, elf, &map, error);
	else
		ret = tc_fail(
			error, -ENOEXEC,
			"%s has no XRay map; give --binary the -fxray-instrument build that wrote the log",
			path);
	tc_elf_close(elf);
	return ret;
}
