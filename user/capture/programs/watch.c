// SPDX-License-Identifier: MIT
/* Triggers in programs. A trigger's index is its watch. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "capture/programs/state.h"

/* A kept call takes two records, and lasts at least the threshold. */
#define CALL_BYTES 16
/* A ring that can wrap faster than this may lose a call before a busy machine lets us copy it. */
#define SAFE_HISTORY_NS 250000000

void tc_programs_on_firing(struct tc_programs *programs,
			   void (*fire)(void *context, const struct tc_firing *firing, int waiter),
			   void *context)
{
	programs->watches.fire = fire;
	programs->watches.context = context;
}

static bool wraps_quickly(const struct tc_programs *programs)
{
	const uint64_t calls = (uint64_t)programs->block_size * programs->nr_blocks / CALL_BYTES;

	return programs->threshold_ns < SAFE_HISTORY_NS / calls;
}

void tc_watches_configure(const struct tc_programs *programs, struct tc_control *control)
{
	const struct tc_watches *watches = &programs->watches;

	control->quiet_ticks = tc_clock_ticks(&programs->clock, watches->interval_ns);
	memset(control->watch_ticks, 0, sizeof(control->watch_ticks));
	memset(control->mark_globs, 0, sizeof(control->mark_globs));
	tc_triggers_mark_globs(&watches->triggers, false, control->mark_globs);
	for (size_t i = 0; i < watches->triggers.count; i++) {
		const struct tc_trigger *trigger = &watches->triggers.items[i];

		if (!(trigger->layers & TC_LAYER_BIT(TC_LAYER_USER)))
			continue;
		control->watch_ticks[i] = tc_trigger_ticks(trigger, &programs->clock);
		control->flags |= TC_CONTROL_WAIT_FOR_SPANS;
	}
	if (programs->globs.count || control->flags & TC_CONTROL_WAIT_FOR_SPANS)
		control->flags |= TC_CONTROL_WAIT_FOR_CHOICES;
	if (watches->saves && wraps_quickly(programs))
		control->flags |= TC_CONTROL_WAIT_FOR_COPIES;
}

static bool has_tail_exit(const struct tc_site_function *function)
{
	for (uint32_t i = 0; i < function->nr_sites; i++) {
		if (function->sites[i].kind == TC_SITE_TAIL)
			return true;
	}
	return false;
}

uint8_t tc_watches_choose(struct tc_watches *watches, const char *name,
			  const struct tc_site_function *function)
{
	const int index = tc_triggers_find(&watches->triggers, TC_LAYER_USER, name);

	for (size_t i = 0; index >= 0 && i < watches->triggers.count; i++)
		watches->matched[i] |= tc_trigger_matches(&watches->triggers.items[i],
							  TC_LAYER_USER, name);
	if (index >= 0 && function && has_tail_exit(function) && !*watches->leaves_by_tail)
		snprintf(watches->leaves_by_tail, sizeof(watches->leaves_by_tail), "%s", name);
	return index + 1;
}

void tc_watches_set_span(struct tc_programs *programs, const struct tc_program *program,
			 uint32_t id, const char *text, size_t size)
{
	char name[TRACECORE_DATA_MAX + 1];
	struct tc_control control;
	uint8_t watch;

	if (id >= TC_FIRST_FUNCTION_ID || !tc_program_read_control(program, &control))
		return;
	snprintf(name, sizeof(name), "%.*s", (int)size, text);
	watch = tc_watches_choose(&programs->watches, name, NULL);
	if (pwrite(program->memory, &watch, 1, (off_t)(control.span_watches + id)) != 1 && watch)
		tc_programs_problem(programs, "cannot set a trigger on span %s of process %d", name,
				    program->pid);
}

static const char *name_call(const struct tc_image *image, uint32_t id)
{
	const struct tc_numbering *numbering = tc_image_numbering(image, id);

	if (!numbering)
		return tc_map_get(&image->spans, id);
	return tc_binary_function_name(
		numbering->file->binary,
		numbering->file->sites.functions[id - numbering->first_id].address);
}

void tc_watches_fire(struct tc_programs *programs, const struct tc_message *message,
		     const char *text, const struct tc_trace_ring *sender, int socket)
{
	const struct tc_image *image = tc_image_find(programs, message->image);
	struct tc_firing firing = { .pid = sender->pid, .tid = sender->tid };
	const uint64_t now = __builtin_ia32_rdtsc();

	if (!image)
		return;
	/* A time from outside the capture would upset the limit on the rate. */
	firing.tsc = message->tsc >= programs->clock.tsc && message->tsc < now ? message->tsc : now;
	if (message->type == TC_MESSAGE_TRIGGER && message->id) {
		firing.kind = TC_FIRING_CALL;
		firing.ticks = message->ticks;
		snprintf(firing.name, sizeof(firing.name), "%s",
			 name_call(image, message->id) ?: "");
	} else {
		firing.kind = message->type == TC_MESSAGE_MARK ? TC_FIRING_MARK : TC_FIRING_REQUEST;
		firing.mark_index = message->id;
		snprintf(firing.name, sizeof(firing.name), "%.*s", (int)message->text_size, text);
	}
	programs->watches.fire(programs->watches.context, &firing,
			       wraps_quickly(programs) ? socket : -1);
}

uint64_t tc_ring_held_back(const struct tc_ring *ring)
{
	struct tc_thread_ring header;

	return pread(ring->fd, &header, sizeof(header), 0) == sizeof(header) ? header.held_back : 0;
}

uint64_t tc_programs_held_back(const struct tc_programs *programs)
{
	const struct tc_ring *ring = TAILQ_FIRST(&programs->live);
	uint64_t count = programs->watches.held_back;

	for (; ring; ring = TAILQ_NEXT(ring, link))
		count += tc_ring_held_back(ring);
	return count;
}

bool tc_programs_include(struct tc_programs *programs, uint32_t pid)
{
	const struct tc_ring *ring;

	/* A forked child is known by its first ring, which may still be on its way. */
	tc_programs_drain(programs);
	for (ring = TAILQ_FIRST(&programs->live); ring; ring = TAILQ_NEXT(ring, link)) {
		if (ring->description.pid == pid)
			return true;
	}
	return false;
}

void tc_programs_freeze_thread(struct tc_programs *programs, uint32_t tid)
{
	struct tc_ring *ring = TAILQ_FIRST(&programs->live);

	for (; ring; ring = TAILQ_NEXT(ring, link)) {
		if (ring->description.tid == tid)
			tc_ring_copy(programs, ring);
	}
}

void tc_programs_thaw(struct tc_programs *programs)
{
	struct tc_ring *ring = TAILQ_FIRST(&programs->live);

	for (; ring; ring = TAILQ_NEXT(ring, link)) {
		tc_snapshot_free(&ring->copy);
		ring->copied = false;
	}
}

void tc_watches_review(struct tc_programs *programs, const struct tc_capture_options *listener)
{
	struct tc_watches *watches = &programs->watches;

	if (*watches->leaves_by_tail)
		tc_capture_warn(
			listener,
			"%s has a trigger and can leave by a tail call, which ends its call "
			"early; build it with -fno-optimize-sibling-calls",
			watches->leaves_by_tail);
	for (size_t i = 0; i < watches->triggers.count; i++) {
		const struct tc_trigger *trigger = &watches->triggers.items[i];
		const char *inlined;

		if (watches->matched[i] || trigger->hooked ||
		    trigger->layers != TC_LAYER_BIT(TC_LAYER_USER))
			continue;
		inlined = tc_programs_find_inlined(programs, trigger->glob);
		if (inlined)
			tc_capture_warn(
				listener,
				"trigger '%s' matches nothing: the compiler inlined %s; mark "
				"it __attribute__((noinline)), or build with -fno-inline",
				trigger->text, inlined);
		else
			tc_capture_warn(listener,
					"trigger '%s' matches no traced function or span%s check "
					"its spelling",
					trigger->text,
					programs->recording ?
						" so far; unless its program starts later," :
						";");
	}
}
