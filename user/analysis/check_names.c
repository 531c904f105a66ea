// SPDX-License-Identifier: MIT
/* Looks the rules' names up among all that the capture could have recorded. */
#include <string.h>

#include "analysis/check_internal.h"
#include "base/text.h"

struct visitor {
	void (*visit)(void *context, const struct tc_function *function);
	void *context;
};

static int visit_name(const struct tc_trace_name *name, void *context)
{
	const struct visitor *visitor = context;

	visitor->visit(visitor->context,
		       &(struct tc_function){ .layer = name->layer, .name = name->name });
	return 0;
}

/* The decoder adds the names that it made up. A name may come more than once. */
static void each_name(const struct tc_checker *checker, struct visitor visitor)
{
	tc_trace_each_name(checker->trace, visit_name, &visitor);
	for (uint32_t i = 0; i < tc_decoder_nr_functions(checker->decoder); i++)
		visitor.visit(visitor.context, tc_decoder_function(checker->decoder, i));
}

static void note(struct tc_named *named, const char *pattern, const struct tc_function *function,
		 bool muted)
{
	bool *side =
		&named->sides[function->layer == TC_LAYER_USER ? TC_SIDE_USER : TC_SIDE_KERNEL];

	if (pattern && (muted || !*side) && tc_name_matches(pattern, function)) {
		*side = true;
		named->muted |= muted;
	}
}

static void note_in_rules(const struct tc_checker *checker, const struct tc_function *function,
			  bool muted)
{
	for (size_t i = 0; i < checker->count; i++) {
		struct tc_evidence *evidence = &checker->evidence[i];

		note(&evidence->subject, evidence->rule->subject.pattern, function, muted);
		note(&evidence->scope, evidence->rule->scope.pattern, function, muted);
	}
}

static void note_known(void *checker, const struct tc_function *function)
{
	note_in_rules(checker, function, false);
}

static void note_muted(void *checker, const struct tc_function *function)
{
	note_in_rules(checker, function, true);
}

struct suggestion {
	struct tc_nearest nearest; /* to the pattern less its layer */
	enum tc_layer layer;
};

static void offer(void *context, const struct tc_function *function)
{
	struct suggestion *suggestion = context;
	const char *before = suggestion->nearest.best;

	tc_nearest_offer(&suggestion->nearest, function->name);
	if (suggestion->nearest.best != before)
		suggestion->layer = function->layer;
}

static const char *without_layer(const char *pattern)
{
	const char *colon = strchr(pattern, ':');

	return colon && colon[1] != ':' ? colon + 1 : pattern;
}

static int refuse(const struct tc_checker *checker, const char *pattern)
{
	const bool has_syscalls = tc_trace_meta(checker->trace)->events & TC_EVENTS_SYSCALL;
	struct suggestion suggestion = { .nearest.typed = without_layer(pattern) };
	const bool layered = suggestion.nearest.typed != pattern;

	each_name(checker, (struct visitor){ offer, &suggestion });
	if (suggestion.nearest.best)
		return tc_fail(checker->error, -ENOENT,
			       "nothing named '%.400s' was traced; did you mean '%s%s%.400s'?",
			       pattern, layered ? tc_layer_name(suggestion.layer) : "",
			       layered ? ":" : "", suggestion.nearest.best);
	if (tc_trace_is_pt(tc_trace_meta(checker->trace)) && tc_trace_nr_problems(checker->trace))
		return tc_fail(
			checker->error, -ENOENT,
			"nothing named '%.400s' was decoded, but not all of the capture could be; "
			"'tracectl info FILE' lists its problems and missing binaries",
			pattern);
	return tc_fail(
		checker->error, -ENOENT,
		"nothing named '%.400s' was traced; a function must not be inlined or skipped%s; "
		"'tracectl report FILE' lists those that were called",
		pattern, has_syscalls ? "" : ", and syscalls were not captured");
}

static bool is_known(const struct tc_named *named)
{
	return named->sides[TC_SIDE_USER] || named->sides[TC_SIDE_KERNEL];
}

int tc_check_names(struct tc_checker *checker, struct tc_unknown_name *unknown)
{
	size_t nr_muted;
	const struct tc_trace_muted *muted = tc_trace_muted(checker->trace, &nr_muted);

	each_name(checker, (struct visitor){ note_known, checker });
	checker->has_muted = nr_muted;
	for (size_t i = 0; i < nr_muted; i++) {
		const struct tc_trace_name *name = tc_trace_name(checker->trace, muted[i].image,
								 muted[i].id);

		if (name)
			visit_name(name, &(struct visitor){ note_muted, checker });
	}

	for (size_t i = 0; i < checker->count; i++) {
		const struct tc_evidence *evidence = &checker->evidence[i];
		const struct tc_rule *rule = evidence->rule;

		if (!is_known(&evidence->subject))
			*unknown = (struct tc_unknown_name){ i, &rule->subject };
		else if (rule->scope.pattern && !is_known(&evidence->scope))
			*unknown = (struct tc_unknown_name){ i, &rule->scope };
		else
			continue;
		return refuse(checker, unknown->name->pattern);
	}
	return 0;
}
