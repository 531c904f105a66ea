/* SPDX-License-Identifier: MIT */
/* Gives a capture's taken branches in user code as samples, which together leave none out. */
#ifndef TC_IMPORT_PT_BRANCHES_H
#define TC_IMPORT_PT_BRANCHES_H

#include "import/importer.h"
#include "import/samples.h"

int tc_pt_branches_read(struct tc_import *import, const struct tc_sample_sink *sink,
			struct tc_error *error);

#endif /* TC_IMPORT_PT_BRANCHES_H */
