// SPDX-License-Identifier: MIT
#include "symbols/binary.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/map.h"
#include "base/order.h"
#include "symbols/debugfile.h"
#include "symbols/demangle.h"
#include "symbols/lines.h"
#include "symbols/unnamed.h"

struct function {
	uint64_t address, size; /* as linked */
	const char *symbol;
	char *name;		  /* made on first use */
	struct function *sibling; /* the next in its family */
	uint32_t section;
	uint8_t rank; /* among aliases, the lowest names the function */
};

struct tc_binary {
	struct tc_elf_file program, debug;
	uint64_t base;			     /* the address that the ELF header was linked at */
	TC_ARRAY(struct function) functions; /* in rising address */
	struct tc_map families;		     /* from the hash of a stem to the functions with it */
	struct tc_lines *lines;
	bool lines_tried;
};

/* Of __write, write and write.localalias, the source's callers say write. */
static uint8_t rank_of(const GElf_Sym *symbol, const char *name)
{
	return (GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 2 | (name[0] == '_') << 1 |
	       (GELF_ST_BIND(symbol->st_info) == STB_WEAK);
}

static int compare_functions(const void *a, const void *b)
{
	const struct function *left = a, *right = b;

	if (left->address != right->address)
		return left->address < right->address ? -1 : 1;
	/* The shorter is mostly the better known: strtol and not strtoimax, free and not cfree. */
	return left->rank - right->rank					     ?:
		       TC_ORDER(strlen(left->symbol), strlen(right->symbol)) ?:
		       strcmp(left->symbol, right->symbol);
}

static int add_functions(struct tc_binary *binary, Elf *elf, Elf_Scn *table)
{
	Elf_Data *data = elf_getdata(table, NULL);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!data || !gelf_getshdr(table, &header))
		return 0;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		struct function function = { .address = symbol.st_value,
					     .size = symbol.st_size ?: 1,
					     .section = symbol.st_shndx };

		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
			continue;
		function.symbol = elf_strptr(elf, header.sh_link, symbol.st_name);
		if (!function.symbol || !function.symbol[0])
			continue;
		function.rank = rank_of(&symbol, function.symbol);
		if (tc_array_push(&binary->functions, function))
			return -ENOMEM;
	}
	return 0;
}

static uint64_t family_of(const struct function *function)
{
	return XXH3_64bits(function->symbol, tc_symbol_stem(function->symbol));
}

static int index_functions(struct tc_binary *binary)
{
	struct function *functions = binary->functions.items;
	size_t kept = 0;

	if (!binary->functions.count)
		return 0;
	qsort(functions, binary->functions.count, sizeof(*functions), compare_functions);
	for (size_t i = 0; i < binary->functions.count; i++) {
		uint64_t family = family_of(&functions[i]);

		if (kept && functions[i].address == functions[kept - 1].address)
			continue;
		functions[kept] = functions[i];
		functions[kept].sibling = tc_map_get(&binary->families, family);
		if (tc_map_put(&binary->families, family, &functions[kept++]))
			return -ENOMEM;
	}
	binary->functions.count = kept;
	return 0;
}

static int load(struct tc_binary *binary, const char *root, const char *path)
{
	const struct tc_elf_file *file = &binary->program;
	Elf_Scn *table = tc_elf_file_section(file, ".symtab");

	binary->base = tc_elf_base(file->elf);
	/* Now, because @root may be gone by the time that lines are wanted. */
	if (!table || !tc_elf_file_section(file, ".debug_info"))
		tc_debugfile_find(&binary->debug, file, root, path);
	if (tc_elf_file_section(&binary->debug, ".symtab"))
		file = &binary->debug;
	table = tc_elf_file_section(file, ".symtab") ?: tc_elf_file_section(file, ".dynsym");
	return add_functions(binary, file->elf, table) ?: index_functions(binary);
}

int tc_binary_open(struct tc_binary **result, int fd, const char *root, const char *path,
		   struct tc_error *error)
{
	struct tc_binary *binary = calloc(1, sizeof(*binary));
	int ret = 0;

	if (!binary)
		return tc_fail_memory(error);
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		ret = tc_fail_errno(error, "cannot open %s", path);
	else if (!tc_elf_file_open(&binary->program, fd))
		ret = tc_fail(error, -ENOEXEC, "%s is not an ELF program or library", path);
	else if (load(binary, root ?: "", path))
		ret = tc_fail_memory(error);
	if (ret) {
		tc_binary_close(binary);
		return ret;
	}
	*result = binary;
	return 0;
}

void tc_binary_close(struct tc_binary *binary)
{
	if (!binary)
		return;
	for (size_t i = 0; i < binary->functions.count; i++)
		free(binary->functions.items[i].name);
	free(binary->functions.items);
	tc_map_clear(&binary->families, NULL);
	tc_lines_close(binary->lines);
	tc_elf_file_close(&binary->debug);
	tc_elf_file_close(&binary->program);
	free(binary);
}

const char *tc_binary_build_id(const struct tc_binary *binary)
{
	return binary->program.build_id.hex;
}

/* The function that holds @address, which is an offset. */
/* How many functions begin at or before @address, which is as linked. */
static size_t count_up_to(const struct tc_binary *binary, uint64_t address)
{
	const struct function *functions = binary->functions.items;
	size_t low = 0, high = binary->functions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (functions[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct function *find_function(struct tc_binary *binary, uint64_t address)
{
	const size_t count = count_up_to(binary, binary->base + address);
	struct function *last = count ? &binary->functions.items[count - 1] : NULL;

	return last && binary->base + address - last->address < last->size ? last : NULL;
}

const char *tc_binary_function_name(struct tc_binary *binary, uint64_t address)
{
	struct function *function = find_function(binary, address);

	if (!function)
		return NULL;
	if (!function->name)
		function->name = tc_demangle(function->symbol);
	return function->name ?: function->symbol;
}

/* Returns NULL if the file has no code, like one that holds only debug information. */
static const uint8_t *code_of(const struct tc_binary *binary, const struct function *function)
{
	Elf_Scn *section = elf_getscn(binary->program.elf, function->section);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Shdr header;
	uint64_t offset;

	if (!data || !data->d_buf || !gelf_getshdr(section, &header))
		return NULL;
	offset = function->address - header.sh_addr;
	if (offset > data->d_size || function->size > data->d_size - offset)
		return NULL;
	return (const uint8_t *)data->d_buf + offset;
}

/* Looks for a call or jump at every byte: a chance match would have to hit @target exactly. */
static bool may_branch_to(const struct tc_binary *binary, const struct function *from,
			  uint64_t target)
{
	const uint8_t *code = code_of(binary, from);

	for (uint64_t at = 1; code && at < from->size; at++) {
		uint64_t distance = target - (from->address + at);
		uint8_t opcode = code[at - 1];
		int32_t near;

		if ((opcode == 0xeb || opcode >> 4 == 7) &&
		    distance == (uint64_t)(int8_t)code[at] + 1)
			return true;
		if (at + sizeof(near) > from->size)
			continue;
		memcpy(&near, code + at, sizeof(near));
		if ((opcode == 0xe8 || opcode == 0xe9 || opcode >> 4 == 8) &&
		    distance == near + sizeof(near))
			return true;
	}
	return !code;
}

/*
 * gcc splits foo into a head and foo.part.0, so that callers can inline the head. If foo itself
 * calls the part, tracing both would count the call twice. If only inlined heads do, the part
 * is all that can be seen of those calls.
 */
bool tc_binary_is_fragment(struct tc_binary *binary, uint64_t address)
{
	const struct function *function = find_function(binary, address), *head;

	if (!function)
		return false;
	if (tc_symbol_has_suffix(function->symbol, "cold") ||
	    tc_symbol_has_suffix(function->symbol, "__part"))
		return true;
	if (!tc_symbol_has_suffix(function->symbol, "part"))
		return false;
	for (head = tc_map_get(&binary->families, family_of(function)); head; head = head->sibling)
		if (!tc_symbol_has_suffix(head->symbol, "part") &&
		    may_branch_to(binary, head, function->address))
			return true;
	return false;
}

static struct tc_lines *get_lines(struct tc_binary *binary)
{
	if (!binary->lines_tried && binary->debug.elf)
		binary->lines = tc_lines_open(binary->debug.elf);
	if (!binary->lines_tried && !binary->lines)
		binary->lines = tc_lines_open(binary->program.elf);
	binary->lines_tried = true;
	return binary->lines;
}

const char *tc_binary_function_line(struct tc_binary *binary, uint64_t address, uint32_t *line)
{
	const struct function *function = find_function(binary, address);

	*line = 0;
	if (!get_lines(binary))
		return NULL;
	return tc_lines_find(binary->lines, function ? function->address : binary->base + address,
			     line);
}

const char *tc_binary_find_inlined(struct tc_binary *binary, const char *glob)
{
	return get_lines(binary) ? tc_lines_find_inlined(binary->lines, glob) : NULL;
}

uint64_t tc_binary_code_address(const struct tc_binary *binary, uint64_t offset)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(binary->program.elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X &&
		    offset - header.p_offset < header.p_filesz)
			return offset - header.p_offset + header.p_vaddr - binary->base;
	return 0;
}

uint64_t tc_binary_function_offset(struct tc_binary *binary, uint64_t address)
{
	const struct function *function = find_function(binary, address);

	return function ? binary->base + address - function->address : 0;
}

const char *tc_binary_instruction_line(struct tc_binary *binary, uint64_t address, uint32_t *line)
{
	*line = 0;
	if (!get_lines(binary))
		return NULL;
	return tc_lines_find_instruction(binary->lines, binary->base + address, line);
}

size_t tc_binary_nr_functions(const struct tc_binary *binary)
{
	return binary->functions.count;
}

uint64_t tc_binary_function_address(const struct tc_binary *binary, size_t index)
{
	return binary->functions.items[index].address - binary->base;
}

/*
 * Code without unwind information, such as crtbegin.o's, falls into the extent of what precedes it.
 * The symbols around @address bound it better. One that states no size reaches to the next.
 */
static void narrow_by_symbols(const struct tc_binary *binary, uint64_t address,
			      struct tc_binary_extent *extent)
{
	const struct function *functions = binary->functions.items;
	const size_t count = count_up_to(binary, address);
	uint64_t end = extent->start + extent->size;

	if (count) {
		const struct function *last = &functions[count - 1];

		extent->start = MAX(extent->start,
				    last->address + (last->size > 1 ? last->size : 0));
	}
	if (count < binary->functions.count)
		end = MIN(end, functions[count].address);
	extent->size = end - extent->start;
}

bool tc_binary_extent(struct tc_binary *binary, uint64_t address, struct tc_binary_extent *extent)
{
	const struct function *function = find_function(binary, address);

	if (function)
		*extent = (struct tc_binary_extent){ function->address, function->size, false };
	else if (!tc_unnamed_extent(&binary->program, binary->base + address, extent))
		return false;
	else if (!extent->is_plt)
		narrow_by_symbols(binary, binary->base + address, extent);
	extent->start -= binary->base;
	return true;
}
