// SPDX-License-Identifier: MIT
#include "import/pt/listing.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "import/namer.h"
#include "import/pt/stubs.h"
#include "symbols/binary.h"

struct file {
	struct tc_binary *binary; /* NULL if it is bare code */
	struct tc_pt_stubs stubs;
	ZydisDecoder decoder;
	int fd;
};

/* Times are estimates, so before an address's first mapping, that one applies. */
static void find_mapping(const struct tc_pt_capture *capture, uint32_t pid, uint64_t ns,
			 uint64_t address, struct tc_pt_disassembly *instruction)
{
	for (size_t i = 0; i < capture->mappings.count; i++) {
		const struct tc_trace_mapping *mapping = &capture->mappings.items[i];

		if ((mapping->pid != pid && mapping->pid != TC_PID_KERNEL) ||
		    address - mapping->start >= mapping->size)
			continue;
		if (instruction->mapping && mapping->ns > ns) {
			instruction->to_ns = mapping->ns - 1;
			return;
		}
		instruction->from_ns = instruction->mapping ? mapping->ns : 0;
		instruction->mapping = mapping;
	}
}

const char *tc_pt_listing_recorded_path(const struct tc_pt_capture *capture, uint32_t pid,
					uint64_t ns, uint64_t address)
{
	struct tc_pt_disassembly found = { 0 };

	find_mapping(capture, pid, ns, address, &found);
	if (!found.mapping)
		return NULL;
	return capture->recorded_paths.items[found.mapping - capture->mappings.items];
}

static void close_file(void *value)
{
	struct file *file = value;

	tc_pt_stubs_release(&file->stubs);
	tc_binary_close(file->binary);
	if (file->fd >= 0)
		close(file->fd);
	free(file);
}

static int load_file(struct file *file, const char *sysroot, const char *path,
		     struct tc_error *error)
{
	const bool rooted = sysroot && !strncmp(path, sysroot, strlen(sysroot));
	uint8_t ident[EI_NIDENT];
	int ret;

	file->fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (file->fd < 0)
		return tc_fail_errno(error, "cannot open %s", path);
	ret = tc_binary_open(&file->binary, file->fd, rooted ? sysroot : NULL,
			     rooted ? path + strlen(sysroot) : path, error);
	if (!ret && pread(file->fd, ident, sizeof(ident), 0) == sizeof(ident) &&
	    ident[EI_CLASS] == ELFCLASS32)
		ZydisDecoderInit(&file->decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
				 ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&file->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ret && tc_pt_stubs_read(&file->stubs, file->fd))
		return tc_fail_memory(error);
	return ret == -ENOEXEC ? 0 : ret;
}

static int get_file(struct tc_pt_listing *listing, const struct tc_trace_mapping *mapping,
		    struct file **result, struct tc_error *error)
{
	const uint64_t key = tc_mapping_key(mapping);
	struct file *file = tc_map_get(&listing->files, key);
	int ret;

	*result = file;
	if (file)
		return 0;
	file = calloc(1, sizeof(*file));
	if (!file)
		return tc_fail_memory(error);
	ret = load_file(file, listing->sysroot, mapping->path, error);
	if (!ret && tc_map_put(&listing->files, key, file))
		ret = tc_fail_memory(error);
	if (ret)
		close_file(file);
	else
		*result = file;
	return ret;
}

static void name_target(const struct file *file, const ZydisDecodedInstruction *decoded,
			const ZydisDecodedOperand *operand, struct tc_pt_disassembly *instruction)
{
	const uint64_t next = instruction->place.offset + decoded->length;
	uint64_t offset, address;

	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP)
		instruction->target =
			tc_pt_stubs_name_slot(&file->stubs, instruction->place.offset,
					      decoded->length + operand->mem.disp.value);
	if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE || !operand->imm.is_relative)
		return;
	offset = next + operand->imm.value.s;
	if (offset - instruction->mapping->offset >= instruction->mapping->size)
		return;
	address = tc_binary_code_address(file->binary, offset);
	instruction->target = address ? tc_binary_function_name(file->binary, address) : NULL;
	if (instruction->target)
		instruction->target_within = tc_binary_function_offset(file->binary, address);
	else
		instruction->target = tc_pt_stubs_name(&file->stubs, offset,
						       &instruction->target_within);
}

static void name_place(const struct file *file, struct tc_trace_place *place)
{
	tc_namer_name_place(file->binary, place);
	if (!place->function)
		place->function = tc_pt_stubs_name(&file->stubs, place->offset, &place->within);
}

static bool disassemble(const struct file *file, uint64_t address,
			struct tc_pt_disassembly *instruction)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
	const ssize_t size = pread(file->fd, code, sizeof(code), (off_t)instruction->place.offset);
	ZydisDecodedInstruction decoded;
	ZydisFormatter formatter;

	if (size <= 0 ||
	    ZYAN_FAILED(ZydisDecoderDecodeFull(&file->decoder, code, size, &decoded, operands)))
		return false;
	instruction->size = decoded.length;
	if (file->binary && decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
	    decoded.operand_count_visible)
		name_target(file, &decoded, &operands[0], instruction);
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL,
				  ZYAN_TRUE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
				  ZYDIS_PADDING_DISABLED);
	return ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
		&formatter, &decoded, operands, decoded.operand_count_visible, instruction->text,
		sizeof(instruction->text), address, NULL));
}

int tc_pt_listing_read(struct tc_pt_listing *listing, uint32_t pid, uint64_t ns, uint64_t address,
		       struct tc_pt_disassembly *instruction, struct tc_error *error)
{
	const struct tc_trace_mapping *mapping;
	struct file *file;
	int ret;

	*instruction = (struct tc_pt_disassembly){ .to_ns = UINT64_MAX };
	find_mapping(listing->capture, pid, ns, address, instruction);
	mapping = instruction->mapping;
	if (!mapping)
		return tc_fail(error, -EILSEQ, "process %" PRIu32 " has no file at 0x%" PRIx64, pid,
			       address);
	ret = get_file(listing, mapping, &file, error);
	if (ret)
		return ret;
	instruction->place.offset = address - mapping->start + mapping->offset;
	if (!disassemble(file, address, instruction))
		return tc_fail(error, -EILSEQ, "%s has no instruction at offset 0x%" PRIx64,
			       mapping->path, instruction->place.offset);
	if (file->binary)
		name_place(file, &instruction->place);
	return 0;
}

void tc_pt_listing_release(struct tc_pt_listing *listing)
{
	tc_map_clear(&listing->files, close_file);
}
