// SPDX-License-Identifier: MIT
#include "trace/columns.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define STATE_WORD (offsetof(struct tracecore_block, state) / sizeof(uint64_t))
#define TSC_WORD (offsetof(struct tracecore_block, tsc) / sizeof(uint64_t))
#define HINT_BITS 12
#define HINT_PROBES 8

/* A record's head, its kind and id, is coded as a place in the chunk's table of heads. */
struct splitter {
	uint8_t *next[TC_NR_COLUMNS];
	uint16_t nr_heads;
	/* A cache of the table, by hash. A head that it forgets is just added again. */
	struct hint {
		uint32_t head;
		uint16_t code;
		bool used;
	} hints[(1 << HINT_BITS) + HINT_PROBES];
};

/* A length that runs past the block's end is kept in the head, and not followed. */
static size_t payload_words(uint64_t record, size_t left)
{
	size_t words = tracecore_extended_words(record);

	return words < left ? words : left;
}

static void put(struct splitter *splitter, enum tc_column column, const void *data, size_t size)
{
	splitter->next[column] = mempcpy(splitter->next[column], data, size);
}

static struct hint *find_hint(struct splitter *splitter, uint32_t head)
{
	struct hint *hint = &splitter->hints[(head ^ head >> 19) * 0x9e3779b1u >> (32 - HINT_BITS)];

	for (int i = 0; i < HINT_PROBES && hint->used && hint->head != head; i++)
		hint++;
	return hint;
}

static void put_head(struct splitter *splitter, uint32_t head)
{
	struct hint *hint = find_hint(splitter, head);

	if (!hint->used || hint->head != head) {
		*hint = (struct hint){ head, splitter->nr_heads++, true };
		put(splitter, TC_COLUMN_HEADS, &head, sizeof(head));
	}
	put(splitter, TC_COLUMN_CODES, &hint->code, sizeof(hint->code));
}

static void put_ticks(struct splitter *splitter, uint32_t ticks)
{
	if (ticks >= TC_TICKS_LONG) {
		put(splitter, TC_COLUMN_LONG_TICKS, &ticks, sizeof(ticks));
		ticks = TC_TICKS_LONG;
	}
	*splitter->next[TC_COLUMN_TICKS_LOW]++ = (uint8_t)ticks;
	*splitter->next[TC_COLUMN_TICKS_HIGH]++ = (uint8_t)(ticks >> 8);
}

static void split_block(struct splitter *splitter, const uint64_t *block, const uint64_t *previous)
{
	const uint64_t *end = block + tracecore_state_words(block[STATE_WORD]);
	const uint64_t *word = block + TRACECORE_HEADER_WORDS;
	uint32_t time = (uint32_t)block[TSC_WORD];

	for (size_t i = 0; i < TRACECORE_HEADER_WORDS; i++) {
		uint64_t step = block[i] - previous[i];

		put(splitter, TC_COLUMN_HEADERS, &step, sizeof(step));
	}
	while (word < end) {
		uint64_t record = *word++;

		put_head(splitter, record >> 32);
		put_ticks(splitter, (uint32_t)record - time);
		time = (uint32_t)record;
		if (tracecore_record_kind(record) == TRACECORE_EXTENDED) {
			size_t count = payload_words(record, end - word);

			put(splitter, TC_COLUMN_PAYLOADS, word, count * sizeof(*word));
			word += count;
		}
	}
}

int tc_columns_split(struct tc_columns *columns, const uint64_t *words, size_t count)
{
	struct splitter splitter = { 0 };
	const uint64_t *previous = words;

	for (int i = 0; i < TC_NR_COLUMNS; i++) {
		if (tc_array_reserve(&columns->column[i], count * sizeof(*words)))
			return -ENOMEM;
		splitter.next[i] = columns->column[i].items;
	}
	for (size_t at = 0; at < count; at += tracecore_state_words(words[at + STATE_WORD])) {
		split_block(&splitter, words + at, previous);
		previous = words + at;
	}
	for (int i = 0; i < TC_NR_COLUMNS; i++)
		columns->column[i].count = splitter.next[i] - columns->column[i].items;
	return 0;
}

void tc_columns_free(struct tc_columns *columns)
{
	for (int i = 0; i < TC_NR_COLUMNS; i++)
		free(columns->column[i].items);
}

bool tc_joiner_start(struct tc_joiner *joiner, const struct tc_file_blocks *blocks,
		     const uint8_t *data, size_t size)
{
	const uint32_t *sizes = blocks->column_sizes;
	uint64_t total = 0;

	memset(joiner, 0, sizeof(*joiner));
	for (int i = 0; i < TC_NR_COLUMNS; i++)
		total += sizes[i];
	if (!total || total > size || sizes[TC_COLUMN_TICKS_LOW] != sizes[TC_COLUMN_TICKS_HIGH] ||
	    sizes[TC_COLUMN_TICKS_LOW] != sizes[TC_COLUMN_CODES] / sizeof(uint16_t))
		return false;
	for (int i = 0; i < TC_NR_COLUMNS; i++) {
		joiner->next[i] = data;
		data += sizes[i];
		joiner->end[i] = data;
	}
	memcpy(joiner->header, &blocks->first, sizeof(joiner->header));
	return true;
}

static inline bool take(struct tc_joiner *joiner, enum tc_column column, void *data, size_t size)
{
	if ((size_t)(joiner->end[column] - joiner->next[column]) < size)
		return false;
	memcpy(data, joiner->next[column], size);
	joiner->next[column] += size;
	return true;
}

int tc_joiner_next(struct tc_joiner *joiner)
{
	uint64_t steps[TRACECORE_HEADER_WORDS];
	uint32_t words;

	if (joiner->next[TC_COLUMN_HEADERS] == joiner->end[TC_COLUMN_HEADERS])
		return 0;
	if (!take(joiner, TC_COLUMN_HEADERS, steps, sizeof(steps)))
		return -EBADMSG;
	for (size_t i = 0; i < TRACECORE_HEADER_WORDS; i++)
		joiner->header[i] += steps[i];
	words = tracecore_state_words(joiner->header[STATE_WORD]);
	return words < TRACECORE_HEADER_WORDS ? -EBADMSG : (int)words;
}

/* Every record that any command reads passes through this loop. */
bool tc_joiner_fill(struct tc_joiner *joiner, uint64_t *words)
{
	const uint64_t *end = words + tracecore_state_words(joiner->header[STATE_WORD]);
	const uint8_t *codes = joiner->next[TC_COLUMN_CODES];
	const uint8_t *low = joiner->next[TC_COLUMN_TICKS_LOW];
	const uint8_t *high = joiner->next[TC_COLUMN_TICKS_HIGH];
	const uint8_t *heads = joiner->next[TC_COLUMN_HEADS];
	size_t nr_heads = (joiner->end[TC_COLUMN_HEADS] - heads) / sizeof(uint32_t);
	size_t i, stop, available = joiner->end[TC_COLUMN_TICKS_LOW] - low;
	uint32_t time = (uint32_t)joiner->header[TSC_WORD];

	words = mempcpy(words, joiner->header, sizeof(joiner->header));
	/* Only a payload brings the end nearer than one record a word would. */
	stop = MIN(available, (size_t)(end - words));
	for (i = 0; i < stop; i++) {
		uint32_t head, ticks = low[i] | high[i] << 8;
		uint16_t code;

		memcpy(&code, codes + i * sizeof(code), sizeof(code));
		if (__builtin_expect(code >= nr_heads, 0))
			return false;
		memcpy(&head, heads + code * sizeof(head), sizeof(head));
		if (__builtin_expect(ticks == TC_TICKS_LONG, 0) &&
		    !take(joiner, TC_COLUMN_LONG_TICKS, &ticks, sizeof(ticks)))
			return false;
		time += ticks;
		*words++ = (uint64_t)head << 32 | time;
		if (__builtin_expect(head >= tracecore_record(TRACECORE_EXTENDED, 0, 0) >> 32, 0)) {
			size_t count = payload_words(words[-1], end - words);

			if (!take(joiner, TC_COLUMN_PAYLOADS, words, count * sizeof(*words)))
				return false;
			words += count;
			stop = MIN(available, i + 1 + (size_t)(end - words));
		}
	}
	joiner->next[TC_COLUMN_CODES] += i * sizeof(uint16_t);
	joiner->next[TC_COLUMN_TICKS_LOW] += i;
	joiner->next[TC_COLUMN_TICKS_HIGH] += i;
	return words == end;
}
