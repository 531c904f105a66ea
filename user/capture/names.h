/* SPDX-License-Identifier: MIT */
/* Names for the fixed ids of per-CPU rings: syscalls and interrupts. */
#ifndef TC_CAPTURE_NAMES_H
#define TC_CAPTURE_NAMES_H

#include "trace/writer.h"

#define TC_FAULT_NAME "page_fault"

/* NULL if @id is not that of a known syscall. */
const char *tc_names_syscall(uint32_t id);

/* Names what @events (TC_EVENTS_*) can record. Devices' interrupts are named as they are now. */
int tc_names_write_events(struct tc_trace_writer *writer, uint32_t events, struct tc_error *error);

#endif /* TC_CAPTURE_NAMES_H */
