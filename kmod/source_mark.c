// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Custom events, from user space and from other modules. */
#include <linux/export.h>
#include <linux/string.h>

#include "lbr/lbr.h"
#include "record.h"
#include "sources.h"
#include "tracecore.h"

/* Only spares callers the work: tc_record_event() decides. */
static bool attached __read_mostly;

#define MARK_OCCASIONS (BIT(TRACECORE_AT_MARK) | BIT(TRACECORE_AT_TRIGGER))

/* Callers pause the LBR around this. */
static void record_mark(u32 side, const char *text, u32 length)
{
	const struct tc_record record = {
		.type = TRACECORE_MARK, .arg = side, .data = text, .data_size = length
	};

	tc_record_event(&record);
	tc_lbr_record(TRACECORE_AT_MARK, side);
}

int tc_mark_from_user(const char *text, u32 length)
{
	struct tc_lbr_pause pause;

	if (!this_cpu_read(tc_cpu.on))
		return -ENODATA;
	pause = tc_lbr_pause(MARK_OCCASIONS);
	record_mark(TRACECORE_SIDE_USER, text, length);
	tc_lbr_resume(pause);
	return 0;
}

void tracecore_mark(const char *text)
{
	struct tc_lbr_pause pause;

	if (!READ_ONCE(attached))
		return;
	pause = tc_lbr_pause(MARK_OCCASIONS);
	record_mark(TRACECORE_SIDE_KERNEL, text, strnlen(text, TRACECORE_DATA_MAX));
	tc_lbr_resume(pause);
}
EXPORT_SYMBOL_GPL(tracecore_mark);

static void record_typed(u32 type, const void *data, u32 size)
{
	const struct tracecore_typed typed = { .type = type, .size = size };
	const struct tc_record record = {
		.type = TRACECORE_TYPED,
		.arg = TRACECORE_SIDE_KERNEL,
		.head = &typed,
		.head_size = sizeof(typed),
		.data = data,
		.data_size = size,
	};

	tc_record_event(&record);
	tc_lbr_record(TRACECORE_AT_MARK, TRACECORE_SIDE_KERNEL);
}

void tracecore_event(u32 type, const void *data, size_t size)
{
	struct tc_lbr_pause pause;

	if (!READ_ONCE(attached))
		return;
	pause = tc_lbr_pause(BIT(TRACECORE_AT_MARK));
	record_typed(type, data, min_t(size_t, size, TRACECORE_DATA_MAX));
	tc_lbr_resume(pause);
}
EXPORT_SYMBOL_GPL(tracecore_event);

static int attach(const struct tc_config *config)
{
	WRITE_ONCE(attached, true);
	return 0;
}

static void detach(void)
{
	WRITE_ONCE(attached, false);
}

const struct tc_source tc_source_mark = { attach, detach };
