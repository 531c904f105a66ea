// SPDX-License-Identifier: MIT
/* Begins and ends the capture of programs, and keeps it within the keeper's means. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "capture/proc.h"
#include "capture/programs/state.h"

#define BLOCK_BYTES_MIN 4096u
#define BLOCK_BYTES_MAX (64u << 10)
/* A wrap costs a block, so a ring has at least this many if its size allows. */
#define BLOCKS_WANTED 16
/* Of the descriptors that we may open, these are for commands, callers and listeners. */
#define RESERVED_DESCRIPTORS 600
#define HELD_MAX (1u << 17)
/* No other user gets more than this part of them. */
#define SHARE_DIVISOR 4
#define SWEEP_STEP 64
/* A child that has yet to call may be all that is left of an image. */
#define SPARE_IMAGES 256
#define RELEASE_ROUNDS_MAX 4

void tc_programs_problem(struct tc_programs *programs, const char *format, ...)
{
	struct tc_error problem;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem.message, sizeof(problem.message), format, arguments);
	va_end(arguments);
	if (!programs->nr_problems)
		programs->problem = problem;
	else if (!strcmp(problem.message, programs->problem.message))
		return;
	programs->nr_problems++;
}

static size_t *held_by(struct tc_programs *programs, uid_t uid)
{
	size_t *count = tc_map_get(&programs->held_by_user, uid);

	if (count)
		return count;
	count = calloc(1, sizeof(*count));
	if (count && !tc_map_put(&programs->held_by_user, uid, count))
		return count;
	free(count);
	return NULL;
}

bool tc_programs_charge(struct tc_programs *programs, uid_t uid, size_t descriptors)
{
	size_t *count = held_by(programs, uid);

	if (!count || programs->nr_held + descriptors > programs->max_held ||
	    (uid != geteuid() && *count >= programs->max_held / SHARE_DIVISOR)) {
		tc_programs_problem(programs,
				    "user %u has more threads and programs than the keeper has "
				    "descriptors for; raise 'ulimit -Hn'",
				    uid);
		return false;
	}
	*count += descriptors;
	programs->nr_held += descriptors;
	return true;
}

void tc_programs_refund(struct tc_programs *programs, uid_t uid, size_t descriptors)
{
	size_t *count = tc_map_get(&programs->held_by_user, uid);

	*count -= descriptors;
	programs->nr_held -= descriptors;
}

static void free_closed_programs(struct tc_programs *programs)
{
	struct tc_program *program = TAILQ_FIRST(&programs->list), *next;

	for (; program; program = next) {
		next = TAILQ_NEXT(program, link);
		if (program->memory >= 0 || program->nr_rings)
			continue;
		TAILQ_REMOVE(&programs->list, program, link);
		free(program->modules.items);
		free(program);
	}
}

void tc_programs_sweep(struct tc_programs *programs)
{
	struct tc_program *program = TAILQ_FIRST(&programs->list);
	size_t room;

	for (; program; program = TAILQ_NEXT(program, link))
		tc_program_check(programs, program);
	tc_rings_sweep(programs);
	tc_budget_enforce(programs);
	free_closed_programs(programs);
	tc_images_sweep(programs, SPARE_IMAGES);
	tc_files_sweep(programs);
	tc_server_sweep(programs);

	room = programs->max_held - programs->nr_held;
	programs->sweep_at = programs->nr_held + MIN(SWEEP_STEP + programs->nr_held / 8, room / 8);
}

void tc_programs_tidy(struct tc_programs *programs)
{
	if (programs->recording && programs->nr_held >= programs->sweep_at)
		tc_programs_sweep(programs);
}

int tc_programs_address_init(struct tc_programs_address *address, const char *directory,
			     struct tc_error *error)
{
	char *absolute = realpath(directory, NULL);
	uint64_t random;

	if (!absolute || getrandom(&random, sizeof(random), GRND_INSECURE) < 0) {
		free(absolute);
		return tc_fail_errno(error, "cannot name a socket in %s", directory);
	}
	snprintf(address->name, sizeof(address->name), "tracecore-%016" PRIx64, random);
	if ((size_t)snprintf(address->path, sizeof(address->path), "%s/" TC_PROGRAMS_SOCKET,
			     absolute) >= sizeof(address->path))
		address->path[0] = '\0';
	free(absolute);
	return 0;
}

static int copy_globs(struct tc_programs *programs, const tc_string_list *globs, bool skips)
{
	for (size_t i = 0; i < globs->count; i++) {
		const struct tc_glob glob = { .text = strdup(globs->items[i]), .skips = skips };

		if (!glob.text || tc_array_push(&programs->globs, glob)) {
			free(glob.text);
			return -ENOMEM;
		}
	}
	return 0;
}

static int copy_filters(struct tc_programs *programs, const struct tc_capture_options *options,
			struct tc_error *error)
{
	int cgroup;

	if (copy_globs(programs, &options->user_globs, false) ||
	    copy_globs(programs, &options->skip_globs, true) ||
	    tc_triggers_copy(&programs->watches.triggers, &options->triggers))
		return tc_fail_memory(error);
	programs->watches.saves = options->output;
	programs->watches.interval_ns = options->trigger_interval_ns;
	programs->has_user_globs = options->user_globs.count;
	programs->has_kernel_globs = options->kernel_globs.count;
	for (size_t i = 0; i < options->pids.count; i++) {
		struct tc_proc_status status;
		const pid_t given = (pid_t)options->pids.items[i];

		/* A thread stands for its process. */
		if (tc_array_push(&programs->pids,
				  tc_proc_status(given, &status) ? status.pid : given))
			return tc_fail_memory(error);
	}
	if (!options->cgroup)
		return 0;
	cgroup = tc_capture_open_cgroup(options->cgroup, error);
	if (cgroup < 0)
		return cgroup;
	programs->has_cgroup = !fstat(cgroup, &programs->cgroup);
	close(cgroup);
	return 0;
}

static int plan_rings(struct tc_programs *programs, const struct tc_capture_options *options,
		      struct tc_error *error)
{
	uint64_t bytes;
	const int result = tc_capture_ring_bytes(options, 1, 1, &bytes, error);

	if (result)
		return result;
	programs->block_size = BLOCK_BYTES_MAX;
	while (programs->block_size > BLOCK_BYTES_MIN &&
	       bytes / programs->block_size < BLOCKS_WANTED)
		programs->block_size /= 2;
	programs->nr_blocks = bytes / programs->block_size;
	return 0;
}

static size_t claim_descriptors(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &limit))
		getrlimit(RLIMIT_NOFILE, &limit);
	return MIN(limit.rlim_cur - MIN(RESERVED_DESCRIPTORS, limit.rlim_cur * 3 / 4), HELD_MAX);
}

int tc_programs_new(struct tc_programs **result, const struct tc_capture_options *options,
		    struct tc_loop *loop, struct tc_error *error)
{
	struct tc_programs *programs = malloc(sizeof(*programs));
	int failure;

	if (!programs)
		return tc_fail_memory(error);
	*programs = (struct tc_programs){ .loop = loop,
					  .private = options->private,
					  .threshold_ns = options->threshold_ns,
					  .budget_bytes = options->budget_bytes,
					  .started_ticks = tc_proc_now_ticks(),
					  .max_held = claim_descriptors() };
	TAILQ_INIT(&programs->files);
	TAILQ_INIT(&programs->images);
	TAILQ_INIT(&programs->list);
	TAILQ_INIT(&programs->live);
	TAILQ_INIT(&programs->retired);
	failure = plan_rings(programs, options, error)		 ?:
			  copy_filters(programs, options, error) ?:
			  tc_overhead_init(&programs->overhead, options, error);
	if (failure)
		tc_programs_free(programs);
	else
		*result = programs;
	return failure;
}

int tc_programs_start(struct tc_programs *programs, const struct tc_programs_address *address,
		      const struct tc_capture_status *kernel, struct tc_error *error)
{
	const uint64_t taken = kernel->source == TC_SOURCE_NONE ? 0 :
								  kernel->ring_bytes * get_nprocs();
	int result;

	programs->address = *address;
	programs->clock = kernel->clock;
	programs->budget_bytes -= MIN(taken + kernel->uprobe_bytes, programs->budget_bytes);
	programs->recording = true;
	result = tc_server_listen(programs, error);
	if (!result)
		tc_search_join_all(programs);
	return result;
}

void tc_programs_stop(struct tc_programs *programs)
{
	if (!programs->recording)
		return;
	tc_programs_drain(programs);
	programs->recording = false;
	tc_overhead_stop(programs);
	tc_programs_release(programs);
	for (int i = 0; i < RELEASE_ROUNDS_MAX && tc_search_adopt_all(programs); i++)
		tc_programs_release(programs);
	/* For the rings that were on their way. */
	tc_programs_drain(programs);
	tc_server_close(programs);
	/* While the programs are still open, which shows whose the threads' names are. */
	tc_rings_sweep(programs);
	for (struct tc_program *program = TAILQ_FIRST(&programs->list); program;
	     program = TAILQ_NEXT(program, link))
		tc_program_close(programs, program);
	tc_programs_sweep(programs);
}

void tc_programs_status(const struct tc_programs *programs, struct tc_capture_status *status)
{
	status->nr_programs = programs->nr_images;
	status->lost_threads = programs->lost_threads;
	status->needs_keeper |= programs->recording || !TAILQ_EMPTY(&programs->retired) ||
				programs->evicted.description.tid;
}

const char *tc_programs_find_inlined(const struct tc_programs *programs, const char *glob)
{
	const struct tc_file *file = TAILQ_FIRST(&programs->files);
	const char *name = NULL;

	for (; file && !name; file = TAILQ_NEXT(file, link)) {
		tc_file_assume_user(file);
		name = tc_file_is_intact(file) ? tc_binary_find_inlined(file->binary, glob) : NULL;
		tc_file_resume_self();
	}
	return name;
}

static void review_glob(const struct tc_programs *programs, const struct tc_glob *glob,
			const struct tc_capture_options *listener)
{
	const char *inlined = glob->skips ? NULL : tc_programs_find_inlined(programs, glob->text);
	const char *advice = "check its spelling";

	if (programs->met_unnamed)
		advice = "some are stripped of their names, so install the debug file, or use an "
			 "unstripped build";
	if (inlined)
		tc_capture_warn(listener,
				"--user-fn '%s' matches no function: the compiler inlined %s; mark "
				"it __attribute__((noinline)), or build with -fno-inline",
				glob->text, inlined);
	else if (!glob->skips || !programs->has_kernel_globs)
		tc_capture_warn(listener, "%s '%s' matches no instrumented function%s; %s",
				glob->skips ? "--skip" : "--user-fn", glob->text,
				programs->recording ? " so far" : "", advice);
}

void tc_programs_review(struct tc_programs *programs,
			void (*warn)(void *context, const char *message), void *context)
{
	const struct tc_capture_options listener = { .warn = warn, .warn_context = context };

	if (programs->nr_problems > 1)
		tc_capture_warn(&listener, "%s (and %" PRIu64 " more problems with programs)",
				programs->problem.message, programs->nr_problems - 1);
	else if (programs->nr_problems)
		tc_capture_warn(&listener, "%s", programs->problem.message);
	programs->nr_problems = 0;
	if (programs->lost_threads)
		tc_capture_warn(&listener,
				"%" PRIu64
				" threads went unrecorded: they could not make a ring or "
				"hand it over; check the limits on descriptors and memory",
				programs->lost_threads);
	if (programs->nr_damaged)
		tc_capture_warn(&listener,
				"%" PRIu64 " threads' rings are damaged and left out; look for a "
				"stray write in the program",
				programs->nr_damaged);
	for (size_t i = 0; programs->nr_images && i < programs->globs.count; i++) {
		if (!programs->globs.items[i].matched)
			review_glob(programs, &programs->globs.items[i], &listener);
	}
	tc_watches_review(programs, &listener);
}

void tc_programs_free(struct tc_programs *programs)
{
	tc_programs_stop(programs);
	tc_rings_free(programs);
	tc_images_sweep(programs, 0);
	tc_files_sweep(programs);
	for (size_t i = 0; i < programs->globs.count; i++)
		free(programs->globs.items[i].text);
	free(programs->globs.items);
	tc_overhead_free(&programs->overhead);
	free(programs->watches.triggers.items);
	free(programs->pids.items);
	free(programs->listeners.items);
	tc_map_clear(&programs->held_by_user, free);
	free(programs);
}
