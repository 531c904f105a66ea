/* SPDX-License-Identifier: MIT */
/* The hook sites that `tracectl cc` left in an executable or a shared library. */
#ifndef TC_SYMBOLS_SITES_H
#define TC_SYMBOLS_SITES_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum tc_site_kind {
	TC_SITE_ENTER,
	TC_SITE_EXIT,
	TC_SITE_TAIL
};

enum tc_site_form {
	TC_SITE_NOP5, /* gcc: one 5-byte nop */
	TC_SITE_SLED, /* clang: an 11-byte XRay sled */
};

/* Addresses are offsets from the file's ELF header as it is mapped. */
struct tc_site {
	uint64_t address;
	uint8_t kind; /* enum tc_site_kind */
	uint8_t form; /* enum tc_site_form */
};

/* One entry and all of its exits, those in its cold part too. Clones are functions of their own. */
struct tc_site_function {
	uint64_t address;
	const struct tc_site *sites; /* the entry first */
	uint32_t nr_sites;
};

struct tc_sites {
	struct tc_site_function *functions; /* in rising address */
	size_t nr_functions;
	struct tc_site *sites;
};

/* Needs no symbols. A file with no sites gives none, and no error. @fd stays the caller's. */
int tc_sites_read(struct tc_sites *sites, int fd, const char *name, struct tc_error *error);
void tc_sites_release(struct tc_sites *sites);

#endif /* TC_SYMBOLS_SITES_H */
