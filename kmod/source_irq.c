// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Device interrupts, softirqs, the local timer and IPIs. */
#include <linux/interrupt.h>

#include "probes.h"
#include "record.h"
#include "sources.h"

static u32 irq_id(u32 irq)
{
	return TRACECORE_ID_IRQ + min(irq, TRACECORE_NR_IRQS - 1);
}

static void on_irq_enter(void *data, int irq, struct irqaction *action)
{
	tc_record_call(TRACECORE_ENTER, irq_id(irq));
}

static void on_irq_exit(void *data, int irq, struct irqaction *action, int result)
{
	tc_record_call(TRACECORE_EXIT, irq_id(irq));
}

static void on_softirq_enter(void *data, unsigned int number)
{
	tc_record_call(TRACECORE_ENTER, TRACECORE_ID_SOFTIRQ + number);
}

static void on_softirq_exit(void *data, unsigned int number)
{
	tc_record_call(TRACECORE_EXIT, TRACECORE_ID_SOFTIRQ + number);
}

static void on_vector_enter(void *id, int vector)
{
	tc_record_call(TRACECORE_ENTER, (unsigned long)id);
}

static void on_vector_exit(void *id, int vector)
{
	tc_record_call(TRACECORE_EXIT, (unsigned long)id);
}

#define VECTOR_PROBE(name, function, vector)                                     \
	{                                                                        \
		name, function, TRACECORE_ID_VECTOR + (vector), .optional = true \
	}
#define VECTOR(name, vector)                                  \
	VECTOR_PROBE(name "_entry", on_vector_enter, vector), \
		VECTOR_PROBE(name "_exit", on_vector_exit, vector)

static struct tc_probe probes[] = {
	{ "irq_handler_entry", on_irq_enter },
	{ "irq_handler_exit", on_irq_exit },
	{ "softirq_entry", on_softirq_enter },
	{ "softirq_exit", on_softirq_exit },
	VECTOR("local_timer", TRACECORE_VECTOR_LOCAL_TIMER),
	VECTOR("reschedule", TRACECORE_VECTOR_RESCHEDULE),
	VECTOR("call_function", TRACECORE_VECTOR_CALL_FUNCTION),
	VECTOR("call_function_single", TRACECORE_VECTOR_CALL_FUNCTION_SINGLE),
	VECTOR("irq_work", TRACECORE_VECTOR_IRQ_WORK),
	VECTOR("x86_platform_ipi", TRACECORE_VECTOR_PLATFORM_IPI),
	VECTOR("thermal_apic", TRACECORE_VECTOR_THERMAL),
};

static int attach(const struct tc_config *config)
{
	BUILD_BUG_ON(TRACECORE_ID_SOFTIRQ + NR_SOFTIRQS > TRACECORE_ID_VECTOR);
	if (!(config->start.events & TRACECORE_EVENTS_IRQ))
		return 0;
	return tc_probes_attach(probes, ARRAY_SIZE(probes));
}

static void detach(void)
{
	tc_probes_detach(probes, ARRAY_SIZE(probes));
}

const struct tc_source tc_source_irq = { attach, detach };
