// SPDX-License-Identifier: MIT
/* Rules and triggers. An input is a file for `check --rules`, and each line is a trigger too. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/rule.h"
#include "capture/trigger.h"
#include "fuzz.h"
#include "sample.h"

/* A rule's text, as verdicts quote it, means what was typed. */
static void try_rule(const char *text)
{
	struct tc_rule rule, again;
	struct tc_error error;
	size_t fault;

	if (tc_rule_parse(&rule, text, &fault, &error)) {
		fuzz_assert(fault <= strlen(text));
		return;
	}
	fuzz_assert(!tc_rule_parse(&again, rule.text, &fault, &error));
	fuzz_assert(again.figure == rule.figure && again.percentile == rule.percentile);
	fuzz_assert(again.allowed == rule.allowed && again.limit == rule.limit);
	fuzz_assert(!strcmp(again.subject.pattern, rule.subject.pattern));
	tc_rule_release(&again);
	tc_rule_release(&rule);
}

static void use_triggers(const tc_trigger_list *triggers)
{
	const struct tc_clock clock = { .hz = 3000000000 };
	char globs[TC_MARK_PATTERNS_SIZE];

	fuzz_assert(triggers->count <= TC_TRIGGERS_MAX);
	tc_triggers_mark_globs(triggers, true, globs);
	for (int layer = 0; layer < TC_NR_LAYERS; layer++) {
		const int index = tc_triggers_find(triggers, layer, "ns::handle<int>(char)");

		fuzz_assert(index < 0 || tc_trigger_ticks(&triggers->items[index], &clock));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const formats[] = { "text", "json", "tap", "junit" };
	const struct fuzz_file file = fuzz_file(data, size);
	struct fuzz_bytes rest = { data, size }, line;
	tc_trigger_list triggers = { 0 };
	struct tc_error error;

	while (fuzz_split(&rest, "\n", &line)) {
		char *text = fuzz_string(line.data, line.size);

		try_rule(text);
		tc_triggers_add(&triggers, text, &error);
		free(text);
	}
	use_triggers(&triggers);
	free(triggers.items);
	fuzz_tracectl(&tc_command_check, fuzz_sample(), "--rules", file.path, "--format",
		      formats[size % TC_ARRAY_SIZE(formats)], NULL);
	close(file.fd);
	return 0;
}
