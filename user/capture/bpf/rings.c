// SPDX-License-Identifier: MIT
#include "capture/bpf/rings.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "capture/bpf/load.h"
#include "capture/clock.h"

#define READING_PERIOD_NS 250000000
#define FLUSH_PAUSE_US 100
/* A stop outwaits a preempted writer. A dump does not, and leaves the losses to the next. */
#define FLUSH_TRIES 10

_Static_assert(TC_BPF_BLOCK_WORDS <= TC_RESTAMP_BLOCK_WORDS, "blocks can be restamped");

static const char *const map_names[TC_BPF_NR_MAPS] = {
	[TC_BPF_MAP_PAGES] = "tc_pages",
	[TC_BPF_MAP_CPUS] = "tc_cpus",
	[TC_BPF_MAP_PIDS] = "tc_pids",
	[TC_BPF_MAP_CGROUP] = "tc_cgroup",
};

/* Those that are there, online or not. A virtual machine may allow for hundreds more. */
static unsigned int count_cpus(void)
{
	int count = MAX(libbpf_num_possible_cpus(), 1);

	for (; count > 1; count--) {
		char path[64];

		snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d", count - 1);
		if (!access(path, F_OK))
			break;
	}
	return count;
}

/* The kernel would kill other processes to find the memory for a map. */
static int check_memory(const struct tc_bpf_rings *rings, struct tc_error *error)
{
	FILE *meminfo = fopen("/proc/meminfo", "re");
	unsigned long long available_kib = UINT64_MAX;
	char line[128];

	while (meminfo && fgets(line, sizeof(line), meminfo))
		sscanf(line, "MemAvailable: %llu", &available_kib);
	if (meminfo)
		fclose(meminfo);
	if (rings->nr_cpus * rings->span >> 10 <= available_kib)
		return 0;
	return tc_fail(
		error, -ENOMEM,
		"not enough free memory for a buffer of %s on each of %u CPUs; lower --buffer",
		tc_size_text(rings->ring_bytes).text, rings->nr_cpus);
}

static int create_map(struct tc_bpf_rings *rings, enum tc_bpf_map map, enum bpf_map_type type,
		      uint32_t value_size, uint32_t count, struct tc_error *error)
{
	LIBBPF_OPTS(bpf_map_create_opts, how,
		    .map_flags = map <= TC_BPF_MAP_CPUS ? BPF_F_MMAPABLE : 0);
	const int fd = bpf_map_create(type, map_names[map], sizeof(__u32), value_size, count, &how);

	rings->maps[map] = fd;
	return fd < 0 ? tc_bpf_fail(error, fd, "create its rings") : 0;
}

static int create_maps(struct tc_bpf_rings *rings, struct tc_error *error)
{
	const uint64_t nr_pages = rings->nr_cpus * rings->span / TC_BPF_BLOCK_SIZE;
	int result = create_map(rings, TC_BPF_MAP_PAGES, BPF_MAP_TYPE_ARRAY, TC_BPF_BLOCK_SIZE,
				nr_pages, error);

	if (!result)
		result = create_map(rings, TC_BPF_MAP_CPUS, BPF_MAP_TYPE_ARRAY,
				    sizeof(struct tc_bpf_cpu), rings->nr_cpus, error);
	if (!result)
		result = create_map(rings, TC_BPF_MAP_PIDS, BPF_MAP_TYPE_ARRAY, sizeof(__u64),
				    TC_BPF_PID_LIMIT / 64, error);
	return result ?:
			create_map(rings, TC_BPF_MAP_CGROUP, BPF_MAP_TYPE_CGROUP_ARRAY,
				   sizeof(__u32), 1, error);
}

static void *map_shared(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static int lay_out(struct tc_bpf_rings *rings, const struct tc_capture_options *options,
		   struct tc_error *error)
{
	rings->pages = map_shared(rings->maps[TC_BPF_MAP_PAGES], rings->nr_cpus * rings->span);
	rings->cpus = map_shared(rings->maps[TC_BPF_MAP_CPUS],
				 rings->nr_cpus * sizeof(*rings->cpus));
	if (!rings->pages || !rings->cpus)
		return tc_fail_errno(error, "cannot map BPF's rings");

	for (unsigned int number = 0; number < rings->nr_cpus; number++) {
		struct tc_bpf_cpu *cpu = &rings->cpus[number];

		/* The writer's subtraction must not reach into the id. */
		cpu->threshold_ns = MIN(options->threshold_ns, 1ull << 32);
		cpu->ring_page = number * rings->span / TC_BPF_BLOCK_SIZE;
		cpu->nr_blocks = rings->ring_bytes / TC_BPF_BLOCK_SIZE;
		cpu->filters = (options->pids.count ? TC_BPF_FILTER_PIDS : 0) |
			       (options->cgroup ? TC_BPF_FILTER_CGROUP : 0);
		*(struct tracecore_ring *)(rings->pages + number * rings->span) =
			(struct tracecore_ring){ .magic = TRACECORE_RING_MAGIC,
						 .version = TRACECORE_FORMAT_VERSION,
						 .block_size = TC_BPF_BLOCK_SIZE,
						 .nr_blocks = cpu->nr_blocks,
						 .first_block = TC_BPF_BLOCK_SIZE };
	}
	mprotect(rings->pages, rings->nr_cpus * rings->span, PROT_READ);
	return 0;
}

static int choose_cgroup(const struct tc_bpf_rings *rings, const char *path, struct tc_error *error)
{
	const int fd = tc_capture_open_cgroup(path, error);
	int result;

	if (fd < 0)
		return fd;
	result = bpf_map_update_elem(rings->maps[TC_BPF_MAP_CGROUP], &(__u32){ 0 }, &fd, BPF_ANY);
	close(fd);
	return result ? tc_bpf_fail(error, result, "filter by cgroup") : 0;
}

int tc_bpf_choose_pid(const struct bpf_program *choose_task, uint32_t pid, struct tc_error *error)
{
	union bpf_iter_link_info task = { .task.tid = pid };
	LIBBPF_OPTS(bpf_link_create_opts, how, .iter_info = &task, .iter_info_len = sizeof(task));
	const int link = bpf_link_create(bpf_program__fd(choose_task), 0, BPF_TRACE_ITER, &how);
	const int iterator = link < 0 ? link : bpf_iter_create(link);
	char nothing;
	const int result = iterator < 0 ? iterator : read(iterator, &nothing, 1) < 0 ? -errno : 0;

	if (iterator >= 0)
		close(iterator);
	if (link >= 0)
		close(link);
	return result ? tc_bpf_fail(error, result, "filter by pid") : 0;
}

int tc_bpf_rings_init(struct tc_bpf_rings *rings, const struct tc_capture_options *options,
		      struct tc_error *error)
{
	int result;

	*rings = (struct tc_bpf_rings){ .nr_cpus = count_cpus(), .keeper = getpid() };
	memset(rings->maps, -1, sizeof(rings->maps));
	/* The default size leaves half of the budget to programs. */
	result = tc_capture_ring_bytes(options, rings->nr_cpus, 2 * rings->nr_cpus,
				       &rings->ring_bytes, error);
	rings->span = rings->ring_bytes + TC_BPF_BLOCK_SIZE;
	if (!result)
		result = check_memory(rings, error) ?: create_maps(rings, error);
	if (!result && options->cgroup)
		result = choose_cgroup(rings, options->cgroup, error);
	return result ?: lay_out(rings, options, error);
}

int tc_bpf_rings_share(const struct tc_bpf_rings *rings, struct bpf_object *object,
		       struct tc_error *error)
{
	for (int i = 0; i < TC_BPF_NR_MAPS; i++) {
		struct bpf_map *map = bpf_object__find_map_by_name(object, map_names[i]);
		const int result = map ? bpf_map__reuse_fd(map, rings->maps[i]) : 0;

		if (result)
			return tc_bpf_fail(error, result, "share its rings");
	}
	return 0;
}

static void read_clocks(struct tc_watch *timer)
{
	struct tc_bpf_rings *rings = timer->context;

	if (tc_timer_take(timer))
		tc_restamp_sample(&rings->restamp);
}

static struct tracecore_block *restamp_copy(void *restamp, struct tracecore_block *copy)
{
	return tc_restamp_block(restamp, copy);
}

static int make_taps(struct tc_bpf_rings *rings)
{
	rings->taps = calloc(rings->nr_cpus, sizeof(*rings->taps));
	if (!rings->taps)
		return -ENOMEM;
	for (unsigned int cpu = 0; cpu < rings->nr_cpus; cpu++)
		rings->taps[cpu] = (struct tc_tap){
			.description = { .kind = TC_RING_CPU, .image = rings->image, .cpu = cpu },
			.prepare = restamp_copy,
			.context = &rings->restamp,
		};
	return 0;
}

int tc_bpf_rings_start(struct tc_bpf_rings *rings, struct tc_loop *loop, struct tc_error *error)
{
	rings->loop = loop;
	rings->timer = tc_loop_add_timer(loop, read_clocks, rings);
	if (!rings->timer)
		return tc_fail_errno(error, "cannot set a timer");
	tc_timer_every(rings->timer, READING_PERIOD_NS);
	tc_clock_calibrate(&rings->clock);
	rings->restamp.hz = rings->clock.hz;
	rings->restamp.live = true;
	if (make_taps(rings) || tc_restamp_sample(&rings->restamp))
		return tc_fail_memory(error);
	/* Publishes the settings and the filters. Pairs with tc_record_event(). */
	for (unsigned int cpu = 0; cpu < rings->nr_cpus; cpu++)
		__atomic_store_n(&rings->cpus[cpu].on, true, __ATOMIC_RELEASE);
	return 0;
}

/* The program runs in an IPI, so it knows whether that CPU is in the middle of a write. */
static bool flush_cpu(int flush, unsigned int cpu, const struct tc_bpf_flush *request)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = request, .ctx_size_in = sizeof(*request),
		    .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

	for (int tries = 0; request->stop || tries < FLUSH_TRIES; tries++) {
		if (bpf_prog_test_run_opts(flush, &run))
			return false;
		if (!run.retval)
			return true;
		usleep(FLUSH_PAUSE_US);
	}
	return false;
}

static void remove_timer(struct tc_bpf_rings *rings)
{
	/* A child that writes a dump has closed the loop already. */
	if (rings->timer && rings->keeper == getpid())
		tc_loop_remove(rings->loop, rings->timer);
	rings->timer = NULL;
}

void tc_bpf_rings_flush(struct tc_bpf_rings *rings, int flush, struct tc_bpf_flush request)
{
	for (unsigned int cpu = 0; cpu < rings->nr_cpus; cpu++) {
		if (flush_cpu(flush, cpu, &request)) {
			request.missed = 0;
		} else if (request.stop) {
			/* It is offline. In this order, as in the program. */
			__atomic_store_n(&rings->cpus[cpu].on, false, __ATOMIC_SEQ_CST);
			__atomic_store_n(&rings->cpus[cpu].last_task, 0, __ATOMIC_SEQ_CST);
		}
	}
	if (request.stop) {
		remove_timer(rings);
		tc_restamp_sample(&rings->restamp);
	}
}

int tc_bpf_rings_offer(struct tc_bpf_rings *rings, struct tc_dump *dump, struct tc_error *error)
{
	for (unsigned int cpu = 0; cpu < rings->nr_cpus; cpu++) {
		const struct tc_dump_ring ring = {
			.description = rings->taps[cpu].description,
			.memory = rings->pages + cpu * rings->span,
			.size = rings->span,
			.restamp = &rings->restamp,
		};

		if (tc_array_push(&dump->rings, ring))
			return tc_fail_memory(error);
	}
	return 0;
}

void tc_bpf_rings_stream(struct tc_bpf_rings *rings, struct tc_round *round)
{
	for (unsigned int cpu = 0; cpu < rings->nr_cpus; cpu++)
		tc_tap_ring(&rings->taps[cpu], round, rings->pages + cpu * rings->span,
			    rings->span);
}

void tc_bpf_rings_free(struct tc_bpf_rings *rings)
{
	remove_timer(rings);
	if (rings->pages)
		munmap(rings->pages, rings->nr_cpus * rings->span);
	if (rings->cpus)
		munmap(rings->cpus, rings->nr_cpus * sizeof(*rings->cpus));
	for (int i = 0; i < TC_BPF_NR_MAPS; i++) {
		if (rings->maps[i] >= 0)
			close(rings->maps[i]);
	}
	tc_restamp_free(&rings->restamp);
	free(rings->taps);
}
