// SPDX-License-Identifier: MIT
#include "import/open.h"

#include <unistd.h>

#include "base/array.h"
#include "base/outfile.h"
#include "import/late_names.h"
#include "import/perf.h"
#include "import/pt/capture.h"
#include "import/pt/convert.h"
#include "import/xray.h"
#include "runtime/feedback/profile.h"

static const struct importer {
	bool (*recognise)(const void *start, size_t size);
	int (*convert)(struct tc_import *import, struct tc_error *error);
} importers[] = {
	{ tc_xray_recognise, tc_xray_convert },
	{ tc_perf_data_recognise, tc_perf_data_convert },
	{ tc_perf_script_recognise, tc_perf_script_convert },
};

static int convert(struct tc_trace **trace, const struct importer *importer,
		   struct tc_import *import, struct tc_error *error)
{
	int ret, scratch = tc_tempfile_open(error);

	if (scratch < 0)
		return scratch;
	ret = tc_trace_writer_open(&import->writer, scratch, "a scratch file in TMPDIR", error);
	if (!ret)
		ret = importer->convert(import, error);
	if (!ret)
		ret = tc_trace_writer_finish(import->writer, error);
	tc_trace_writer_free(import->writer);
	if (ret) {
		close(scratch);
		return ret;
	}
	ret = tc_trace_open(trace, scratch, import->path, error);
	for (size_t i = 0; !ret && i < import->nr_problems; i++)
		tc_trace_add_problem(*trace, "%s", import->problems[i]);
	return ret;
}

static int open_trace(struct tc_trace **trace, struct tc_import *import, struct tc_error *error)
{
	int ret = tc_import_open_trace(trace, import, error);

	if (ret || !import->options->binary)
		return ret;
	ret = tc_import_late_names(*trace, import->options->binary, error);
	if (ret)
		tc_trace_close(*trace);
	return ret;
}

static int open_by_content(struct tc_trace **trace, struct tc_import *import,
			   struct tc_error *error)
{
	static const struct importer pt = { .convert = tc_pt_convert };
	uint8_t start[TC_PERF_SNIFF_SIZE];
	int size;

	/* Its first bytes do not tell, and a bundle may be a directory. */
	if (tc_pt_recognise(import))
		return convert(trace, &pt, import, error);
	size = tc_import_sniff(import, start, sizeof(start), error);
	if (size < 0)
		return size;
	if (tc_trace_recognise(start, size))
		return open_trace(trace, import, error);
	if (tc_feedback_has_magic(start, size))
		return tc_fail(
			error, -EINVAL,
			"%s is a type-feedback profile, not a trace; 'tracectl feedback report' and 'tracectl feedback diff' read it",
			import->path);
	for (size_t i = 0; i < TC_ARRAY_SIZE(importers); i++)
		if (importers[i].recognise(start, size))
			return convert(trace, &importers[i], import, error);
	return tc_fail(
		error, -EINVAL,
		"%s is not a tracecore trace, an XRay log, an Intel PT capture or perf's branch samples; `tracectl dump -o FILE` writes a trace",
		import->path);
}

int tc_import_open(struct tc_trace **trace, const char *path,
		   const struct tc_import_options *options, struct tc_error *error)
{
	struct tc_import import;
	int ret = tc_import_begin(&import, path, options, error);

	if (ret)
		return ret;
	ret = open_by_content(trace, &import, error);
	fclose(import.file);
	return ret;
}
