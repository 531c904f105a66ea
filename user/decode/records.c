// SPDX-License-Identifier: MIT
#include "decode/records.h"

#include "base/array.h"

static const uint8_t least_payload[] = {
	[TRACECORE_TIME] = sizeof(struct tracecore_time),
	[TRACECORE_TASK] = sizeof(struct tracecore_task),
	[TRACECORE_LOST] = sizeof(__u64),
	[TRACECORE_ARG] = sizeof(__u64),
	[TRACECORE_INSIDE] = sizeof(__u32),
	[TRACECORE_TYPED] = sizeof(struct tracecore_typed),
	[TRACECORE_SWITCH] = sizeof(struct tracecore_peer),
	[TRACECORE_WAKEUP] = sizeof(struct tracecore_wakeup),
	[TRACECORE_FORK] = sizeof(struct tracecore_peer),
	[TRACECORE_EXEC] = sizeof(struct tracecore_exec),
	[TRACECORE_RENAME] = sizeof(struct tracecore_peer),
	[TRACECORE_BRANCHES] = sizeof(struct tracecore_branches),
};

bool tc_block_is_sound(const struct tracecore_block *block)
{
	return block->magic == TRACECORE_BLOCK_MAGIC &&
	       block->version == TRACECORE_FORMAT_VERSION && block->seq &&
	       tracecore_state_words(block->state) >= TRACECORE_HEADER_WORDS;
}

static bool branches_fit(const __u64 *record, size_t size)
{
	struct tracecore_branches header;

	tc_record_read(record, &header);
	return header.nr_branches <= TRACECORE_BRANCHES_MAX &&
	       header.nr_frames <= TRACECORE_FRAMES_MAX &&
	       sizeof(header) + header.nr_branches * sizeof(struct tracecore_branch) +
			       header.nr_frames * sizeof(__u64) <=
		       size;
}

void tc_record_branches(const __u64 *record, struct tc_branches *branches)
{
	struct tracecore_branches header;

	tc_record_read(record, &header);
	branches->flags = header.flags;
	branches->occasion = header.occasion;
	branches->nr_entries = header.nr_branches;
	branches->nr_frames = header.nr_frames;
	branches->entries = (const struct tracecore_branch *)(record + 2);
	branches->frames = (const uint64_t *)(branches->entries + header.nr_branches);
}

size_t tc_record_length(const __u64 *record, const __u64 *end)
{
	const size_t type = tracecore_extended_type(*record);
	const size_t words = tracecore_extended_words(*record);
	struct tracecore_typed typed;

	if (tracecore_record_kind(*record) != TRACECORE_EXTENDED)
		return tracecore_record_kind(*record) <= TRACECORE_EXIT_UNWOUND;
	if (words >= (size_t)(end - record))
		return 0;
	if (type < TC_ARRAY_SIZE(least_payload) && words * sizeof(__u64) < least_payload[type])
		return 0;
	if (type == TRACECORE_TYPED) {
		tc_record_read(record, &typed);
		if (typed.size > words * sizeof(__u64) - sizeof(typed))
			return 0;
	}
	if (type == TRACECORE_BRANCHES && !branches_fit(record, words * sizeof(__u64)))
		return 0;
	return 1 + words;
}

struct tracecore_time tc_record_next_time(const __u64 *record, const __u64 *end, uint64_t tsc)
{
	size_t length;

	for (; record < end && (length = tc_record_length(record, end)); record += length) {
		struct tracecore_time time;

		if (tc_record_is(*record, TRACECORE_TIME)) {
			tc_record_read(record, &time);
			return time;
		}
		if (tracecore_record_kind(*record) != TRACECORE_PAD &&
		    (uint32_t)*record != (uint32_t)tsc)
			return (struct tracecore_time){ .tsc = tsc - (uint32_t)tsc +
							       (uint32_t)*record };
	}
	return (struct tracecore_time){ .tsc = tsc };
}
