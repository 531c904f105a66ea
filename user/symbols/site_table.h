/* SPDX-License-Identifier: MIT */
/* The list of sites in a file that gcc compiled. Programs outlive releases, so it never changes. */
#ifndef TC_SYMBOLS_SITE_TABLE_H
#define TC_SYMBOLS_SITE_TABLE_H

#include <stdint.h>

/* Every section whose name starts with this holds a part of it. */
#define TC_SITE_SECTION ".tracecore_sites"

/* Each offset counts from its own field, so the table needs no relocation at run time. */
struct tc_site_entry {
	int32_t site;
	int32_t function;
	uint32_t kind; /* enum tc_site_kind; a reader passes over any other */
};

#endif /* TC_SYMBOLS_SITE_TABLE_H */
