/* SPDX-License-Identifier: MIT */
/* What a machine can capture, judged from its files alone: nothing is loaded or opened for use. */
#ifndef TC_CAPTURE_DOCTOR_H
#define TC_CAPTURE_DOCTOR_H

#include <limits.h>
#include <stdbool.h>

enum tc_check {
	TC_CHECK_PRIVILEGE,
	TC_CHECK_MODULE,
	/* The module's kernel functions need all from here to TC_CHECK_FTRACE. */
	TC_CHECK_TRAMPOLINE,
	TC_CHECK_LOCKDOWN,
	TC_CHECK_SIGNATURE,
	TC_CHECK_SYMBOLS,
	TC_CHECK_FTRACE,
	TC_CHECK_BTF,
	TC_CHECK_BPF,
	TC_CHECK_TSC,
	TC_CHECK_LBR,
	TC_CHECK_JOINING,
	TC_NR_CHECKS,
};

struct tc_finding {
	const char *name;
	bool ok;
	char detail[PATH_MAX + 512];
	char fix[PATH_MAX + 512]; /* empty if ok */
};

struct tc_diagnosis {
	char release[128];
	bool kernel_events;    /* scheduling, syscalls and interrupts can be captured now */
	bool kernel_functions; /* and so can --kernel-fn and page faults */
	struct tc_finding findings[TC_NR_CHECKS];
};

/* Reads proc, sys and lib/modules below @root, which is "" for this machine. */
void tc_doctor_examine(const char *root, struct tc_diagnosis *diagnosis);

#endif /* TC_CAPTURE_DOCTOR_H */
