/* SPDX-License-Identifier: MIT */
/* What a compiler's command line asks for. */
#ifndef TC_COMPILE_REQUEST_H
#define TC_COMPILE_REQUEST_H

#include <stdbool.h>

enum tc_link {
	TC_LINK_NONE, /* no link, or one that cannot take the runtime */
	TC_LINK_DYNAMIC,
	TC_LINK_STATIC,
	TC_LINK_SHARED,
};

struct tc_request {
	bool has_input;	 /* it is more than a question, such as --version */
	bool makes_code; /* for a target that can be traced */
	bool has_module; /* our module.o is among the inputs */
	bool uses_gold;
	enum tc_link link;
};

/* @argv starts with the compiler and ends with NULL. Looks into @FILE arguments. */
struct tc_request tc_request_parse(char *const *argv);

#endif /* TC_COMPILE_REQUEST_H */
