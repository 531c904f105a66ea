// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Locks, outermost first: capture_lock, the CPU hotplug lock, mmap_lock, rings_lock.
 * User memory is never touched under capture_lock, where a fault could stall a stop.
 */
#include <asm/tsc.h>
#include <linux/cpu.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/tracepoint.h>

#include "capture.h"
#include "filter.h"
#include "lbr/lbr.h"
#include "record.h"
#include "rings.h"
#include "sources.h"
#include "watch.h"

/* The ones that are likely to fail come first. Functions ask the LBR which exits it covers. */
static const struct tc_source *const sources[] = {
	&tc_source_lbr,	    &tc_source_function, &tc_source_sched,
	&tc_source_syscall, &tc_source_irq,	 &tc_source_mark,
};

static DEFINE_MUTEX(capture_lock);
static DEFINE_MUTEX(rings_lock);

static struct {
	bool recording;		  /* written under capture_lock and the hotplug lock */
	struct tc_rings *rings;	  /* written under those two and rings_lock */
	const struct file *owner; /* whose closing stops the capture; only compared */
	u64 id;
	void *note;
	u32 note_size;
} capture;

static enum cpuhp_state hotplug_state;

static void detach_sources(size_t count)
{
	while (count--)
		sources[count]->detach();
	tracepoint_synchronize_unregister();
	tc_watch_clear();
	tc_filter_clear();
}

static int attach_sources(const struct tc_config *config)
{
	int err = tc_filter_set(config);

	if (err)
		return err;
	err = tc_watch_set(config);
	if (err)
		tc_filter_clear();
	for (size_t i = 0; i < ARRAY_SIZE(sources) && !err; i++) {
		err = sources[i]->attach(config);
		if (err)
			detach_sources(i);
	}
	return err;
}

/* Also runs before a CPU comes up, which a lack of memory for us must not prevent. */
static int start_cpu(unsigned int cpu)
{
	if (capture.recording && tc_rings_start_cpu(capture.rings, cpu))
		pr_notice(KBUILD_MODNAME ": no memory for a ring: CPU %u is not traced\n", cpu);
	return 0;
}

/* Cannot fail. Returns the rings that @rings replace. */
static struct tc_rings *start_recording(struct tc_rings *rings)
{
	unsigned int cpu;

	cpus_read_lock();
	mutex_lock(&rings_lock);
	swap(capture.rings, rings);
	capture.recording = true;
	for_each_online_cpu(cpu)
		start_cpu(cpu);
	mutex_unlock(&rings_lock);
	cpus_read_unlock();
	return rings;
}

static int start(struct tc_config *config, const struct file *file)
{
	struct tc_rings *rings;
	int err;

	if (capture.recording)
		return -EBUSY;
	rings = tc_rings_alloc(config->start.ring_bytes, config->start.threshold_ticks);
	if (IS_ERR(rings))
		return PTR_ERR(rings);
	err = attach_sources(config);
	if (err) {
		tc_rings_free(rings);
		return err;
	}

	__module_get(THIS_MODULE); /* until stop() */
	WRITE_ONCE(capture.owner,
		   config->start.flags & TRACECORE_START_STOP_ON_CLOSE ? file : NULL);
	capture.id = max(capture.id + 1, ktime_get_boottime_ns());
	kvfree(capture.note);
	capture.note = config->note;
	capture.note_size = config->start.note_size;
	config->note = NULL;
	tc_rings_free(start_recording(rings));
	return 0;
}

/* The caller's open file holds the module too, so ours is never the last reference. */
static void stop(void)
{
	cpus_read_lock();
	capture.recording = false;
	tc_record_disable_all();
	cpus_read_unlock();

	detach_sources(ARRAY_SIZE(sources));
	WRITE_ONCE(capture.owner, NULL);
	module_put(THIS_MODULE);
}

int tc_capture_start(struct tc_config *config, const struct file *file)
{
	int err = mutex_lock_killable(&capture_lock);

	if (err)
		return err;
	err = start(config, file);
	mutex_unlock(&capture_lock);
	return err;
}

int tc_capture_stop(void)
{
	int err = mutex_lock_killable(&capture_lock);

	if (err)
		return err;
	if (capture.recording)
		stop();
	else
		err = -ENODATA;
	mutex_unlock(&capture_lock);
	return err;
}

void tc_capture_file_closed(const struct file *file)
{
	/* Only an ioctl on @file could make it the owner, and none is left. */
	if (READ_ONCE(capture.owner) != file)
		return;
	mutex_lock(&capture_lock);
	if (capture.owner == file)
		stop();
	mutex_unlock(&capture_lock);
}

int tc_capture_status(struct tracecore_status *status)
{
	const int err = mutex_lock_killable(&capture_lock);

	if (err)
		return err;
	*status = (struct tracecore_status){
		.size = status->size,
		.abi_version = TRACECORE_ABI_VERSION,
		.state = TRACECORE_STATE_EMPTY,
		.flags = (check_tsc_unstable() ? TRACECORE_STATUS_TSC_UNSTABLE : 0) |
			 (TC_LBR_SIMULATED ? TRACECORE_STATUS_LBR_SIMULATED : 0),
		.capture_id = capture.id,
		.nr_cpu_ids = nr_cpu_ids,
		.tsc_khz = tsc_khz,
		.max_functions = TC_FUNCTIONS_MAX,
		.note_size = capture.note_size,
		.lbr_kind = tc_lbr.kind,
		.lbr_depth = tc_lbr.depth,
	};
	if (capture.rings) {
		status->state = capture.recording ? TRACECORE_STATE_RECORDING :
						    TRACECORE_STATE_STOPPED;
		status->ring_span = tc_rings_span(capture.rings);
	}
	mutex_unlock(&capture_lock);
	return 0;
}

static void *copy_note(u64 capture_id, u32 *size)
{
	void *copy;

	if (!capture.rings || capture_id != capture.id)
		return ERR_PTR(-ESTALE);
	*size = capture.note_size;
	if (!*size)
		return NULL;
	copy = kvmalloc(*size, GFP_KERNEL);
	return copy ? memcpy(copy, capture.note, *size) : ERR_PTR(-ENOMEM);
}

void *tc_capture_copy_note(u64 capture_id, u32 *size)
{
	void *copy;

	if (mutex_lock_killable(&capture_lock))
		return ERR_PTR(-EINTR);
	copy = copy_note(capture_id, size);
	mutex_unlock(&capture_lock);
	return copy;
}

int tc_capture_map(struct vm_area_struct *vma)
{
	int err;

	mutex_lock(&rings_lock);
	err = capture.rings ? tc_rings_map(capture.rings, vma) : -ENXIO;
	mutex_unlock(&rings_lock);
	return err;
}

int tc_capture_init(void)
{
	/* There is nothing to do when a CPU goes down: its ring stays, and goes on if it returns. */
	const int state = cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "trace/tracecore:prepare",
						    start_cpu, NULL);

	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

void tc_capture_exit(void)
{
	cpuhp_remove_state_nocalls(hotplug_state);
	tc_rings_free(capture.rings);
	kvfree(capture.note);
}
