// SPDX-License-Identifier: MIT
#include "capture/trigger_saver.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/outfile.h"
#include "base/units.h"
#include "capture/clock.h"
#include "capture/trigger_deaths.h"
#include "capture/trigger_files.h"
#include "capture/trigger_plan.h"
#include "capture/trigger_writer.h"

/* Recording goes on for this long before a firing is saved, if rings are of at least this size. */
#define AFTERMATH_NS 10000000
#define AFTERMATH_RING_BYTES (4u << 20)
/* Firings that wait or are being written. More are held back. */
#define JOBS_MAX 16

struct job {
	struct tc_saver *saver;
	uint32_t number; /* of its file; 0 while the job is free */
	struct tc_firing firing;
	struct tc_trace_trigger description;
	int waiter; /* the socket of a thread that waits for its ring to be copied, or -1 */
	pid_t writer;
	struct tc_watch *outcome; /* NULL until it is being written */
};

struct tc_saver {
	struct tc_saver_setup setup;
	struct tc_capture_options options; /* only its triggers, limits and listeners */
	struct tc_clock clock;
	char stem[TC_STEM_MAX]; /* empty if nothing is saved */
	char typed_stem[TC_STEM_MAX];
	bool set_aside;
	uint64_t aftermath_ns;
	uint64_t last_tsc; /* of the last firing that was let through */
	uint32_t nr_numbers, nr_saved;
	uint64_t held_back;

	struct tc_source *kernel;      /* NULL if it fires nothing, or no more */
	struct tc_watch *kernel_watch; /* NULL while its firings would be held back */
	struct tc_watch *rest_timer, *job_timer, *deaths;
	struct job jobs[JOBS_MAX];
};

static uint64_t ticks_to_ns(const struct tc_saver *saver, uint64_t ticks)
{
	return (unsigned __int128)ticks * TC_NS_PER_SECOND / saver->clock.hz;
}

static void remove_watch(struct tc_saver *saver, struct tc_watch **watch)
{
	if (*watch)
		tc_loop_remove(saver->setup.loop, *watch);
	*watch = NULL;
}

static void end_job(struct job *job, int result, const struct tc_error *error)
{
	struct tc_saver *saver = job->saver;
	const struct tc_firing_path path = tc_firing_path(saver->typed_stem, job->number);

	if (result)
		tc_capture_warn(&saver->options, "a trigger fired, but %s is not saved: %s",
				path.text, error->message);
	else if (saver->options.saved)
		saver->options.saved(path.text, &job->description);
	saver->nr_saved += !result;
	remove_watch(saver, &job->outcome);
	job->number = 0;
	job->writer = 0;
}

static void collect(struct tc_watch *outcome)
{
	struct job *job = outcome->context;
	struct tc_error error;

	end_job(job, tc_firing_write_end(job->writer, outcome->fd, &error), &error);
}

static int begin_job(struct job *job, uint64_t frozen_ns, struct tc_error *error)
{
	struct tc_saver *saver = job->saver;
	const struct tc_dump_request request = { .trigger = job->description,
						 .frozen_ns = frozen_ns };
	int fd;

	if (!saver->set_aside && tc_firing_files_set_aside(saver->stem, &saver->options, error))
		return -EIO;
	saver->set_aside = true;
	fd = tc_firing_write_begin(&job->writer, saver->setup.capture, saver->setup.loop,
				   tc_firing_path(saver->stem, job->number).text, &request, error);
	if (fd < 0)
		return fd;
	job->outcome = tc_loop_add(saver->setup.loop, fd, collect, job);
	return job->outcome ? 0 : tc_fail_errno(error, "cannot wait for its writer");
}

static bool is_waiting(const struct job *job)
{
	return job->number && !job->outcome;
}

/* Programs' rings are copied here, because a stop or a sweep empties them under a child. */
static void begin_jobs(struct tc_saver *saver)
{
	struct job *const end = saver->jobs + JOBS_MAX, *job;
	struct tc_programs *programs = saver->setup.programs;
	struct tc_error error;
	uint64_t frozen_ns;

	tc_programs_drain(programs);
	frozen_ns = tc_clock_mono_ns();
	for (job = saver->jobs; job < end; job++) {
		if (!is_waiting(job))
			continue;
		tc_programs_freeze_thread(programs, job->firing.tid);
		if (job->waiter >= 0) {
			shutdown(job->waiter, SHUT_RDWR);
			close(job->waiter);
		}
	}
	for (job = saver->jobs; job < end; job++) {
		if (!is_waiting(job))
			continue;
		tc_programs_freeze(programs);
		if (begin_job(job, frozen_ns, &error))
			end_job(job, -EIO, &error);
	}
	tc_programs_thaw(programs);
}

static void on_job_timer(struct tc_watch *timer)
{
	tc_timer_after(timer, 0);
	begin_jobs(timer->context);
}

static void describe(const struct tc_saver *saver, struct job *job)
{
	static const char *const kinds[] = { [TC_FIRING_CALL] = "call",
					     [TC_FIRING_MARK] = "mark",
					     [TC_FIRING_REQUEST] = "request",
					     [TC_FIRING_SIGNAL] = "signal" };
	const struct tc_firing *firing = &job->firing;
	const struct tc_trigger *trigger = tc_firing_trigger(firing, &saver->options.triggers);

	job->description = (struct tc_trace_trigger){
		.kind = kinds[firing->kind],
		.text = trigger ? trigger->text : NULL,
		.name = *firing->name || !trigger ? firing->name : trigger->glob,
		.layer = firing->kind == TC_FIRING_CALL ? tc_layer_name(firing->layer) : NULL,
		.pid = firing->pid,
		.tid = firing->tid,
		.end_ns = saver->clock.mono_ns + ticks_to_ns(saver, firing->tsc - saver->clock.tsc),
		.dur_ns = ticks_to_ns(saver, firing->ticks),
	};
}

static bool is_capped(const struct tc_saver *saver)
{
	return !*saver->stem || saver->nr_numbers >= saver->options.max_firings;
}

/* By the firings' own times, which may come out of order. A death is never too soon. */
static bool is_too_soon(const struct tc_saver *saver, const struct tc_firing *firing)
{
	return saver->nr_numbers && firing->kind != TC_FIRING_SIGNAL &&
	       ticks_to_ns(saver, llabs((int64_t)(firing->tsc - saver->last_tsc))) <
		       saver->options.trigger_interval_ns;
}

static void fire(void *context, const struct tc_firing *firing, int waiter)
{
	struct tc_saver *saver = context;
	struct job *job = NULL;
	bool timer_runs = false;

	for (struct job *other = saver->jobs + JOBS_MAX; other-- > saver->jobs;) {
		timer_runs |= is_waiting(other);
		job = other->number ? job : other;
	}
	if (!job || !saver->job_timer || is_capped(saver) || is_too_soon(saver, firing)) {
		saver->held_back++;
		return;
	}
	*job = (struct job){ .saver = saver,
			     .number = ++saver->nr_numbers,
			     .firing = *firing,
			     .waiter = waiter < 0 ? -1 : fcntl(waiter, F_DUPFD_CLOEXEC, 0) };
	describe(saver, job);
	saver->last_tsc = firing->tsc;
	if (waiter >= 0 || !timer_runs)
		tc_timer_after(saver->job_timer, waiter >= 0 ? 1 : saver->aftermath_ns);
}

/* Our own waiting and writing make slow syscalls too. */
static bool is_ours(const struct tc_saver *saver, pid_t pid)
{
	for (size_t i = 0; i < JOBS_MAX; i++) {
		if (pid && saver->jobs[i].writer == pid)
			return true;
	}
	return pid == getpid();
}

/* Returns whether there was a firing of somebody else's. */
static bool take_from_kernel(struct tc_saver *saver)
{
	struct tc_source *kernel = saver->kernel;
	struct tc_firing firing;
	struct tc_error error;

	if (!kernel)
		return false;
	if (kernel->ops->take_firing(kernel, &firing, &error)) {
		tc_capture_warn(&saver->options, "the kernel's triggers are off: %s",
				error.message);
		remove_watch(saver, &saver->kernel_watch);
		saver->kernel = NULL;
		return false;
	}
	saver->held_back += firing.held_back;
	if (!firing.kind || (firing.kind == TC_FIRING_CALL && is_ours(saver, (pid_t)firing.pid)))
		return false;
	fire(saver, &firing, -1);
	return true;
}

/*
 * While a firing is left untaken, the kernel only counts the next ones, so a storm of them
 * wakes us once in an interval.
 */
static void on_kernel_firing(struct tc_watch *watch)
{
	struct tc_saver *saver = watch->context;
	const uint64_t interval = saver->options.trigger_interval_ns;
	uint64_t since;

	if (!take_from_kernel(saver))
		return;
	since = ticks_to_ns(saver, __builtin_ia32_rdtsc() - saver->last_tsc);
	if (!is_capped(saver) && since >= interval)
		return;
	remove_watch(saver, &saver->kernel_watch);
	if (!is_capped(saver))
		tc_timer_after(saver->rest_timer, interval - since);
}

static struct tc_watch *add_watch(struct tc_saver *saver, int fd,
				  void (*ready)(struct tc_watch *watch))
{
	return fd < 0 ? NULL : tc_loop_add(saver->setup.loop, fd, ready, saver);
}

static bool watch_kernel(struct tc_saver *saver)
{
	const int fd = saver->kernel->ops->firing_fd(saver->kernel);

	saver->kernel_watch = add_watch(saver, fcntl(fd, F_DUPFD_CLOEXEC, 0), on_kernel_firing);
	return saver->kernel_watch;
}

static void on_rest_timer(struct tc_watch *timer)
{
	struct tc_saver *saver = timer->context;

	tc_timer_after(timer, 0);
	if (saver->kernel && !watch_kernel(saver))
		tc_timer_after(timer, TC_NS_PER_SECOND);
}

void tc_saver_mark(struct tc_saver *saver, const struct tc_source_mark *mark)
{
	char globs[TC_MARK_PATTERNS_SIZE], text[sizeof(mark->text) + 1];
	const size_t size = tc_triggers_mark_globs(&saver->options.triggers, true, globs);
	struct tc_firing firing = { .kind = TC_FIRING_MARK,
				    .pid = mark->pid,
				    .tid = mark->pid,
				    .tsc = __builtin_ia32_rdtsc() };

	snprintf(text, sizeof(text), "%.*s", (int)mark->length, mark->text);
	snprintf(firing.name, sizeof(firing.name), "%.*s", TC_TRIGGER_TEXT_MAX - 1, text);
	for (size_t at = 0; at < size; at += strlen(&globs[at]) + 1, firing.mark_index++) {
		if (!fnmatch(&globs[at], text, 0)) {
			fire(saver, &firing, -1);
			return;
		}
	}
}

void tc_saver_process_ended(struct tc_saver *saver, uint32_t pid, int wait_status)
{
	struct tc_firing firing;

	if (!*saver->stem || !tc_firing_from_death(&firing, pid, wait_status))
		return;
	/* What it fired before it died comes first. */
	tc_programs_drain(saver->setup.programs);
	fire(saver, &firing, -1);
}

static void on_death(struct tc_watch *watch)
{
	struct tc_saver *saver = watch->context;
	const tc_id_list *command = &saver->options.pids;
	int wait_status;
	uint32_t pid;

	while (tc_deaths_read(watch->fd, &pid, &wait_status)) {
		if (tc_programs_include(saver->setup.programs, pid) &&
		    !(command->count && command->items[0] == pid))
			tc_saver_process_ended(saver, pid, wait_status);
	}
}

static int name_files(struct tc_saver *saver, const struct tc_capture_options *options,
		      struct tc_error *error)
{
	struct tc_outfile probe;
	int result;

	if (!tc_firing_files_possible(options->output))
		return 0;
	result = tc_firing_stem(saver->stem, options->output, error);
	if (result)
		return result;
	if (options->private)
		tc_firing_typed_stem(saver->typed_stem, options->output);
	else
		memcpy(saver->typed_stem, saver->stem, sizeof(saver->stem));
	if (options->private && !options->triggers.count)
		return 0;
	result = tc_outfile_open(&probe, tc_firing_path(saver->stem, 1).text, 0600, error);
	tc_outfile_abort(&probe);
	return result;
}

int tc_saver_new(struct tc_saver **result, const struct tc_capture_options *options,
		 const struct tc_saver_setup *setup, struct tc_error *error)
{
	struct tc_saver *saver = calloc(1, sizeof(*saver));

	*result = saver;
	if (!saver)
		return tc_fail_memory(error);
	saver->setup = *setup;
	saver->options = (struct tc_capture_options){
		.trigger_interval_ns = options->trigger_interval_ns,
		.max_firings = options->max_firings,
		.saved = options->saved,
		.warn = setup->warn,
		.warn_context = setup->warn_context,
	};
	/* The command, which is the last of them, has its death reported by its parent. */
	if (tc_triggers_copy(&saver->options.triggers, &options->triggers) ||
	    (options->private && options->pids.count &&
	     tc_array_push(&saver->options.pids, options->pids.items[options->pids.count - 1])))
		return tc_fail_memory(error);
	tc_programs_on_firing(setup->programs, fire, saver);
	return name_files(saver, options, error);
}

int tc_saver_start(struct tc_saver *saver, const struct tc_capture_options *options,
		   struct tc_source *kernel, const struct tc_capture_status *status,
		   struct tc_error *error)
{
	const int result = tc_triggers_check_source(&options->triggers, status, error);

	saver->clock = status->clock;
	if (result || !*saver->stem)
		return result;
	saver->aftermath_ns = status->ring_bytes >= AFTERMATH_RING_BYTES ? AFTERMATH_NS : 1;
	saver->kernel = kernel->ops->take_firing && options->triggers.count ? kernel : NULL;
	saver->job_timer = tc_loop_add_timer(saver->setup.loop, on_job_timer, saver);
	saver->rest_timer = tc_loop_add_timer(saver->setup.loop, on_rest_timer, saver);
	if (!saver->job_timer || !saver->rest_timer || (saver->kernel && !watch_kernel(saver)))
		return tc_fail_errno(error, "cannot watch for triggers");
	if (status->source != TC_SOURCE_NONE)
		saver->deaths = add_watch(saver, tc_deaths_open(), on_death);
	/* Otherwise only once something fires: a plain `record -o` may expect none. */
	saver->set_aside = options->triggers.count || !options->private;
	return saver->set_aside ? tc_firing_files_set_aside(saver->stem, options, error) : 0;
}

void tc_saver_status(struct tc_saver *saver, struct tc_firing_status *status)
{
	if (!saver->kernel_watch)
		take_from_kernel(saver);
	status->armed = *saver->stem;
	status->fired = saver->nr_numbers;
	status->saved = saver->nr_saved;
	status->held_back = saver->held_back + tc_programs_held_back(saver->setup.programs);
	snprintf(status->stem, sizeof(status->stem), "%.*s", (int)sizeof(status->stem) - 1,
		 saver->typed_stem);
}

void tc_saver_finish(struct tc_saver *saver)
{
	if (saver->deaths)
		on_death(saver->deaths);
	take_from_kernel(saver);
	saver->kernel = NULL;
	remove_watch(saver, &saver->kernel_watch);
	remove_watch(saver, &saver->rest_timer);
	remove_watch(saver, &saver->deaths);
	if (saver->job_timer)
		begin_jobs(saver);
	remove_watch(saver, &saver->job_timer);
	for (size_t i = 0; i < JOBS_MAX; i++) {
		if (saver->jobs[i].outcome)
			collect(saver->jobs[i].outcome);
	}
}

void tc_saver_free(struct tc_saver *saver)
{
	tc_capture_options_free(&saver->options);
	free(saver);
}
