/* SPDX-License-Identifier: MIT */
/* The code that each process had mapped, as libipt's images. Each decoding thread has its own. */
#ifndef TC_IMPORT_PT_MEMORY_H
#define TC_IMPORT_PT_MEMORY_H

#include "import/pt/flow.h"

struct tc_pt_memory;

/* A process's memory, for as long as its mappings stay the same. */
struct tc_pt_view {
	struct tc_pt_memory *memory;
	struct pt_image *image; /* gets each mapping when its code first runs */
	uint32_t pid;
	uint32_t serial;
	uint64_t from, until;	    /* it holds from @from, and no longer at @until */
	const tc_id_list *lists[2]; /* of mappings: the process's and the kernel's */
};

struct tc_pt_instruction {
	uint64_t ip;
	uint32_t view; /* a serial */
	uint8_t mode;  /* enum pt_exec_mode */
	uint8_t size;
	uint8_t kind; /* enum tc_pt_step_kind */
	bool conditional;
	bool direct; /* it goes on without a packet */
};

/* Each returns NULL when out of memory. A view lasts until the next is asked for. */
struct tc_pt_memory *tc_pt_memory_open(const struct tc_pt_capture *capture);
const struct tc_pt_view *tc_pt_memory_view(struct tc_pt_memory *memory, uint32_t pid, uint64_t tsc);
void tc_pt_memory_close(struct tc_pt_memory *memory);

/* The index of the mapping that holds @ip, or TC_PT_NONE. */
uint32_t tc_pt_memory_locate(const struct tc_pt_memory *memory, const struct tc_pt_view *view,
			     uint64_t ip);
/* Returns NULL if the code at @ip cannot be read. The result lasts until the next call. */
const struct tc_pt_instruction *tc_pt_memory_instruction(struct tc_pt_memory *memory,
							 const struct tc_pt_view *view, uint64_t ip,
							 enum pt_exec_mode mode);

#endif /* TC_IMPORT_PT_MEMORY_H */
