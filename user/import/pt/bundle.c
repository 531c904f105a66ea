// SPDX-License-Identifier: MIT
/* Reads LLDB's trace bundles: a JSON description, and the files that it names. */
#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "import/pt/bundle_fields.h"
#include "import/pt/reader.h"
#include "symbols/debugfile.h"

#define DESCRIPTION "trace.json"
#define ID_MAX INT32_MAX
/* LLDB's choices for a kernel bundle. */
#define KERNEL_ADDRESS 0xffffffff81000000
#define KERNEL_PID 1
/* For a file without a build id, LLDB states a checksum of this many digits. */
#define CHECKSUM_DIGITS 8

struct bundle {
	struct tc_pt_reader *reader;
	bool per_cpu, of_kernel, names_packets;
	uint32_t pid; /* of the process being read */
	uint8_t seen_cpus[(UINT16_MAX + 1) / NBBY];
};

/* The start of a PERF_RECORD_SWITCH_CPU_WIDE whose trailer begins with a thread and a time. */
struct switch_record {
	struct perf_event_header header;
	uint32_t other_pid, other_tid;
	uint32_t pid, tid;
	uint64_t ns;
};

typedef int object_reader(struct bundle *bundle, const struct tc_pt_field *object);

static bool has(const struct tc_pt_field *parent, const char *key)
{
	return tc_pt_field_member(parent, key).value;
}

static int refuse(const struct tc_pt_field *parent, const char *key, const char *fault)
{
	const struct tc_pt_field field = tc_pt_field_member(parent, key);

	return tc_pt_field_fail(&field, fault);
}

static int read_object(struct bundle *bundle, const struct tc_pt_field *parent, const char *key,
		       object_reader *read_one)
{
	const struct tc_pt_field object = tc_pt_field_member(parent, key);

	return tc_pt_field_expect(&object, json_type_object) ?: read_one(bundle, &object);
}

static int read_list(struct bundle *bundle, const struct tc_pt_field *parent, const char *key,
		     object_reader *read_one)
{
	const struct tc_pt_field list = tc_pt_field_member(parent, key);
	int ret = tc_pt_field_expect(&list, json_type_array);

	for (size_t i = 0; !ret && i < json_object_array_length(list.value); i++) {
		const struct tc_pt_field object = tc_pt_field_item(&list, i);

		ret = tc_pt_field_expect(&object, json_type_object) ?: read_one(bundle, &object);
	}
	return ret;
}

/* A relative path starts from the description's directory. */
static int read_path(struct bundle *bundle, const struct tc_pt_field *parent, const char *key,
		     const char **path)
{
	const int directory = (int)(basename(parent->file) - parent->file);
	const int ret = tc_pt_field_string(parent, key, path);

	if (ret || **path == '/')
		return ret;
	*path = tc_pt_reader_string(bundle->reader, "%.*s%s", directory, parent->file, *path);
	return *path ? 0 : tc_fail_memory(parent->error);
}

/* Merely opening a device may have effects. */
static int open_regular(const char *path, struct tc_error *error)
{
	struct stat status;
	int fd;

	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return tc_fail(error, -EINVAL, "%s is not a regular file", path);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd < 0 ? tc_fail_errno(error, "cannot open %s", path) : fd;
}

static int map_file(struct bundle *bundle, const struct tc_pt_field *parent, const char *key,
		    const uint8_t **data, uint64_t *size)
{
	struct tc_error cause;
	const char *path;
	int fd, ret = read_path(bundle, parent, key, &path);

	if (ret)
		return ret;
	ret = fd = open_regular(path, parent->error);
	if (fd >= 0) {
		ret = tc_pt_reader_map(bundle->reader, fd, path, data, size);
		close(fd);
	}
	if (!ret)
		return 0;
	tc_error_set(&cause, "is unusable: %s", parent->error->message);
	return refuse(parent, key, cause.message);
}

static int read_packets(struct bundle *bundle, const struct tc_pt_field *owner, uint32_t cpu,
			uint32_t thread)
{
	struct tc_pt_buffer buffer = { .cpu = cpu, .thread = thread };
	const int ret = map_file(bundle, owner, "iptTrace", &buffer.data, &buffer.size);

	bundle->names_packets = true;
	bundle->reader->capture->may_be_cut = true;
	if (ret || !buffer.size)
		return ret;
	if (tc_array_push(&bundle->reader->capture->buffers, buffer))
		return tc_fail_memory(owner->error);
	return 0;
}

static int read_switches(struct bundle *bundle, const struct tc_pt_field *owner, uint32_t cpu)
{
	const uint8_t *data = NULL;
	uint64_t size = 0, at = 0;
	int ret = map_file(bundle, owner, "contextSwitchTrace", &data, &size);

	while (!ret && size - at >= sizeof(struct perf_event_header)) {
		struct switch_record record;

		memcpy(&record.header, data + at, sizeof(record.header));
		if (record.header.size < sizeof(record.header) || record.header.size > size - at)
			break;
		if (record.header.type == PERF_RECORD_SWITCH_CPU_WIDE) {
			if (record.header.size < sizeof(record))
				break;
			memcpy(&record, data + at, sizeof(record));
			ret = tc_pt_switches_take(bundle->reader,
						  &(struct tc_pt_switch){
							  .kind = tc_pt_switch_kind_of(
								  record.header.misc),
							  .cpu = cpu,
							  .pid = record.pid,
							  .tid = record.tid,
							  .ns = record.ns,
						  });
		}
		at += record.header.size;
	}
	if (!ret && at < size)
		tc_import_problem(bundle->reader->import,
				  "%s.contextSwitchTrace is damaged or cut short at byte %" PRIu64
				  ", and the rest of it was skipped",
				  owner->name, at);
	tc_pt_drop_pages(data, size);
	return ret;
}

/* A kernel's bundle tells each CPU's story, as that of a thread with the CPU's id. */
static int read_kernel_cpu(struct bundle *bundle, const struct tc_pt_field *object, uint32_t id)
{
	struct tc_pt_thread *thread;
	uint32_t index;
	const int ret = tc_pt_reader_thread(bundle->reader, KERNEL_PID, id, id, &index);

	if (ret)
		return ret;
	thread = &bundle->reader->capture->threads.items[index];
	snprintf(thread->comm, sizeof(thread->comm), "cpu%" PRIu32, id);
	return read_packets(bundle, object, TC_PT_NONE, index);
}

static int read_cpu(struct bundle *bundle, const struct tc_pt_field *object)
{
	uint64_t id;
	const int ret = tc_pt_field_number(object, "id", UINT16_MAX, &id);

	if (ret)
		return ret;
	if (isset(bundle->seen_cpus, id))
		return refuse(object, "id", "repeats an earlier CPU's");
	setbit(bundle->seen_cpus, id);
	if (bundle->of_kernel)
		return read_kernel_cpu(bundle, object, id);
	return read_packets(bundle, object, id, TC_PT_NONE) ?: read_switches(bundle, object, id);
}

static int read_thread(struct bundle *bundle, const struct tc_pt_field *object)
{
	const size_t known = bundle->reader->capture->threads.count;
	uint32_t index = 0;
	uint64_t tid;
	const int ret = tc_pt_field_number(object, "tid", ID_MAX, &tid) ?:
				tc_pt_reader_thread(bundle->reader, bundle->pid, tid, 0, &index);

	if (ret || !has(object, "iptTrace"))
		return ret;
	if (bundle->per_cpu)
		return refuse(object, "iptTrace", "cannot stand beside cpus; remove one of them");
	if (index < known)
		return refuse(object, "tid", "repeats an earlier thread's");
	return read_packets(bundle, object, TC_PT_NONE, index);
}

static int read_uuid(const struct tc_pt_field *module, struct tc_build_id *id)
{
	size_t digits = 0;
	const char *text;
	const int ret = tc_pt_field_string(module, "uuid", &text);

	for (; !ret && *text; text++) {
		if (*text == '-')
			continue;
		if (!isxdigit((unsigned char)*text) || digits == sizeof(id->hex) - 1)
			return refuse(module, "uuid", "must be a build id in hex");
		id->hex[digits++] = (char)tolower((unsigned char)*text);
	}
	id->hex[digits == CHECKSUM_DIGITS ? 0 : digits] = '\0';
	return ret;
}

static int read_module(struct bundle *bundle, const struct tc_pt_field *object)
{
	const struct tc_pt_binary *binary;
	const char *path, *copy = NULL;
	struct tc_build_id id = { "" };
	uint64_t address = 0;
	int ret = tc_pt_field_string(object, "systemPath", &path) ?:
			  tc_pt_field_number(object, "loadAddress", UINT64_MAX, &address);

	if (!ret && has(object, "file"))
		ret = read_path(bundle, object, "file", &copy);
	else if (!ret && path[0] != '/')
		ret = read_path(bundle, object, "systemPath", &copy);
	if (!ret && has(object, "uuid"))
		ret = read_uuid(object, &id);
	ret = ret ?: tc_pt_binary_find(bundle->reader, path, id.hex, copy, &binary);
	return ret ?: tc_pt_binary_load(bundle->reader, binary, bundle->pid, address);
}

static int check_triple(const struct tc_pt_field *process)
{
	const char *triple;
	const int ret = tc_pt_field_string(process, "triple", &triple);

	if (ret || !fnmatch("@(x86|i[3-6]86|amd64)*", triple, FNM_EXTMATCH | FNM_CASEFOLD))
		return ret;
	return refuse(process, "triple", "must be an x86 one, such as \"x86_64-*-linux\"");
}

static int read_process(struct bundle *bundle, const struct tc_pt_field *object)
{
	uint64_t pid;
	int ret = tc_pt_field_number(object, "pid", ID_MAX, &pid);

	bundle->pid = pid;
	if (!ret && has(object, "triple"))
		ret = check_triple(object);
	ret = ret ?: read_list(bundle, object, "threads", read_thread);
	return ret ?: read_list(bundle, object, "modules", read_module);
}

static int read_kernel(struct bundle *bundle, const struct tc_pt_field *object)
{
	const struct tc_pt_binary *binary;
	uint64_t address = KERNEL_ADDRESS;
	const char *path;
	int ret = read_path(bundle, object, "file", &path);

	if (!ret && has(object, "loadAddress"))
		ret = tc_pt_field_number(object, "loadAddress", UINT64_MAX, &address);
	ret = ret ?: tc_pt_binary_find(bundle->reader, path, "", path, &binary);
	return ret ?: tc_pt_binary_load(bundle->reader, binary, TC_PT_NONE, address);
}

static int read_cpu_info(struct bundle *bundle, const struct tc_pt_field *object)
{
	uint64_t family = 0, model = 0, stepping = 0;
	const char *vendor;
	int ret = tc_pt_field_string(object, "vendor", &vendor);

	ret = ret ?: tc_pt_field_number(object, "family", UINT16_MAX, &family);
	ret = ret ?: tc_pt_field_number(object, "model", UINT8_MAX, &model);
	ret = ret ?: tc_pt_field_number(object, "stepping", UINT8_MAX, &stepping);
	bundle->reader->capture->config.cpu = (struct pt_cpu){
		.vendor = strcasecmp(vendor, "GenuineIntel") ? pcv_unknown : pcv_intel,
		.family = family,
		.model = model,
		.stepping = stepping,
	};
	return ret;
}

static int read_clock(struct bundle *bundle, const struct tc_pt_field *object)
{
	uint64_t mult, shift = 0, zero = 0;
	int ret = tc_pt_field_number(object, "timeMult", UINT32_MAX, &mult);

	ret = ret ?: tc_pt_field_number(object, "timeShift", TC_PT_SHIFT_MAX, &shift);
	ret = ret ?: tc_pt_field_number(object, "timeZero", UINT64_MAX, &zero);
	if (!ret && !mult)
		return refuse(object, "timeMult", "must not be 0");
	bundle->reader->capture->clock =
		(struct tc_pt_clock){ .zero = zero, .mult = mult, .shift = shift };
	return ret;
}

static int check_kind(const struct bundle *bundle, const struct tc_pt_field *root)
{
	const struct tc_pt_field processes = tc_pt_field_member(root, "processes");
	const char *type;
	const int ret = tc_pt_field_string(root, "type", &type);

	if (ret)
		return ret;
	if (strcasecmp(type, "intel-pt") != 0)
		return refuse(root, "type", "must be \"intel-pt\"");
	if (bundle->of_kernel && !bundle->per_cpu)
		return refuse(root, "cpus", "is missing, and kernel needs it");
	if (bundle->of_kernel && json_object_is_type(processes.value, json_type_array) &&
	    json_object_array_length(processes.value))
		return refuse(root, "processes", "cannot stand beside kernel; remove one of them");
	return 0;
}

static int read_root(struct tc_pt_reader *reader, const struct tc_pt_field *root)
{
	struct bundle bundle = { .reader = reader,
				 .per_cpu = has(root, "cpus"),
				 .of_kernel = has(root, "kernel") };
	int ret = check_kind(&bundle, root) ?: read_object(&bundle, root, "cpuInfo", read_cpu_info);

	if (!ret && (bundle.per_cpu || has(root, "tscPerfZeroConversion")))
		ret = read_object(&bundle, root, "tscPerfZeroConversion", read_clock);
	if (!ret && (!bundle.per_cpu || has(root, "processes")))
		ret = read_list(&bundle, root, "processes", read_process);
	if (!ret && bundle.of_kernel)
		ret = read_object(&bundle, root, "kernel", read_kernel);
	if (!ret && bundle.per_cpu)
		ret = read_list(&bundle, root, "cpus", read_cpu);
	if (!ret && !bundle.names_packets)
		return refuse(
			root, "cpus",
			bundle.per_cpu ?
				"is empty, so the bundle has no packets" :
				"is missing, and no thread has an iptTrace, so the bundle has no packets");
	return ret;
}

static int read_description(struct tc_pt_reader *reader, int fd, const char *path)
{
	struct tc_pt_field root;
	const int ret = tc_pt_field_parse(&root, fd, path, reader->error) ?:
									    read_root(reader, &root);

	json_object_put(root.value);
	return ret;
}

static bool is_bundle_directory(int fd)
{
	return !faccessat(fd, DESCRIPTION, F_OK, 0);
}

bool tc_pt_bundle_recognise(const struct tc_import *import)
{
	char start[4096] = "";
	const char *text;

	if (pread(fileno(import->file), start, sizeof(start) - 1, 0) < 0)
		return is_bundle_directory(fileno(import->file));
	text = tc_pt_field_skip_mark(start);
	return text[strspn(text, " \t\r\n")] == '{';
}

int tc_pt_bundle_read(struct tc_pt_reader *reader)
{
	const char *path = reader->import->path;
	int ret, fd = fileno(reader->import->file);

	if (!is_bundle_directory(fd))
		return read_description(reader, fd, path);
	path = tc_pt_reader_string(reader, "%s/" DESCRIPTION, path);
	if (!path)
		return tc_fail_memory(reader->error);
	fd = open_regular(path, reader->error);
	if (fd < 0)
		return fd;
	ret = read_description(reader, fd, path);
	close(fd);
	return ret;
}
