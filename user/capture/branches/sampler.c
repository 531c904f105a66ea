// SPDX-License-Identifier: MIT
#include "capture/branches/sampler.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "capture/branches/family.h"
#include "capture/branches/follow.h"
#include "capture/branches/hold.h"
#include "capture/clock.h"
#include "capture/lbr.h"

/* Looking for running threads gets at most one part in this many of a CPU. */
#define SCAN_SHARE 20
/* At the end, how long a held thread gets to come to its stop; then as long again, hurried. */
#define PATIENCE_MS 1000

struct visit {
	struct tc_hold hold;
	struct tc_running thread; /* its member may have gone, unless it is stopped */
};

struct tc_sampler {
	struct tc_loop *loop;
	struct tc_watch *timer; /* NULL unless it is sampling */
	pid_t command;
	uint64_t period_ns;
	unsigned int nr_cpus;
	unsigned short random[3];
	uint64_t next_scan_ns;
	struct tc_family family;
	TC_ARRAY(struct visit) visits;
	struct tc_follower *follower;
	struct tc_history history;
	uint64_t nr_samples;
	struct tc_error problem; /* the first; an empty message if there was none */
	struct tc_ahead_result stacks[TC_FOLLOW_STACKS];
};

static void note_problem(struct tc_sampler *sampler, const struct tc_running *thread,
			 const char *reason)
{
	if (!*sampler->problem.message)
		tc_error_set(&sampler->problem, "--branches could not sample %s (thread %d): %s",
			     thread->comm, thread->tid, reason);
}

static bool knows_code(const struct tc_member *member, const struct tc_ahead_result *stack)
{
	for (uint32_t i = 0; i < stack->nr_branches; i++) {
		if (!tc_member_has_code(member, stack->branches[i].from) ||
		    !tc_member_has_code(member, stack->branches[i].to))
			return false;
	}
	return true;
}

static int keep_stack(struct tc_sampler *sampler, const struct tc_running *thread,
		      const struct tc_ahead_result *stack)
{
	struct tc_member *member = thread->member;
	struct tc_history_thread *owner = tc_map_get(&member->threads, thread->tid);

	if (!owner) {
		owner = tc_history_add_thread(&sampler->history, member->pid, thread->tid);
		if (!owner || tc_map_put(&member->threads, thread->tid, owner))
			return -ENOMEM;
	}
	memcpy(owner->ring.comm, thread->comm, sizeof(thread->comm));
	sampler->nr_samples++;
	return tc_history_add_sample(&sampler->history, owner, thread->cpu, stack);
}

/* The thread is stopped, and is let go as early as can be. */
static enum tc_hold_state take_sample(struct tc_sampler *sampler, const struct visit *visit,
				      const struct user_regs_struct *regs)
{
	const struct tc_running *thread = &visit->thread;
	const unsigned int count = tc_follow(sampler->follower, thread->tid, regs, sampler->stacks);
	enum tc_hold_state state;

	for (unsigned int i = 0; i < count; i++) {
		if (!knows_code(thread->member, &sampler->stacks[i])) {
			tc_running_update_code(thread, true, &sampler->history);
			break;
		}
	}
	state = tc_hold_release(&visit->hold);
	for (unsigned int i = 0; i < count; i++) {
		if (keep_stack(sampler, thread, &sampler->stacks[i]))
			note_problem(sampler, thread, "out of memory; lower --budget");
	}
	return state;
}

void tc_sampler_poll(struct tc_sampler *sampler)
{
	for (size_t i = 0; sampler && i < sampler->visits.count;) {
		struct visit *visit = &sampler->visits.items[i];
		struct user_regs_struct regs;
		enum tc_hold_state state = tc_hold_poll(&visit->hold, sampler->command, &regs);

		if (state == TC_HOLD_STOPPED) {
			visit->thread.member = tc_family_find(&sampler->family, visit->hold.pid);
			state = visit->thread.member ? take_sample(sampler, visit, &regs) :
						       tc_hold_release(&visit->hold);
		}
		if (state == TC_HOLD_OVER)
			*visit = sampler->visits.items[--sampler->visits.count];
		else
			i++;
	}
}

/*
 * Attaching waits for an exec in the same process, and an exec waits until we have collected the
 * other threads that we hold, except the leader. So holding one of those rules out attaching.
 */
static bool may_hold(const struct tc_sampler *sampler, const struct tc_running *thread)
{
	for (size_t i = 0; i < sampler->visits.count; i++) {
		const struct tc_hold *hold = &sampler->visits.items[i].hold;

		if (hold->pid == thread->member->pid &&
		    (hold->tid == thread->tid || hold->tid != hold->pid))
			return false;
	}
	return true;
}

static void visit_thread(struct tc_sampler *sampler, struct tc_running *thread)
{
	struct visit *visit;
	int result;

	if (!may_hold(sampler, thread) ||
	    tc_array_reserve(&sampler->visits, sampler->visits.count + 1))
		return;
	if (tc_running_is_32_bit(thread)) {
		note_problem(sampler, thread, "it is a 32-bit program; build it for x86-64");
		return;
	}
	tc_running_update_code(thread, false, &sampler->history);
	if (!tc_running_check(thread))
		return;
	visit = &sampler->visits.items[sampler->visits.count];
	visit->thread = *thread;
	result = tc_hold_begin(&visit->hold, thread->member->pid, thread->tid);
	/* An exec by another thread may have replaced the leader under the first attempt. */
	if (result == -EPERM && tc_running_check(thread))
		result = tc_hold_begin(&visit->hold, thread->member->pid, thread->tid);
	if (!result)
		sampler->visits.count++;
	else if (result != -ESRCH && tc_running_check(thread))
		note_problem(sampler, thread,
			     "ptrace is refused; the program must not be under a debugger, setuid "
			     "or undumpable, kernel.yama.ptrace_scope must be at most 1, and a "
			     "container must allow ptrace");
}

static uint64_t cpu_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * TC_NS_PER_SECOND + now.tv_nsec;
}

static void scan(struct tc_sampler *sampler)
{
	const uint64_t now_ns = tc_clock_mono_ns(), before_ns = cpu_time_ns();

	if (now_ns < sampler->next_scan_ns)
		return;
	tc_family_scan(&sampler->family);
	sampler->next_scan_ns = now_ns + SCAN_SHARE * (cpu_time_ns() - before_ns);
}

/* Threads take turns, so that none waits for another's sample. Jitter keeps us out of step. */
static void arm_timer(struct tc_sampler *sampler)
{
	const size_t nr_busy = MAX(MIN(sampler->family.running.count, sampler->nr_cpus), 1);
	const uint64_t mean_ns = sampler->period_ns / nr_busy;

	tc_timer_after(sampler->timer, mean_ns / 2 + nrand48(sampler->random) % mean_ns);
}

static void tick(struct tc_watch *watch)
{
	struct tc_sampler *sampler = watch->context;
	const struct tc_family *family = &sampler->family;

	tc_sampler_poll(sampler);
	scan(sampler);
	arm_timer(sampler);
	if (family->running.count)
		visit_thread(
			sampler,
			&family->running.items[nrand48(sampler->random) % family->running.count]);
}

int tc_sampler_plan(struct tc_capture_options *options, struct tc_error *error)
{
	if (!options->branches && options->branch_hz)
		return tc_fail(error, -EINVAL, "--branch-rate needs --branches");
	if (!options->branches)
		return 0;
	if (!options->program || options->pids.count || options->cgroup)
		return tc_fail(error, -EINVAL,
			       "--branches samples only a command that it runs, without --pid or "
			       "--cgroup; use 'tracectl record --branches -- COMMAND'");
	if (options->stream)
		return tc_fail(
			error, -EINVAL,
			"--branches cannot be streamed; use -o, and --budget for a long run");
	if (tc_lbr_wanted(options))
		return tc_fail(error, -EINVAL, "--branches stands in for --lbr; choose one");
	options->branch_budget_bytes = options->budget_bytes / 2;
	options->budget_bytes -= options->branch_budget_bytes;
	return 0;
}

int tc_sampler_new(struct tc_sampler **result, const struct tc_capture_options *options,
		   struct tc_loop *loop, struct tc_error *error)
{
	struct tc_sampler *sampler;
	cpu_set_t cpus;

	*result = NULL;
	if (!options->branches)
		return 0;
	sampler = calloc(1, sizeof(*sampler));
	if (!sampler)
		return tc_fail_memory(error);
	*result = sampler;
	sampler->loop = loop;
	sampler->period_ns = TC_NS_PER_SECOND / (options->branch_hz ?: TC_BRANCH_HZ_DEFAULT);
	sampler->nr_cpus = sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE :
								       CPU_COUNT(&cpus);
	sampler->random[1] = getpid();
	tc_history_init(&sampler->history, options->branch_budget_bytes);
	sampler->follower = tc_follower_new();
	return sampler->follower ? 0 : tc_fail_memory(error);
}

int tc_sampler_start(struct tc_sampler *sampler, pid_t command, struct tc_error *error)
{
	if (!sampler)
		return 0;
	sampler->command = command;
	if (tc_family_add(&sampler->family, command))
		return tc_fail_errno(error, "--branches cannot read /proc/%d", command);
	sampler->timer = tc_loop_add_timer(sampler->loop, tick, sampler);
	if (!sampler->timer)
		return tc_fail_errno(error, "cannot make a timer");
	arm_timer(sampler);
	return 0;
}

void tc_sampler_stop(struct tc_sampler *sampler, void (*warn)(void *context, const char *message),
		     void *context)
{
	if (!sampler || !sampler->timer)
		return;
	tc_loop_remove(sampler->loop, sampler->timer);
	sampler->timer = NULL;
	for (int ms = 0; sampler->visits.count && ms < 2 * PATIENCE_MS; ms++) {
		for (size_t i = 0; ms >= PATIENCE_MS && i < sampler->visits.count; i++)
			tc_hold_hurry(&sampler->visits.items[i].hold);
		usleep(1000);
		tc_sampler_poll(sampler);
	}
	if (*sampler->problem.message)
		warn(context, sampler->problem.message);
	else if (!sampler->nr_samples)
		warn(context, "--branches took no sample, as the command hardly ran its own code; "
			      "give it more work, or raise --branch-rate");
}

uint64_t tc_sampler_count(const struct tc_sampler *sampler)
{
	return sampler ? sampler->nr_samples : 0;
}

int tc_sampler_write(const struct tc_sampler *sampler, struct tc_trace_writer *writer,
		     struct tc_error *error)
{
	return sampler ? tc_history_write(&sampler->history, writer, error) : 0;
}

void tc_sampler_free(struct tc_sampler *sampler)
{
	if (!sampler)
		return;
	tc_family_free(&sampler->family);
	tc_history_free(&sampler->history);
	tc_follower_free(sampler->follower);
	free(sampler->visits.items);
	free(sampler);
}
