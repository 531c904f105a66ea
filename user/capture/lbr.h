/* SPDX-License-Identifier: MIT */
/* --lbr: when the module reads the CPU's last branches, and what LBR it has to read. */
#ifndef TC_CAPTURE_LBR_H
#define TC_CAPTURE_LBR_H

#include "capture/options.h"
#include "uapi/device.h"

struct tc_functions;

#define TC_LBR_ALTERNATIVE "'tracectl record --branches' samples a program's branches without one"

/* Lists are separated by commas or spaces, in any letter case. Repeated calls add up. */
int tc_lbr_add_occasions(struct tc_capture_options *options, const char *list,
			 struct tc_error *error);
int tc_lbr_add_filters(struct tc_capture_options *options, const char *list,
		       struct tc_error *error);

/* Whether --lbr was given. */
bool tc_lbr_wanted(const struct tc_capture_options *options);
/* Fails if the options contradict each other. */
int tc_lbr_check_options(const struct tc_capture_options *options, struct tc_error *error);

/* Fails, with the reason, if the options want an LBR and the module has none that works. */
int tc_lbr_check_module(const struct tc_capture_options *options,
			const struct tracecore_status *status, struct tc_error *error);
/* Fills in @start's part on the LBR, which points into @exits. The caller frees their items. */
int tc_lbr_plan(const struct tc_capture_options *options, const struct tc_functions *functions,
		struct tracecore_start *start, tc_id_list *exits, struct tc_error *error);

struct tc_lbr_description {
	bool works, simulated;
	uint32_t depth;
	const char *kind; /* "none", "unresponsive", "intel-legacy", "intel-arch" or "amd-v2" */
	char text[96];
};

/* Returns false if the module cannot be asked. */
bool tc_lbr_describe(struct tc_lbr_description *description);

#endif /* TC_CAPTURE_LBR_H */
