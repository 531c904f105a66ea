// SPDX-License-Identifier: MIT
#include "import/perf_fields.h"

#include <ctype.h>
#include <emmintrin.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_DIGITS 12 /* of an address in a library or a position-independent program */

static inline __m128i between(__m128i bytes, char low, char high)
{
	return _mm_and_si128(_mm_cmpgt_epi8(bytes, _mm_set1_epi8((char)(low - 1))),
			     _mm_cmplt_epi8(bytes, _mm_set1_epi8((char)(high + 1))));
}

/*
 * Addresses are most of a file, so all 16 digits are converted at once. *@length is a guess at
 * their number, and is corrected. While it holds, the processor can go on to the next field
 * without waiting for this one.
 */
static inline const char *parse_hex(const char *at, int *length, uint64_t *value)
{
	const __m128i text = _mm_loadu_si128((const __m128i *)at);
	const __m128i letters = between(_mm_or_si128(text, _mm_set1_epi8(0x20)), 'a', 'f');
	const __m128i digits = _mm_or_si128(letters, between(text, '0', '9'));
	const unsigned int others = ~(unsigned int)_mm_movemask_epi8(digits);
	__m128i nibbles, pairs;

	if (__builtin_expect((others & -others) != 1u << *length, 0)) {
		if (others & 1)
			return NULL;
		*length = __builtin_ctz(others);
	}
	nibbles = _mm_add_epi8(_mm_and_si128(text, _mm_set1_epi8(0xf)),
			       _mm_and_si128(letters, _mm_set1_epi8(9)));
	pairs = _mm_or_si128(_mm_slli_epi16(nibbles, 4), _mm_srli_epi16(nibbles, 8));
	pairs = _mm_and_si128(pairs, _mm_set1_epi16(0xff));
	*value = __builtin_bswap64(_mm_cvtsi128_si64(_mm_packus_epi16(pairs, pairs))) >>
		 (64 - 4 * *length);
	return at + *length;
}

const char *tc_perf_parse_hex(const char *at, uint64_t *value)
{
	int length = USUAL_DIGITS;

	return parse_hex(at, &length, value);
}

bool tc_perf_parse_frame_line(const char *line, uint64_t *address)
{
	const char *const field = line + 1, *const end = line + TC_PERF_FRAME_LINE - 1;
	unsigned int spaces;

	if (*line != '\t' || *end != '\n')
		return false;
	spaces = _mm_movemask_epi8(
		_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)field), _mm_set1_epi8(' ')));
	return tc_perf_parse_hex(field + __builtin_ctz(~spaces), address) == end;
}

static inline bool ends_word(char c)
{
	return !c || tc_perf_is_blank(c);
}

static inline const char *skip_word(const char *at)
{
	while (!ends_word(*at))
		at++;
	return at;
}

/* Skips the "(file)" that the dso field adds to an address. Its name may hold anything. */
static const char *skip_file(const char *at)
{
	while ((at = strchr(at, ')')))
		if (*++at == '/' || ends_word(*at))
			break;
	return at;
}

static inline const char *parse_address(const char *at, int *digits, uint64_t *address)
{
	if (at[0] != '0' || (at[1] | 0x20) != 'x')
		return NULL;
	at = parse_hex(at + 2, digits, address);
	return at && *at == '(' ? skip_file(at) : at;
}

/* "/M/X/A/cycles", where a dash stands for no. Versions of perf differ in what follows. */
static inline const char *parse_flags(const char *at, struct tracecore_branch *branch)
{
	static const uint8_t flags[256] = {
		['M'] = TRACECORE_BRANCH_MISPREDICTED,	 ['m'] = TRACECORE_BRANCH_MISPREDICTED,
		['P'] = TRACECORE_BRANCH_PREDICTED,	 ['p'] = TRACECORE_BRANCH_PREDICTED,
		['X'] = TRACECORE_BRANCH_IN_TRANSACTION, ['x'] = TRACECORE_BRANCH_IN_TRANSACTION,
		['A'] = TRACECORE_BRANCH_ABORT,		 ['a'] = TRACECORE_BRANCH_ABORT,
	};
	uint32_t cycles = 0;

	if (at[0] == '/' && at[1] > ' ' && !memcmp(at + 2, "/-/-/", 5)) { /* as nearly all are */
		branch->flags = flags[(uint8_t)at[1]];
		at += 6;
	} else {
		for (int i = 0; i < 3 && at[0] == '/' && at[1] > ' '; i++) {
			branch->flags |= flags[(uint8_t)at[1]];
			at += 2;
			at += *at == 'N'; /* not taken */
		}
	}
	if (*at == '/')
		for (at++; *at >= '0' && *at <= '9' && cycles <= UINT16_MAX; at++)
			cycles = cycles * 10 + (*at - '0');
	branch->cycles = cycles < UINT16_MAX ? cycles : UINT16_MAX;
	return skip_word(at);
}

static inline const char *parse_branch(const char *at, int *digits, struct tracecore_branch *branch)
{
	uint64_t from, to;

	at = parse_address(at, digits, &from);
	if (!at || *at != '/')
		return NULL;
	at = parse_address(at + 1, digits, &to);
	if (!at || (*at != '/' && !ends_word(*at)))
		return NULL;
	*branch = (struct tracecore_branch){ .from = from, .to = to };
	return parse_flags(at, branch);
}

uint32_t tc_perf_parse_branches(const char *at, struct tracecore_branch *branches,
				const char **rest)
{
	int digits = USUAL_DIGITS;
	uint32_t count = 0;

	while (*at && count < TC_PERF_DEPTH_MAX) {
		const char *next = parse_branch(at, &digits, &branches[count]);

		if (!next)
			break;
		count++;
		at = tc_perf_skip_blanks(next);
	}
	*rest = at;
	return count;
}

const char *tc_perf_find_branches(const char *line)
{
	for (const char *at = line; *(at = tc_perf_skip_blanks(at)); at = skip_word(at))
		if (at[0] == '0' && (at[1] | 0x20) == 'x')
			return at;
	return NULL;
}

/* Returns what follows the digits, which is @at if there are none. */
static const char *parse_decimal(const char *at, uint64_t *value)
{
	for (*value = 0; isdigit((unsigned char)*at); at++)
		*value = *value * 10 + (*at - '0');
	return at;
}

/* "seconds.fraction:", from the point on. */
static bool parse_time(const char *point, uint64_t seconds, uint64_t *ns)
{
	uint64_t fraction;
	const char *end = parse_decimal(point + 1, &fraction);

	if (*point != '.' || *end != ':')
		return false;
	for (ptrdiff_t digits = end - point - 1; digits < 9; digits++)
		fraction *= 10;
	*ns = seconds * 1000000000 + fraction;
	return true;
}

bool tc_perf_parse_heading(const char *at, const char *end, struct tc_perf_heading *heading)
{
	struct tc_perf_heading found = { 0 };
	bool sure = false;

	for (; (at = tc_perf_skip_blanks(at)) < end && *at; at = skip_word(at)) {
		const char *digits = at + (*at == '[');
		uint64_t number, tid;
		const char *next = parse_decimal(digits, &number);

		if (next == digits)
			continue;
		if (*at == '[' && *next == ']') {
			found.cpu = number;
		} else if (*next == '/' && ends_word(*parse_decimal(next + 1, &tid))) {
			found.pid = number;
			found.tid = tid;
			sure = true;
		} else if (parse_time(next, number, &found.ns)) {
			sure = true;
			break;
		} else if (ends_word(*next) && !sure) {
			found.tid = number;
		}
	}
	if (sure)
		*heading = found;
	return sure;
}

/* Reads a number and the text that must follow it. Passes on a NULL. */
static char *parse_before(char *at, int base, uint64_t *value, const char *text)
{
	char *end;

	if (!at)
		return NULL;
	*value = strtoull(at, &end, base);
	if (end == at)
		return NULL;
	for (; *text; text++) {
		end += strspn(end, " \t");
		if (*end++ != *text)
			return NULL;
	}
	return end;
}

/* " pid/tid: [start(size) @ offset device-or-<build id>]: protection path" */
int tc_perf_parse_mapping(char *at, struct tc_trace_mapping *mapping)
{
	char *close, *id, *protection;
	uint64_t pid, tid;
	size_t length;

	at = parse_before(at, 10, &pid, "/");
	at = parse_before(at, 10, &tid, ":[");
	at = parse_before(at, 16, &mapping->start, "(");
	at = parse_before(at, 16, &mapping->size, ")@");
	at = parse_before(at, 16, &mapping->offset, "");
	close = at ? strstr(at, "]:") : NULL;
	if (!close)
		return -EINVAL;
	*close = '\0';
	id = strchr(at, '<');
	if (id) {
		for (at = ++id; isxdigit((unsigned char)*at); at++)
			*at = (char)tolower((unsigned char)*at);
		*at = '\0';
	}
	protection = close + 2 + strspn(close + 2, " \t");
	length = strcspn(protection, " \t");
	mapping->pid = pid;
	mapping->build_id = id ?: "";
	mapping->path = tc_perf_skip_blanks(protection + length);
	if (!*mapping->path)
		return -EINVAL;
	return memchr(protection, 'x', length) != NULL;
}
