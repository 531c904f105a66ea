/* SPDX-License-Identifier: MIT */
/* What the steps of a check share: the survey, the names, the measuring and the judging. */
#ifndef TC_ANALYSIS_CHECK_INTERNAL_H
#define TC_ANALYSIS_CHECK_INTERNAL_H

#include "analysis/check.h"
#include "analysis/distribution.h"
#include "base/map.h"

/* A count or a duration on which nothing sets a bound. */
#define TC_UNBOUNDED UINT64_MAX

#define TC_DOUBT(name) (1u << TC_DOUBT_##name)

/* Users' and the kernel's rings lose events apart from each other. */
enum tc_side {
	TC_SIDE_USER,
	TC_SIDE_KERNEL,
	TC_NR_SIDES,
};

struct tc_loss {
	uint64_t events;
	unsigned int doubts;
};

/* What the trace knows of a rule's subject or scope. */
struct tc_named {
	bool sides[TC_NR_SIDES];
	bool muted;
	bool called;
};

/* Calls that may or may not belong in a figure. */
struct tc_unsure {
	uint64_t count;
	uint64_t max_ns;
};

/* The calls of one rule. */
struct tc_evidence {
	const struct tc_rule *rule;
	struct tc_named subject, scope;
	const struct tc_function *tail_out;
	struct tc_map threads; /* by index: struct tc_place */

	struct tc_percentiles percentiles;
	struct tc_distribution whole; /* the calls without flags */
	uint64_t whole_below, whole_above;

	/* Flagged calls, each at the least that it can have lasted. */
	uint64_t flagged, flagged_below, flagged_above;
	uint64_t flagged_sum_ns, flagged_min_ns;
	/* Those whose start was lost: each may be the rest of another flagged call. */
	uint64_t halves;
	/* Calls that may lie in a call of the scope that the trace lacks. */
	struct tc_unsure strays;
	unsigned int doubts; /* that those three kinds raise */

	uint64_t longest_ns, total_ns, self_ns; /* of all but the strays */
	struct tc_call greatest, least;		/* their functions are NULL until there is one */
};

/* Where a thread stands towards one rule. */
struct tc_place {
	/* A call of the scope that began unseen, and so is on no stack. */
	struct tc_window headless;
	bool has_headless;
	bool lost_headless; /* there was another, which that window does not cover */

	/* The outermost open calls of each kind at @scanned_ns: a depth plus 1, or 0 for none. */
	uint32_t scope, subject, subject_in_scope;
	uint64_t scanned_ns;
	uint64_t counted_ns; /* total_ns covers the thread up to here */
};

struct tc_checker {
	const struct tc_trace *trace;
	struct tc_decoder *decoder;
	struct tc_error *error;
	struct tc_evidence *evidence;
	size_t count;
	TC_ARRAY(struct tc_roles *) roles; /* by function */

	/* From the survey. */
	struct tc_loss losses[TC_NR_SIDES];
	struct tc_unsure erased;
	bool has_gaps;
	bool misread; /* packets did not fit the code, so even the calls seen may be false */
	bool has_muted;
	bool has_uprobes;
};

static inline uint64_t tc_bounded_sum(uint64_t a, uint64_t b)
{
	return __builtin_add_overflow(a, b, &a) ? TC_UNBOUNDED : a;
}

/*
 * Whether a call may have begun after the start of its span. Per-CPU rings lose entries while
 * the thread's other events survive, and the span reaches back to those.
 */
static inline bool tc_check_may_begin_later(const struct tc_checker *checker,
					    const struct tc_call *call)
{
	return call->flags & TC_CALL_START_UNKNOWN &&
	       (call->function->layer != TC_LAYER_USER || checker->has_uprobes);
}

/* The rules that name one function. */
struct tc_roles {
	tc_id_list subject_of, scope_of; /* rising */
};

/* These two return NULL without memory. */
const struct tc_roles *tc_check_roles(struct tc_checker *checker,
				      const struct tc_function *function);
struct tc_place *tc_check_place(struct tc_evidence *evidence, const struct tc_thread *thread);

/* The steps, in their order. */
int tc_check_survey(struct tc_checker *checker);
int tc_check_names(struct tc_checker *checker, struct tc_unknown_name *unknown);
int tc_check_measure(struct tc_checker *checker);
/* Returns the call to show for a failure, or NULL. */
const struct tc_call *tc_check_judge(const struct tc_checker *checker,
				     const struct tc_evidence *evidence,
				     struct tc_outcome *outcome);

/* What the rings and --max-overhead may have taken of @named's calls. */
struct tc_loss tc_check_loss(const struct tc_checker *checker, const struct tc_named *named);

#endif /* TC_ANALYSIS_CHECK_INTERNAL_H */
