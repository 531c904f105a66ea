// SPDX-License-Identifier: MIT
/* A perf.data's header: its events, their ids and the features. */
#include <stdlib.h>
#include <unistd.h>

#include "import/perf.h"
#include "import/perf_internal.h"

#define MAGIC "PERFILE2"
#define MAGIC_SWAPPED "2ELIFREP"
#define MAGIC_SIZE 8
#define PIPE_HEADER_SIZE 16
#define ATTRS_MAX 4096
#define IDS_MAX (1u << 20)
#define FEATURE_SIZE_MAX (16u << 20)

struct section {
	uint64_t offset, size;
};

struct header {
	char magic[MAGIC_SIZE];
	uint64_t size;
	uint64_t attr_size; /* with the section of its ids */
	struct section attrs, data, unused;
	uint64_t features[TC_PERF_NR_FEATURES / 64];
};

bool tc_perf_data_recognise(const void *start, size_t size)
{
	return size >= MAGIC_SIZE &&
	       (!memcmp(start, MAGIC, MAGIC_SIZE) || !memcmp(start, MAGIC_SWAPPED, MAGIC_SIZE));
}

int tc_perf_read_at(const struct tc_perf_file *file, uint64_t offset, void *data, size_t size,
		    struct tc_error *error)
{
	const struct tc_import *import = file->import;
	ssize_t got = 0;

	if (offset <= import->size)
		got = pread(fileno(import->file), data, size, (off_t)offset);
	if (got < 0)
		return tc_fail_errno(error, "cannot read %s", import->path);
	if ((size_t)got < size)
		return tc_fail(error, -ENODATA, "%s is cut short: it ends before byte %" PRIu64,
			       import->path, offset + size);
	return 0;
}

static bool is_whole(const struct tc_perf_file *file, struct section section, uint64_t size_max)
{
	return section.size <= size_max && section.offset <= file->import->size &&
	       section.size <= file->import->size - section.offset;
}

/* The caller frees *@data, also on failure. */
static int load(const struct tc_perf_file *file, struct section section, uint8_t **data,
		struct tc_error *error)
{
	*data = malloc(section.size + 1);
	if (!*data)
		return tc_fail_memory(error);
	return tc_perf_read_at(file, section.offset, *data, section.size, error);
}

static int fail_header(const struct tc_perf_file *file, struct tc_error *error)
{
	return tc_fail(error, -EINVAL, "%s is cut short or damaged in its list of events",
		       file->import->path);
}

/* Newer kernels add fields at the end, and those that an older one lacks are 0. */
static int add_attr(struct tc_perf_file *file, const uint8_t *data, size_t size,
		    struct tc_perf_bytes ids, struct tc_error *error)
{
	struct perf_event_attr *attr;

	file->nr_ids += ids.size / 8;
	if (file->attrs.count == ATTRS_MAX || file->nr_ids > IDS_MAX)
		return tc_fail(error, -E2BIG, "%s is over the limit of %u events or %u ids",
			       file->import->path, ATTRS_MAX, IDS_MAX);
	attr = calloc(1, sizeof(*attr));
	if (!attr || tc_array_push(&file->attrs, attr)) {
		free(attr);
		return tc_fail_memory(error);
	}
	memcpy(attr, data, size < sizeof(*attr) ? size : sizeof(*attr));
	while (ids.size >= 8)
		if (tc_map_put(&file->attr_of_id, tc_perf_number(&ids, 8), attr))
			return tc_fail_memory(error);
	return 0;
}

int tc_perf_take_attr(struct tc_perf_file *file, struct tc_perf_bytes body, struct tc_error *error)
{
	struct tc_perf_bytes start = body;
	const size_t size = (tc_perf_number(&start, 8) >> 32) ?: PERF_ATTR_SIZE_VER0;
	const uint8_t *data = tc_perf_take(&body, 1, size);

	if (data && size >= PERF_ATTR_SIZE_VER0)
		return add_attr(file, data, size, body, error);
	file->malformed++;
	return 0;
}

static int read_attr(struct tc_perf_file *file, const uint8_t *entry, size_t size,
		     struct tc_error *error)
{
	struct section section;
	uint8_t *ids;
	int ret;

	size -= sizeof(section);
	memcpy(&section, entry + size, sizeof(section));
	if (!is_whole(file, section, IDS_MAX * sizeof(uint64_t)))
		return fail_header(file, error);
	ret = load(file, section, &ids, error);
	if (!ret)
		ret = add_attr(file, entry, size,
			       (struct tc_perf_bytes){ .at = ids, .size = section.size }, error);
	free(ids);
	return ret;
}

static int read_attrs(struct tc_perf_file *file, const struct header *header,
		      struct tc_error *error)
{
	const uint64_t each = header->attr_size;
	uint8_t *entries;
	int ret;

	if (each < PERF_ATTR_SIZE_VER0 + sizeof(struct section) || each > header->attrs.size ||
	    header->attrs.size % each || !is_whole(file, header->attrs, FEATURE_SIZE_MAX))
		return fail_header(file, error);
	ret = load(file, header->attrs, &entries, error);
	for (size_t at = 0; !ret && at < header->attrs.size; at += each)
		ret = read_attr(file, entries + at, each, error);
	free(entries);
	return ret;
}

int tc_perf_take_feature(struct tc_perf_file *file, struct tc_perf_bytes body,
			 struct tc_error *error)
{
	const uint64_t bit = tc_perf_number(&body, 8);

	if (body.overrun || bit >= TC_PERF_NR_FEATURES || file->features[bit].data)
		return 0;
	file->features[bit].data = malloc(body.size + 1);
	if (!file->features[bit].data)
		return tc_fail_memory(error);
	memcpy(file->features[bit].data, body.at, body.size);
	file->features[bit].size = body.size;
	return 0;
}

/* After the records comes a section for each feature that the header lists. */
static int read_features(struct tc_perf_file *file, const struct header *header,
			 struct tc_error *error)
{
	struct section entry = { file->end, sizeof(entry) }, section;
	uint64_t room = 2 * (uint64_t)FEATURE_SIZE_MAX;
	bool lost = false;

	for (unsigned int bit = 0; bit < TC_PERF_NR_FEATURES; bit++) {
		int ret;

		if (!(header->features[bit / 64] >> bit % 64 & 1))
			continue;
		ret = tc_perf_read_at(file, entry.offset, &section, sizeof(section), error);
		entry.offset += entry.size;
		if (ret || !is_whole(file, section, room)) {
			lost = true;
			continue;
		}
		ret = load(file, section, &file->features[bit].data, error);
		if (ret)
			return ret;
		file->features[bit].size = section.size;
		room -= section.size;
	}
	if (lost)
		tc_import_problem(
			file->import,
			"the file's end is cut short or damaged; build ids may be missing");
	return 0;
}

static int read_header(struct tc_perf_file *file, struct tc_error *error)
{
	struct tc_import *import = file->import;
	struct header header;
	int ret = tc_perf_read_at(file, 0, &header, PIPE_HEADER_SIZE, error);

	if (ret)
		return ret;
	if (memcmp(header.magic, MAGIC, MAGIC_SIZE) != 0)
		return tc_fail(error, -ENOTSUP,
			       "%s is from a big-endian machine; print it with `perf script`",
			       import->path);
	file->offset = PIPE_HEADER_SIZE;
	file->end = import->size;
	if (header.size == PIPE_HEADER_SIZE)
		return 0;
	ret = tc_perf_read_at(file, 0, &header, sizeof(header), error) ?:
		      read_attrs(file, &header, error);
	if (ret)
		return ret;
	file->offset = header.data.offset < import->size ? header.data.offset : import->size;
	/* perf states the size when it ends, so a killed one leaves 0. */
	file->cut = !header.data.size || !is_whole(file, header.data, UINT64_MAX);
	if (file->cut)
		return 0;
	file->end = header.data.offset + header.data.size;
	return read_features(file, &header, error);
}

int tc_perf_open(struct tc_perf_file **result, struct tc_import *import, struct tc_error *error)
{
	struct tc_perf_file *file = calloc(1, sizeof(*file));
	int ret;

	if (!file)
		return tc_fail_memory(error);
	file->import = import;
	ret = read_header(file, error);
	if (!ret && fseeko(import->file, (off_t)file->offset, SEEK_SET))
		ret = tc_fail_errno(error, "cannot read %s", import->path);
	if (ret)
		tc_perf_close(file);
	else
		*result = file;
	return ret;
}

void tc_perf_close(struct tc_perf_file *file)
{
	for (size_t i = 0; i < file->attrs.count; i++)
		free(file->attrs.items[i]);
	free(file->attrs.items);
	tc_map_clear(&file->attr_of_id, NULL);
	for (size_t i = 0; i < TC_PERF_NR_FEATURES; i++)
		free(file->features[i].data);
	ZSTD_freeDStream(file->zstd);
	free(file);
}

size_t tc_perf_nr_attrs(const struct tc_perf_file *file)
{
	return file->attrs.count;
}

const struct perf_event_attr *tc_perf_attr(const struct tc_perf_file *file, size_t index)
{
	return file->attrs.items[index];
}

struct tc_perf_bytes tc_perf_feature(const struct tc_perf_file *file, enum tc_perf_feature feature)
{
	return (struct tc_perf_bytes){ .at = file->features[feature].data,
				       .size = file->features[feature].size };
}
