// SPDX-License-Identifier: GPL-2.0 OR MIT
/* tracecore: a flight recorder. Loading it hooks nothing; a capture does. */
#include <linux/module.h>

#include "capture.h"
#include "device.h"
#include "lbr/lbr.h"
#include "sources.h"

static int __init tracecore_init(void)
{
	int err = tc_capture_init();

	if (err)
		return err;
	tc_lbr_init();
	err = tc_device_init();
	if (err)
		tc_capture_exit();
	return err;
}
module_init(tracecore_init);

/* A capture that is recording holds a reference, so none is. */
static void __exit tracecore_exit(void)
{
	tc_device_exit();
	tc_capture_exit();
	tc_function_exit();
}
module_exit(tracecore_exit);

MODULE_DESCRIPTION("Flight recorder for kernel calls, syscalls, interrupts and scheduling");
MODULE_LICENSE("Dual MIT/GPL");
