// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A pretend device that shows a driver's own events on the timeline. Writing a
 * number to /dev/tracecore_example submits a request that takes as many microseconds.
 *
 *   tracectl start --kernel-fn 'example_*'
 *   echo 2000 >/dev/tracecore_example
 *   tracectl dump --name example_write
 */
#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "tracecore.h"

#define EXAMPLE_EVENT_REQUEST 1
#define EXAMPLE_DELAY_MAX_US USEC_PER_SEC

static unsigned int stall_us;
module_param(stall_us, uint, 0644);
MODULE_PARM_DESC(stall_us, "Microseconds to add to each request, as a regression would");

struct example_request {
	u32 tag;
	u32 delay_us;
};

/* Only functions that the compiler does not inline can be traced. */
static noinline void example_submit(const struct example_request *request)
{
	tracecore_event(EXAMPLE_EVENT_REQUEST, request, sizeof(*request));
}

static noinline void example_wait(const struct example_request *request)
{
	const unsigned long delay_us = request->delay_us + min_t(unsigned long, READ_ONCE(stall_us),
								 EXAMPLE_DELAY_MAX_US);

	if (delay_us)
		usleep_range(delay_us, delay_us);
	tracecore_mark("example: request completed");
}

static ssize_t example_write(struct file *file, const char __user *text, size_t size, loff_t *pos)
{
	static atomic_t tags;
	struct example_request request;
	const int err = kstrtou32_from_user(text, size, 10, &request.delay_us);

	if (err)
		return err;
	if (request.delay_us > EXAMPLE_DELAY_MAX_US)
		return -ERANGE;
	request.tag = atomic_inc_return(&tags);
	example_submit(&request);
	example_wait(&request);
	return size;
}

static const struct file_operations example_operations = {
	.owner = THIS_MODULE,
	.write = example_write,
};

static struct miscdevice example_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "tracecore_example",
	.fops = &example_operations,
};
module_misc_device(example_device);

MODULE_DESCRIPTION("An example of tracecore's custom events");
MODULE_LICENSE("Dual MIT/GPL");
