/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* /dev/tracecore. */
#ifndef TRACECORE_DEVICE_H
#define TRACECORE_DEVICE_H

int tc_device_init(void);
void tc_device_exit(void);

#endif /* TRACECORE_DEVICE_H */
