/* SPDX-License-Identifier: MIT */
/*
 * What modules import from the runtime, beside the public API. An executable's copy of
 * the runtime serves libraries of any release, so these never change.
 */
#ifndef TC_RUNTIME_EXPORTS_H
#define TC_RUNTIME_EXPORTS_H

#include <stdbool.h>

#include "runtime/protocol.h"

#pragma GCC visibility push(default)

/* Starts the runtime if need be, and adds @module, whose header and hooks are set, if any. */
void tracecore_v1_load(struct tc_module *module);
void tracecore_v1_unload(struct tc_module *module);

/* A child is about to share this thread's memory: until it returns, or else @for_good. */
void tracecore_v1_share_thread(bool for_good);

#pragma GCC visibility pop

#endif /* TC_RUNTIME_EXPORTS_H */
