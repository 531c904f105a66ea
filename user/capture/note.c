// SPDX-License-Identifier: MIT
#include "capture/note.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/names.h"
#include "capture/source.h"

static const char *name_of(const struct tc_function *function)
{
	return function->matched ? function->name : TC_FAULT_NAME;
}

struct tc_note *tc_note_new(const struct tc_capture_options *options,
			    const struct tc_functions *functions)
{
	const char *command = options->command ?: "";
	size_t size = sizeof(struct tc_note) + strlen(command) + 1;
	struct tc_note *note;
	char *end;

	for (size_t i = 0; i < functions->list.count; i++) {
		if (functions->list.items[i].verdict == TC_FUNCTION_CHOSEN)
			size += strlen(name_of(&functions->list.items[i])) + 1;
	}
	note = calloc(1, size);
	if (!note)
		return NULL;
	note->magic = TC_NOTE_MAGIC;
	note->size = size;
	note->threshold_ns = options->threshold_ns;
	note->events = options->events & ~TC_EVENTS_FAULT;
	note->keeper_pid = getpid();
	note->fault_function = TC_NOTE_NO_FAULTS;

	end = stpcpy(note->strings, command) + 1;
	for (size_t i = 0; i < functions->list.count; i++) {
		const struct tc_function *function = &functions->list.items[i];

		if (function->verdict != TC_FUNCTION_CHOSEN)
			continue;
		if (function->fault) {
			note->events |= TC_EVENTS_FAULT;
			note->fault_function = note->nr_functions;
		}
		end = stpcpy(end, name_of(function)) + 1;
		note->nr_functions++;
	}
	return note;
}

bool tc_note_is_sound(const struct tc_note *note, size_t size)
{
	size_t nr_strings = 0;

	if (size <= sizeof(*note) || note->magic != TC_NOTE_MAGIC || note->size != size)
		return false;
	for (size_t i = 0; i < size - sizeof(*note); i++)
		nr_strings += !note->strings[i];
	return note->clock.hz && nr_strings > note->nr_functions;
}

void tc_note_describe(const struct tc_note *note, bool recording, struct tc_capture_status *status)
{
	status->state = recording ? TC_CAPTURE_RECORDING : TC_CAPTURE_STOPPED;
	status->needs_keeper = recording;
	status->starter_pid = note->keeper_pid;
	status->events = note->events;
	status->nr_functions = note->nr_functions - (note->fault_function != TC_NOTE_NO_FAULTS);
	status->threshold_ns = note->threshold_ns;
	status->ring_bytes = note->ring_bytes;
	status->started_ns = note->clock.mono_ns;
	status->clock = note->clock;
}

int tc_note_write_names(const struct tc_note *note, struct tc_trace_writer *writer,
			struct tc_error *error)
{
	int result = tc_names_write_events(writer, note->events, error);
	const char *name = note->strings;
	struct tc_trace_name *names;

	if (result || !note->nr_functions)
		return result;
	names = calloc(note->nr_functions, sizeof(*names));
	if (!names)
		return tc_fail_memory(error);
	for (uint32_t i = 0; i < note->nr_functions; i++) {
		name += strlen(name) + 1;
		names[i].id = TRACECORE_ID_FUNCTION + i;
		names[i].layer = i == note->fault_function ? TC_LAYER_FAULT : TC_LAYER_KERNEL;
		names[i].name = name;
	}
	result = tc_trace_write_names(writer, TC_IMAGE_KERNEL, names, note->nr_functions, error);
	free(names);
	return result;
}
