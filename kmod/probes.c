// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/string.h>

#include "probes.h"

struct search {
	const char *name;
	struct tracepoint *found;
};

static void compare(struct tracepoint *tracepoint, void *data)
{
	struct search *search = data;

	if (!strcmp(tracepoint->name, search->name))
		search->found = tracepoint;
}

static int attach(struct tc_probe *probe)
{
	struct search search = { .name = probe->name };
	int err;

	for_each_kernel_tracepoint(compare, &search);
	if (!search.found)
		return probe->optional ? 0 : -EOPNOTSUPP;
	err = tracepoint_probe_register(search.found, probe->function, (void *)probe->data);
	if (!err)
		probe->attached = search.found;
	return err;
}

int tc_probes_attach(struct tc_probe *probes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const int err = attach(&probes[i]);

		if (err) {
			tc_probes_detach(probes, i);
			return err;
		}
	}
	return 0;
}

void tc_probes_detach(struct tc_probe *probes, size_t count)
{
	while (count--) {
		struct tc_probe *probe = &probes[count];

		if (probe->attached)
			tracepoint_probe_unregister(probe->attached, probe->function,
						    (void *)probe->data);
		probe->attached = NULL;
	}
}
