/* SPDX-License-Identifier: MIT */
/* From --uprobe's words to places in files. It needs no privilege and touches no process. */
#ifndef TC_CAPTURE_UPROBES_CHOICE_H
#define TC_CAPTURE_UPROBES_CHOICE_H

#include <sys/types.h>

#include "bpf/uprobe.h"
#include "capture/options.h"

struct tc_uprobe_file {
	char *path;
	int fd;
	dev_t device;
	ino_t inode;
};

struct tc_uprobe {
	size_t file; /* an index */
	uint64_t offset;
	char *name;
	char *source; /* or NULL */
	uint32_t line;
};

/* Starts zeroed. */
struct tc_uprobe_choice {
	TC_ARRAY(struct tc_uprobe_file) files;
	TC_ARRAY(struct tc_uprobe) functions;
};

/* Fails unless @word has the form PATH:GLOB. */
int tc_uprobe_check_word(const char *word, struct tc_error *error);

/* Each of the options' words must give a function. The choice is to be freed in any case. */
int tc_uprobes_choose(struct tc_uprobe_choice *choice, const struct tc_capture_options *options,
		      struct tc_error *error);
void tc_uprobe_choice_free(struct tc_uprobe_choice *choice);

#endif /* TC_CAPTURE_UPROBES_CHOICE_H */
