// SPDX-License-Identifier: MIT
#include "symbols/elf.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"

struct tc_elf {
	int fd;
	Elf *handle;
	struct tc_map functions; /* from address to symbol */
};

static int add_functions(struct tc_elf *elf, Elf_Scn *section, size_t strings)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		char *name = elf_strptr(elf->handle, strings, symbol.st_name);

		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
		    !name || !name[0])
			continue;
		/* Of several aliases, a global one is what the source calls the function. */
		if (GELF_ST_BIND(symbol.st_info) != STB_GLOBAL &&
		    tc_elf_function(elf, symbol.st_value))
			continue;
		if (tc_map_put(&elf->functions, symbol.st_value, name))
			return -ENOMEM;
	}
	return 0;
}

static int load(struct tc_elf *elf, const char *path, struct tc_error *error)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	elf->fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (elf->fd < 0)
		return tc_fail_errno(error, "cannot open %s", path);
	elf_version(EV_CURRENT);
	elf->handle = elf_begin(elf->fd, ELF_C_READ, NULL);
	if (elf_kind(elf->handle) != ELF_K_ELF)
		return tc_fail(error, -ENOEXEC, "%s is not an ELF program or library", path);
	while ((section = elf_nextscn(elf->handle, section)))
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
		    add_functions(elf, section, header.sh_link))
			return tc_fail_memory(error);
	return 0;
}

int tc_elf_open(struct tc_elf **result, const char *path, struct tc_error *error)
{
	struct tc_elf *elf = calloc(1, sizeof(*elf));
	int ret;

	if (!elf)
		return tc_fail_memory(error);
	ret = load(elf, path, error);
	if (ret) {
		tc_elf_close(elf);
		return ret;
	}
	*result = elf;
	return 0;
}

void tc_elf_close(struct tc_elf *elf)
{
	if (!elf)
		return;
	tc_map_clear(&elf->functions, NULL);
	elf_end(elf->handle);
	if (elf->fd >= 0)
		close(elf->fd);
	free(elf);
}

bool tc_elf_section(const struct tc_elf *elf, const char *name, struct tc_elf_section *result)
{
	Elf_Scn *section = NULL;
	size_t strings;

	if (elf_getshdrstrndx(elf->handle, &strings))
		return false;
	while ((section = elf_nextscn(elf->handle, section))) {
		const char *found;
		GElf_Shdr header;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header))
			continue;
		found = elf_strptr(elf->handle, strings, header.sh_name);
		data = found && !strcmp(found, name) ? elf_getdata(section, NULL) : NULL;
		if (data && data->d_buf) {
			*result = (struct tc_elf_section){ data->d_buf, data->d_size,
							   header.sh_addr };
			return true;
		}
	}
	return false;
}

const char *tc_elf_function(const struct tc_elf *elf, uint64_t address)
{
	return tc_map_get(&elf->functions, address);
}
