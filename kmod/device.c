// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Checks what user space asks for and copies it in and out. uapi/device.h has the contract. */
#include <linux/capability.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "capture.h"
#include "device.h"
#include "sites.h"
#include "sources.h"
#include "uapi/ring.h"
#include "watch.h"

#define START_FLAGS (TRACECORE_START_CGROUP | TRACECORE_START_STOP_ON_CLOSE)

/* Reads a structure that starts with its size, and whose first version ended with @last. */
#define get_struct(to, from, last) \
	get_sized(to, sizeof(*(to)), from, offsetofend(typeof(*(to)), last))

static int get_sized(void *to, size_t size, const void __user *from, size_t least)
{
	u32 user_size;
	int err;

	if (get_user(user_size, (const u32 __user *)from))
		return -EFAULT;
	if (user_size < least)
		return -EINVAL;
	if (user_size > PAGE_SIZE)
		return -E2BIG;
	err = copy_struct_from_user(to, size, from, user_size);
	/* User space may have changed the size between the two reads. */
	memcpy(to, &user_size, sizeof(user_size));
	return err;
}

/* Returns memory to kvfree(), NULL for no bytes, or an ERR_PTR(). */
static void *get_bytes(u64 address, size_t size)
{
	return size ? vmemdup_user(u64_to_user_ptr(address), size) : NULL;
}

static struct tracecore_function *get_functions(u64 address, u32 count)
{
	struct tracecore_function *functions = get_bytes(address, count * sizeof(*functions));

	for (u32 i = 0; !IS_ERR(functions) && i < count; i++) {
		if (functions[i].reserved || functions[i].stack_words > TRACECORE_STACK_WORDS_MAX) {
			kvfree(functions);
			return ERR_PTR(-EINVAL);
		}
	}
	return functions;
}

static int ioctl_status(void __user *arg)
{
	struct tracecore_status status;
	int err = get_struct(&status, arg, note_size);

	if (!err)
		err = tc_capture_status(&status);
	if (!err && copy_to_user(arg, &status, min_t(size_t, status.size, sizeof(status))))
		err = -EFAULT;
	return err;
}

static int ioctl_probe(const void __user *arg)
{
	struct tracecore_function *functions;
	struct tracecore_probe probe;
	int err = get_struct(&probe, arg, functions);

	if (err)
		return err;
	if (probe.nr_functions > TRACECORE_PROBE_MAX)
		return -EINVAL;
	functions = get_functions(probe.functions, probe.nr_functions);
	if (IS_ERR_OR_NULL(functions))
		return PTR_ERR_OR_ZERO(functions);
	err = tc_sites_probe(functions, probe.nr_functions);
	if (!err && copy_to_user(u64_to_user_ptr(probe.functions), functions,
				 probe.nr_functions * sizeof(*functions)))
		err = -EFAULT;
	kvfree(functions);
	return err;
}

static int check_start(const struct tracecore_start *start)
{
	if (start->flags & ~START_FLAGS || start->events & ~TRACECORE_EVENTS_ALL || start->reserved)
		return -EINVAL;
	if (start->ring_bytes < TRACECORE_RING_BYTES_MIN || start->nr_pids > TRACECORE_PIDS_MAX ||
	    start->note_size > TRACECORE_NOTE_MAX || start->nr_watches > TRACECORE_WATCHES_MAX ||
	    start->mark_globs_size > TRACECORE_MARK_GLOBS_MAX ||
	    start->nr_lbr_exits > TRACECORE_WATCHES_MAX)
		return -EINVAL;
	if (start->ring_bytes > TRACECORE_RING_BYTES_MAX)
		return -ENOMEM;
	return start->nr_functions > TC_FUNCTIONS_MAX ? -ENOSPC : 0;
}

/* Keeps the first error in *@err, and returns NULL in place of any. */
static void *or_null(void *result, int *err)
{
	if (!IS_ERR(result))
		return result;
	*err = *err ?: PTR_ERR(result);
	return NULL;
}

static int ioctl_start(const struct file *file, const void __user *arg)
{
	struct tc_config config;
	const struct tracecore_start *start = &config.start;
	int err = get_struct(&config.start, arg, reserved) ?: check_start(start);

	if (err)
		return err;
	/* A capture shows as much of the kernel as tracefs does. */
	if (security_locked_down(LOCKDOWN_TRACEFS))
		return -EKEYREJECTED;
	config.pids = or_null(get_bytes(start->pids, start->nr_pids * sizeof(*config.pids)), &err);
	config.functions = or_null(get_functions(start->functions, start->nr_functions), &err);
	config.watches = or_null(
		get_bytes(start->watches, start->nr_watches * sizeof(*config.watches)), &err);
	config.mark_globs = or_null(get_bytes(start->mark_globs, start->mark_globs_size), &err);
	config.lbr_exits = or_null(
		get_bytes(start->lbr_exits, start->nr_lbr_exits * sizeof(*config.lbr_exits)), &err);
	config.note = or_null(get_bytes(start->note, start->note_size), &err);

	if (!err)
		err = tc_capture_start(&config, file);

	kvfree(config.note);
	kvfree(config.lbr_exits);
	kvfree(config.mark_globs);
	kvfree(config.watches);
	kvfree(config.functions);
	kvfree(config.pids);
	return err;
}

static int ioctl_firing(void __user *arg)
{
	struct tracecore_firing firing;
	const int err = get_struct(&firing, arg, held_back);

	if (err)
		return err;
	tc_watch_take(&firing);
	return copy_to_user(arg, &firing, min_t(size_t, firing.size, sizeof(firing))) ? -EFAULT : 0;
}

static int ioctl_note(const void __user *arg)
{
	struct tracecore_note request;
	int err = get_struct(&request, arg, buffer);
	void *note;
	u32 size;

	if (err)
		return err;
	note = tc_capture_copy_note(request.capture_id, &size);
	if (IS_ERR_OR_NULL(note))
		return PTR_ERR_OR_ZERO(note);
	if (size > request.buffer_size)
		err = -ERANGE;
	else if (copy_to_user(u64_to_user_ptr(request.buffer), note, size))
		err = -EFAULT;
	kvfree(note);
	return err;
}

static int ioctl_mark(const void __user *arg)
{
	struct tracecore_user_mark mark;
	int err = get_struct(&mark, arg, text);
	char *text;

	if (err)
		return err;
	if (mark.length > TRACECORE_DATA_MAX)
		return -EMSGSIZE;
	text = memdup_user_nul(u64_to_user_ptr(mark.text), mark.length);
	if (IS_ERR(text))
		return PTR_ERR(text);
	err = tc_mark_from_user(text, mark.length);
	kfree(text);
	return err;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long value)
{
	void __user *arg = (void __user *)value;

	switch (command) {
	case TRACECORE_IOC_STATUS:
		return ioctl_status(arg);
	case TRACECORE_IOC_PROBE:
		return ioctl_probe(arg);
	case TRACECORE_IOC_START:
		return ioctl_start(file, arg);
	case TRACECORE_IOC_STOP:
		return value ? -EINVAL : tc_capture_stop();
	case TRACECORE_IOC_NOTE:
		return ioctl_note(arg);
	case TRACECORE_IOC_MARK:
		return ioctl_mark(arg);
	case TRACECORE_IOC_FIRING:
		return ioctl_firing(arg);
	default:
		return -ENOTTY;
	}
}

static int device_open(struct inode *inode, struct file *file)
{
	return capable(CAP_SYS_ADMIN) ? nonseekable_open(inode, file) : -EPERM;
}

static int device_release(struct inode *inode, struct file *file)
{
	tc_capture_file_closed(file);
	return 0;
}

/* A mapping holds the file, and the file holds the module. */
static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	return tc_capture_map(vma);
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.mmap = device_mmap,
	.poll = tc_watch_poll,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "tracecore",
	.fops = &operations,
	.mode = 0600,
};

int tc_device_init(void)
{
	return misc_register(&device);
}

void tc_device_exit(void)
{
	misc_deregister(&device);
}
