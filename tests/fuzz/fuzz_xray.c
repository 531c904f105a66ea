// SPDX-License-Identifier: MIT
/* An XRay log, through to its calls. */
#include <unistd.h>

#include "import/xray.h"
#include "imports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_file file;

	if (!tc_xray_recognise(data, size))
		return 0;
	file = fuzz_file(data, size);
	if (size % 2)
		fuzz_tracectl(&tc_command_report, file.path, "--binary", fuzz_subject(), NULL);
	else
		fuzz_tracectl(&tc_command_show, file.path, NULL);
	close(file.fd);
	return 0;
}
