/* SPDX-License-Identifier: MIT */
/* A block's header: its PSB and status packets. libipt starts only there, so we also write some. */
#ifndef TC_IMPORT_PT_HEADER_H
#define TC_IMPORT_PT_HEADER_H

#include "import/pt/cut.h"

/* Of one that we write. */
#define TC_PT_HEADER_SIZE 64

/* Returns the size of the header that @config starts with, or 0 if it is incomplete. */
uint64_t tc_pt_header_measure(const struct pt_config *config, bool *has_mode);

/* How many of a block's bytes a header for @mark stands for: all up to and with its address. */
uint64_t tc_pt_header_replaces(const struct pt_config *config, const struct tc_pt_mark *mark);
/* Starts @config with a header that turns tracing on at @mark. Returns 0 or -ENOMEM. */
int tc_pt_header_write(const struct pt_config *config, const struct tc_pt_mark *mark);

#endif /* TC_IMPORT_PT_HEADER_H */
