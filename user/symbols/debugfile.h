/* SPDX-License-Identifier: MIT */
/* Finds the files that hold a stripped program's symbols and DWARF, on local disks only. */
#ifndef TC_SYMBOLS_DEBUGFILE_H
#define TC_SYMBOLS_DEBUGFILE_H

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

#define TC_BUILD_ID_MAX 64 /* bytes; a longer one counts as none */

struct tc_build_id {
	char hex[2 * TC_BUILD_ID_MAX + 1];
};

/* Closed while @elf is NULL. */
struct tc_elf_file {
	Elf *elf;
	int fd;
	struct tc_build_id build_id;
};

/* Takes over @fd, also on failure. */
bool tc_elf_file_open(struct tc_elf_file *file, int fd);
void tc_elf_file_close(struct tc_elf_file *file);
/* Returns NULL if there is no such section, or if it was stripped of its content. */
Elf_Scn *tc_elf_file_section(const struct tc_elf_file *file, const char *name);

/* The address, as linked, of the file's first byte. */
uint64_t tc_elf_base(Elf *elf);

/* By build id, then by debuglink. @program lives at @path below @root, which is "" for /. */
bool tc_debugfile_find(struct tc_elf_file *debug, const struct tc_elf_file *program,
		       const char *root, const char *path);

#endif /* TC_SYMBOLS_DEBUGFILE_H */
