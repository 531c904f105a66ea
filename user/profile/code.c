// SPDX-License-Identifier: MIT
#include <Zydis/Zydis.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "profile/code_internal.h"

#define PAGE_MASK (~UINT64_C(4095))
#define LOCK_PREFIX 0xf0
#define MAX_SPAN (UINT64_C(4) << 30)

/* A byte's mark is 0 until its piece is disassembled. */
#define MARK_KNOWN 0x80u
#define MARK_KIND_SHIFT 4
#define MARK_SIZE_MASK 0x0fu

size_t tc_code_rank(const void *items, size_t count, size_t size, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size) <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static int read_segments(struct tc_code *code)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(code->program.elf, i, &header); i++) {
		struct tc_code_segment segment = { header.p_offset, header.p_filesz,
						   header.p_vaddr };

		if (header.p_type == PT_LOAD && header.p_flags & PF_X &&
		    tc_array_push(&code->segments, segment))
			return -ENOMEM;
	}
	return 0;
}

static int add_piece(struct tc_code *code, Elf_Scn *section, const GElf_Shdr *header,
		     uint64_t start, const char *symbol)
{
	uint64_t end = header->sh_addr + header->sh_size;

	if (start < header->sh_addr || start >= end)
		return 0;
	return tc_array_push(&code->pieces, (struct tc_code_piece){ start, end, symbol, section });
}

/* A debug file may number its sections differently, so symbols find theirs by address. */
static int add_symbols(struct tc_code *code, Elf *elf, Elf_Scn *table, Elf_Scn *section,
		       const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(table, NULL);
	GElf_Shdr table_header;
	GElf_Sym symbol;

	if (!data || !gelf_getshdr(table, &table_header))
		return 0;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, table_header.sh_link, symbol.st_name);

		if (!name || symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
		    GELF_ST_TYPE(symbol.st_info) == STT_TLS)
			continue;
		if (!strcmp(name, "__llvm_fs_discriminator__"))
			code->flow_sensitive = true;
		if (add_piece(code, section, header, symbol.st_value, name[0] ? name : NULL))
			return -ENOMEM;
	}
	return 0;
}

static int compare_pieces(const void *left, const void *right)
{
	const struct tc_code_piece *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return strcmp(a->symbol ?: "", b->symbol ?: "");
}

static int read_pieces(struct tc_code *code)
{
	const struct tc_elf_file *named = tc_elf_file_section(&code->debug, ".symtab") ?
						  &code->debug :
						  &code->program;
	Elf_Scn *table = tc_elf_file_section(named, ".symtab"), *section = NULL;
	Elf_Scn *plt = tc_elf_file_section(&code->program, ".plt");
	GElf_Shdr header;

	while ((section = elf_nextscn(code->program.elf, section))) {
		if (section == plt || !gelf_getshdr(section, &header) ||
		    header.sh_type != SHT_PROGBITS || !(header.sh_flags & SHF_EXECINSTR))
			continue;
		if (table ? add_symbols(code, named->elf, table, section, &header) :
			    add_piece(code, section, &header, header.sh_addr, NULL))
			return -ENOMEM;
	}
	if (!code->pieces.count)
		return 0;
	qsort(code->pieces.items, code->pieces.count, sizeof(*code->pieces.items), compare_pieces);
	for (size_t i = 1; i < code->pieces.count; i++)
		if (code->pieces.items[i - 1].end > code->pieces.items[i].start)
			code->pieces.items[i - 1].end = code->pieces.items[i].start;
	code->low = code->pieces.items[0].start;
	code->size = code->pieces.items[code->pieces.count - 1].end - code->low;
	return 0;
}

static int load(struct tc_code *code, const char *path, struct tc_error *error)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	GElf_Ehdr header;

	if (fd < 0)
		return tc_fail_errno(error, "cannot open %s", path);
	if (!tc_elf_file_open(&code->program, fd) || !gelf_getehdr(code->program.elf, &header) ||
	    header.e_machine != EM_X86_64 || (header.e_type != ET_EXEC && header.e_type != ET_DYN))
		return tc_fail(
			error, -ENOEXEC,
			"%s is not an x86-64 program or shared library; name the one that ran",
			path);
	code->path = strdup(path);
	if (!code->path)
		return tc_fail_memory(error);
	if (!tc_elf_file_section(&code->program, ".debug_info")) {
		char *real = realpath(path, NULL);

		tc_debugfile_find(&code->debug, &code->program, "", real ?: path);
		free(real);
	}
	if (read_segments(code) || read_pieces(code))
		return tc_fail_memory(error);
	if (!code->segments.count || !code->size)
		return tc_fail(error, -ENOEXEC,
			       "%s holds no code; name the program itself, and not its debug file",
			       path);
	if (code->size > MAX_SPAN)
		return tc_fail(error, -EFBIG, "the code of %s spans more than 4 GiB", path);
	code->marks = calloc(code->size, 1);
	return code->marks ? 0 : tc_fail_memory(error);
}

int tc_code_open(struct tc_code **result, const char *path, struct tc_error *error)
{
	struct tc_code *code = calloc(1, sizeof(*code));
	int ret = code ? load(code, path, error) : tc_fail_memory(error);

	if (ret)
		tc_code_close(code);
	else
		*result = code;
	return ret;
}

void tc_code_close(struct tc_code *code)
{
	if (!code)
		return;
	tc_code_release_dwarf(code);
	free(code->marks);
	free(code->pieces.items);
	free(code->segments.items);
	tc_elf_file_close(&code->debug);
	tc_elf_file_close(&code->program);
	free(code->path);
	free(code);
}

int tc_code_check(const struct tc_code *code, struct tc_error *error)
{
	return code->out_of_memory ? tc_fail_memory(error) : 0;
}

const char *tc_code_path(const struct tc_code *code)
{
	return code->path;
}

const char *tc_code_build_id(const struct tc_code *code)
{
	return code->program.build_id.hex;
}

uint64_t tc_code_base(const struct tc_code *code)
{
	return code->segments.items[0].address & PAGE_MASK;
}

bool tc_code_place(const struct tc_code *code, uint64_t offset, uint64_t size, uint64_t *address)
{
	for (size_t i = 0; i < code->segments.count; i++) {
		const struct tc_code_segment *segment = &code->segments.items[i];

		if (offset < segment->offset + segment->size && segment->offset < offset + size) {
			*address = segment->address - segment->offset + offset;
			return true;
		}
	}
	return false;
}

static const struct tc_code_piece *find_piece(const struct tc_code *code, uint64_t address)
{
	size_t rank = TC_RANK(code->pieces, address);

	return rank && address < code->pieces.items[rank - 1].end ? &code->pieces.items[rank - 1] :
								    NULL;
}

const char *tc_code_symbol(struct tc_code *code, uint64_t address, uint64_t *start)
{
	const struct tc_code_piece *piece = find_piece(code, address);

	if (!piece)
		return NULL;
	*start = piece->start;
	return piece->symbol;
}

static enum tc_instruction_kind classify(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return TC_INSN_CALL;
	case ZYDIS_CATEGORY_RET:
		return TC_INSN_RETURN;
	case ZYDIS_CATEGORY_COND_BR:
		return TC_INSN_CONDITIONAL;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return instruction->raw.imm[0].is_relative ? TC_INSN_JUMP : TC_INSN_INDIRECT_JUMP;
	default:
		return TC_INSN_PLAIN;
	}
}

static void disassemble(struct tc_code *code, const struct tc_code_piece *piece)
{
	const Elf_Data *data = elf_getdata(piece->section, NULL);
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;
	GElf_Shdr header;

	memset(code->marks + (piece->start - code->low), MARK_KNOWN, piece->end - piece->start);
	if (!data || !gelf_getshdr(piece->section, &header) || data->d_size != header.sh_size)
		return;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (uint64_t address = piece->start; address < piece->end;) {
		size_t at = address - header.sh_addr;

		if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL,
							      (const uint8_t *)data->d_buf + at,
							      data->d_size - at, &instruction))) {
			address++;
			continue;
		}
		/* Some code jumps past a lock prefix, so that counts as an instruction itself. */
		if (((const uint8_t *)data->d_buf)[at] == LOCK_PREFIX)
			instruction.length = 1;
		code->marks[address - code->low] |= classify(&instruction) << MARK_KIND_SHIFT |
						    instruction.length;
		address += instruction.length;
	}
}

__attribute__((noinline)) static void explore(struct tc_code *code, uint64_t address)
{
	const struct tc_code_piece *piece = find_piece(code, address);

	if (piece)
		disassemble(code, piece);
	else
		code->marks[address - code->low] = MARK_KNOWN;
}

static unsigned int mark_of(struct tc_code *code, uint64_t address)
{
	if (address - code->low >= code->size)
		return 0;
	if (!code->marks[address - code->low])
		explore(code, address);
	return code->marks[address - code->low] & ~MARK_KNOWN;
}

enum tc_instruction_kind tc_code_kind(struct tc_code *code, uint64_t address)
{
	return mark_of(code, address) >> MARK_KIND_SHIFT;
}

unsigned int tc_code_size(struct tc_code *code, uint64_t address)
{
	return mark_of(code, address) & MARK_SIZE_MASK;
}

uint64_t tc_code_next(struct tc_code *code, uint64_t address)
{
	for (address = address < code->low ? code->low : address + 1;
	     address - code->low < code->size; address++)
		if (mark_of(code, address))
			return address;
	return 0;
}

uint64_t tc_code_previous(struct tc_code *code, uint64_t address)
{
	if (address > code->low + code->size)
		address = code->low + code->size;
	while (address > code->low)
		if (mark_of(code, --address))
			return address;
	return 0;
}

uint64_t tc_code_call_of(struct tc_code *code, uint64_t address)
{
	uint64_t call = mark_of(code, address) ? tc_code_previous(code, address) : 0;

	return tc_code_kind(code, call) == TC_INSN_CALL ? call : 0;
}

bool tc_code_falls_through(struct tc_code *code, uint64_t first, uint64_t last)
{
	if (first > last || !mark_of(code, first) || !mark_of(code, last))
		return false;
	for (; first < last; first += tc_code_size(code, first) ?: 1)
		if (tc_code_kind(code, first) >= TC_INSN_JUMP)
			return false;
	return true;
}
