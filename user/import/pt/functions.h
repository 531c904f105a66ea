/* SPDX-License-Identifier: MIT */
/* Finds the function that holds an address, and gives each name an id. */
#ifndef TC_IMPORT_PT_FUNCTIONS_H
#define TC_IMPORT_PT_FUNCTIONS_H

#include "import/pt/capture.h"

/* PT shows neither a syscall's number nor an interrupt's. */
enum {
	TC_PT_ID_SYSCALL,
	TC_PT_ID_INTERRUPT,
	TC_PT_ID_FIRST_FUNCTION,
};

enum tc_pt_role {
	TC_PT_ROLE_PLAIN,
	TC_PT_ROLE_FRAGMENT,  /* such as a .cold part; it has its function's id */
	TC_PT_ROLE_STUB,      /* a whole PLT */
	TC_PT_ROLE_THUNK,     /* a retpoline */
	TC_PT_ROLE_SETJMP,    /* may return a second time */
	TC_PT_ROLE_LEAP,      /* leaves its callers' frames, as longjmp does */
	TC_PT_ROLE_ONWARD,    /* a leap that is never to its own caller's frame */
	TC_PT_ROLE_SWITCH,    /* returns on another stack */
	TC_PT_ROLE_UNBOUNDED, /* nothing says where it starts, so each address has an id */
};

struct tc_pt_function {
	uint64_t start, size; /* as mapped */
	uint32_t id;
	enum tc_pt_role role;
};

struct tc_pt_functions;

/* Returns NULL without memory. @capture and @sysroot, which may be NULL, outlive the result. */
struct tc_pt_functions *tc_pt_functions_open(const struct tc_pt_capture *capture,
					     const char *sysroot);
void tc_pt_functions_close(struct tc_pt_functions *functions);

/* What @address was to process @pid at @ns. Returns 0 or -ENOMEM. */
int tc_pt_functions_find(struct tc_pt_functions *functions, uint32_t pid, uint64_t ns,
			 uint64_t address, struct tc_pt_function *result);

/* Writes the name of every function of each file that has run, called or not. */
int tc_pt_functions_write(struct tc_pt_functions *functions, struct tc_trace_writer *writer,
			  struct tc_error *error);

#endif /* TC_IMPORT_PT_FUNCTIONS_H */
