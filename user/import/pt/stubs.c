// SPDX-License-Identifier: MIT
#include "import/pt/stubs.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbols/demangle.h"

#define STUB_SIZE 16
#define SHORT_STUB_SIZE 8 /* the jump, and a nop of two bytes */
#define JUMP_SIZE 6	  /* jmp *slot(%rip) */

/* A slot is kept as both of its names, end to end: "puts@plt", then "puts@got". */
static int add_slot(struct tc_pt_stubs *stubs, uint64_t address, const char *symbol)
{
	char *name, *names;
	int length;

	if (!symbol || !*symbol || tc_map_get(&stubs->slots, address))
		return 0;
	name = tc_demangle(symbol);
	length = name ? asprintf(&names, "%s@plt%c%s@got", name, '\0', name) : -1;
	free(name);
	if (length < 0)
		return -ENOMEM;
	if (!tc_map_put(&stubs->slots, address, names))
		return 0;
	free(names);
	return -ENOMEM;
}

/* The executable section that holds @offset in the file. */
static bool find_code(Elf *elf, uint64_t offset, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_flags & SHF_EXECINSTR &&
		    offset - header->sh_offset < header->sh_size)
			return true;
	return false;
}

/* An indirect function's slot states only its resolver's address, which its symbol has too. */
static int read_indirect(struct tc_map *indirect, Elf *elf, Elf_Scn *table, size_t strings)
{
	Elf_Data *const symbols = elf_getdata(table, NULL);
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		char *name = elf_strptr(elf, strings, symbol.st_name);

		if (!name || GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC)
			continue;
		if (tc_map_get(indirect, symbol.st_value) &&
		    (GELF_ST_BIND(symbol.st_info) != STB_GLOBAL || name[0] == '_'))
			continue;
		if (tc_map_put(indirect, symbol.st_value, name))
			return -ENOMEM;
	}
	return 0;
}

static int read_relocations(struct tc_pt_stubs *stubs, const struct tc_map *indirect,
			    Elf_Data *data, Elf_Scn *table)
{
	Elf *const elf = stubs->file.elf;
	Elf_Data *const symbols = elf_getdata(table, NULL);
	GElf_Shdr header = { 0 };
	GElf_Rela entry;
	GElf_Sym symbol;
	int ret = 0;

	gelf_getshdr(table, &header);
	for (int i = 0; !ret && gelf_getrela(data, i, &entry); i++) {
		const uint32_t type = GELF_R_TYPE(entry.r_info);

		if (type == R_X86_64_IRELATIVE)
			ret = add_slot(stubs, entry.r_offset, tc_map_get(indirect, entry.r_addend));
		else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
			 gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
			ret = add_slot(stubs, entry.r_offset,
				       elf_strptr(elf, header.sh_link, symbol.st_name));
	}
	return ret;
}

int tc_pt_stubs_read(struct tc_pt_stubs *stubs, int fd)
{
	struct tc_map indirect = { 0 };
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	int ret = 0;

	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0 || !tc_elf_file_open(&stubs->file, fd))
		return 0;
	while (!ret && (section = elf_nextscn(stubs->file.elf, section)))
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
			ret = read_indirect(&indirect, stubs->file.elf, section, header.sh_link);
	while (!ret && (section = elf_nextscn(stubs->file.elf, section)))
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    header.sh_flags & SHF_ALLOC)
			ret = read_relocations(stubs, &indirect, elf_getdata(section, NULL),
					       elf_getscn(stubs->file.elf, header.sh_link));
	tc_map_clear(&indirect, NULL);
	return ret;
}

void tc_pt_stubs_release(struct tc_pt_stubs *stubs)
{
	tc_map_clear(&stubs->slots, free);
	if (stubs->file.elf)
		tc_elf_file_close(&stubs->file);
}

/* The names of the slot that the stub at @start in @plt jumps through, or NULL. */
static const char *follow(const struct tc_pt_stubs *stubs, const GElf_Shdr *plt, uint64_t start)
{
	uint8_t code[STUB_SIZE] = { 0 };
	int32_t distance;
	size_t at = 0;

	if (pread(stubs->file.fd, code, sizeof(code), (off_t)(plt->sh_offset + start)) < JUMP_SIZE)
		return NULL;
	if (!memcmp(code, "\xf3\x0f\x1e\xfa", 4)) /* endbr64 */
		at += 4;
	if (code[at] == 0xf2) /* bnd */
		at++;
	if (code[at] != 0xff || code[at + 1] != 0x25)
		return NULL;
	memcpy(&distance, code + at + 2, sizeof(distance));
	return tc_map_get(&stubs->slots, plt->sh_addr + start + at + JUMP_SIZE + distance);
}

static uint32_t stub_size(const struct tc_pt_stubs *stubs, const GElf_Shdr *plt)
{
	uint8_t code[SHORT_STUB_SIZE];

	if (pread(stubs->file.fd, code, sizeof(code), (off_t)plt->sh_offset) == sizeof(code) &&
	    code[0] == 0xff && code[JUMP_SIZE] == 0x66 && code[JUMP_SIZE + 1] == 0x90)
		return SHORT_STUB_SIZE;
	return STUB_SIZE;
}

const char *tc_pt_stubs_name(const struct tc_pt_stubs *stubs, uint64_t offset, uint32_t *within)
{
	Elf *const elf = stubs->file.elf;
	const char *section, *name;
	uint64_t start;
	GElf_Shdr plt;
	size_t names;

	if (!find_code(elf, offset, &plt) || elf_getshdrstrndx(elf, &names))
		return NULL;
	section = elf_strptr(elf, names, plt.sh_name);
	if (!section || (strncmp(section, ".plt", 4) != 0 && strcmp(section, ".iplt") != 0))
		return NULL;
	offset -= plt.sh_offset;
	start = offset - offset % stub_size(stubs, &plt);
	name = follow(stubs, &plt, start);
	*within = name ? offset - start : offset;
	return name ?: section;
}

const char *tc_pt_stubs_name_slot(const struct tc_pt_stubs *stubs, uint64_t offset,
				  uint64_t distance)
{
	const char *names;
	GElf_Shdr code;

	if (!find_code(stubs->file.elf, offset, &code))
		return NULL;
	names = tc_map_get(&stubs->slots, code.sh_addr + offset - code.sh_offset + distance);
	return names ? names + strlen(names) + 1 : NULL;
}
