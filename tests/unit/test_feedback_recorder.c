// SPDX-License-Identifier: MIT
/* <tracecore/feedback.h> on planted sites. This file stands in for the capture. */
#include <glob.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/array.h"
#include "runtime/feedback/event.h"
#include "runtime/feedback/profile.h"

#define NR_KINDS 6
#define NR_THREADS 4
#define NR_SHAPES 200
#define ROUNDS 600 /* a multiple of every variety */

static const uint32_t varieties[] = { 1, 2, 4, 5, 60, NR_SHAPES };
static uint32_t shapes[NR_SHAPES];
static char directory[] = "/tmp/feedback-XXXXXX";
static struct tracecore_feedback_profile *profile;
static pthread_barrier_t barrier;

volatile unsigned char tracecore_active;
static struct {
	struct tc_feedback_event head;
	char texts[1024 - sizeof(struct tc_feedback_event)];
} events[NR_SHAPES];
static size_t nr_events;

void tracecore_event(uint32_t type, const void *data, size_t size);

void tracecore_event(uint32_t type, const void *data, size_t size)
{
	assert_int_equal(type, TC_FEEDBACK_EVENT_TYPE);
	assert_true(size <= sizeof(events[0]));
	memcpy(&events[__atomic_fetch_add(&nr_events, 1, __ATOMIC_RELAXED)], data, size);
}

static uint32_t function_id(const char *name)
{
	return tracecore_feedback_function("unit", name, 1, "code", 4);
}

static uint32_t load_site(const char *name)
{
	return tracecore_feedback_site(function_id(name), 0, TRACECORE_FEEDBACK_LOAD, 2, ".x");
}

/* The result lasts until the next call. */
static const struct tracecore_feedback_function_info *read_function(const char *path,
								    const char *name)
{
	const struct tracecore_feedback_function_info *function;

	tracecore_feedback_unload(profile);
	assert_int_equal(tracecore_feedback_load(path, &profile, NULL), 0);
	tracecore_feedback_lookup(profile, "unit", name, "code", 4, &function);
	return function;
}

static const struct tracecore_feedback_function_info *save_function(const char *name)
{
	assert_int_equal(tracecore_feedback_save("now"), 0);
	return read_function("now", name);
}

static void equal_descriptions_get_equal_ids(void **state)
{
	const char *const fields[] = { "x", "y" };
	const uint32_t base = tracecore_feedback_shape("Base", 0, fields, 1);
	const uint32_t point = tracecore_feedback_shape("Point", base, fields, 2);
	const uint32_t function = function_id("named"), site = load_site("named");
	char *huge = memset(calloc(1, 65537), 'x', 65536);

	(void)state;
	assert_string_equal(tracecore_feedback_shape_text(point), "Point(Base){x, y}");
	assert_int_equal(tracecore_feedback_shape("Point(Base){x, y}", 0, NULL, 0), point);
	assert_int_equal(function_id("named"), function);
	assert_int_not_equal(tracecore_feedback_function("unit", "named", 1, "edit", 4), function);
	assert_int_equal(load_site("named"), site);
	assert_int_not_equal(
		tracecore_feedback_site(function, 0, TRACECORE_FEEDBACK_STORE, 2, NULL), site);
	assert_int_equal(tracecore_feedback_site(0, 0, TRACECORE_FEEDBACK_LOAD, 2, NULL), 0);
	assert_int_equal(tracecore_feedback_site(function, 0, 7, 2, NULL), 0);
	assert_int_equal(tracecore_feedback_shape(huge, 0, NULL, 0), 0);
	assert_int_equal(function_id(huge), 0);
	free(huge);

	assert_null(save_function("named"));
	tracecore_feedback_enter(0);
	tracecore_feedback_access(0, point);
	tracecore_feedback_access(site, 0);
	(tracecore_feedback_access)(site, 0);
	assert_string_equal(save_function("named")->sites->facts->shape, "(unknown)");
	assert_int_equal(save_function("named")->sites->count, 2);
}

static void observe(uint32_t site, uint32_t kind, uint32_t shape)
{
	if (kind == TRACECORE_FEEDBACK_OPERANDS)
		tracecore_feedback_types(site, shapes[0], shape);
	else if (kind == TRACECORE_FEEDBACK_CALL)
		tracecore_feedback_call(site, shape);
	else if (kind == TRACECORE_FEEDBACK_DEFINE)
		tracecore_feedback_define(site, shape);
	else if (kind == TRACECORE_FEEDBACK_CREATE)
		tracecore_feedback_create(site, shape);
	else
		tracecore_feedback_access(site, shape);
}

/* Each thread meets the shapes in an order of its own. Odd ones stay until they are told to go. */
static void *run_planted(void *argument)
{
	const uintptr_t number = (uintptr_t)argument;
	const uint32_t function = function_id("planted");

	for (uint32_t v = 0; v < TC_ARRAY_SIZE(varieties); v++) {
		for (uint32_t kind = 1; kind <= NR_KINDS; kind++) {
			const uint32_t site = tracecore_feedback_site(function, v, kind, 10 + v,
								      NULL);

			tracecore_feedback_enter(function);
			for (uint32_t i = 0; i < ROUNDS; i++)
				observe(site, kind,
					shapes[(number * 53 + ROUNDS - i) % varieties[v]]);
		}
	}
	if (number % 2) {
		pthread_barrier_wait(&barrier);
		pthread_barrier_wait(&barrier);
	}
	return NULL;
}

static void check_planted(void)
{
	const struct tracecore_feedback_function_info *function = save_function("planted");

	assert_int_equal(function->nr_sites, TC_ARRAY_SIZE(varieties) * NR_KINDS);
	assert_int_equal(function->count, NR_THREADS * function->nr_sites);
	for (size_t i = 0; i < function->nr_sites; i++) {
		const struct tracecore_feedback_site_info *site = &function->sites[i];
		const uint32_t variety = varieties[i / NR_KINDS];

		assert_int_equal(site->kind, 1 + i % NR_KINDS);
		assert_int_equal(site->line, 10 + i / NR_KINDS);
		assert_int_equal(site->state, 1 + (variety > 1) + (variety > 4));
		assert_int_equal(site->count, NR_THREADS * ROUNDS);
		assert_int_equal(site->nr_facts, variety < 64 ? variety : 64);
		for (size_t k = 0; k < site->nr_facts; k++) {
			const bool pair = site->kind == TRACECORE_FEEDBACK_OPERANDS;
			const char *text = tracecore_feedback_shape_text(shapes[k]);

			assert_string_equal(site->facts[k].shape, pair ? "T000" : text);
			assert_string_equal(site->facts[k].right, pair ? text : "");
			assert_int_equal(site->facts[k].count, NR_THREADS * ROUNDS / variety);
		}
	}
}

static void threads_are_counted_exactly_while_saves_run(void **state)
{
	pthread_t threads[NR_THREADS];

	(void)state;
	pthread_barrier_init(&barrier, NULL, NR_THREADS / 2 + 1);
	for (uintptr_t i = 0; i < NR_THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, run_planted, (void *)i), 0);
	for (int i = 0; i < 5; i++)
		save_function("planted");
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < NR_THREADS; i += 2)
		pthread_join(threads[i], NULL);
	check_planted();
	pthread_barrier_wait(&barrier);
	for (int i = 1; i < NR_THREADS; i += 2)
		pthread_join(threads[i], NULL);
	check_planted();
	pthread_barrier_destroy(&barrier);
}

static void counts_survive_the_growth_of_a_threads_tables(void **state)
{
	const struct tracecore_feedback_function_info *function;
	const uint32_t id = function_id("wide"), nr_sites = 5000;

	(void)state;
	for (uint32_t i = 0; i < 2 * nr_sites; i++) {
		const uint32_t site = tracecore_feedback_site(id, i % nr_sites,
							      TRACECORE_FEEDBACK_CALL, 1, NULL);

		for (int k = 0; k < 3; k++)
			tracecore_feedback_call(site, shapes[0]);
	}
	function = save_function("wide");
	assert_int_equal(function->nr_sites, nr_sites);
	for (uint32_t i = 0; i < nr_sites; i++)
		assert_int_equal(function->sites[i].count, 6);
}

static void *see_all_shapes(void *name)
{
	const uint32_t site = load_site(name);

	for (int i = 0; i < 2 * NR_SHAPES; i++)
		tracecore_feedback_access(site, shapes[i / 2]);
	return NULL;
}

static void facts_new_to_the_process_become_events(void **state)
{
	char name[401] = "";
	pthread_t thread;

	(void)state;
	see_all_shapes("unheard");
	assert_int_equal(nr_events, 0);
	tracecore_active = 1;
	tracecore_feedback_enter(function_id("heard"));
	see_all_shapes("heard");
	pthread_create(&thread, NULL, see_all_shapes, "heard");
	pthread_join(thread, NULL);
	assert_int_equal(nr_events, TC_FEEDBACK_EVENTS_MAX);
	for (size_t i = 0; i < nr_events; i++)
		assert_int_equal(events[i].head.nr_facts, i + 1);
	assert_int_equal(events[4].head.magic, TC_FEEDBACK_EVENT_MAGIC);
	assert_int_equal(events[4].head.line, 2);
	assert_memory_equal(events[4].texts, "unit\0heard\0.x\0T004\0", 20);

	for (int i = 0; i < 400; i += 2)
		strcpy(name + i, "é");
	tracecore_feedback_access(load_site(name), shapes[0]);
	tracecore_active = 0;
	assert_int_equal(strlen(events[nr_events - 1].texts + sizeof("unit")), 198);
}

/* Runs @body in a child that then exits. The child dies if it hangs. */
static void in_child(void (*body)(void))
{
	int status;
	pid_t pid;

	fflush(NULL);
	pid = fork();
	if (!pid) {
		alarm(60);
		body();
		exit(0);
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

static void enter_once(void)
{
	tracecore_feedback_enter(function_id("forked"));
}

static void save_in_child(void)
{
	tracecore_feedback_access(load_site("family"), shapes[NR_SHAPES - 1]);
	tracecore_feedback_save("child");
}

static void a_child_starts_from_nothing_and_spares_its_parents_file(void **state)
{
	const struct tracecore_feedback_site_info *site;

	(void)state;
	see_all_shapes("family");
	assert_int_equal(tracecore_feedback_autosave("parent", 0), 0);
	assert_int_equal(tracecore_feedback_flush(), 0);
	in_child(save_in_child);
	assert_int_equal(tracecore_feedback_autosave(NULL, 0), 0);
	site = read_function("child", "family")->sites;
	assert_int_equal(profile->nr_functions, 1);
	assert_int_equal(site->count, 1);
	assert_string_equal(site->facts->shape, "T199");
	assert_int_equal(read_function("parent", "family")->sites->count, 2 * NR_SHAPES);
}

static void save_at_exit(void)
{
	tracecore_feedback_autosave("at-exit", 0);
	atexit(enter_once);
	enter_once();
	if (chdir("/"))
		_exit(1);
}

static void exit_saves_after_the_programs_handlers(void **state)
{
	(void)state;
	in_child(save_at_exit);
	assert_int_equal(read_function("at-exit", "forked")->count, 2);
}

/* A saver that took the signal would kill the process. */
static void save_periodically(void)
{
	sigset_t signals;
	int number;

	enter_once();
	tracecore_feedback_autosave("periodic", 5);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	kill(getpid(), SIGUSR1);
	for (int i = 0; i < 2; i++)
		for (unlink("periodic"); access("periodic", F_OK);)
			usleep(1000);
	_exit(sigwait(&signals, &number));
}

static void the_periodic_saver_takes_no_signal(void **state)
{
	(void)state;
	in_child(save_periodically);
	assert_int_equal(read_function("periodic", "forked")->count, 1);
}

static size_t count_threads(void)
{
	glob_t found;
	size_t count;

	if (glob("/proc/self/task/*", 0, NULL, &found))
		_exit(1);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

static void *start_saver_and_end(void *others)
{
	*(size_t *)others = count_threads() - 1;
	enter_once();
	tracecore_feedback_autosave("lingering", 5);
	return NULL;
}

/* A sanitizer may have a thread of its own, so the process need not end with ours. */
static void outlive_the_saver(void)
{
	pthread_t thread;
	size_t others;

	pthread_create(&thread, NULL, start_saver_and_end, &others);
	pthread_join(thread, NULL);
	while (count_threads() > others)
		usleep(1000);
	_exit(0);
}

static void the_saver_keeps_no_process_alive(void **state)
{
	(void)state;
	in_child(outlive_the_saver);
	assert_int_equal(read_function("lingering", "forked")->count, 1);
}

static void exit_now(int number)
{
	(void)number;
	exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c): programs do. */
}

static void exit_soon(void)
{
	const struct itimerspec soon = { .it_value.tv_nsec = 2000000 };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	timer_t timer;

	enter_once();
	tracecore_feedback_autosave("interrupted", 0);
	signal(SIGUSR1, exit_now);
	if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &soon, NULL))
		_exit(1);
}

static void exit_among_new_facts(void)
{
	const uint32_t function = function_id("busy");

	exit_soon();
	for (uint32_t i = 0;; i++)
		tracecore_feedback_call(tracecore_feedback_site(function, i,
								TRACECORE_FEEDBACK_CALL, 1, NULL),
					shapes[0]);
}

static void exit_among_saves(void)
{
	exit_soon();
	for (;;)
		tracecore_feedback_flush();
}

static void a_signal_handler_may_exit(void **state)
{
	(void)state;
	for (int i = 0; i < 4; i++) {
		unlink("interrupted");
		in_child(exit_among_new_facts);
		assert_int_equal(read_function("interrupted", "forked")->count, 1);
		in_child(exit_among_saves);
	}
}

/* Of 20,000 shapes, the last are past those that are counted inline. */
static void scattered_pairs_are_counted_apart(void **state)
{
	static uint32_t many[20000];
	const uint32_t function = function_id("scattered");
	const struct tracecore_feedback_function_info *info;
	char name[16];

	(void)state;
	for (size_t i = 0; i < TC_ARRAY_SIZE(many); i++) {
		snprintf(name, sizeof(name), "%zu", i);
		many[i] = tracecore_feedback_shape(name, 0, NULL, 0);
		assert_string_equal(tracecore_feedback_shape_text(many[i]), name);
	}
	for (uint32_t s = 0; s < 40; s++) {
		const uint32_t site = tracecore_feedback_site(function, s,
							      TRACECORE_FEEDBACK_OPERANDS, 1, NULL);

		for (uint32_t i = 0; i < 64; i++) {
			const uint32_t left = (s * 499 + i / 8 * s * s + i / 8) %
					      TC_ARRAY_SIZE(many);
			const uint32_t right = (s * 997 + i % 8 * (s * 61 + 1)) %
					       TC_ARRAY_SIZE(many);

			for (uint32_t k = 0; k <= left % 5 + right % 7; k++)
				tracecore_feedback_types(site, many[left], many[right]);
		}
	}
	info = save_function("scattered");
	assert_int_equal(info->nr_sites, 40);
	for (size_t s = 0; s < info->nr_sites; s++) {
		const struct tracecore_feedback_fact *facts = info->sites[s].facts;

		assert_int_equal(info->sites[s].nr_facts, 64);
		for (size_t i = 0; i < 64; i++)
			assert_int_equal(facts[i].count,
					 1 + strtoul(facts[i].shape, NULL, 10) % 5 +
						 strtoul(facts[i].right, NULL, 10) % 7);
	}
}

static void do_nothing(void)
{
}

/* On purpose, a child of a process with a saver starts its own, and a signal handler exits. */
const char *__tsan_default_options(void); /* NOLINT(*-reserved-identifier,cert-dcl*) */

const char *__tsan_default_options(void)
{
	return "die_after_fork=0 report_signal_unsafe=0";
}

static void save_to_directory(void)
{
	setenv(TC_FEEDBACK_DIR_ENV, ".", 1);
	enter_once();
	tracecore_feedback_flush();
	in_child(enter_once);
	in_child(do_nothing);
}

static void each_observing_process_has_one_file_in_the_directory(void **state)
{
	glob_t found;

	(void)state;
	in_child(save_to_directory);
	assert_int_equal(glob("*.feedback", 0, NULL, &found), 0);
	assert_int_equal(found.gl_pathc, 2);
	for (int i = 0; i < 2; i++)
		assert_int_equal(read_function(found.gl_pathv[i], "forked")->count, 1);
	globfree(&found);
}

static int setup(void **state)
{
	(void)state;
	unsetenv(TC_FEEDBACK_DIR_ENV);
	for (int i = NR_SHAPES - 1; i >= 0; i--) {
		char name[16];

		snprintf(name, sizeof(name), "T%03d", i);
		shapes[i] = tracecore_feedback_shape(name, 0, NULL, 0);
	}
	return mkdtemp(directory) ? chdir(directory) : -1;
}

static int teardown(void **state)
{
	glob_t found;

	(void)state;
	tracecore_feedback_unload(profile);
	glob("{*,.tracecore-*}", GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		unlink(found.gl_pathv[i]);
	globfree(&found);
	return rmdir(directory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_descriptions_get_equal_ids),
		cmocka_unit_test(threads_are_counted_exactly_while_saves_run),
		cmocka_unit_test(counts_survive_the_growth_of_a_threads_tables),
		cmocka_unit_test(facts_new_to_the_process_become_events),
		cmocka_unit_test(a_child_starts_from_nothing_and_spares_its_parents_file),
		cmocka_unit_test(exit_saves_after_the_programs_handlers),
		cmocka_unit_test(the_periodic_saver_takes_no_signal),
		cmocka_unit_test(the_saver_keeps_no_process_alive),
		cmocka_unit_test(each_observing_process_has_one_file_in_the_directory),
		cmocka_unit_test(a_signal_handler_may_exit),
		cmocka_unit_test(scattered_pairs_are_counted_apart),
	};

	return cmocka_run_group_tests(tests, setup, teardown);
}
