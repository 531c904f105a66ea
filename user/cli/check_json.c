// SPDX-License-Identifier: MIT
#include "cli/check.h"
#include "cli/reading.h"
#include "cli/why.h"

static void add_doubts(struct tc_json *json, struct json_object *list, unsigned int doubts)
{
	for (enum tc_doubt doubt = TC_DOUBT_REWOUND; doubt < TC_NR_DOUBTS; doubt++) {
		const struct tc_doubt_words *words = tc_doubt_words(doubt);
		struct json_object *object;

		if (!(doubts & 1u << doubt))
			continue;
		object = tc_json_object(json, list, NULL);
		tc_json_text(json, object, "cause", words->name);
		tc_json_text(json, object, "reason", words->reason);
		tc_json_text(json, object, "fix", words->fix);
	}
}

static void add_rule(struct tc_json *json, struct json_object *object, const struct tc_rule *rule,
		     const struct tc_outcome *outcome)
{
	tc_json_text(json, object, "rule", rule->text);
	tc_json_text(json, object, "verdict", tc_verdict_name(outcome->verdict));
	tc_json_text(json, object, "unit", rule->figure == TC_FIGURE_COUNT ? "calls" : "ns");
	if (outcome->has_value)
		tc_json_number(json, object, "value", outcome->value);
	else
		tc_json_text(json, object, "value", NULL);
	tc_json_number(json, object, "limit", rule->limit);
	tc_json_number(json, object, "calls", outcome->calls);
	add_doubts(json, tc_json_array(json, object, "doubts"), outcome->doubts);
	if (outcome->has_offender)
		tc_why_add_json(json, tc_json_object(json, object, "why"), &outcome->offender);
}

int tc_verdicts_json(FILE *out, const struct tc_verdicts *verdicts, struct tc_error *error)
{
	struct tc_json json = { 0 };
	struct json_object *root = tc_json_root(&json), *list;

	tc_json_text(&json, root, "verdict", tc_verdict_name(verdicts->overall));
	tc_json_number(&json, root, "passed", verdicts->tally[TC_VERDICT_PASS]);
	tc_json_number(&json, root, "failed", verdicts->tally[TC_VERDICT_FAIL]);
	tc_json_number(&json, root, "inconclusive", verdicts->tally[TC_VERDICT_INCONCLUSIVE]);
	tc_json_bool(&json, root, "estimated", verdicts->estimated);
	list = tc_json_array(&json, root, "rules");
	for (size_t i = 0; i < verdicts->count; i++)
		add_rule(&json, tc_json_object(&json, list, NULL), &verdicts->rules[i],
			 &verdicts->outcomes[i]);
	tc_add_event_counts(&json, verdicts->totals);
	return tc_json_print(&json, out, error);
}
