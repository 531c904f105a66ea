// SPDX-License-Identifier: MIT
/* Writes what `perf record -e intel_pt//u` would. */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "pt.h"

#define RECORD_AUXTRACE_INFO 70
#define RECORD_AUXTRACE 71
#define AUXTRACE_INTEL_PT 1
#define PMU_TYPE 8
#define PT_ID 1
#define CONFIG_CYC 0x2
#define CONFIG_MTC 0x200
#define CONFIG_TSC 0x400
#define CONFIG_NO_RETURN_COMPRESSION 0x800
#define CONFIG_BRANCHES 0x2001
#define CONFIG_MTC_PERIOD 0x3c000
#define SWITCHES_CPU_WIDE 3

struct section {
	uint64_t offset, size;
};

struct head {
	char magic[8];
	uint64_t size, attr_size;
	struct section attrs, data, event_types;
	uint64_t features[4];
	uint64_t ids[2];
	struct {
		struct perf_event_attr attr;
		struct section ids;
	} events[2];
};

static void put_padded(FILE *file, const void *data, size_t size)
{
	static const char zeros[8];

	fwrite(data, 1, size, file);
	fwrite(zeros, 1, roundup(size, 8) - size, file);
}

/* A record of @fields, then @text, then the sample id. */
static void put_named(FILE *file, uint32_t type, uint32_t tid, const void *fields, size_t size,
		      const char *text)
{
	const struct sample_id sample = { PID, tid, TIME_ZERO, .id = TRACKING_ID };
	const struct perf_event_header header = {
		type, PERF_RECORD_MISC_USER,
		sizeof(header) + size + roundup(strlen(text) + 1, 8) + sizeof(sample)
	};

	put_padded(file, &header, sizeof(header));
	put_padded(file, fields, size);
	put_padded(file, text, strlen(text) + 1);
	put_padded(file, &sample, sizeof(sample));
}

static void put_info(FILE *file, bool per_cpu)
{
	const struct {
		struct perf_event_header header;
		uint64_t kind, pmu_type, time_shift, time_mult, time_zero, has_time_zero;
		uint64_t tsc_bit, no_compression_bit, switches, snapshot, per_cpu;
		uint64_t mtc_bit, mtc_period_bits, ctc_numerator, ctc_denominator, cyc_bit;
		uint64_t nominal_ratio, filter_size;
	} info = {
		.header = { RECORD_AUXTRACE_INFO, 0, sizeof(info) },
		.kind = AUXTRACE_INTEL_PT,
		.pmu_type = PMU_TYPE,
		.time_shift = TIME_SHIFT,
		.time_mult = TIME_MULT,
		.time_zero = TIME_ZERO,
		.has_time_zero = 1,
		.tsc_bit = CONFIG_TSC,
		.no_compression_bit = CONFIG_NO_RETURN_COMPRESSION,
		.switches = per_cpu ? SWITCHES_CPU_WIDE : 0,
		.per_cpu = per_cpu,
		.mtc_bit = CONFIG_MTC,
		.mtc_period_bits = CONFIG_MTC_PERIOD,
		.cyc_bit = CONFIG_CYC,
	};

	put_padded(file, &info, sizeof(info));
}

static void put_mapping(FILE *file, const struct stepper_mapping *mapping)
{
	const struct {
		uint32_t pid, tid;
		uint64_t begin, size, offset, device_and_inode[3];
		uint32_t protection, flags;
	} fields = { PID,
		     PID,
		     mapping->begin,
		     mapping->end - mapping->begin,
		     mapping->offset,
		     {},
		     PROT_READ | PROT_EXEC,
		     MAP_PRIVATE };

	put_named(file, PERF_RECORD_MMAP2, PID, &fields, sizeof(fields), mapping->path);
}

static void put_stream(FILE *file, const struct stream *stream, uint32_t index, bool per_cpu)
{
	const struct {
		struct perf_event_header header;
		uint64_t size, offset, reference;
		uint32_t index, tid, cpu, reserved;
	} record = {
		.header = { RECORD_AUXTRACE, 0, sizeof(record) },
		.size = roundup(stream->bytes.count, 8),
		.reference = stream->tsc,
		.index = index,
		.tid = per_cpu ? UINT32_MAX : PID + index,
		.cpu = per_cpu ? index : UINT32_MAX,
	};

	if (!stream->bytes.count)
		return;
	if (per_cpu)
		put_padded(file, stream->switches.items,
			   stream->switches.count * sizeof(struct switch_record));
	put_padded(file, &record, sizeof(record));
	put_padded(file, stream->bytes.items, stream->bytes.count);
}

static void put_head(FILE *file, const struct capture *capture, uint64_t file_size)
{
	struct head head = {
		.magic = "PERFILE2",
		.size = offsetof(struct head, ids),
		.attr_size = sizeof(head.events[0]),
		.attrs = { offsetof(struct head, events), sizeof(head.events) },
		.data = { sizeof(head), file_size - sizeof(head) },
		.ids = { PT_ID, TRACKING_ID },
	};
	struct perf_event_attr attr = {
		.type = PMU_TYPE,
		.size = sizeof(attr),
		.config = CONFIG_BRANCHES | CONFIG_TSC |
			  (capture->compress_returns ? 0 : CONFIG_NO_RETURN_COMPRESSION),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
		.exclude_kernel = 1,
		.sample_id_all = 1,
	};

	head.events[0].attr = attr;
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.mmap = attr.mmap2 = attr.comm = 1;
	attr.context_switch = capture->mode != PER_THREAD;
	head.events[1].attr = attr;
	for (size_t i = 0; i < TC_ARRAY_SIZE(head.events); i++)
		head.events[i].ids = (struct section){ head.size + i * sizeof(head.ids[0]),
						       sizeof(head.ids[0]) };
	put_padded(file, &head, sizeof(head));
}

void write_perf_data(const struct capture *capture)
{
	bool per_cpu = capture->mode != PER_THREAD;
	FILE *file = create("perf.data");
	long size;

	put_head(file, capture, 0);
	put_info(file, per_cpu);
	for (uint32_t tid = PID; tid < PID + capture->nr_threads; tid++)
		put_named(file, PERF_RECORD_COMM, tid, (uint32_t[]){ PID, tid },
			  2 * sizeof(uint32_t), "stepped");
	for (size_t i = 0; i < capture->mappings.count; i++)
		put_mapping(file, &capture->mappings.items[i]);
	for (uint32_t i = 0; i < capture->nr_streams; i++)
		put_stream(file, &capture->streams[i], i, per_cpu);
	size = ftell(file);
	if (size < 0 || fseek(file, 0, SEEK_SET))
		err(1, "perf.data");
	put_head(file, capture, size);
	finish(file);
}
