// SPDX-License-Identifier: MIT
#include "import/importer.h"

#include <stdarg.h>

void tc_import_problem(struct tc_import *import, const char *format, ...)
{
	va_list args;

	if (import->nr_problems == TC_IMPORT_PROBLEMS_MAX)
		return;
	va_start(args, format);
	vsnprintf(import->problems[import->nr_problems++], sizeof(import->problems[0]), format,
		  args);
	va_end(args);
}
