// SPDX-License-Identifier: MIT
/*
 * name_functions list FILE [ROOT]    for each hex offset on stdin: name|call or part|file:line
 * name_functions inlined FILE GLOB   an inlined function that matches
 * name_functions trace FILE          a trace with a call of each offset, and the first one muted
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbols/binary.h"
#include "trace/encoder.h"

#define IMAGE 1

static struct tc_error error;

static void check(int ret)
{
	if (ret < 0)
		errx(1, "%s", error.message);
}

static bool next_offset(uint64_t *offset)
{
	char line[64];

	if (!fgets(line, sizeof(line), stdin))
		return false;
	*offset = strtoull(line, NULL, 16);
	return true;
}

static void list(struct tc_binary *binary)
{
	uint64_t offset;

	while (next_offset(&offset)) {
		uint32_t line;
		const char *file = tc_binary_function_line(binary, offset, &line);

		printf("%s|%s|%s:%u\n", tc_binary_function_name(binary, offset) ?: "?",
		       tc_binary_is_fragment(binary, offset) ? "part" : "call", file ?: "?", line);
	}
}

static void trace(struct tc_binary *binary, const char *path)
{
	const struct tc_trace_meta meta = {
		.clock = { .hz = 2000000000, .tsc = 9000, .mono_ns = 9000 }
	};
	const struct tc_trace_ring ring = { .kind = TC_RING_THREAD, .image = IMAGE, .tid = 1 };
	const struct tc_trace_muted muted = { .image = IMAGE, .id = 1, .tsc = 3000 };
	char text[PATH_MAX];
	struct tc_trace_name name = { .name = text, .build_id = tc_binary_build_id(binary) };
	struct tc_trace_writer *writer;
	struct tc_encoder *encoder;

	check(tc_trace_writer_open(&writer, STDOUT_FILENO, "stdout", &error));
	check(tc_trace_write_meta(writer, &meta, &error));
	check(tc_encoder_open(&encoder, writer, &ring, 4096, &error));
	while (next_offset(&name.offset)) {
		name.id++;
		snprintf(text, sizeof(text), TC_UNNAMED_FORMAT, basename(path), name.offset);
		check(tc_trace_write_names(writer, IMAGE, &name, 1, &error));
		tc_encoder_call(encoder, name.id * 1000ull, TRACECORE_ENTER, name.id);
		tc_encoder_call(encoder, name.id * 1000ull + 500, TRACECORE_EXIT, name.id);
	}
	check(tc_encoder_finish(encoder));
	check(tc_trace_write_muted(writer, &muted, 1, &error));
	check(tc_trace_writer_finish(writer, &error));
	tc_trace_writer_free(writer);
}

int main(int argc, char **argv)
{
	const char *root = argc > 3 && !strcmp(argv[1], "list") ? argv[3] : NULL;
	struct tc_binary *binary;
	char path[PATH_MAX];

	if (argc < 3)
		errx(2, "too few arguments");
	snprintf(path, sizeof(path), "%s%s", root ?: "", argv[2]);
	check(tc_binary_open(&binary, open(path, O_RDONLY), root, argv[2], &error));
	if (!strcmp(argv[1], "list"))
		list(binary);
	else if (!strcmp(argv[1], "trace"))
		trace(binary, path);
	else
		puts(tc_binary_find_inlined(binary, argv[3]) ?: "none");
	tc_binary_close(binary);
	return 0;
}
