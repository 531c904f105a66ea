/* SPDX-License-Identifier: MIT */
/* The sections of the HTML page. Each runs the decoder, and writes a bounded amount. */
#ifndef TC_EXPORT_HTML_H
#define TC_EXPORT_HTML_H

#include "export/export.h"

tc_exporter tc_html_slow_calls;
tc_exporter tc_html_functions;

/* One entry of a <dl>. Neither argument is users' text. */
static inline void tc_html_figure(FILE *out, const char *label, const char *value)
{
	fprintf(out, "<div><dt>%s</dt><dd>%s</dd></div>", label, value);
}

#endif /* TC_EXPORT_HTML_H */
