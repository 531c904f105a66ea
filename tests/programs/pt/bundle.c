// SPDX-License-Identifier: MIT
/* Writes LLDB's trace bundle. */
#include <json.h>

#include "pt.h"

static json_object *add(json_object *object, const char *key, json_object *value)
{
	if (!value || (key ? json_object_object_add(object, key, value) :
			     json_object_array_add(object, value)))
		errx(1, "out of memory");
	return value;
}

static void add_file(json_object *object, const char *key, unsigned long id, const char *suffix,
		     const void *data, size_t size)
{
	char name[64];
	FILE *file;

	snprintf(name, sizeof(name), "%lu.%s", id, suffix);
	file = create("%s", name);
	if (size)
		fwrite(data, 1, size, file);
	finish(file);
	add(object, key, json_object_new_string(name));
}

static void add_process(json_object *processes, const struct capture *capture)
{
	json_object *process = add(processes, NULL, json_object_new_object());
	json_object *threads = add(process, "threads", json_object_new_array());
	json_object *modules = add(process, "modules", json_object_new_array());

	add(process, "pid", json_object_new_int(PID));
	add(process, "triple", json_object_new_string("x86_64-*-linux"));
	for (unsigned long i = 0; i < capture->nr_threads; i++) {
		json_object *thread = add(threads, NULL, json_object_new_object());

		add(thread, "tid", json_object_new_uint64(PID + i));
		if (capture->mode == PER_THREAD)
			add_file(thread, "iptTrace", PID + i, "pt", capture->streams[i].bytes.items,
				 capture->streams[i].bytes.count);
	}
	for (size_t i = 0; i < capture->mappings.count; i++) {
		json_object *module = add(modules, NULL, json_object_new_object());

		add(module, "systemPath", json_object_new_string(capture->mappings.items[i].path));
		add(module, "loadAddress", json_object_new_uint64(capture->mappings.items[i].base));
	}
}

static void add_cpus(json_object *cpus, const struct capture *capture)
{
	for (unsigned long i = 0; i < capture->nr_cpus; i++) {
		json_object *cpu = add(cpus, NULL, json_object_new_object());
		const struct stream *stream = &capture->streams[i];

		add(cpu, "id", json_object_new_uint64(i));
		add_file(cpu, "iptTrace", i, "pt", stream->bytes.items, stream->bytes.count);
		add_file(cpu, "contextSwitchTrace", i, "switch", stream->switches.items,
			 stream->switches.count * sizeof(struct switch_record));
	}
}

void write_bundle(const struct capture *capture)
{
	json_object *root = json_tokener_parse(
		"{ \"type\": \"intel-pt\", \"cpuInfo\": { \"vendor\": \"GenuineIntel\","
		"\"family\": 6, \"model\": 143, \"stepping\": 8 } }");
	json_object *clock = add(root, "tscPerfZeroConversion", json_object_new_object());

	add(clock, "timeMult", json_object_new_uint64(TIME_MULT));
	add(clock, "timeShift", json_object_new_uint64(TIME_SHIFT));
	add(clock, "timeZero", json_object_new_uint64(TIME_ZERO));
	add_process(add(root, "processes", json_object_new_array()), capture);
	if (capture->mode != PER_THREAD)
		add_cpus(add(root, "cpus", json_object_new_array()), capture);
	if (json_object_to_file_ext("trace.json", root,
				    JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_NOSLASHESCAPE))
		errx(1, "%s", json_util_get_last_err());
	json_object_put(root);
}
