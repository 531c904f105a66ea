// SPDX-License-Identifier: MIT
/* The thread's state as a run sees it: copied when first touched, and private from then on. */
#include <string.h>

#include "capture/branches/ahead_machine.h"

#define SLOTS (2 * AHEAD_LINES)
#define MXCSR_CONTROL 0xffc0u
#define MXCSR_DEFAULT 0x1f80u

static struct ahead_line *copy_line(struct ahead_machine *m, uint64_t address, uint32_t slot)
{
	uint64_t offset = address % TC_AHEAD_PAGE_SIZE;
	struct ahead_line *line;
	const uint8_t *page;

	if (m->nr_lines == AHEAD_LINES)
		return NULL;
	page = m->thread->page(m->thread->context, address - offset);
	if (!page)
		return NULL;
	m->slots[slot] = m->nr_lines;
	line = &m->lines[m->nr_lines++];
	line->address = address;
	line->slot = slot;
	line->code = false;
	line->data.unknown = 0;
	memcpy(line->data.byte, page + offset, AHEAD_LINE_SIZE);
	return line;
}

/* The line that holds @address, or NULL. */
inline struct ahead_line *tc_ahead_line(struct ahead_machine *m, uint64_t address)
{
	uint32_t slot = (address / AHEAD_LINE_SIZE * 0x9e3779b97f4a7c15 >> 48) % SLOTS;

	address -= address % AHEAD_LINE_SIZE;
	for (;; slot = (slot + 1) % SLOTS) {
		struct ahead_line *line = &m->lines[m->slots[slot]];

		if (m->slots[slot] >= m->nr_lines || line->slot != slot)
			return copy_line(m, address, slot);
		if (line->address == address)
			return line;
	}
}

static uint32_t within_line(uint64_t address, uint32_t size)
{
	uint32_t room = AHEAD_LINE_SIZE - address % AHEAD_LINE_SIZE;

	return size < room ? size : room;
}

/* Copies up to @size bytes from the instruction pointer, and returns how many there were. */
uint32_t tc_ahead_code(struct ahead_machine *m, uint8_t *bytes, uint32_t size)
{
	uint32_t done = 0;

	while (done < size) {
		struct ahead_line *line = tc_ahead_line(m, m->ip + done);
		uint32_t part = within_line(m->ip + done, size - done);

		if (!line || line->data.unknown)
			break;
		line->code = true;
		memcpy(bytes + done, line->data.byte + (m->ip + done) % AHEAD_LINE_SIZE, part);
		done += part;
	}
	return done;
}

/* Returns a bit for each unknown byte. */
uint64_t tc_ahead_read(struct ahead_machine *m, uint64_t address, void *to, uint32_t size)
{
	uint64_t unknown = 0;

	for (uint32_t done = 0, part; done < size; done += part) {
		const struct ahead_line *line = tc_ahead_line(m, address + done);
		uint32_t offset = (address + done) % AHEAD_LINE_SIZE;

		if (!line) {
			m->ended = true;
			memset(to, 0, size);
			return UINT64_MAX;
		}
		part = within_line(offset, size - done);
		memcpy((uint8_t *)to + done, line->data.byte + offset, part);
		unknown |= (line->data.unknown >> offset & low_bits(part)) << done;
	}
	return unknown;
}

/* A store into code that has run ends the run, since that code is already decoded. */
void tc_ahead_write(struct ahead_machine *m, uint64_t address, const void *from, uint32_t size,
		    uint64_t unknown)
{
	for (uint32_t done = 0, part; done < size; done += part) {
		struct ahead_line *line = tc_ahead_line(m, address + done);
		uint32_t offset = (address + done) % AHEAD_LINE_SIZE;

		if (!line || line->code) {
			m->ended = true;
			return;
		}
		part = within_line(offset, size - done);
		memcpy(line->data.byte + offset, (const uint8_t *)from + done, part);
		line->data.unknown &= ~(low_bits(part) << offset);
		line->data.unknown |= (unknown >> done & low_bits(part)) << offset;
	}
}

uint64_t tc_ahead_load(struct ahead_machine *m, uint64_t address, uint32_t size)
{
	const struct ahead_line *line = tc_ahead_line(m, address);
	uint32_t offset = address % AHEAD_LINE_SIZE;
	uint64_t value = 0;

	if (!line || offset + sizeof(value) > AHEAD_LINE_SIZE) {
		m->tainted |= tc_ahead_read(m, address, &value, size) != 0;
		return value;
	}
	memcpy(&value, line->data.byte + offset, sizeof(value));
	m->tainted |= (line->data.unknown >> offset & low_bits(size)) != 0;
	return value & low_bytes(size);
}

void tc_ahead_store(struct ahead_machine *m, uint64_t address, uint32_t size, uint64_t value)
{
	struct ahead_line *line = tc_ahead_line(m, address);
	uint32_t offset = address % AHEAD_LINE_SIZE;
	uint64_t word;

	if (!line || line->code || m->tainted || offset + sizeof(word) > AHEAD_LINE_SIZE) {
		tc_ahead_write(m, address, &value, size, m->tainted ? UINT64_MAX : 0);
		return;
	}
	memcpy(&word, line->data.byte + offset, sizeof(word));
	word ^= (word ^ value) & low_bytes(size);
	memcpy(line->data.byte + offset, &word, sizeof(word));
	line->data.unknown &= ~(low_bits(size) << offset);
}

uint64_t tc_ahead_get_memory(struct ahead_machine *m, const struct ahead_insn *in, uint32_t size)
{
	uint64_t address;

	if (locate(m, in, &address))
		return tc_ahead_load(m, address, size);
	m->tainted = true;
	return 0;
}

void tc_ahead_put_memory(struct ahead_machine *m, const struct ahead_insn *in, uint32_t size,
			 uint64_t value)
{
	uint64_t address;

	if (locate(m, in, &address))
		tc_ahead_store(m, address, size, value);
	else
		m->ended = true;
}

/* The thread gives the low 16 bytes of the first 16 registers. The rest start unknown. */
void tc_ahead_need_vectors(struct ahead_machine *m)
{
	struct user_fpregs_struct given;

	if (m->have_vectors)
		return;
	m->have_vectors = true;
	m->default_rounding = false;
	for (uint32_t i = 0; i < AHEAD_VECTORS; i++)
		m->vector[i].unknown = UINT64_MAX;
	if (!m->thread->vectors(m->thread->context, &given))
		return;
	m->default_rounding = (given.mxcsr & MXCSR_CONTROL) == MXCSR_DEFAULT;
	for (size_t i = 0; i < 16; i++) {
		memcpy(m->vector[i].byte, &given.xmm_space[4 * i], 16);
		m->vector[i].unknown = ~low_bits(16);
	}
}
