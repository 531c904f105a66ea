// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/ftrace.h>
#include <linux/module.h>
#include <linux/rculist.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "hooks.h"

struct batch {
	struct ftrace_ops ops;
	struct batch *next;
};

static struct batch *batches;
static DEFINE_XARRAY(held_modules); /* by address */

/*
 * Returns the module whose code @ip is in, with a reference, or NULL.
 * __module_text_address() is not exported, but this module is on the same list.
 */
static struct module *get_module_at(unsigned long ip)
{
	struct module *module, *found = NULL;

	rcu_read_lock();
	list_for_each_entry_rcu(module, &THIS_MODULE->list, list) {
		/* The list's head is in the kernel's image, and in no module. */
		if ((unsigned long)&module->list < MODULES_VADDR ||
		    module->state != MODULE_STATE_LIVE || !within_module_core(ip, module))
			continue;
		if (try_module_get(module))
			found = module;
		break;
	}
	rcu_read_unlock();
	return found;
}

/*
 * ftrace keeps an unloaded module's addresses in a direct filter, and shuts itself
 * down when another module is loaded over them. So traced modules must stay.
 */
static int hold_modules(const unsigned long *ips, u32 count)
{
	struct module *module = NULL;

	for (u32 i = 0; i < count; i++) {
		int err;

		if (ips[i] < MODULES_VADDR || (module && within_module_core(ips[i], module)))
			continue;
		module = get_module_at(ips[i]);
		if (!module)
			return -ENOENT;
		err = xa_insert(&held_modules, (unsigned long)module, module, GFP_KERNEL);
		if (err)
			module_put(module);
		if (err && err != -EBUSY)
			return err;
		cond_resched();
	}
	return 0;
}

static void release_modules(void)
{
	struct module *module;
	unsigned long index;

	xa_for_each(&held_modules, index, module)
		module_put(module);
	xa_destroy(&held_modules);
}

static void free_batch(struct batch *batch)
{
	ftrace_free_filter(&batch->ops);
	kfree(batch);
}

static int install_batch(unsigned long *ips, u32 count, unsigned long trampoline)
{
	struct batch *batch = kzalloc(sizeof(*batch), GFP_KERNEL);
	int err;

	if (!batch)
		return -ENOMEM;
	err = ftrace_set_filter_ips(&batch->ops, ips, count, 0, 1);
	if (err == -EINVAL)
		err = -ENOENT;
	if (!err)
		err = register_ftrace_direct(&batch->ops, trampoline);
	if (err) {
		free_batch(batch);
		return err == -EBUSY ? -EADDRINUSE : err;
	}
	batch->next = batches;
	batches = batch;
	return 0;
}

int tc_hooks_install(unsigned long *ips, u32 count, unsigned long trampoline)
{
	int err = hold_modules(ips, count);

	for (u32 done = 0, size; !err && done < count; done += size) {
		size = min(count - done, tc_direct_batch_size(done));
		err = install_batch(ips + done, size, trampoline);
	}
	if (err)
		tc_hooks_remove(trampoline);
	return err;
}

void tc_hooks_remove(unsigned long trampoline)
{
	while (batches) {
		struct batch *batch = batches;

		batches = batch->next;
		/* If ftrace has shut itself down, it may still hold the ops: leave them to it. */
		if (!unregister_ftrace_direct(&batch->ops, trampoline, false))
			free_batch(batch);
	}
	release_modules();
}
