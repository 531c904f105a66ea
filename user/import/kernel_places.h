/* SPDX-License-Identifier: MIT */
/* Names kernel addresses in one pass over kallsyms, without holding the list. */
#ifndef TC_IMPORT_KERNEL_PLACES_H
#define TC_IMPORT_KERNEL_PLACES_H

#include "trace/writer.h"

/* The index of the first of the rising @addresses that is not below @address, or @count. */
size_t tc_address_index(const uint64_t *addresses, size_t count, uint64_t address);

/* Writes a place for each of the rising @addresses that has a symbol, if @kallsyms is readable. */
int tc_kernel_places_write(struct tc_trace_writer *writer, const char *kallsyms,
			   const uint64_t *addresses, size_t count, struct tc_error *error);

#endif /* TC_IMPORT_KERNEL_PLACES_H */
