// SPDX-License-Identifier: MIT
/* Linked into a program, runs XRay's flight recorder around it, as $XRAY_FDR_OPTIONS says. */
#include <err.h>
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

[[clang::xray_never_instrument, gnu::constructor]] static void start()
{
	if (__xray_log_select_mode("xray-fdr") != XRAY_REGISTRATION_OK ||
	    __xray_log_init_mode("xray-fdr", "") != XRAY_LOG_INITIALIZED ||
	    __xray_patch() != SUCCESS)
		errx(1, "XRay did not start");
}

[[clang::xray_never_instrument, gnu::destructor]] static void finish()
{
	if (__xray_log_finalize() != XRAY_LOG_FINALIZED ||
	    __xray_log_flushLog() != XRAY_LOG_FLUSHED)
		errx(1, "XRay did not write its log");
}
