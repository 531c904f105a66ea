// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/walk.h"
#include "cli/commands.h"
#include "cli/instructions.h"

struct printer {
	const struct tc_decoder *decoder;
	struct tc_error *error;
	struct tc_show_text text;
	bool json;
	bool found; /* a call or a mark */
};

static int parse_color(void *field, const char *text, struct tc_error *error)
{
	static const char *const choices[] = {
		[TC_COLOR_AUTO] = "auto",
		[TC_COLOR_ALWAYS] = "always",
		[TC_COLOR_NEVER] = "never",
		NULL,
	};
	int choice = tc_option_choose(choices, text, error);

	if (choice < 0)
		return choice;
	*(enum tc_color *)field = (enum tc_color)choice;
	return 0;
}

const struct tc_option tc_show_option_table[] = {
	{ "depth", 'd', "N", "Print only N levels of each tree", tc_option_positive,
	  offsetof(struct tc_show_options, depth) },
	{ "color", 0, "WHEN", "auto (on a terminal, unless NO_COLOR is set), always or never",
	  parse_color, offsetof(struct tc_show_options, color) },
	{ "json", 0, NULL, "Print one JSON object a line", tc_option_flag,
	  offsetof(struct tc_show_options, json) },
	{ 0 },
};

static bool wants_color(enum tc_color when)
{
	const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");

	if (when != TC_COLOR_AUTO)
		return when == TC_COLOR_ALWAYS;
	if ((no_color && *no_color) || (terminal && !strcmp(terminal, "dumb")))
		return false;
	return isatty(STDOUT_FILENO);
}

void tc_show_buffer_output(void)
{
	static char buffer[64 << 10];

	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
}

static int print_item(void *context, const struct tc_item *item, uint64_t level)
{
	struct printer *printer = context;

	printer->found |= item->kind != TC_ITEM_GAP;
	if (printer->json) {
		tc_show_json(printer->text.trace, item);
	} else {
		printer->text.first_ns = tc_decoder_totals(printer->decoder)->first_ns;
		tc_show_text(&printer->text, item, level);
	}
	return tc_cli_check_output(printer->error);
}

static int show(const struct tc_trace *trace, struct tc_decoder *decoder, const void *context,
		struct tc_error *error)
{
	const struct tc_show_options *options = context;
	struct printer printer = {
		.decoder = decoder,
		.error = error,
		.text.trace = trace,
		.text.color = wants_color(options->color),
		.json = options->json,
	};
	const struct tc_walk walk = {
		.filter = &options->filter,
		.levels = options->depth,
		.context = &printer,
		.visit = print_item,
	};
	int ret;

	tc_show_buffer_output();
	ret = tc_walk_run(&walk, decoder, error);
	if (ret)
		return ret;
	if (!printer.found)
		tc_explain_no_match(decoder, &options->filter);
	if (printer.found && !options->json)
		tc_note_estimates(trace);
	tc_warn_of_losses(decoder);
	return 0;
}

int tc_show_trace(struct tc_trace *trace, const struct tc_show_options *options)
{
	return tc_read_trace(trace, show, options);
}

struct options {
	struct tc_show_options show;
	struct tc_import_options import;
	bool instructions;
};

static const struct tc_option instructions_option_table[] = {
	{ "instructions", 0, NULL, "Print an Intel PT capture's instructions in place of its calls",
	  tc_option_flag, offsetof(struct options, instructions) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options = { 0 };
	const char *path = tc_cli_parse(argc, argv, &options)[0];
	int status;

	tc_select_threads(&options.import, &options.show.filter);
	status = options.instructions ? tc_show_instructions(path, &options.import, &options.show) :
					tc_read_file(path, &options.import, show, &options.show);

	tc_filter_release(&options.show.filter);
	return status;
}

const struct tc_command tc_command_show = {
	.name = "show",
	.summary = "Print each thread's call trees",
	.operands = "FILE",
	.description = "Print each thread's calls as indented trees, with their durations, marks, "
		       "branch snapshots and gaps. --name selects the matching calls and all that is inside them.",
	.example = "tracectl show run.trace --thread dd --name syscall:write --threshold 100us",
	.min_operands = 1,
	.max_operands = 1,
	.groups = {
		TC_SHOW_GROUPS(offsetof(struct options, show)),
		{ NULL, instructions_option_table, 0 },
		{ "Input", tc_import_option_table, offsetof(struct options, import) },
	},
	.run = run,
};
