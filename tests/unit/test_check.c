// SPDX-License-Identifier: MIT
/*
 * Random rules on a simulated machine. A verdict on its whole trace must be the one that its own
 * history gives, and so must any conclusive verdict on a rewound or wrapped trace.
 */
#include <fnmatch.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/check.h"
#include "machine.h"

#define SEEDS 12
#define RULES 48

enum {
	COUNT,
	MIN,
	MAX,
	MEAN,
	TOTAL,
	SELF,
	P0,
	P50,
	P90,
	P99_9,
	NR_FIGURES
};

static const char *const figures[] = { "count", "min", "max", "mean", "total",
				       "self",	"p0",  "p50", "p90",  "p99.9" };
static const unsigned int per_mille[] = { [P50] = 500, [P90] = 900, [P99_9] = 999 };
static const char *const patterns[] = { "#*", "#1", "syscall_*", "irq_*", "function_*", "*1", "*" };
static const char *const operators[] = { "<", "<=", "==", "!=", ">=", ">" };

struct question {
	unsigned int figure;
	const char *subject, *scope;
	uint64_t value;
	bool holds;
};

/* A thread's calls from the last to end, so that each comes after those around it. */
struct frame {
	uint64_t start_ns;
	bool counted, counted_above, opens_scope;
};

typedef TC_ARRAY(uint64_t) value_list;

static struct tc_error error;

static int compare_values(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void add_thread(const struct question *question, const struct item *items, size_t count,
		       value_list *durations, uint64_t *total_ns, uint64_t *self_ns)
{
	struct frame frames[64] = { { .opens_scope = !question->scope } }, *top = frames;

	while (count--) {
		const struct item *item = &items[count];
		const uint64_t ns = item->end_ns - item->start_ns;
		struct frame frame = { .start_ns = item->start_ns };

		if (item->is_mark)
			continue;
		while (top->start_ns > item->start_ns)
			top--;
		frame.counted = top->opens_scope && !fnmatch(question->subject, item->name, 0);
		frame.counted_above = top->counted || top->counted_above;
		frame.opens_scope = top->opens_scope || !fnmatch(question->scope, item->name, 0);
		if (frame.counted)
			assert_int_equal(tc_array_push(durations, ns), 0);
		*total_ns += frame.counted && !frame.counted_above ? ns : 0;
		*self_ns += (frame.counted ? ns : 0) - (top->counted ? ns : 0);
		*++top = frame;
	}
}

static uint64_t true_figure(const struct question *question, const struct history *truth)
{
	uint64_t values[NR_FIGURES] = { 0 }, sum = 0;
	value_list all = { 0 };

	for (size_t i = 0; i < MACHINE_THREADS; i++)
		add_thread(question, truth->threads[i].items, truth->threads[i].count, &all,
			   &values[TOTAL], &values[SELF]);
	if (!all.count)
		return 0;
	qsort(all.items, all.count, sizeof(uint64_t), compare_values);
	for (size_t i = 0; i < all.count; i++)
		sum += all.items[i];
	values[COUNT] = all.count;
	values[MIN] = values[P0] = all.items[0];
	values[MAX] = all.items[all.count - 1];
	values[MEAN] = (sum + all.count / 2) / all.count;
	for (size_t i = P50; i < NR_FIGURES; i++)
		values[i] = all.items[(all.count * per_mille[i] + 999) / 1000 - 1];
	free(all.items);
	return values[question->figure];
}

static unsigned int roll(unsigned int *seed, size_t sides)
{
	return rand_r(seed) % sides;
}

/* Limits at and next to the true figure are the ones that a loose bound would get wrong. */
static void invent(struct question *question, struct tc_rule *rule, const struct history *truth,
		   unsigned int *seed)
{
	const unsigned int sign = roll(seed, TC_ARRAY_SIZE(operators));
	uint64_t value, limit;
	char text[128];
	size_t fault;

	question->figure = roll(seed, NR_FIGURES);
	question->subject = patterns[roll(seed, TC_ARRAY_SIZE(patterns))];
	question->scope = roll(seed, 2) ? patterns[roll(seed, TC_ARRAY_SIZE(patterns))] : NULL;
	value = question->value = true_figure(question, truth);
	limit = (uint64_t[]){
		value, value, value + 1, value - !!value, 0, value / 8, value * 8
	}[roll(seed, 7)];
	question->holds = (bool[]){ (value < limit),  value <= limit, value == limit,
				    (value != limit), value >= limit, (value > limit) }[sign];
	snprintf(text, sizeof(text), "%s(%s%s%s) %s %" PRIu64 "%s", figures[question->figure],
		 question->subject, question->scope ? " in " : "", question->scope ?: "",
		 operators[sign], limit, question->figure == COUNT ? "" : "ns");
	assert_int_equal(tc_rule_parse(rule, text, &fault, &error), 0);
}

static void judge(const struct machine_setup *setup, const struct question *questions,
		  const struct tc_rule *rules, size_t *tally)
{
	const bool whole = !setup->wraps && !setup->threshold_ns;
	struct tc_outcome outcomes[RULES];
	struct tc_unknown_name unknown;
	struct tc_decoder *decoder;
	struct history truth;
	struct tc_trace *trace = machine_run(setup, &truth);

	assert_int_equal(tc_decoder_open(&decoder, trace, &error), 0);
	assert_int_equal(tc_check(trace, decoder, rules, RULES, outcomes, &unknown, &error), 0);
	for (size_t i = 0; i < RULES; i++) {
		const struct tc_outcome *outcome = &outcomes[i];
		const bool open = outcome->verdict == TC_VERDICT_INCONCLUSIVE;

		if ((whole && (open || outcome->value != questions[i].value)) ||
		    (!open && (outcome->verdict == TC_VERDICT_PASS) != questions[i].holds))
			fail_msg("seed %u, threshold %" PRIu64 ", wraps %d: %s is %s at %" PRIu64
				 ", and truly %" PRIu64,
				 setup->seed, setup->threshold_ns, setup->wraps, rules[i].text,
				 tc_verdict_name(outcome->verdict), outcome->value,
				 questions[i].value);
		assert_int_equal(open, outcome->doubts != 0);
		if (!setup->wraps && open)
			assert_int_equal(outcome->doubts, 1u << TC_DOUBT_REWOUND);
		tally[outcome->verdict]++;
		tc_outcome_release(&outcomes[i]);
	}
	tc_decoder_close(decoder);
	tc_trace_close(trace);
	history_release(&truth);
}

static void conclusive_verdicts_are_true(void **state)
{
	const unsigned int seeds = strtoul(getenv("CHECK_SEEDS") ?: "0", NULL, 10) ?: SEEDS;
	size_t tally[4][TC_NR_VERDICTS] = { 0 };

	(void)state;
	for (unsigned int seed = 1; seed <= seeds; seed++) {
		struct machine_setup setup = { .seed = seed };
		struct question questions[RULES];
		struct tc_rule rules[RULES];
		unsigned int dice = seed;
		struct history truth;

		tc_trace_close(machine_run(&setup, &truth));
		for (size_t i = 0; i < RULES; i++)
			invent(&questions[i], &rules[i], &truth, &dice);
		for (size_t kind = 0; kind < TC_ARRAY_SIZE(tally); kind++) {
			setup.threshold_ns = kind & 1 ? 4u << roll(&dice, 9) : 0;
			setup.wraps = kind & 2;
			judge(&setup, questions, rules, tally[kind]);
		}
		for (size_t i = 0; i < RULES; i++)
			tc_rule_release(&rules[i]);
		history_release(&truth);
	}
	/* Calling everything inconclusive would be true too. */
	for (size_t kind = 1; kind < TC_ARRAY_SIZE(tally); kind++)
		for (size_t verdict = 0; verdict < TC_NR_VERDICTS; verdict++)
			assert_true(tally[kind][verdict] > seeds * RULES / 20);
}

static void names_end_where_they_should(void **state)
{
	static const char *const cases[][3] = {
		{ "count(a in b)==0", "a", "b" },
		{ " COUNT ( in\tIN\tin ) = 0 # why", "in", "in" },
		{ "count(main in init)==0", "main", "init" },
		{ "count(operator new in A::operator())==0", "operator new", "A::operator()" },
		{ "count(f(int in, char))==0", "f(int in, char)", NULL },
		{ "count(\"log in :)\"in'it\\'s')==0", "log in :)", "it\\'s" },
		{ "max(#3\u00a0)\u00a0\u2264 2\u00a0ms", "#3", NULL },
	};

	(void)state;
	for (size_t i = 0; i < TC_ARRAY_SIZE(cases); i++) {
		struct tc_rule rule;
		size_t fault;

		assert_int_equal(tc_rule_parse(&rule, cases[i][0], &fault, &error), 0);
		assert_string_equal(rule.subject.pattern, cases[i][1]);
		assert_string_equal(rule.scope.pattern ?: "", cases[i][2] ?: "");
		tc_rule_release(&rule);
	}
}

static void faults_are_located(void **state)
{
	/* Each is the text before the fault, and the text from it on. */
	static const char *const cases[][2] = {
		{ "", "" },
		{ " ", "maxx(f) < 1s" },
		{ "", "p100.1(f) < 1s" },
		{ "", "p999(f) < 1s" },
		{ "", "p9.12345678(f) < 1s" },
		{ "max ", "f < 1s" },
		{ "max(", ") < 1s" },
		{ "max(f", " < 1s" },
		{ "max(f in", "" },
		{ "max(f in ", ") < 1s" },
		{ "max(f in g ", "in h) < 1s" },
		{ "max(", "\"f) < 1s" },
		{ "max(", "\"f\\" },
		{ "max(f) ", "=< 1s" },
		{ "max(f)", "" },
		{ "max(f) < ", "# 1s" },
		{ "max(f) < ", "2" },
		{ "max(f) < ", "1s and more" },
		{ "count(f) < ", "2ms" },
		{ "count(f) > ", "-1" },
	};

	(void)state;
	for (size_t i = 0; i < TC_ARRAY_SIZE(cases); i++) {
		struct tc_rule rule;
		char text[64];
		size_t fault;

		snprintf(text, sizeof(text), "%s%s", cases[i][0], cases[i][1]);
		assert_int_equal(tc_rule_parse(&rule, text, &fault, &error), -EINVAL);
		assert_string_equal(text + fault, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(conclusive_verdicts_are_true),
		cmocka_unit_test(names_end_where_they_should),
		cmocka_unit_test(faults_are_located),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
