// SPDX-License-Identifier: MIT
/* Cuts a perf.data into records, unpacks the compressed ones, and finds its way past damage. */
#include "base/progress.h"
#include "import/perf_internal.h"

#define HEADER_SIZE sizeof(struct perf_event_header)
/* Kernels up to 6.18 have 22 types. */
#define KERNEL_TYPES_MAX 32
/* After damage, this many headers in a row show where records start again. */
#define RESYNC_RECORDS 4
/* Compressed records may give this many bytes for each of the file's, after the first few. */
#define UNPACKED_RATIO_MAX 1000
#define UNPACKED_FREELY (64u << 20)

static bool is_plausible(const struct perf_event_header *header)
{
	if (header->size < HEADER_SIZE || !header->type || header->type >= TC_PERF_NR_TYPES)
		return false;
	return header->type >= TC_PERF_ATTR ||
	       (header->type < KERNEL_TYPES_MAX && header->size % 8 == 0);
}

static bool starts_records(const struct tc_perf_file *file, uint64_t offset)
{
	struct perf_event_header header;
	struct tc_error ignored;

	for (int i = 0; i < RESYNC_RECORDS && offset < file->end; i++) {
		if (tc_perf_read_at(file, offset, &header, HEADER_SIZE, &ignored) ||
		    !is_plausible(&header))
			return false;
		offset += header.size;
	}
	return offset <= file->end;
}

static int seek(struct tc_perf_file *file, uint64_t offset, struct tc_error *error)
{
	file->offset = offset;
	if (fseeko(file->import->file, (off_t)offset, SEEK_SET))
		return tc_fail_errno(error, "cannot read %s", file->import->path);
	return 0;
}

/* @header, which was just read, is none. Slides it along the file until it is one. */
static int resync(struct tc_perf_file *file, struct perf_event_header header,
		  struct tc_error *error)
{
	uint8_t *const window = (uint8_t *)&header;
	uint64_t offset = file->offset;

	do {
		const int byte = getc_unlocked(file->import->file);

		if (byte == EOF || ++offset + HEADER_SIZE > file->end) {
			offset = file->end;
			break;
		}
		memmove(window, window + 1, HEADER_SIZE - 1);
		window[HEADER_SIZE - 1] = byte;
	} while (!is_plausible(&header) || !starts_records(file, offset));
	if (!file->skipped)
		file->first_skipped = file->offset;
	file->skipped += offset - file->offset;
	return seek(file, offset, error);
}

static void begin_record(struct tc_perf_record *record, const struct perf_event_header *header,
			 const uint8_t *body)
{
	*record = (struct tc_perf_record){
		.type = header->type,
		.misc = header->misc,
		.body = { .at = body, .size = header->size - HEADER_SIZE },
	};
}

static int skip_payload(struct tc_perf_file *file, struct tc_perf_record *record,
			struct tc_error *error)
{
	struct tc_perf_bytes body = record->body;
	uint64_t size = tc_perf_number(&body, record->type == TC_PERF_AUXTRACE ? 8 : 4);

	if (size > file->end - file->offset) {
		size = file->end - file->offset;
		file->cut = true;
	}
	record->payload_offset = file->offset;
	record->payload_size = size;
	return seek(file, file->offset + size, error);
}

static int next_stored(struct tc_perf_file *file, struct tc_perf_record *record,
		       struct tc_error *error)
{
	struct tc_import *import = file->import;
	struct perf_event_header header;

	while (file->end - file->offset >= HEADER_SIZE &&
	       fread_unlocked(&header, HEADER_SIZE, 1, import->file)) {
		const size_t size = header.size - HEADER_SIZE;

		if (!is_plausible(&header) || header.size > file->end - file->offset) {
			const int ret = resync(file, header, error);

			if (ret)
				return ret;
			continue;
		}
		if (fread_unlocked(file->stored, 1, size, import->file) != size)
			break;
		file->offset += header.size;
		if (file->offset - import->converted > 1 << 20) {
			import->converted = file->offset;
			tc_progress("reading", file->offset, file->end);
		}
		begin_record(record, &header, file->stored);
		if (header.type == TC_PERF_AUXTRACE || header.type == TC_PERF_TRACING_DATA)
			return skip_payload(file, record, error) ?: 1;
		return 1;
	}
	if (ferror(import->file))
		return tc_fail_errno(error, "cannot read %s", import->path);
	file->cut |= file->offset != file->end;
	file->offset = file->end;
	return 0;
}

static void fail_unpacking(struct tc_perf_file *file, const char *cause)
{
	tc_import_problem(file->import,
			  "compressed records are damaged before byte %" PRIu64
			  " (%s), and the rest of them were skipped",
			  file->offset, cause);
	file->zstd_failed = true;
}

/* Returns whether it made any headway. */
static bool unpack(struct tc_perf_file *file)
{
	const size_t held = file->unpacked_end - file->unpacked_start, before = file->packed.pos;
	ZSTD_outBuffer out = { file->unpacked, sizeof(file->unpacked), held };
	size_t ret;

	memmove(file->unpacked, file->unpacked + file->unpacked_start, held);
	ret = ZSTD_decompressStream(file->zstd, &out, &file->packed);
	file->unpacked_start = 0;
	file->unpacked_end = out.pos;
	file->unpacked_total += out.pos - held;
	if (ZSTD_isError(ret)) {
		fail_unpacking(file, ZSTD_getErrorName(ret));
		return false;
	}
	/* With room to spare, zstd holds nothing back. It fails if it is asked again and again. */
	if (file->packed.pos == file->packed.size && out.pos < out.size)
		file->packed.src = NULL;
	return out.pos > held || file->packed.pos > before;
}

static bool next_unpacked(struct tc_perf_file *file, struct tc_perf_record *record)
{
	struct perf_event_header header;

	if (!file->zstd || file->zstd_failed)
		return false;
	do {
		const uint8_t *start = file->unpacked + file->unpacked_start;
		const size_t held = file->unpacked_end - file->unpacked_start;

		if (held < HEADER_SIZE)
			continue;
		memcpy(&header, start, HEADER_SIZE);
		if (!is_plausible(&header) || header.type == TC_PERF_COMPRESSED ||
		    header.type == TC_PERF_COMPRESSED2) {
			fail_unpacking(file, "a bad record");
			return false;
		}
		if (header.size <= held) {
			begin_record(record, &header, start + HEADER_SIZE);
			file->unpacked_start += header.size;
			return true;
		}
	} while (file->packed.src && unpack(file));
	return false;
}

static int take_packed(struct tc_perf_file *file, struct tc_perf_record *record,
		       struct tc_error *error)
{
	struct tc_perf_bytes *body = &record->body;
	/* The later form is padded, so it states its size. */
	const uint64_t size = record->type == TC_PERF_COMPRESSED2 ? tc_perf_number(body, 8) :
								    body->size;

	if (file->unpacked_total > UNPACKED_FREELY + UNPACKED_RATIO_MAX * file->offset)
		return tc_fail(error, -E2BIG,
			       "%s is over the limit of %u bytes decompressed for each stored one",
			       file->import->path, UNPACKED_RATIO_MAX);
	file->zstd = file->zstd ?: ZSTD_createDStream();
	if (!file->zstd)
		return tc_fail_memory(error);
	file->packed = (ZSTD_inBuffer){ .src = tc_perf_take(body, 1, size), .size = size };
	if (body->overrun && !file->zstd_failed)
		fail_unpacking(file, "a bad size");
	return 0;
}

static void note_problems(struct tc_perf_file *file)
{
	if (file->cut || (!file->zstd_failed && file->unpacked_start != file->unpacked_end))
		tc_import_problem(file->import, "the file is cut short, or perf did not finish it");
	if (file->skipped)
		tc_import_problem(file->import,
				  "%" PRIu64 " bytes are damaged or cut short, and were skipped; "
				  "the first is byte %" PRIu64,
				  file->skipped, file->first_skipped);
	if (file->malformed)
		tc_import_problem(file->import, "malformed records skipped: %" PRIu64,
				  file->malformed);
}

/* Returns 1 if the record is for the caller. */
static int take_record(struct tc_perf_file *file, struct tc_perf_record *record,
		       struct tc_error *error)
{
	switch (record->type) {
	case TC_PERF_COMPRESSED:
	case TC_PERF_COMPRESSED2:
		return take_packed(file, record, error);
	case TC_PERF_ATTR:
		return tc_perf_take_attr(file, record->body, error);
	case TC_PERF_FEATURE:
		return tc_perf_take_feature(file, record->body, error);
	default:
		if (record->type >= TC_PERF_ATTR || tc_perf_identify(file, record))
			return 1;
		file->malformed++;
		return 0;
	}
}

int tc_perf_next(struct tc_perf_file *file, struct tc_perf_record *record, struct tc_error *error)
{
	int ret;

	do {
		ret = next_unpacked(file, record) ? 1 : next_stored(file, record, error);
		if (!ret)
			note_problems(file);
		if (ret <= 0)
			return ret;
		ret = take_record(file, record, error);
	} while (!ret);
	return ret;
}
