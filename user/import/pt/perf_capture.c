// SPDX-License-Identifier: MIT
/* Reads a perf.data that holds Intel PT. */
#include <inttypes.h>
#include <stdlib.h>

#include "import/perf.h"
#include "import/perf_tasks.h"
#include "import/pt/perf_aux.h"

#define AUXTRACE_INTEL_PT 1
/* perf describes its AUX data among this many of the first records. */
#define INFO_RECORDS_MAX 4096

/* The words of an AUXTRACE_INFO record. Older ones end sooner, and the rest count as 0. */
enum info_word {
	INFO_TYPE,
	INFO_PMU,
	INFO_TIME_SHIFT,
	INFO_TIME_MULT,
	INFO_TIME_ZERO,
	INFO_HAS_TIME_ZERO,
	INFO_SNAPSHOTS = 9,
	INFO_PER_CPU,
	INFO_MTC_FREQUENCY_BITS = 12,
	INFO_TSC_CTC_NUMERATOR,
	INFO_TSC_CTC_DENOMINATOR,
	INFO_NON_TURBO_RATIO = 16,
	NR_INFO_WORDS
};

struct perf_reader {
	struct tc_pt_reader *reader;
	struct tc_perf_file *file;
	struct tc_perf_tasks tasks;
	struct tc_pt_aux aux;
	uint64_t info[NR_INFO_WORDS];
	uint64_t malformed, lost; /* records */
};

static void set_clock(struct perf_reader *perf, uint64_t shift, uint64_t mult, uint64_t zero)
{
	if (shift > TC_PT_SHIFT_MAX || mult > UINT32_MAX)
		perf->malformed++;
	else if (mult)
		perf->reader->capture->clock =
			(struct tc_pt_clock){ .zero = zero, .mult = mult, .shift = shift };
}

static void take_time_conversion(struct perf_reader *perf, struct tc_perf_bytes body)
{
	const uint64_t shift = tc_perf_number(&body, 8), mult = tc_perf_number(&body, 8);
	const uint64_t zero = tc_perf_number(&body, 8);

	if (body.overrun)
		perf->malformed++;
	else
		set_clock(perf, shift, mult, zero);
}

static void take_info(struct perf_reader *perf, struct tc_perf_bytes body)
{
	uint64_t *const info = perf->info;

	for (size_t i = 0; i < NR_INFO_WORDS; i++)
		info[i] = tc_perf_number(&body, 8);
	if (info[INFO_HAS_TIME_ZERO])
		set_clock(perf, info[INFO_TIME_SHIFT], info[INFO_TIME_MULT], info[INFO_TIME_ZERO]);
	perf->aux.snapshots = info[INFO_SNAPSHOTS];
}

static int take_piece(struct perf_reader *perf, const struct tc_perf_record *record)
{
	struct tc_pt_aux_piece piece = { .offset = record->payload_offset,
					 .size = record->payload_size };
	struct tc_perf_bytes body = record->body;

	tc_perf_take(&body, 1, sizeof(uint64_t)); /* the size */
	piece.place.position = tc_perf_number(&body, 8);
	tc_perf_take(&body, 1, sizeof(uint64_t) + sizeof(uint32_t)); /* a time, the area's index */
	piece.place.thread = tc_perf_number(&body, 4);
	piece.place.cpu = tc_perf_number(&body, 4);
	perf->malformed += body.overrun;
	if (body.overrun || !piece.size)
		return 0;
	return tc_array_push(&perf->aux.pieces, piece) ? tc_fail_memory(perf->reader->error) : 0;
}

static int take_aux(struct perf_reader *perf, const struct tc_perf_record *record)
{
	struct tc_perf_bytes body = record->body;
	const uint64_t start = tc_perf_number(&body, 8), size = tc_perf_number(&body, 8);
	const struct tc_pt_aux_place end = {
		.cpu = perf->info[INFO_PER_CPU] ? record->cpu : TC_PT_NONE,
		.thread = record->tid,
		.position = start + size,
	};

	if (perf->aux.snapshots || !(tc_perf_number(&body, 8) & PERF_AUX_FLAG_TRUNCATED))
		return 0;
	return tc_array_push(&perf->aux.losses, end) ? tc_fail_memory(perf->reader->error) : 0;
}

static int take_switch(struct perf_reader *perf, const struct tc_perf_record *record)
{
	const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	struct tc_pt_switch change = { .kind = tc_pt_switch_kind_of(record->misc),
				       .cpu = record->cpu,
				       .pid = record->pid,
				       .tid = record->tid,
				       .ns = record->time };
	struct tc_perf_bytes body = record->body;
	uint32_t index;

	if (record->type == PERF_RECORD_ITRACE_START) {
		change.kind = TC_PT_SWITCH_TRACING;
		change.pid = tc_perf_number(&body, 4);
		change.tid = tc_perf_number(&body, 4);
	}
	if (body.overrun || change.cpu > UINT16_MAX) {
		perf->malformed++;
		return 0;
	}
	if ((record->attr->sample_type & needed) == needed && perf->reader->capture->clock.mult)
		return tc_pt_switches_take(perf->reader, &change);
	return tc_pt_reader_thread(perf->reader, change.pid, change.tid, change.cpu, &index);
}

/* A thread's own packets do not say which process it is in. */
static int take_comm(struct perf_reader *perf, struct tc_perf_bytes body)
{
	const uint32_t pid = tc_perf_number(&body, 4), tid = tc_perf_number(&body, 4);
	uint32_t index;

	if (perf->info[INFO_PER_CPU] || !tid)
		return 0;
	return tc_pt_reader_thread(perf->reader, pid, tid, 0, &index);
}

static int take_mapping(void *context, const struct tc_trace_mapping *mapping)
{
	struct tc_pt_reader *reader = context;
	const struct tc_pt_binary *binary;
	/* The kernel patches itself as it boots, so its files do not hold the code that ran. */
	const int ret = tc_address_is_kernel(mapping->start) ?
				tc_pt_binary_without_code(reader, mapping->path, &binary) :
				tc_pt_binary_find(reader, mapping->path, mapping->build_id, NULL,
						  &binary);

	return ret ?: tc_pt_binary_map(reader, binary, *mapping);
}

static int take_record(void *context, const struct tc_perf_record *record)
{
	struct perf_reader *perf = context;

	switch (record->type) {
	case TC_PERF_TIME_CONV:
		take_time_conversion(perf, record->body);
		return 0;
	case TC_PERF_AUXTRACE_INFO:
		take_info(perf, record->body);
		return 0;
	case TC_PERF_AUXTRACE:
		return take_piece(perf, record);
	case PERF_RECORD_AUX:
		return take_aux(perf, record);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_ITRACE_START:
		return take_switch(perf, record);
	case PERF_RECORD_LOST:
		perf->lost++;
		return 0;
	case PERF_RECORD_COMM:
		return take_comm(perf, record->body) ?: tc_perf_tasks_take(&perf->tasks, record);
	default:
		return tc_perf_tasks_take(&perf->tasks, record);
	}
}

/* As in "GenuineIntel,6,78,3". */
static struct pt_cpu read_cpu(const struct tc_perf_file *file)
{
	struct tc_perf_bytes feature = tc_perf_feature(file, TC_PERF_FEATURE_CPUID);
	static const char vendor[] = "GenuineIntel";
	unsigned long numbers[3] = { 0 };
	char *at;

	tc_perf_take(&feature, 1, sizeof(uint32_t)); /* the string's size */
	at = (char *)tc_perf_string(&feature);
	if (!at || strncmp(at, vendor, strlen(vendor)) != 0)
		return (struct pt_cpu){ .vendor = pcv_unknown };
	at += strlen(vendor);
	for (size_t i = 0; i < TC_ARRAY_SIZE(numbers) && *at == ','; i++)
		numbers[i] = strtoul(at + 1, &at, 10);
	return (struct pt_cpu){ pcv_intel, numbers[0], numbers[1], numbers[2] };
}

static void configure(const struct perf_reader *perf, struct pt_config *config)
{
	const uint64_t bits = perf->info[INFO_MTC_FREQUENCY_BITS];

	config->cpu = read_cpu(perf->file);
	config->cpuid_0x15_ebx = perf->info[INFO_TSC_CTC_NUMERATOR];
	config->cpuid_0x15_eax = perf->info[INFO_TSC_CTC_DENOMINATOR];
	config->nom_freq = perf->info[INFO_NON_TURBO_RATIO];
	for (size_t i = 0; bits && i < tc_perf_nr_attrs(perf->file); i++) {
		const struct perf_event_attr *attr = tc_perf_attr(perf->file, i);

		if (attr->type == perf->info[INFO_PMU])
			config->mtc_freq = (attr->config & bits) >> __builtin_ctzll(bits) & 0xf;
	}
}

/* Until every record is in, a place holds a tid for its thread. */
static int resolve_owner(struct tc_pt_reader *reader, struct tc_pt_aux_place *place)
{
	if (place->cpu == TC_PT_NONE)
		return tc_pt_reader_thread(reader, place->thread, place->thread, 0, &place->thread);
	place->thread = TC_PT_NONE;
	return 0;
}

static int finish(struct perf_reader *perf)
{
	struct tc_pt_reader *reader = perf->reader;
	struct tc_pt_capture *capture = reader->capture;
	int ret = 0;

	for (size_t i = 0; !ret && i < perf->aux.pieces.count; i++)
		ret = resolve_owner(reader, &perf->aux.pieces.items[i].place);
	for (size_t i = 0; !ret && i < perf->aux.losses.count; i++)
		ret = resolve_owner(reader, &perf->aux.losses.items[i]);
	for (size_t i = 0; i < capture->threads.count; i++) {
		struct tc_pt_thread *thread = &capture->threads.items[i];

		snprintf(thread->comm, sizeof(thread->comm), "%s",
			 tc_perf_tasks_comm(&perf->tasks, thread->tid) ?: "");
	}
	configure(perf, &capture->config);
	if (perf->malformed + perf->tasks.malformed)
		tc_import_problem(reader->import, "malformed records skipped: %" PRIu64,
				  perf->malformed + perf->tasks.malformed);
	if (perf->lost)
		tc_import_problem(reader->import,
				  "perf lost records, so switches and mappings may be missing; "
				  "record with a larger -m");
	if (!perf->aux.pieces.count)
		tc_import_problem(reader->import, "perf stored no Intel PT packets");
	return ret ?: tc_pt_aux_join(reader, &perf->aux);
}

int tc_pt_perf_read(struct tc_pt_reader *reader)
{
	const struct tc_sample_sink sink = { .context = reader, .mapping = take_mapping };
	struct perf_reader perf = { .reader = reader,
				    .tasks = { .sink = &sink, .error = reader->error } };
	int ret = tc_trace_check_file(fileno(reader->import->file), reader->import->path,
				      &reader->import->size, reader->error);

	ret = ret ?: tc_perf_open(&perf.file, reader->import, reader->error);
	if (ret)
		return ret;
	ret = tc_perf_tasks_begin(&perf.tasks, perf.file);
	ret = ret ?: tc_perf_each_in_order(perf.file, take_record, &perf, reader->error);
	ret = ret ?: finish(&perf);
	free(perf.aux.pieces.items);
	free(perf.aux.losses.items);
	tc_perf_tasks_release(&perf.tasks);
	tc_perf_close(perf.file);
	return ret;
}

static bool describes_pt(struct tc_perf_file *file)
{
	struct tc_perf_record record;
	struct tc_error ignored;

	for (int i = 0; i < INFO_RECORDS_MAX && tc_perf_next(file, &record, &ignored) > 0; i++)
		if (record.type == TC_PERF_AUXTRACE_INFO)
			return tc_perf_number(&record.body, 4) == AUXTRACE_INTEL_PT;
	return false;
}

bool tc_pt_perf_recognise(const struct tc_import *import)
{
	/* The reader proper reports any problems. */
	struct tc_import trial = *import;
	struct tc_perf_file *file;
	struct tc_error ignored;
	uint8_t start[16];
	const int size = tc_import_sniff(&trial, start, sizeof(start), &ignored);
	bool found = false;

	if (size < 0 || !tc_perf_data_recognise(start, size))
		return false;
	if (!tc_perf_open(&file, &trial, &ignored)) {
		found = describes_pt(file);
		tc_perf_close(file);
	}
	return !fseeko(import->file, 0, SEEK_SET) && found;
}
