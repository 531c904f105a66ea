// SPDX-License-Identifier: MIT
#include "analysis/executions_store.h"

#include <stdlib.h>
#include <string.h>

/* Past this much in all the stacks, one that fills goes to the file instead of growing. */
#define BUFFERED_MAX ((size_t)8 << 20)

static int push(struct tc_histories *histories, struct tc_spill_stack *stack,
		const struct tc_interval *interval)
{
	struct tc_spill_file *file = &histories->file;
	int ret = 0;

	if (file->buffered > BUFFERED_MAX && stack->used + sizeof(*interval) > stack->capacity)
		ret = tc_spill_evict(file, stack, histories->error);
	ret = ret ?: tc_spill_reserve(file, stack, sizeof(*interval), histories->error);
	if (ret)
		return ret;
	memcpy(stack->data + stack->used, interval, sizeof(*interval));
	stack->used += sizeof(*interval);
	return 0;
}

/* Returns 1, or 0 if the stack is empty. */
static int pop(struct tc_histories *histories, struct tc_spill_stack *stack,
	       struct tc_interval *interval)
{
	const int ret = stack->used ? 1 :
				      tc_spill_refill(&histories->file, stack, histories->error);

	if (ret > 0) {
		stack->used -= sizeof(*interval);
		memcpy(interval, stack->data + stack->used, sizeof(*interval));
	}
	return ret;
}

static void count_execution(struct tc_thread_times *times, const struct tc_interval *execution,
			    const struct tc_window *window)
{
	const uint16_t reason = execution->reason & TRACECORE_OUT_MASK;

	times->migrations += times->executions && times->last_cpu != execution->cpu;
	times->last_cpu = execution->cpu;
	times->executions++;
	if (reason == TC_OUT_UNKNOWN || execution->end_ns > window->to_ns)
		return;
	if (reason == TRACECORE_OUT_RUNNABLE)
		times->involuntary++;
	else
		times->voluntary++;
}

static int take(void *context, const struct tc_interval *interval)
{
	struct tc_histories *histories = context;
	const struct tc_window window = tc_filter_window(
		histories->filter, tc_decoder_totals(histories->decoder)->first_ns);
	const uint64_t start = interval->start_ns > window.from_ns ? interval->start_ns :
								     window.from_ns;
	const uint64_t end = interval->end_ns < window.to_ns ? interval->end_ns : window.to_ns;
	const bool executed = interval->kind != TC_EXECUTION_NONE;
	struct tc_thread_times *times;

	if (start > end)
		return 0;
	if (tc_array_reserve(&histories->threads, (size_t)interval->thread->index + 1))
		return tc_fail_memory(histories->error);
	times = &histories->threads.items[interval->thread->index];
	times->ns[interval->state] += end - start;
	times->intervals++;
	if (executed)
		count_execution(times, interval, &window);
	if (histories->detail < (executed ? TC_HISTORY_EXECUTIONS : TC_HISTORY_INTERVALS))
		return 0;
	return push(histories, &times->kept, interval);
}

int tc_histories_collect(struct tc_histories *histories, const struct tc_trace *trace,
			 struct tc_decoder *decoder)
{
	int ret;

	histories->decoder = decoder;
	ret = tc_executions_run(trace, decoder, take, histories, histories->error);
	if (!ret && tc_array_reserve(&histories->threads, tc_decoder_nr_threads(decoder)))
		return tc_fail_memory(histories->error);
	return ret;
}

int tc_histories_replay(struct tc_histories *histories, const struct tc_thread *thread,
			tc_interval_visitor *visit, void *context)
{
	struct tc_spill_stack *kept = &histories->threads.items[thread->index].kept;
	struct tc_spill_stack reversed = { 0 };
	struct tc_interval interval;
	int ret = 0;

	while (!ret && (ret = pop(histories, kept, &interval)) > 0)
		ret = push(histories, &reversed, &interval);
	tc_spill_release(&histories->file, kept);
	while (!ret && (ret = pop(histories, &reversed, &interval)) > 0)
		ret = visit(context, &interval);
	tc_spill_release(&histories->file, &reversed);
	return ret;
}

void tc_histories_release(struct tc_histories *histories)
{
	for (size_t i = 0; i < histories->threads.capacity; i++)
		tc_spill_release(&histories->file, &histories->threads.items[i].kept);
	free(histories->threads.items);
	tc_spill_close(&histories->file);
}
