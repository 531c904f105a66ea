/* SPDX-License-Identifier: MIT */
/*
 * A stream's files. It begins as STEM.trace, which becomes STEM.part000001.trace once there is
 * a second part. Under a limit, the oldest parts make way for each new one.
 */
#ifndef TC_CAPTURE_STREAM_PARTS_H
#define TC_CAPTURE_STREAM_PARTS_H

#include <limits.h>
#include <sys/queue.h>

#include "base/outfile.h"
#include "capture/options.h"

struct tc_closed_part;

struct tc_parts {
	struct tc_outfile first; /* until it is in place */
	int directory;		 /* -1 for a pipe or a device, which has one part */
	char *path, *stem;	 /* as the user gave it; the file's name without ".trace" */
	char *first_name;
	uint64_t part_bytes, limit_bytes; /* 0 for no bound */

	int fd;		 /* of the open part, or -1 */
	uint64_t number; /* of that, from 1 */
	char name[NAME_MAX + 32];
	STAILQ_HEAD(, tc_closed_part) closed; /* oldest first; kept only under a limit */
	uint64_t closed_bytes, nr_deleted;
};

/* Checks the options and the place, and changes nothing there. Free @parts in any case. */
int tc_parts_open(struct tc_parts *parts, const struct tc_capture_options *options,
		  struct tc_error *error);
/* Puts the first part in place. */
int tc_parts_begin(struct tc_parts *parts, struct tc_error *error);
/* Closes the open part and makes the next. */
int tc_parts_next(struct tc_parts *parts, struct tc_error *error);
int tc_parts_close(struct tc_parts *parts, struct tc_error *error);
void tc_parts_free(struct tc_parts *parts);

#endif /* TC_CAPTURE_STREAM_PARTS_H */
