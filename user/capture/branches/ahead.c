// SPDX-License-Identifier: MIT
/* The run-ahead interpreter's loop, and its cache of decoded instructions. */
#include <stdlib.h>
#include <string.h>

#include "capture/branches/ahead_machine.h"

#define CACHED_INSNS 32768u
#define USER64_CS 0x33

struct tc_ahead {
	uint64_t run;
	struct ahead_machine machine;
	struct ahead_insn cache[CACHED_INSNS];
};

struct tc_ahead *tc_ahead_new(void)
{
	return calloc(1, sizeof(struct tc_ahead));
}

void tc_ahead_free(struct tc_ahead *ahead)
{
	free(ahead);
}

void tc_ahead_reset(struct ahead_machine *m, const struct tc_ahead_thread *thread)
{
	const struct user_regs_struct *r = thread->regs;
	const uint64_t scalars[AHEAD_SCALARS] = {
		r->rax,
		r->rcx,
		r->rdx,
		r->rbx,
		r->rsp,
		r->rbp,
		r->rsi,
		r->rdi,
		r->r8,
		r->r9,
		r->r10,
		r->r11,
		r->r12,
		r->r13,
		r->r14,
		r->r15,
		[FS_BASE] = r->fs_base,
		r->gs_base,
	};

	memcpy(m->scalar, scalars, sizeof(scalars));
	for (uint32_t i = 0; i < AHEAD_SCALARS; i++)
		m->unknown[i] = i >= MASK0 && i < FS_BASE ? UINT64_MAX : 0;
	m->ip = r->rip;
	m->flags = r->eflags;
	m->unknown_flags = 0;
	m->ended = r->cs && r->cs != USER64_CS;
	m->have_vectors = false;
	m->thread = thread;
	m->nr_lines = 0;
}

void tc_ahead_begin(struct tc_ahead *ahead, const struct tc_ahead_thread *thread)
{
	ahead->run++;
	tc_ahead_reset(&ahead->machine, thread);
}

static const struct ahead_insn *fetch(struct tc_ahead *ahead)
{
	struct ahead_machine *m = &ahead->machine;
	struct ahead_insn *in = &ahead->cache[(m->ip ^ m->ip >> 15) % CACHED_INSNS];
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	bool cached = in->address == m->ip && in->run;

	if (cached && in->checked == ahead->run)
		return in;
	cached = cached && tc_ahead_code(m, bytes, in->length) == in->length &&
		 !memcmp(bytes, in->bytes, in->length);
	if (!cached && !tc_ahead_decode(m, in))
		return NULL;
	in->checked = ahead->run;
	return in;
}

static void walk_frames(struct ahead_machine *m, struct tc_ahead_result *result)
{
	uint64_t frame = m->scalar[BP], floor = m->scalar[SP], saved[2];
	bool ended = m->ended;

	result->frames[result->nr_frames++] = result->branches[0].to;
	/* A run that ended has left the newest branch's frame behind. */
	if (ended || m->unknown[BP] || m->unknown[SP])
		return;
	while (result->nr_frames < TRACECORE_FRAMES_MAX && frame >= floor && frame % 8 == 0 &&
	       !tc_ahead_read(m, frame, saved, sizeof(saved)) && saved[1]) {
		result->frames[result->nr_frames++] = saved[1];
		floor = frame + sizeof(saved);
		frame = saved[0];
	}
	m->ended = false;
}

void tc_ahead_follow(struct tc_ahead *ahead, uint32_t count, struct tc_ahead_result *result)
{
	struct ahead_machine *m = &ahead->machine;
	uint32_t left, executed = 0;

	if (count > TRACECORE_BRANCHES_MAX)
		count = TRACECORE_BRANCHES_MAX;
	for (left = count; left && !m->ended; executed++) {
		const struct ahead_insn *in = fetch(ahead);

		if (!in) {
			m->ended = true;
			break;
		}
		m->tainted = m->jumped = false;
		m->ip += in->length;
		in->run(m, in);
		if (m->jumped && !m->ended)
			result->branches[--left] = (struct tracecore_branch){ .from = in->address,
									      .to = m->ip };
	}
	result->nr_instructions = executed;
	result->nr_branches = count - left;
	result->nr_frames = 0;
	memmove(result->branches, result->branches + left,
		result->nr_branches * sizeof(*result->branches));
	if (result->nr_branches)
		walk_frames(m, result);
}
