// SPDX-License-Identifier: MIT
/* Chooses the call to explain. */
#include <stdlib.h>
#include <string.h>

#include "analysis/why_internal.h"

/* How many of the most unusual calls are explained, to find one that is no wait for work. */
#define SHORTLIST 8
/* How many calls of one function an overview may list. */
#define LISTED_PER_FUNCTION 3
/* A firing and the trace turn ticks into time separately. */
#define STAMP_SLACK_NS 1000

struct entry {
	struct tc_call call;
	uint32_t tier; /* a higher one wins, whatever the scores */
	uint64_t score;
};

struct ranking {
	const struct tc_explainer *explainer;
	struct entry *best; /* in falling order */
	size_t count, limit;
	uint64_t moment_ns; /* of the firing, for offer_if_open() */
};

static bool beats(const struct entry *a, const struct entry *b)
{
	return a->tier != b->tier ? a->tier > b->tier : a->score > b->score;
}

static void offer(struct ranking *ranking, const struct entry *entry)
{
	size_t at;

	if (ranking->count == ranking->limit && !beats(entry, &ranking->best[ranking->count - 1]))
		return;
	ranking->count += ranking->count < ranking->limit;
	for (at = ranking->count - 1; at && beats(entry, &ranking->best[at - 1]); at--)
		ranking->best[at] = ranking->best[at - 1];
	ranking->best[at] = *entry;
}

static int offer_by_duration(void *context, const struct tc_call *call)
{
	struct ranking *ranking = context;

	if (tc_explainer_selects(ranking->explainer, call))
		offer(ranking, &(struct entry){ *call, !call->flags, call->dur_ns });
	return 0;
}

static const struct tc_call *slowest_of(const struct tc_explainer *explainer, uint32_t function)
{
	return tc_explainer_slowest(explainer, tc_decoder_function(explainer->decoder, function));
}

static int rank_by_duration(struct ranking *ranking, struct tc_error *error)
{
	const struct tc_explainer *explainer = ranking->explainer;
	const struct tc_sink sink = { ranking, .call = offer_by_duration };

	if (ranking->limit > 1)
		return tc_decoder_run(explainer->decoder, explainer->filter->threshold_ns, &sink,
				      error);
	for (uint32_t i = 0; i < explainer->nr_functions; i++)
		if (slowest_of(explainer, i))
			offer_by_duration(ranking, slowest_of(explainer, i));
	return 0;
}

static int fail_no_call(struct tc_error *error)
{
	return tc_fail(error, -ENOENT, "there is no call to explain");
}

int tc_why_nth_slowest(struct tc_explainer *explainer, uint64_t nth, struct tc_why *answer,
		       struct tc_error *error)
{
	struct ranking ranking = { .explainer = explainer, .limit = nth };
	int ret;

	if (!nth || nth > TC_WHY_NTH_MAX)
		return tc_fail(error, -EINVAL, "only the %d slowest calls can be counted off",
			       TC_WHY_NTH_MAX);
	ranking.best = calloc(nth, sizeof(*ranking.best));
	if (!ranking.best)
		return tc_fail_memory(error);
	ret = rank_by_duration(&ranking, error);
	if (!ret && !ranking.count)
		ret = fail_no_call(error);
	else if (!ret && ranking.count < nth)
		ret = tc_fail(error, -ERANGE, "only %zu %s; choose from 1 to %zu", ranking.count,
			      ranking.count == 1 ? "call matches" : "calls match", ranking.count);
	ret = ret ?: tc_why_explain(explainer, &ranking.best[nth - 1].call, 1, answer, error);
	free(ranking.best);
	return ret;
}

static int offer_if_fired(void *context, const struct tc_call *call)
{
	struct ranking *ranking = context;
	const struct tc_trace_trigger *trigger = &tc_trace_meta(ranking->explainer->trace)->trigger;
	const uint64_t end_ns = call->start_ns + call->dur_ns;

	/* The firing is stamped a little late, so quicker calls may have ended in between. */
	if (call->thread->tid == trigger->tid && end_ns <= trigger->end_ns + STAMP_SLACK_NS &&
	    (call->flags || call->dur_ns >= trigger->dur_ns - trigger->dur_ns / 16) &&
	    call->start_ns <= trigger->end_ns && !strcmp(call->function->name, trigger->name) &&
	    !strcmp(tc_layer_name(call->function->layer), trigger->layer) &&
	    tc_explainer_selects(ranking->explainer, call))
		offer(ranking, &(struct entry){ *call, .score = end_ns });
	return 0;
}

/* The firing is stamped a little late, and its mark has the exact time. */
static int find_fired_mark(void *context, const struct tc_mark *mark)
{
	struct ranking *ranking = context;
	const struct tc_trace_trigger *trigger = &tc_trace_meta(ranking->explainer->trace)->trigger;

	if (mark->thread->tid == trigger->tid && mark->ts_ns <= trigger->end_ns + STAMP_SLACK_NS &&
	    mark->size == strlen(trigger->name) && !memcmp(mark->data, trigger->name, mark->size)) {
		ranking->moment_ns = mark->ts_ns;
		ranking->count = 0;
	}
	return 0;
}

/* The innermost wins, and a user function before the kernel's work under it. */
static int offer_if_open(void *context, const struct tc_call *call)
{
	struct ranking *ranking = context;
	const struct tc_trace_trigger *trigger = &tc_trace_meta(ranking->explainer->trace)->trigger;
	/* A death names only the process. */
	const bool concerned = strcmp(trigger->kind, "signal") ? call->thread->tid == trigger->tid :
								 call->thread->pid == trigger->pid;

	if (concerned && call->start_ns <= ranking->moment_ns &&
	    (call->end == TC_END_OPEN || call->start_ns + call->dur_ns >= ranking->moment_ns) &&
	    tc_explainer_selects(ranking->explainer, call))
		offer(ranking, &(struct entry){ *call, call->function->layer == TC_LAYER_USER,
						call->start_ns });
	return 0;
}

int tc_why_fired(struct tc_explainer *explainer, struct tc_why *answer, struct tc_error *error)
{
	const struct tc_trace_trigger *trigger = &tc_trace_meta(explainer->trace)->trigger;
	const bool by_call = trigger->kind && !strcmp(trigger->kind, "call");
	struct entry best;
	struct ranking ranking = { explainer, &best, .limit = 1, .moment_ns = trigger->end_ns };
	const struct tc_sink sink = { &ranking, .call = by_call ? offer_if_fired : offer_if_open,
				      .mark = by_call ? NULL : find_fired_mark };
	int ret;

	if (!trigger->kind || !trigger->name || (by_call && !trigger->layer))
		return fail_no_call(error);
	ret = tc_decoder_run(explainer->decoder, explainer->filter->threshold_ns, &sink, error);
	if (ret)
		return ret;
	if (!ranking.count)
		return fail_no_call(error);
	ret = tc_why_explain(explainer, &best.call, 1, answer, error);
	if (ret || by_call || !tc_why_note_firing(answer, trigger))
		return ret;
	tc_why_release(answer);
	return tc_fail_memory(error);
}

static bool is_syscall_among(const struct tc_function *function, const char *const *names)
{
	for (; function->layer == TC_LAYER_SYSCALL && *names; names++)
		if (!strcmp(function->name, *names))
			return true;
	return false;
}

static bool waits_for_work(const struct tc_function *function)
{
	static const char *const names[] = {
		"accept", "accept4",	   "epoll_pwait",     "epoll_pwait2", "epoll_wait",
		"pause",  "poll",	   "ppoll",	      "pselect6",     "select",
		"wait4",  "rt_sigsuspend", "rt_sigtimedwait", "waitid",	      NULL,
	};

	return is_syscall_among(function, names);
}

/* These can make a caller slow, but are meant to take long themselves. */
static bool is_meant_to_last(const struct tc_function *function)
{
	static const char *const names[] = {
		"clock_nanosleep", "futex", "nanosleep", "restart_syscall", NULL,
	};

	return waits_for_work(function) || is_syscall_among(function, names) ||
	       (function->layer == TC_LAYER_USER && !strcmp(function->name, "main"));
}

enum tier {
	TIER_MEANT_TO_LAST,
	TIER_FLAGGED,
	TIER_SLOWEST,
	TIER_OUTLIER,
	TIER_USER_OUTLIER,
};

static struct entry rate(const struct tc_explainer *explainer, const struct tc_call *call)
{
	const uint64_t median_ns = explainer->functions[call->function->index].median_ns;

	if (is_meant_to_last(call->function))
		return (struct entry){ *call, TIER_MEANT_TO_LAST, call->dur_ns };
	if (call->flags)
		return (struct entry){ *call, TIER_FLAGGED, call->dur_ns };
	if (call->dur_ns / 2 < median_ns)
		return (struct entry){ *call, TIER_SLOWEST, call->dur_ns };
	return (struct entry){ *call,
			       call->function->layer == TC_LAYER_USER ? TIER_USER_OUTLIER :
									TIER_OUTLIER,
			       call->dur_ns - median_ns };
}

static bool was_idle(const struct tc_why *why)
{
	for (size_t i = 0; i < why->path.count; i++)
		if (waits_for_work(why->path.items[i].function))
			return true;
	return false;
}

/* Replaces @answer with that of the first runner-up that was not idle, if there is one. */
static int pass_over_idle(struct tc_explainer *explainer, const struct ranking *ranking,
			  struct tc_why *answer, struct tc_error *error)
{
	struct tc_call calls[SHORTLIST];
	struct tc_why answers[SHORTLIST];
	size_t count = 0;
	int ret;

	for (size_t i = 1; i < ranking->count && ranking->best[i].tier != TIER_MEANT_TO_LAST; i++)
		calls[count++] = ranking->best[i].call;
	ret = count ? tc_why_explain(explainer, calls, count, answers, error) : 0;
	if (ret) {
		tc_why_release(answer);
		return ret;
	}
	for (size_t i = 0; i < count; i++) {
		if (was_idle(answer) && !was_idle(&answers[i])) {
			tc_why_release(answer);
			*answer = answers[i];
		} else {
			tc_why_release(&answers[i]);
		}
	}
	return 0;
}

int tc_why_most_unusual(struct tc_explainer *explainer, struct tc_why *answer,
			struct tc_error *error)
{
	struct entry best[SHORTLIST];
	struct ranking ranking = { .explainer = explainer, .best = best, .limit = SHORTLIST };
	int ret;

	for (uint32_t i = 0; i < explainer->nr_functions; i++) {
		const struct tc_call *call = slowest_of(explainer, i);
		struct entry entry;

		if (!call)
			continue;
		entry = rate(explainer, call);
		offer(&ranking, &entry);
	}
	if (!ranking.count)
		return fail_no_call(error);
	ret = tc_why_explain(explainer, &best[0].call, 1, answer, error);
	return ret || !was_idle(answer) ? ret : pass_over_idle(explainer, &ranking, answer, error);
}

static int offer_to_function(void *context, const struct tc_call *call)
{
	struct ranking *rankings = context;

	if (!tc_explainer_selects(rankings->explainer, call))
		return 0;
	return offer_by_duration(&rankings[call->function->index], call);
}

static bool share_time(const struct tc_call *a, const struct tc_call *b)
{
	return a->thread == b->thread &&
	       (a->start_ns == b->start_ns ||
		(a->start_ns < b->start_ns + b->dur_ns && b->start_ns < a->start_ns + a->dur_ns));
}

/* Adds the longest candidate of at least @tier that is apart from @lead and those listed. */
static bool list_next(struct ranking *list, const struct tc_call *lead,
		      const struct entry *candidates, size_t count, enum tier tier)
{
	const struct tc_call *best = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct tc_call *call = &candidates[i].call;
		bool fit = call->function && (!best || call->dur_ns > best->dur_ns) &&
			   rate(list->explainer, call).tier >= tier && !share_time(call, lead);

		for (size_t j = 0; fit && j < list->count; j++)
			fit = !share_time(call, &list->best[j].call);
		if (fit)
			best = call;
	}
	if (best)
		offer(list, &(struct entry){ *best, .score = best->dur_ns });
	return best;
}

/* Outliers get the first half of the places, or a thread's main loop would hide them all. */
static int rank_apart(struct ranking *list, const struct tc_call *lead, struct tc_error *error)
{
	const struct tc_explainer *explainer = list->explainer;
	const size_t count = (size_t)explainer->nr_functions * LISTED_PER_FUNCTION;
	struct ranking *rankings = calloc(explainer->nr_functions, sizeof(*rankings));
	struct entry *candidates = calloc(count, sizeof(*candidates));
	const struct tc_sink sink = { rankings, .call = offer_to_function };
	int ret = rankings && candidates ? 0 : tc_fail_memory(error);

	for (size_t i = 0; !ret && i < explainer->nr_functions; i++)
		rankings[i] = (struct ranking){ explainer, &candidates[i * LISTED_PER_FUNCTION],
						.limit = LISTED_PER_FUNCTION };
	ret = ret   ?:
		      tc_decoder_run(explainer->decoder, explainer->filter->threshold_ns, &sink,
				     error);
	for (bool more = !ret; more && list->count < list->limit;)
		more = (list->count < list->limit / 2 &&
			list_next(list, lead, candidates, count, TIER_USER_OUTLIER)) ||
		       list_next(list, lead, candidates, count, TIER_FLAGGED);
	free(candidates);
	free(rankings);
	return ret;
}

/* Ranks the calls that follow @lead, or the slowest if it is NULL, and explains them. */
static int explain_list(struct tc_explainer *explainer, const struct tc_call *lead,
			struct tc_why *answers, size_t limit, struct tc_error *error)
{
	struct ranking list = { explainer, calloc(limit, sizeof(struct entry)), .limit = limit };
	struct tc_call *calls = calloc(limit, sizeof(*calls));
	int ret = list.best && calls ? 0 : tc_fail_memory(error);

	ret = ret ?: lead ? rank_apart(&list, lead, error) : rank_by_duration(&list, error);
	for (size_t i = 0; !ret && i < list.count; i++)
		calls[i] = list.best[i].call;
	if (!ret && list.count)
		ret = tc_why_explain(explainer, calls, list.count, answers, error);
	free(calls);
	free(list.best);
	return ret ?: (int)list.count;
}

int tc_why_list_slow(struct tc_explainer *explainer, struct tc_why *answers, size_t limit,
		     struct tc_error *error)
{
	int ret;

	if (explainer->filter->names.count)
		return explain_list(explainer, NULL, answers, limit, error) ?: fail_no_call(error);
	ret = tc_why_fired(explainer, answers, error);
	if (ret == -ENOENT)
		ret = tc_why_most_unusual(explainer, answers, error);
	if (ret)
		return ret;
	ret = limit > 1 ? explain_list(explainer, &answers->call, answers + 1, limit - 1, error) :
			  0;
	if (ret < 0)
		tc_why_release(answers);
	return ret < 0 ? ret : ret + 1;
}
