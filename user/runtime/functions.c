// SPDX-License-Identifier: MIT
/* The calls of an interpreter's functions, which the keeper knows only by the names sent to it. */
#define TRACECORE_NO_INLINE
#include <tracecore/tracecore.h>

#include "runtime/calls.h"
#include "runtime/message.h"
#include "runtime/names.h"
#include "runtime/process.h"

/* Index 0 stands for every name that comes after the table is full. */
#define OTHERS_NAME "(other functions)"

struct function {
	const char *name;
	uint32_t session; /* the last whose keeper was told the name */
	uint8_t choice;	  /* that keeper writes it */
};

/* Never unmapped, because a keeper may answer late. */
static struct function *functions;

static struct function *get_functions(void)
{
	const size_t size = TC_NR_NAMED_IDS * sizeof(*functions);
	/* Pairs with the exchange below. */
	struct function *table = __atomic_load_n(&functions, __ATOMIC_ACQUIRE), *fresh;

	if (table)
		return table;
	fresh = tc_map(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (!fresh)
		return NULL;
	fresh[0].name = OTHERS_NAME;
	if (__atomic_compare_exchange_n(&functions, &table, fresh, false, __ATOMIC_ACQ_REL,
					__ATOMIC_ACQUIRE))
		return fresh;
	tc_syscall(munmap, fresh, size);
	return table;
}

uint32_t tracecore_function(const char *name)
{
	struct function *table = tc_function_hashes && name ? get_functions() : NULL;
	uint32_t index;

	if (!table)
		return 0;
	index = tc_name_index(tc_function_hashes, 1, TC_NR_NAMED_IDS, name,
			      tc_text_length(name, TRACECORE_DATA_MAX));
	if (index)
		TC_WRITE_ONCE(table[index].name, name);
	return TC_FIRST_NAMED_ID + index;
}

static void introduce(struct function *function, uint32_t id, uint32_t session)
{
	const char *name = TC_READ_ONCE(function->name);

	TC_WRITE_ONCE(function->choice, 0);
	tc_message_function(session, id, name, tc_text_length(name, TRACECORE_DATA_MAX),
			    &function->choice);
	TC_WRITE_ONCE(function->session, session);
}

/* What a patched site's cell would hold: 0 unless the function is to be recorded. */
static uint32_t cell_of(uint32_t id, uint32_t session)
{
	struct function *function;
	uint8_t choice;

	if (id - TC_FIRST_NAMED_ID >= TC_NR_NAMED_IDS || !functions)
		return 0;
	function = &functions[id - TC_FIRST_NAMED_ID];
	if (TC_READ_ONCE(function->session) != session)
		introduce(function, id, session);
	choice = TC_READ_ONCE(function->choice);
	if (choice == TC_CHOICE_SKIP)
		return 0;
	return choice ? tc_watched_cell(id, choice - 1) : tc_cell(id);
}

/* An odd key would be taken for a flagged frame's. */
static uint64_t sp_of(const void *place)
{
	return (uintptr_t)place & ~1ull;
}

void tracecore_enter(uint32_t function, const void *place)
{
	struct tc_thread *thread = tc_calls_begin(sp_of(place), 1);
	uint32_t cell;

	if (!thread)
		return;
	cell = cell_of(function, thread->session);
	if (cell)
		tc_calls_enter(thread, sp_of(place), cell);
	tc_thread_put(thread);
}

void tracecore_leave(uint32_t function, const void *place, int unwound)
{
	struct tc_thread *thread = tc_calls_begin(sp_of(place), 1);

	if (!thread)
		return;
	tc_calls_exit(thread, sp_of(place), unwound ? TRACECORE_EXIT_UNWOUND : TRACECORE_EXIT,
		      tc_cell_id(cell_of(function, thread->session)));
	tc_thread_put(thread);
}
