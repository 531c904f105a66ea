// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "capture/doctor.h"
#include "cli/commands.h"

struct options {
	bool json;
	const char *root;
};

static int print_json(const struct tc_diagnosis *diagnosis)
{
	struct tc_json json = { 0 };
	struct json_object *root = tc_json_root(&json), *checks;
	struct tc_error error;

	tc_json_text(&json, root, "kernel", diagnosis->release);
	tc_json_bool(&json, root, "kernel_events", diagnosis->kernel_events);
	tc_json_bool(&json, root, "kernel_functions", diagnosis->kernel_functions);
	checks = tc_json_array(&json, root, "checks");
	for (int i = 0; i < TC_NR_CHECKS; i++) {
		const struct tc_finding *finding = &diagnosis->findings[i];
		struct json_object *check = tc_json_object(&json, checks, NULL);

		tc_json_text(&json, check, "name", finding->name);
		tc_json_bool(&json, check, "ok", finding->ok);
		tc_json_text(&json, check, "detail", finding->detail);
		tc_json_text(&json, check, "fix", finding->ok ? NULL : finding->fix);
	}
	return tc_json_print(&json, stdout, &error) ? tc_cli_fail(&error) : TC_EXIT_DONE;
}

static void print_row(const char *verdict, const char *name, const char *text)
{
	printf("  %-4s %-11s ", verdict, name);
	tc_text_print(stdout, text);
	putchar('\n');
}

static const char *yes_or_no(bool yes)
{
	return yes ? "yes" : "no";
}

static int print_text(const struct tc_diagnosis *diagnosis)
{
	fputs("What kernel ", stdout);
	tc_text_print(stdout, diagnosis->release);
	printf(" can capture now:\n"
	       "  yes  marks, with --source none\n"
	       "  %-4s scheduling, syscalls and interrupts\n"
	       "  %-4s kernel functions and page faults\n\nChecks:\n",
	       yes_or_no(diagnosis->kernel_events), yes_or_no(diagnosis->kernel_functions));
	for (int i = 0; i < TC_NR_CHECKS; i++) {
		const struct tc_finding *finding = &diagnosis->findings[i];

		print_row(finding->ok ? "ok" : "no", finding->name, finding->detail);
		if (!finding->ok)
			print_row("", "  to fix:", finding->fix);
	}
	return TC_EXIT_DONE;
}

static const struct tc_option option_table[] = {
	{ "json", 0, NULL, "print one JSON object", tc_option_flag,
	  offsetof(struct options, json) },
	{ "root", 0, "DIR", "judge the machine whose proc, sys, dev and lib/modules are below DIR",
	  tc_option_string, offsetof(struct options, root) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct options options = { .root = "" };
	struct tc_diagnosis diagnosis;

	tc_cli_parse(argc, argv, &options);
	tc_doctor_examine(options.root, &diagnosis);
	if (!*diagnosis.release)
		return tc_cli_error("cannot read %s/proc/sys/kernel/osrelease; mount proc there",
				    options.root);
	return options.json ? print_json(&diagnosis) : print_text(&diagnosis);
}

const struct tc_command tc_command_doctor = {
	.name = "doctor",
	.summary = "Say what this machine can capture, and how to get the rest",
	.description =
		"Check privileges, modules, kernel and CPU, and give the cause and the fix of "
		"each thing that is missing. It changes nothing.",
	.example = "tracectl doctor",
	.groups = { { "Options", option_table, 0 } },
	.run = run,
};
