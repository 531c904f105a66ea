// SPDX-License-Identifier: MIT
#include "cli/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/outfile.h"
#include "base/progress.h"
#include "base/units.h"
#include "capture/clock.h"
#include "cli/cli.h"

#define DELAY_NS 500000000
#define REDRAW_NS 100000000

static enum {
	UNDECIDED,
	ALLOWED,
	FORBIDDEN
} state;
static uint64_t first_ns, drawn_ns, redraw_ns;
static const char *drawn_stage; /* NULL while the line is not on the screen */

static bool in_background(void)
{
	const pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground >= 0 && foreground != getpgrp();
}

static void draw(const char *stage, uint64_t done, uint64_t total)
{
	const uint64_t now = tc_clock_mono_ns();
	const int saved_errno = errno;

	if (now < first_ns || (stage == drawn_stage && now - drawn_ns < redraw_ns))
		return;
	if (!in_background()) {
		fprintf(stderr, "\rtracectl: %s %u%%\033[K", stage,
			(unsigned int)(100.0 * (double)done / (double)total));
		fflush(stderr);
		drawn_stage = stage;
		drawn_ns = now;
	}
	errno = saved_errno;
}

void tc_cli_progress_erase(void)
{
	if (drawn_stage && !in_background()) {
		fputs("\r\033[K", stderr);
		fflush(stderr);
	}
	drawn_stage = NULL;
}

void tc_cli_progress_end(void)
{
	tc_cli_progress_erase();
	tc_progress_watch(NULL);
}

static ssize_t write_results(void *cookie, const char *data, size_t size)
{
	(void)cookie;
	tc_cli_progress_end();
	state = FORBIDDEN;
	return tc_write_all(STDOUT_FILENO, data, size) ? 0 : (ssize_t)size;
}

/*
 * Results reach the screen directly or through a pipe, as to a pager. Unless they go to a file,
 * the first of them therefore ends the progress. Returns false if that cannot be arranged.
 */
static bool yield_to_results(void)
{
	static char buffer[64 << 10];
	const bool terminal = isatty(STDOUT_FILENO);
	struct stat status;
	FILE *results;

	if (fstat(STDOUT_FILENO, &status))
		return false;
	if (!terminal && !S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode))
		return true;
	if (fflush(stdout))
		return false;
	results = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_results });
	if (!results)
		return false;
	setvbuf(results, buffer, terminal ? _IOLBF : _IOFBF, sizeof(buffer));
	stdout = results;
	return true;
}

static bool prepare(void)
{
	const char *terminal = getenv("TERM"), *delay = getenv("TRACECORE_PROGRESS_DELAY");
	uint64_t delay_ns = DELAY_NS;
	struct tc_error error;

	if (!isatty(STDERR_FILENO) || !terminal || !strcmp(terminal, "dumb"))
		return false;
	if (delay && *delay && tc_duration_parse(delay, &delay_ns, &error))
		tc_cli_warn("TRACECORE_PROGRESS_DELAY is ignored: %s", error.message);
	redraw_ns = delay_ns < REDRAW_NS ? delay_ns : REDRAW_NS;
	return !__builtin_add_overflow(tc_clock_mono_ns(), delay_ns, &first_ns) &&
	       yield_to_results();
}

void tc_cli_progress_begin(void)
{
	if (state == UNDECIDED)
		state = prepare() ? ALLOWED : FORBIDDEN;
	if (state == ALLOWED)
		tc_progress_watch(draw);
}
