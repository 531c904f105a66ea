// SPDX-License-Identifier: MIT
#include "runtime/watch.h"

#include "runtime/message.h"
#include "runtime/process.h"

uint8_t tc_span_watches[TC_FIRST_FUNCTION_ID];

static bool may_fire(struct tc_thread *thread)
{
	static uint32_t last_session;
	static uint64_t last;
	const uint64_t now = __builtin_ia32_rdtsc();
	uint64_t seen = TC_READ_ONCE(last);

	do {
		/* Another thread may have read its TSC after us, and stored it already. */
		const uint64_t distance = now > seen ? now - seen : seen - now;

		if (TC_READ_ONCE(last_session) == thread->session &&
		    distance < TC_READ_ONCE(tc_control.quiet_ticks)) {
			__atomic_add_fetch(&thread->ring->held_back, 1, __ATOMIC_RELAXED);
			return false;
		}
	} while (!__atomic_compare_exchange_n(&last, &seen, now, false, __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));
	TC_WRITE_ONCE(last_session, thread->session);
	return true;
}

void tc_watch_ended(struct tc_thread *thread, struct tc_frame frame, uint64_t ticks)
{
	const uint32_t id = tracecore_record_id(frame.word);
	const uint32_t watch = frame.word & TC_FRAME_SPAN ?
				       TC_READ_ONCE(tc_span_watches[id % TC_FIRST_FUNCTION_ID]) -
					       1u :
				       (uint32_t)frame.word >> TC_FRAME_WATCH_SHIFT;
	const uint64_t limit = watch < TC_WATCHES_MAX ?
				       TC_READ_ONCE(tc_control.watch_ticks[watch]) :
				       0;

	/* A TSC that went back gives an enormous difference. */
	if (limit && ticks >= limit && (int64_t)ticks > 0 && may_fire(thread))
		tc_message_slow_call(thread->session, id, ticks);
}

/* fnmatch() is not async-signal-safe. */
static bool matches(const char *glob, size_t glob_size, const char *text, size_t size)
{
	size_t g = 0, t = 0, after_star = 0, star_text = 0;

	while (t < size) {
		if (g < glob_size && glob[g] == '*') {
			after_star = ++g;
			star_text = t;
		} else if (g < glob_size && (glob[g] == '?' || glob[g] == text[t])) {
			g++;
			t++;
		} else if (after_star) {
			g = after_star;
			t = ++star_text;
		} else {
			return false;
		}
	}
	while (g < glob_size && glob[g] == '*')
		g++;
	return g == glob_size;
}

void tc_watch_mark(struct tc_thread *thread, const char *text, size_t size)
{
	const char *globs = tc_control.mark_globs;

	for (size_t at = 0, index = 0; at < TC_MARK_GLOBS_SIZE && globs[at]; index++) {
		const size_t length = tc_text_length(&globs[at], TC_MARK_GLOBS_SIZE - at);

		if (matches(&globs[at], length, text, size)) {
			if (may_fire(thread))
				tc_message_text(TC_MESSAGE_MARK, thread->session, index, text,
						size);
			return;
		}
		at += length + 1;
	}
}

void tc_watch_trigger(struct tc_thread *thread, const char *reason, size_t size)
{
	if (may_fire(thread))
		tc_message_text(TC_MESSAGE_TRIGGER, thread->session, 0, reason, size);
}
