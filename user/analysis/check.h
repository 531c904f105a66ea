/* SPDX-License-Identifier: MIT */
/*
 * Judges rules. What a trace lacks leaves a range in which each true figure lies, and a
 * verdict stands only if it is the same all over that range.
 */
#ifndef TC_ANALYSIS_CHECK_H
#define TC_ANALYSIS_CHECK_H

#include "analysis/rule.h"
#include "analysis/why.h"

#define TC_CHECK_RULES_MAX 1024

enum tc_verdict {
	TC_VERDICT_PASS,
	TC_VERDICT_FAIL,
	TC_VERDICT_INCONCLUSIVE,
	TC_NR_VERDICTS,
};

/* What can make the true figure differ from the one that was seen. */
enum tc_doubt {
	TC_DOUBT_REWOUND,
	TC_DOUBT_OVERWRITTEN,
	TC_DOUBT_WINDOW, /* left out by --last */
	TC_DOUBT_DROPPED,
	TC_DOUBT_DAMAGED,
	TC_DOUBT_IN_FLIGHT,
	TC_DOUBT_MUTED,
	TC_DOUBT_PARTIAL, /* a call's start or end is outside the trace */
	TC_DOUBT_CLOCK,
	TC_NR_DOUBTS,
};

/* Its pointers to functions and threads live as long as the decoder. */
struct tc_outcome {
	enum tc_verdict verdict;
	uint64_t calls;	     /* that were seen and are certainly in scope */
	uint64_t value;	     /* the figure of those calls */
	bool has_value;	     /* false for a duration if none was seen whole */
	unsigned int doubts; /* if inconclusive, a bit for each tc_doubt that could matter */
	const struct tc_function *tail_out; /* one that the rule names and that left so, or NULL */
	bool scope_is_idle;		    /* the trace holds no call of the scope */
	bool has_offender;
	struct tc_why offender;
};

/* A name that the trace cannot have held. */
struct tc_unknown_name {
	size_t rule;
	const struct tc_rule_name *name;
};

/*
 * Fills one of @outcomes for each of @rules, and on success they need releasing. Returns
 * -ENOENT, and fills @unknown, if a rule has a name that could never have been traced.
 */
int tc_check(const struct tc_trace *trace, struct tc_decoder *decoder, const struct tc_rule *rules,
	     size_t count, struct tc_outcome *outcomes, struct tc_unknown_name *unknown,
	     struct tc_error *error);
void tc_outcome_release(struct tc_outcome *outcome);

/* "pass", "fail" or "inconclusive". */
const char *tc_verdict_name(enum tc_verdict verdict);

struct tc_doubt_words {
	const char *name; /* "rewound" and so on */
	const char *reason;
	const char *fix;
};

const struct tc_doubt_words *tc_doubt_words(enum tc_doubt doubt);

#endif /* TC_ANALYSIS_CHECK_H */
