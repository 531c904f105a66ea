// SPDX-License-Identifier: MIT
/* When and where the process's profile is saved: on demand, by a thread of ours, and at exit. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "runtime/feedback/recorder.h"

#define DIRECTORY_PERIOD_MS 5000
/* How long the saver may outlive the last thread that observed, and so hold up the process's end. */
#define LINGER_MS 1000

struct target {
	char *path;
	uint32_t period_ms;
	uint64_t due_ms;
};

enum {
	AUTOSAVE,
	DIRECTORY,
	NR_TARGETS
};

/* A forked child starts this afresh. */
static struct saving {
	/* Guards the rest, and keeps an older snapshot from replacing a newer. Taken first. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct target targets[NR_TARGETS];
	bool has_saver, exiting;
	pid_t pid; /* the targets' owner, or 0. Also read without the lock */
} saving = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

/* A forked child keeps this. */
static char *directory;

/* A save can take long, so it leaves signals alone. A handler that exits must not wait for it. */
static __thread volatile sig_atomic_t is_saving __attribute__((tls_model("initial-exec")));

void tc_feedback_saving_forked(void)
{
	for (int i = 0; i < NR_TARGETS; i++)
		free(saving.targets[i].path);
	saving = (struct saving){ .lock = PTHREAD_MUTEX_INITIALIZER,
				  .changed = PTHREAD_COND_INITIALIZER };
}

/* Returns what end() needs. A thread that was cancelled in a save would keep the lock. */
static int begin(void)
{
	int cancel_state;

	/* From the first use of that lock on, forks are watched. */
	tc_feedback_lock();
	tc_feedback_unlock();
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	is_saving = true;
	pthread_mutex_lock(&saving.lock);
	return cancel_state;
}

static void end(int cancel_state)
{
	pthread_mutex_unlock(&saving.lock);
	is_saving = false;
	pthread_setcancelstate(cancel_state, NULL);
}

static int save(const char *path)
{
	struct tc_feedback_builder *builder = tc_feedback_builder_new();
	int err;

	if (!builder)
		return -ENOMEM;
	err = tc_feedback_snapshot(builder) ?: tc_feedback_write(builder, path);
	tc_feedback_builder_free(builder);
	return err;
}

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool is_periodic(const struct target *target)
{
	return target->path && target->period_ms && !saving.exiting;
}

/* Saves the periodic targets that are due, or @all. Returns when to look again, or 0 for never. */
static uint64_t save_due(bool all)
{
	uint64_t next = 0;

	for (struct target *target = saving.targets; target < saving.targets + NR_TARGETS;
	     target++) {
		if (!is_periodic(target))
			continue;
		if (all || target->due_ms <= now_ms()) {
			/* After a failure, the last file stands until the next try. */
			save(target->path);
			target->due_ms = now_ms() + target->period_ms;
		}
		next = next ?: now_ms() + LINGER_MS;
		if (target->due_ms < next)
			next = target->due_ms;
	}
	return next;
}

static void *run_saver(void *unused)
{
	uint64_t next;

	pthread_setname_np(pthread_self(), "tracecore-save");
	pthread_mutex_lock(&saving.lock);
	while ((next = save_due(false))) {
		const struct timespec until = { next / 1000, next % 1000 * 1000000 };

		pthread_cond_clockwait(&saving.changed, &saving.lock, CLOCK_MONOTONIC, &until);
		if (!tc_feedback_has_threads()) {
			save_due(true);
			break;
		}
	}
	saving.has_saver = false;
	pthread_mutex_unlock(&saving.lock);
	return unused;
}

/* The saver blocks every signal from its start, so that it takes none of the program's. */
static int start_saver(void)
{
	pthread_attr_t attributes;
	pthread_t saver;
	sigset_t all;
	int err;

	if (saving.has_saver ||
	    !(is_periodic(&saving.targets[AUTOSAVE]) || is_periodic(&saving.targets[DIRECTORY])))
		return 0;
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	err = pthread_attr_setsigmask_np(&attributes, &all) ?:
		      pthread_create(&saver, &attributes, run_saver, NULL);
	pthread_attr_destroy(&attributes);
	saving.has_saver = !err;
	return -err;
}

/* Takes @path. */
static void set_target(struct target *target, char *path, uint32_t period_ms)
{
	/* Another thread may fork at any point, and its child frees what it finds here. */
	char *old = target->path;

	*target = (struct target){ path, period_ms, now_ms() + period_ms };
	free(old);
	__atomic_store_n(&saving.pid, getpid(), __ATOMIC_RELAXED);
	pthread_cond_signal(&saving.changed);
}

/* The program may change its directory before a save. NULL with errno set on failure. */
static char *absolute(const char *path)
{
	char *current, *result;

	if (*path == '/')
		return strdup(path);
	current = getcwd(NULL, 0);
	if (!current || asprintf(&result, "%s/%s", current, path) < 0)
		result = NULL;
	free(current);
	return result;
}

/* The time tells apart the images that share a pid: across an exec, its reuse, or namespaces. */
static void name_own_file(void)
{
	const char *setting = directory ? NULL : secure_getenv(TC_FEEDBACK_DIR_ENV);
	struct timespec now;
	char *path;

	if (setting && *setting)
		directory = absolute(setting);
	clock_gettime(CLOCK_REALTIME, &now);
	if (directory && asprintf(&path, "%s/%d-%lld%09ld.feedback", directory, getpid(),
				  (long long)now.tv_sec, now.tv_nsec) >= 0)
		set_target(&saving.targets[DIRECTORY], path, DIRECTORY_PERIOD_MS);
}

void tc_feedback_start_saving(void)
{
	int state;

	if (is_saving)
		return;
	state = begin();
	if (!saving.targets[DIRECTORY].path)
		name_own_file();
	start_saver();
	end(state);
}

int tracecore_feedback_save(const char *path)
{
	int state, err;

	if (is_saving)
		return -EDEADLK;
	state = begin();
	err = path ? save(path) : -EINVAL;
	end(state);
	return err;
}

int tracecore_feedback_autosave(const char *path, uint32_t period_ms)
{
	int state, err;
	char *copy;

	if (is_saving)
		return -EDEADLK;
	copy = path ? absolute(path) : NULL;
	if (path && !copy)
		return -errno;
	state = begin();
	set_target(&saving.targets[AUTOSAVE], copy, period_ms);
	err = start_saver();
	end(state);
	return err;
}

static int flush(bool exiting)
{
	const pid_t owner = __atomic_load_n(&saving.pid, __ATOMIC_RELAXED);
	int state, err = 0;

	/* A child of vfork() or clone() ran no fork handler, and still has its parent's targets. */
	if (!owner || owner != getpid())
		return 0;
	if (is_saving)
		return -EDEADLK;
	state = begin();
	saving.exiting |= exiting;
	for (int i = 0; i < NR_TARGETS; i++)
		if (saving.targets[i].path)
			err = save(saving.targets[i].path) ?: err;
	end(state);
	return err;
}

int tracecore_feedback_flush(void)
{
	return flush(false);
}

/* This runs after the program's exit handlers and destructors, which may still observe. */
__attribute__((destructor(101))) static void save_at_exit(void)
{
	flush(true);
}
