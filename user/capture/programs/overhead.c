// SPDX-License-Identifier: MIT
/*
 * --max-overhead. Each image goes round by itself:
 *
 *   measure   count its events, rewound ones too, against its CPU time
 *   sample    if they cost too much, keep every call for a moment to see whose they are
 *   drain     turn the hottest entries off, and their exits once the program has run on
 *
 * A round takes a few milliseconds. While the cost fits, the timer slows down.
 */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#include "base/units.h"
#include "capture/clock.h"
#include "capture/overhead_sample.h"
#include "capture/programs/state.h"

#define US 1000ull
#define MS 1000000ull

#define RDTSC_PER_EVENT 1.3

#define PERIOD_FIRST (2 * MS)
#define PERIOD_BUSY (16 * MS)  /* the longest, while the program uses the CPU */
#define PERIOD_IDLE (256 * MS) /* and while it does not */
#define PERIOD_PER_RING (50 * US)
#define REST_MAX (4 * TC_NS_PER_SECOND)

/* Until events have cost this much, they are not worth a round. */
#define COST_MIN (200 * US)
/* A count that fits is forgotten after this much CPU time, so that a new phase stands out. */
#define COUNT_CPU (32 * MS)
/* A running process's CPU clock moves only with the scheduler's tick. */
#define CPU_CLOCK_LAG (4 * MS)

/* A sample takes the place of history in the rings, so it is short. */
#define SAMPLE_PERIOD (400 * US)
#define SAMPLE_EVENTS 4096
#define SAMPLE_EVENTS_MAX (1u << 20)
#define SAMPLE_WAIT (256 * MS)
#define DRAIN_PERIOD (500 * US)

static double measure_event_ticks(void)
{
	const int reads = 256;
	uint64_t best = UINT64_MAX;

	for (int run = 0; run < 32; run++) {
		const uint64_t start = __rdtsc();
		uint64_t end = start;

		for (int i = 0; i < reads; i++)
			end = __rdtsc();
		best = MIN(best, end - start);
	}
	return RDTSC_PER_EVENT * (double)best / reads;
}

int tc_overhead_init(struct tc_overhead *overhead, const struct tc_capture_options *options,
		     struct tc_error *error)
{
	overhead->limit = options->max_overhead;
	if (!overhead->limit)
		return 0;
	overhead->event_ticks = measure_event_ticks();
	for (size_t i = 0; i < options->protected_globs.count; i++) {
		char *glob = strdup(options->protected_globs.items[i]);

		if (!glob || tc_array_push(&overhead->protected_globs, glob)) {
			free(glob);
			return tc_fail_memory(error);
		}
	}
	return 0;
}

static void begin(struct tc_governor *governor, enum tc_governor_state state, uint64_t period_ns)
{
	governor->state = state;
	governor->period_ns = period_ns;
	governor->since_ns = tc_clock_mono_ns();
	governor->events = governor->cpu_ns = 0;
}

static void slow_down(struct tc_governor *governor)
{
	governor->period_ns = MIN(2 * governor->period_ns,
				  governor->new_cpu_ns ? PERIOD_BUSY : PERIOD_IDLE);
}

static void count_cpu(struct tc_program *program)
{
	struct timespec time;
	clockid_t clock;
	uint64_t ns;

	if (clock_getcpuclockid(program->pid, &clock) || clock_gettime(clock, &time))
		return;
	ns = time.tv_sec * TC_NS_PER_SECOND + time.tv_nsec;
	if (program->cpu_ns && ns > program->cpu_ns) {
		program->image->governor.cpu_ns += ns - program->cpu_ns;
		program->image->governor.new_cpu_ns += ns - program->cpu_ns;
	}
	program->cpu_ns = MAX(ns, 1);
}

/* Brings the counts of the images that are due up to date. */
static void count(struct tc_programs *programs)
{
	struct tc_program *program = TAILQ_FIRST(&programs->list);
	struct tc_ring *ring = TAILQ_FIRST(&programs->live);

	for (; program; program = TAILQ_NEXT(program, link)) {
		if (program->image && program->image->governor.due &&
		    tc_program_check(programs, program))
			count_cpu(program);
	}
	for (; ring; ring = TAILQ_NEXT(ring, link)) {
		if (ring->image->governor.due)
			ring->image->governor.events += tc_gauge_advance(programs, ring);
	}
}

static void set_threshold(struct tc_programs *programs, struct tc_image *image, uint64_t threshold)
{
	struct tc_program *program = TAILQ_FIRST(&programs->list);

	image->threshold = threshold;
	for (; program; program = TAILQ_NEXT(program, link)) {
		if (program->image == image)
			tc_program_write_threshold(program);
	}
}

static void open_window(struct tc_programs *programs, struct tc_image *image)
{
	struct tc_ring *ring = TAILQ_FIRST(&programs->live);

	image->governor.threshold = image->threshold;
	set_threshold(programs, image, 0);
	for (; ring; ring = TAILQ_NEXT(ring, link)) {
		if (ring->image != image)
			continue;
		tc_gauge_advance(programs, ring);
		ring->window = ring->gauge;
	}
	begin(&image->governor, TC_GOVERNOR_SAMPLING, SAMPLE_PERIOD);
}

static void measure(struct tc_programs *programs, struct tc_image *image, uint64_t now)
{
	struct tc_governor *governor = &image->governor;
	/* For one busy thread this is the wall time, which is exact. */
	const uint64_t cpu_ns = MAX(governor->cpu_ns, MIN(governor->cpu_ns + CPU_CLOCK_LAG,
							  now - governor->since_ns));
	const struct tc_load load = {
		.limit = programs->overhead.limit,
		.event_ticks = programs->overhead.event_ticks,
		.cpu_ticks = (double)tc_clock_ticks(&programs->clock, cpu_ns),
		.events = governor->events,
	};
	const bool fits = tc_load_affordable(&load) >= 1;
	const bool resting = now < governor->rest_until_ns;

	if (!fits && !resting &&
	    (double)load.events * load.event_ticks >=
		    (double)tc_clock_ticks(&programs->clock, COST_MIN)) {
		governor->load = load;
		open_window(programs, image);
		return;
	}
	slow_down(governor);
	if ((fits || resting) && governor->cpu_ns >= COUNT_CPU)
		begin(governor, TC_GOVERNOR_MEASURING, governor->period_ns);
}

/* Returns NULL for a span, and for an id that the program made up. */
static struct tc_patch_wish *wish_of(const struct tc_image *image, uint32_t id)
{
	struct tc_numbering *numbering = tc_image_numbering(image, id);
	struct tc_patch_wish *wishes = numbering ? tc_numbering_wishes(numbering) : NULL;

	return wishes ? &wishes[id - numbering->first_id] : NULL;
}

static bool is_protected(const struct tc_overhead *overhead, const struct tc_image *image,
			 uint32_t id)
{
	const struct tc_numbering *numbering = tc_image_numbering(image, id);
	const char *name;

	if (!wish_of(image, id))
		return true;
	name = tc_binary_function_name(
		numbering->file->binary,
		numbering->file->sites.functions[id - numbering->first_id].address);
	for (size_t i = 0; name && i < overhead->protected_globs.count; i++) {
		const char *glob = overhead->protected_globs.items[i];

		if (!strcmp(glob, name) || !fnmatch(glob, name, 0))
			return true;
	}
	return false;
}

/* One that is muted already shows up in a child that we had not heard of at the time. */
static void mute_entry(struct tc_image *image, uint32_t id)
{
	const struct tc_trace_muted muted = { .image = image->number, .id = id, .tsc = __rdtsc() };
	struct tc_patch_wish *wish = wish_of(image, id);

	if (wish->entry_on && !tc_array_push(&image->governor.muted, muted))
		*wish = (struct tc_patch_wish){ .exits_on = true };
}

/* Returns how many functions it chose. */
static size_t mute_hottest(struct tc_programs *programs, struct tc_image *image)
{
	const struct tc_ring *ring = TAILQ_FIRST(&programs->live);
	struct tc_sample sample = { 0 };
	struct tc_heat *functions;
	struct tc_load load;
	size_t chosen;

	for (; ring && sample.events < SAMPLE_EVENTS_MAX; ring = TAILQ_NEXT(ring, link)) {
		if (ring->image == image && tc_gauge_sample(programs, ring, &sample))
			break;
	}
	functions = sample.functions.items;
	for (size_t i = 0; i < sample.functions.count; i++)
		functions[i].is_protected = is_protected(&programs->overhead, image,
							 functions[i].id);
	load = tc_sample_load(&sample, &image->governor.load);
	chosen = tc_overhead_choose(&load, functions, sample.functions.count);
	for (size_t i = 0; functions && i < chosen; i++)
		mute_entry(image, functions[i].id);
	tc_sample_free(&sample);
	return chosen;
}

static void take_sample(struct tc_programs *programs, struct tc_image *image, uint64_t now)
{
	struct tc_governor *governor = &image->governor;

	if (governor->events < SAMPLE_EVENTS && now - governor->since_ns < SAMPLE_WAIT) {
		governor->period_ns = MIN(2 * governor->period_ns, PERIOD_FIRST);
		return;
	}
	set_threshold(programs, image, governor->threshold);
	if (mute_hottest(programs, image)) {
		tc_image_apply(programs, image);
		/* So that only what the program does from here on counts as its running on. */
		count(programs);
		governor->rest_ns = 0;
		begin(governor, TC_GOVERNOR_DRAINING, DRAIN_PERIOD);
		return;
	}
	governor->rest_ns = MIN(MAX(2 * governor->rest_ns, PERIOD_FIRST), REST_MAX);
	governor->rest_until_ns = now + governor->rest_ns;
	begin(governor, TC_GOVERNOR_MEASURING, PERIOD_FIRST);
}

/*
 * An exit with no entry takes the runtime's slow path, so this cannot wait for every call. One
 * that is still open, as the outermost of a recursion, is flagged by the decoder.
 */
static void drain(struct tc_programs *programs, struct tc_image *image)
{
	struct tc_governor *governor = &image->governor;

	if (!governor->events && !governor->cpu_ns) {
		slow_down(governor);
		return;
	}
	for (size_t i = 0; i < governor->muted.count; i++) {
		struct tc_patch_wish *wish = wish_of(image, governor->muted.items[i].id);

		if (wish)
			wish->exits_on = false;
	}
	tc_image_apply(programs, image);
	count(programs);
	begin(governor, TC_GOVERNOR_MEASURING, PERIOD_FIRST);
}

static void step(struct tc_programs *programs, struct tc_image *image)
{
	struct tc_governor *governor = &image->governor;
	const uint64_t now = tc_clock_mono_ns();

	if (governor->state == TC_GOVERNOR_MEASURING)
		measure(programs, image, now);
	else if (governor->state == TC_GOVERNOR_SAMPLING)
		take_sample(programs, image, now);
	else
		drain(programs, image);
	governor->new_cpu_ns = 0;
	governor->due_ns = tc_clock_mono_ns() + governor->period_ns;
	/* Looking at thousands of threads takes time too. */
	if (governor->state == TC_GOVERNOR_MEASURING)
		governor->due_ns += programs->nr_live * PERIOD_PER_RING;
}

static void wake_by(struct tc_overhead *overhead, uint64_t ns)
{
	if (overhead->due_ns && overhead->due_ns <= ns)
		return;
	overhead->due_ns = ns;
	tc_timer_at(overhead->timer, ns);
}

static void tick(struct tc_watch *timer)
{
	struct tc_programs *programs = timer->context;
	struct tc_image *const first = TAILQ_FIRST(&programs->images), *image;
	const uint64_t now = tc_clock_mono_ns();

	if (!tc_timer_take(timer))
		return;
	programs->overhead.due_ns = 0;
	for (image = first; image; image = TAILQ_NEXT(image, link))
		image->governor.due = image->governor.due_ns && image->governor.due_ns <= now;
	count(programs);
	for (image = first; image; image = TAILQ_NEXT(image, link)) {
		struct tc_governor *governor = &image->governor;

		if (!image->nr_programs)
			governor->due_ns = 0;
		else if (governor->due)
			step(programs, image);
		governor->due = false;
		if (governor->due_ns)
			wake_by(&programs->overhead, governor->due_ns);
	}
}

static bool make_timer(struct tc_programs *programs)
{
	programs->overhead.timer = tc_loop_add_timer(programs->loop, tick, programs);
	if (!programs->overhead.timer)
		tc_programs_problem(programs,
				    "--max-overhead has no effect: cannot make a timer: %s",
				    strerror(errno));
	return programs->overhead.timer;
}

void tc_overhead_watch(struct tc_programs *programs, struct tc_program *program)
{
	struct tc_governor *governor;

	if (!programs->overhead.limit || !programs->recording || !program || !program->image ||
	    !(programs->overhead.timer || make_timer(programs)))
		return;
	governor = &program->image->governor;
	/* It may have been forked during a sample. */
	tc_program_write_threshold(program);
	if (!program->cpu_ns)
		count_cpu(program);
	if (!governor->period_ns)
		begin(governor, TC_GOVERNOR_MEASURING, PERIOD_FIRST);
	if (!governor->due_ns)
		governor->due_ns = tc_clock_mono_ns() + PERIOD_FIRST;
	wake_by(&programs->overhead, governor->due_ns);
}

void tc_overhead_stop(struct tc_programs *programs)
{
	if (programs->overhead.timer)
		tc_loop_remove(programs->loop, programs->overhead.timer);
	programs->overhead.timer = NULL;
}

void tc_overhead_free(struct tc_overhead *overhead)
{
	for (size_t i = 0; i < overhead->protected_globs.count; i++)
		free(overhead->protected_globs.items[i]);
	free(overhead->protected_globs.items);
}
