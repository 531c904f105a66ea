// SPDX-License-Identifier: MIT
/* Threads' histories, against the table of missing records and against a simulated scheduler. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/executions.h"

#define CPUS 3
#define THREADS 8 /* the first are the CPUs' idle threads */
#define TICKS 2000

static struct tc_thread threads[THREADS];
static struct tc_error error;
static char text[512];

static struct tc_executions *begin(tc_interval_visitor *visit, void *context)
{
	struct tc_executions *all;

	for (uint32_t i = 0; i < THREADS; i++)
		threads[i] = (struct tc_thread){ .index = i, .tid = i < CPUS ? 0 : i };
	text[0] = 0;
	assert_int_equal(tc_executions_open(&all, 0, visit, context, &error), 0);
	return all;
}

static void finish(struct tc_executions *all, uint64_t ns)
{
	assert_int_equal(tc_executions_finish(all, ns), 0);
	tc_executions_close(all);
}

static int wake(struct tc_executions *all, uint32_t waker, uint32_t thread, uint64_t ns)
{
	return tc_executions_wake(all, &(struct tc_sched){ .thread = &threads[waker],
							   .other = &threads[thread],
							   .ts_ns = ns });
}

static int describe(void *waits, const struct tc_interval *interval)
{
	const size_t used = strlen(text);

	if (waits || interval->kind)
		snprintf(text + used, sizeof(text) - used, "%u:%lu-%lu:%s ", interval->thread->tid,
			 interval->start_ns, interval->end_ns,
			 waits ? tc_thread_state_name(interval->state) :
				 tc_execution_kind_name(interval->kind));
	return 0;
}

/* @script has a record every 10 ns: in, out or wake, each with a thread; or a gap of 5 ns. */
static const char *play(const char *script, bool waits)
{
	struct tc_executions *all = begin(describe, waits ? text : NULL);
	uint64_t ns = 10;

	for (; *script; script += 2, ns += 10) {
		const uint32_t id = script[1] - '0';
		int ret;

		if (*script == 'i')
			ret = tc_executions_in(all, &threads[id], 0, ns);
		else if (*script == 'o')
			ret = tc_executions_out(all, &threads[id], 0, ns, TRACECORE_OUT_SLEEPING);
		else if (*script == 'w')
			ret = wake(all, 0, id, ns);
		else
			ret = tc_executions_gap(all, 0, ns, ns + id);
		assert_int_equal(ret, 0);
	}
	finish(all, ns);
	return text;
}

static void missing_records_give_the_five_kinds(void **state)
{
	(void)state;
	assert_string_equal(play("o3", false), "3:0-10:only-end ");
	assert_string_equal(play("i3o3", false), "3:10-20:complete ");
	assert_string_equal(play("i3i4", false), "3:10-19:hinted-end 4:20-30:only-start ");
	assert_string_equal(play("o3o4", false), "3:0-10:only-end 4:11-20:hinted-start ");
	assert_string_equal(play("i3o4", false), "3:10-19:hinted-end 4:11-20:hinted-start ");
	assert_string_equal(play("i3g5o3", false), "3:10-20:hinted-end 3:25-30:hinted-start ");
	assert_string_equal(play("g5o3", false), "3:15-20:only-end ");
}

static void a_wait_is_known_only_from_its_wakeup(void **state)
{
	(void)state;
	assert_string_equal(play("i3o3w3", true),
			    "3:10-20:running 3:20-30:blocked 3:30-40:runnable ");
	assert_string_equal(play("i3o3i3", true),
			    "3:10-20:running 3:20-30:unknown 3:30-40:running ");
	assert_string_equal(play("i3w3o3i3", true),
			    "3:10-30:running 3:30-40:runnable 3:40-50:running ");
	assert_string_equal(play("i3o3g0", true), "3:10-20:running 3:20-40:unknown ");
}

struct model {
	unsigned char state[THREADS][TICKS], cpu[THREADS][TICKS], waker[THREADS][TICKS + 1];
	struct {
		uint64_t until;
		uint64_t unknown;
	} told[THREADS];
};

/* Whatever is not called unknown is true, and a thread's intervals leave no hole. */
static int compare(void *context, const struct tc_interval *interval)
{
	struct model *model = context;
	const uint32_t id = interval->thread->index;

	if (id >= CPUS && model->told[id].until)
		assert_int_equal(interval->start_ns, model->told[id].until);
	model->told[id].until = interval->end_ns;
	if (interval->waker)
		assert_int_equal(interval->waker->index, model->waker[id][interval->end_ns]);
	for (uint64_t ns = interval->start_ns; ns < interval->end_ns; ns++) {
		if (interval->state == TC_STATE_UNKNOWN) {
			model->told[id].unknown++;
			continue;
		}
		assert_int_equal(interval->state, model->state[id][ns]);
		if (interval->kind)
			assert_int_equal(interval->cpu, model->cpu[id][ns]);
	}
	return 0;
}

static void simulate(unsigned int seed, bool lossy)
{
	static struct model model;
	struct tc_executions *all = begin(compare, memset(&model, 0, sizeof(model)));
	uint32_t current[CPUS] = { 0, 1, 2 }, state[THREADS], where[THREADS] = { 0, 1, 2 };
	uint64_t deaf_until[CPUS] = { 0 };

	for (uint32_t id = 0; id < THREADS; id++)
		state[id] = id < CPUS ? TC_STATE_RUNNING : TC_STATE_BLOCKED;
	for (uint64_t ns = 0; ns < TICKS; ns++) {
		const uint32_t cpu = rand_r(&seed) % CPUS, from = current[cpu];
		const uint32_t pick = rand_r(&seed) % THREADS, to = pick < CPUS ? cpu : pick;
		const bool heard = ns >= deaf_until[cpu],
			   sleeps = from >= CPUS && rand_r(&seed) % 2;
		int ret = 0;

		if (lossy && heard && rand_r(&seed) % 100 == 0 && ns < TICKS - 50) {
			deaf_until[cpu] = ns + 1 + rand_r(&seed) % 40;
			ret = tc_executions_gap(all, cpu, ns, deaf_until[cpu]);
		} else if (state[to] == TC_STATE_BLOCKED) {
			state[to] = TC_STATE_RUNNABLE;
			model.waker[to][ns] = from;
			ret = heard ? wake(all, from, to, ns) : 0;
		} else if (state[to] == TC_STATE_RUNNABLE) {
			state[from] = sleeps ? TC_STATE_BLOCKED : TC_STATE_RUNNABLE;
			state[to] = TC_STATE_RUNNING;
			current[cpu] = to;
			where[to] = cpu;
			if (heard)
				ret = tc_executions_out(all, &threads[from], cpu, ns, sleeps) ?:
					      tc_executions_in(all, &threads[to], cpu, ns);
		}
		assert_int_equal(ret, 0);
		for (uint32_t id = 0; id < THREADS; id++) {
			model.state[id][ns] = state[id];
			model.cpu[id][ns] = where[id];
		}
	}
	finish(all, TICKS);
	for (uint32_t id = CPUS; id < THREADS; id++) {
		assert_int_equal(model.told[id].until, TICKS);
		assert_in_range(model.told[id].unknown, 0, lossy ? TICKS * 3 / 4 : 0);
	}
}

static void histories_match_a_simulated_scheduler(void **state)
{
	(void)state;
	for (unsigned int seed = 1; seed <= 200; seed++)
		simulate(seed, seed % 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(missing_records_give_the_five_kinds),
		cmocka_unit_test(a_wait_is_known_only_from_its_wakeup),
		cmocka_unit_test(histories_match_a_simulated_scheduler),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
