/* SPDX-License-Identifier: MIT */
/* Hears from the kernel of processes that signals kill, and sleeps through all other exits. */
#ifndef TC_CAPTURE_TRIGGER_DEATHS_H
#define TC_CAPTURE_TRIGGER_DEATHS_H

#include "capture/trigger.h"

/* Returns a descriptor, or -1 where the kernel does not tell us. */
int tc_deaths_open(void);
/* Returns false once none is waiting. */
bool tc_deaths_read(int fd, uint32_t *pid, int *wait_status);

/* False unless @wait_status is of a signal other than those that ask a program to end. */
bool tc_firing_from_death(struct tc_firing *firing, uint32_t pid, int wait_status);

#endif /* TC_CAPTURE_TRIGGER_DEATHS_H */
