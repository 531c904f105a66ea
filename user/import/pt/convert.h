/* SPDX-License-Identifier: MIT */
/* Writes an Intel PT capture as a trace: each thread's calls, and each CPU's switches. */
#ifndef TC_IMPORT_PT_CONVERT_H
#define TC_IMPORT_PT_CONVERT_H

#include "import/importer.h"

int tc_pt_convert(struct tc_import *import, struct tc_error *error);

#endif /* TC_IMPORT_PT_CONVERT_H */
