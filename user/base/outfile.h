/* SPDX-License-Identifier: MIT */
/* Output files that appear whole or not at all, and scratch files that never appear. */
#ifndef TC_BASE_OUTFILE_H
#define TC_BASE_OUTFILE_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct tc_outfile {
	int fd;		 /* write here, and do not close it */
	char *path;	 /* what commit replaces: the given path, past any symbolic links */
	char *temporary; /* the file's name until then, or NULL while it has none */
	bool direct;	 /* a device, a pipe or an inherited descriptor: written in place */
};

/* @mode is subject to the umask. Nothing at @path changes before the commit. */
int tc_outfile_open(struct tc_outfile *out, const char *path, mode_t mode, struct tc_error *error);
/* Syncs the file and puts it in place. Releases @out, also on failure. */
int tc_outfile_commit(struct tc_outfile *out, struct tc_error *error);
/* Discards the file. Harmless after a failed open, a commit or another abort. */
void tc_outfile_abort(struct tc_outfile *out);

/* Returns 0, or -1 with errno set. */
int tc_write_all(int fd, const void *data, size_t size);

/* Returns the descriptor of an unlinked file in $TMPDIR, open for reading and writing. */
int tc_tempfile_open(struct tc_error *error);

#endif /* TC_BASE_OUTFILE_H */
