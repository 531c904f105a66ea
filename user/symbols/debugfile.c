// SPDX-License-Identifier: MIT
#include "symbols/debugfile.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

bool tc_elf_file_open(struct tc_elf_file *file, int fd)
{
	const void *id;
	ssize_t size;

	elf_version(EV_CURRENT);
	/* Not mapped: a rebuild that truncates the file must not kill its reader. */
	*file = (struct tc_elf_file){ .elf = elf_begin(fd, ELF_C_READ, NULL), .fd = fd };
	if (elf_kind(file->elf) != ELF_K_ELF) {
		elf_end(file->elf);
		file->elf = NULL;
		close(fd);
		return false;
	}
	size = dwelf_elf_gnu_build_id(file->elf, &id);
	if (size > 0 && size <= TC_BUILD_ID_MAX)
		tc_text_hex(file->build_id.hex, id, size);
	return true;
}

void tc_elf_file_close(struct tc_elf_file *file)
{
	if (!file->elf)
		return;
	elf_end(file->elf);
	close(file->fd);
	file->elf = NULL;
}

Elf_Scn *tc_elf_file_section(const struct tc_elf_file *file, const char *name)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t strings;

	if (!file->elf || elf_getshdrstrndx(file->elf, &strings))
		return NULL;
	while ((section = elf_nextscn(file->elf, section)))
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    !strcmp(elf_strptr(file->elf, strings, header.sh_name) ?: "", name))
			break;
	return section;
}

uint64_t tc_elf_base(Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD)
			return header.p_vaddr - header.p_offset;
	return 0;
}

__attribute__((format(printf, 2, 3))) static bool open_path(struct tc_elf_file *file,
							    const char *format, ...)
{
	char path[PATH_MAX];
	struct stat status;
	va_list args;
	int length, fd;

	va_start(args, format);
	length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	if (length >= PATH_MAX || stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd >= 0 && tc_elf_file_open(file, fd);
}

static bool find_by_id(struct tc_elf_file *debug, const char *id, const char *root)
{
	if (!id[0] ||
	    !open_path(debug, "%s" DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", root, id, id + 2))
		return false;
	if (strcmp(debug->build_id.hex, id) != 0)
		tc_elf_file_close(debug);
	return debug->elf;
}

static bool has_crc(int fd, uint32_t expected)
{
	uint8_t buffer[64 << 10];
	uLong crc = 0;
	ssize_t size;

	for (off_t at = 0; (size = pread(fd, buffer, sizeof(buffer), at)) > 0; at += size)
		crc = crc32(crc, buffer, size);
	return !size && crc == expected;
}

/* The places are gdb's. */
static bool find_by_link(struct tc_elf_file *debug, Elf *program, const char *root,
			 const char *path)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_DIRECTORY, "" } };
	const char *slash = strrchr(path, '/');
	int directory = slash ? (int)(slash + 1 - path) : 0;
	GElf_Word crc;
	const char *link = dwelf_elf_gnu_debuglink(program, &crc);

	if (!link || strchr(link, '/'))
		return false;
	for (size_t i = 0; i < sizeof(places) / sizeof(places[0]) && !debug->elf; i++)
		if (open_path(debug, "%s%s%.*s%s%s", root, places[i].before, directory, path,
			      places[i].after, link) &&
		    !has_crc(debug->fd, crc))
			tc_elf_file_close(debug);
	return debug->elf;
}

bool tc_debugfile_find(struct tc_elf_file *debug, const struct tc_elf_file *program,
		       const char *root, const char *path)
{
	/* A container's programs often have their debug files on the host. */
	return find_by_id(debug, program->build_id.hex, root) ||
	       (root[0] && find_by_id(debug, program->build_id.hex, "")) ||
	       find_by_link(debug, program->elf, root, path);
}
