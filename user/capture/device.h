/* SPDX-License-Identifier: MIT */
/* The module's device: opening it, and starting a capture on it. */
#ifndef TC_CAPTURE_DEVICE_H
#define TC_CAPTURE_DEVICE_H

#include "capture/options.h"
#include "uapi/device.h"

/* Returns a descriptor. Fails with -ENODEV if the module is not loaded. */
int tc_device_open(struct tc_error *error);

int tc_device_status(int device, struct tracecore_status *status, struct tc_error *error);

/* Starts recording, and leaves a struct tc_note with the module. */
int tc_device_start(int device, const struct tc_capture_options *options, struct tc_error *error);

#endif /* TC_CAPTURE_DEVICE_H */
