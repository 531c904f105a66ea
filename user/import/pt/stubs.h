/* SPDX-License-Identifier: MIT */
/* Names an x86-64 file's PLT stubs and GOT slots, which have no symbols, by their relocations. */
#ifndef TC_IMPORT_PT_STUBS_H
#define TC_IMPORT_PT_STUBS_H

#include "base/map.h"
#include "symbols/debugfile.h"

/* Starts zeroed. The names that it gives live as long as it does. */
struct tc_pt_stubs {
	struct tc_elf_file file;
	struct tc_map slots; /* by linked address */
};

/* Leaves @fd open. Returns 0 or -ENOMEM. */
int tc_pt_stubs_read(struct tc_pt_stubs *stubs, int fd);
void tc_pt_stubs_release(struct tc_pt_stubs *stubs);

/* Names the stub at @offset in the file, as "puts@plt", or else its section; NULL outside a PLT. */
const char *tc_pt_stubs_name(const struct tc_pt_stubs *stubs, uint64_t offset, uint32_t *within);
/* Names the slot @distance bytes from the code at @offset, as "puts@got", or returns NULL. */
const char *tc_pt_stubs_name_slot(const struct tc_pt_stubs *stubs, uint64_t offset,
				  uint64_t distance);

#endif /* TC_IMPORT_PT_STUBS_H */
