/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Attaches tables of probes to tracepoints, most of which the kernel does not export. */
#ifndef TRACECORE_PROBES_H
#define TRACECORE_PROBES_H

#include <linux/tracepoint.h>

struct tc_probe {
	const char *name;
	void *function;
	unsigned long data; /* the function's first argument */
	bool optional;	    /* the kernel's configuration may leave the tracepoint out */
	struct tracepoint *attached;
};

/* Attaches all or none. Fails with -EOPNOTSUPP if a tracepoint that is needed is missing. */
int tc_probes_attach(struct tc_probe *probes, size_t count);
/* Probes may still be running until tracepoint_synchronize_unregister(). */
void tc_probes_detach(struct tc_probe *probes, size_t count);

#endif /* TRACECORE_PROBES_H */
