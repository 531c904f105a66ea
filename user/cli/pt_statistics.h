/* SPDX-License-Identifier: MIT */
/* How `info` tells of an Intel PT capture. */
#ifndef TC_CLI_PT_STATISTICS_H
#define TC_CLI_PT_STATISTICS_H

#include "base/json.h"
#include "import/pt/statistics.h"

void tc_pt_statistics_print(const struct tc_pt_statistics *statistics);
/* Adds "pt" to the document. */
void tc_pt_statistics_add(struct tc_json *json, const struct tc_pt_statistics *statistics);

#endif /* TC_CLI_PT_STATISTICS_H */
