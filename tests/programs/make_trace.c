// SPDX-License-Identifier: MIT
/*
 * make_trace <SCRIPT >TRACE: writes a trace in which a tick is a nanosecond. Each line is one of
 *
 *   thread PID TID NAME                      begins a thread's ring
 *   NS enter|exit|tail|tail-out [LAYER:]NAME
 *   NS mark TEXT, NS typed DATA              a typed event's type is 7
 *   NS arg VALUE, NS cpu CPU, NS drop EVENTS
 *   NS mute NAME                             as --max-overhead does
 *   NS branches|simulated|software FROM>TO[/FLAGS[/CYCLES]]... [FRAME...]    in hex
 *   NS map PID START SIZE OFFSET BUILD_ID|- PATH    START, SIZE and OFFSET in hex
 *   NS overwrite                             loses the ring's events so far
 *
 * With the argument "sched", the trace says that it holds scheduling:
 *
 *   ring CPU                                 begins a CPU's ring
 *   NS task TID NAME                         whose the next events are; the pid is the tid
 *   NS sleep|yield TID NAME                  switches to that task
 *   NS wake TID
 *
 * $KALLSYMS names a file of the kernel's symbols.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "import/namer.h"
#include "trace/encoder.h"

#define IMAGE 1

static struct tc_trace_writer *writer;
static struct tc_encoder *encoder;
static struct tc_namer *namer;
static struct tc_error error;
static TC_ARRAY(struct tc_trace_name) names;

static void check(int ret)
{
	if (ret < 0)
		errx(1, "%s", error.message);
}

static char *next_word(char **line)
{
	char *word = strsep(line, " ");

	if (!word)
		errx(1, "a line of the script is too short");
	return word;
}

static uint64_t next_number(char **line)
{
	return strtoull(next_word(line), NULL, 10);
}

static uint32_t function_id(const char *text)
{
	struct tc_trace_name name = { .id = (uint32_t)names.count + 1, .name = text };

	for (enum tc_layer layer = TC_LAYER_SYSCALL; layer < TC_NR_LAYERS; layer++) {
		size_t length = strlen(tc_layer_name(layer));

		if (!strncmp(text, tc_layer_name(layer), length) && text[length] == ':') {
			name.layer = layer;
			name.name = text + length + 1;
		}
	}
	for (size_t i = 0; i < names.count; i++)
		if (names.items[i].layer == name.layer && !strcmp(names.items[i].name, name.name))
			return names.items[i].id;
	name.name = strdup(name.name);
	if (!name.name || tc_array_push(&names, name))
		errx(1, "out of memory");
	return name.id;
}

static void begin_thread(char *line)
{
	struct tc_trace_ring ring = { .kind = TC_RING_THREAD, .image = IMAGE };

	ring.pid = (uint32_t)next_number(&line);
	ring.tid = (uint32_t)next_number(&line);
	snprintf(ring.comm, TRACECORE_COMM_SIZE, "%s", line ?: "");
	if (encoder)
		check(tc_encoder_finish(encoder));
	check(tc_encoder_open(&encoder, writer, &ring, 4096, &error));
}

static void begin_cpu(char *line)
{
	const struct tc_trace_ring ring = { .kind = TC_RING_CPU, .cpu = next_number(&line) };

	if (encoder)
		check(tc_encoder_finish(encoder));
	check(tc_encoder_open(&encoder, writer, &ring, 4096, &error));
}

static void add_sched(uint64_t ns, const char *verb, const char *rest)
{
	char *name;
	const uint32_t tid = strtoul(rest, &name, 10);
	const struct tracecore_wakeup wakeup = { tid, tid };
	struct tracecore_peer peer = { .tid = tid, .pid = tid };
	struct tracecore_task task = { .tid = tid, .pid = tid };

	if (!strcmp(verb, "wake")) {
		tc_encoder_extended(encoder, ns, TRACECORE_WAKEUP, 0, &wakeup, sizeof(wakeup));
		return;
	}
	snprintf(peer.comm, sizeof(peer.comm), "%s", name + strspn(name, " "));
	memcpy(task.comm, peer.comm, sizeof(task.comm));
	if (!strcmp(verb, "sleep") || !strcmp(verb, "yield"))
		tc_encoder_extended(encoder, ns, TRACECORE_SWITCH,
				    *verb == 's' ? TRACECORE_OUT_SLEEPING : TRACECORE_OUT_RUNNABLE,
				    &peer, sizeof(peer));
	else if (strcmp(verb, "task") != 0)
		errx(1, "unknown event '%s'", verb);
	tc_encoder_set_task(encoder, &task);
}

static void add_branches(uint64_t ns, uint16_t flags, char *rest)
{
	struct tracecore_branch entries[TRACECORE_BRANCHES_MAX];
	struct tracecore_branches header = { .flags = flags };
	uint64_t frames[TRACECORE_FRAMES_MAX];

	while (rest && *rest) {
		char *at = next_word(&rest);
		struct tracecore_branch entry = { .from = strtoull(at, &at, 16) };

		if (header.nr_branches == TRACECORE_BRANCHES_MAX ||
		    header.nr_frames == TRACECORE_FRAMES_MAX)
			errx(1, "a snapshot is too long");
		if (*at != '>') {
			frames[header.nr_frames++] = entry.from;
			continue;
		}
		entry.to = strtoull(at + 1, &at, 16);
		entry.flags = *at ? strtoul(at + 1, &at, 16) : 0;
		entry.cycles = *at ? strtoul(at + 1, &at, 16) : 0;
		entries[header.nr_branches++] = entry;
	}
	tc_encoder_branches(encoder, ns, TRACECORE_SIDE_USER, &header, entries, frames);
}

static void add_mapping(uint64_t ns, char *rest)
{
	struct tc_trace_mapping mapping = { .ns = ns, .pid = (uint32_t)next_number(&rest) };

	mapping.start = strtoull(next_word(&rest), NULL, 16);
	mapping.size = strtoull(next_word(&rest), NULL, 16);
	mapping.offset = strtoull(next_word(&rest), NULL, 16);
	mapping.build_id = next_word(&rest);
	mapping.build_id += *mapping.build_id == '-';
	mapping.path = rest ?: "";
	check(tc_namer_add_mapping(namer, &mapping, &error));
}

static void add_event(uint64_t ns, const char *verb, char *rest)
{
	uint64_t number = strtoull(rest, NULL, 0);

	if (!strcmp(verb, "enter"))
		tc_encoder_call(encoder, ns, TRACECORE_ENTER, function_id(rest));
	else if (!strcmp(verb, "exit"))
		tc_encoder_call(encoder, ns, TRACECORE_EXIT, function_id(rest));
	else if (!strcmp(verb, "tail"))
		tc_encoder_call(encoder, ns, TRACECORE_EXIT_TAIL, function_id(rest));
	else if (!strcmp(verb, "tail-out"))
		tc_encoder_call(encoder, ns, TRACECORE_EXIT_TAIL_OUT, function_id(rest));
	else if (!strcmp(verb, "mark"))
		tc_encoder_mark(encoder, ns, TRACECORE_SIDE_USER, rest, strlen(rest));
	else if (!strcmp(verb, "typed"))
		tc_encoder_typed(encoder, ns, TRACECORE_SIDE_USER, 7, rest, strlen(rest));
	else if (!strcmp(verb, "branches"))
		add_branches(ns, 0, rest);
	else if (!strcmp(verb, "simulated"))
		add_branches(ns, TRACECORE_BRANCHES_SIMULATED, rest);
	else if (!strcmp(verb, "software"))
		add_branches(ns, TRACECORE_BRANCHES_SOFTWARE, rest);
	else if (!strcmp(verb, "map"))
		add_mapping(ns, rest);
	else if (!strcmp(verb, "arg"))
		tc_encoder_extended(encoder, ns, TRACECORE_ARG, 0, &number, sizeof(number));
	else if (!strcmp(verb, "cpu"))
		tc_encoder_set_cpu(encoder, (uint32_t)number);
	else if (!strcmp(verb, "drop"))
		tc_encoder_lost(encoder, ns, TRACECORE_LOSS_NESTED, number);
	else if (!strcmp(verb, "mute"))
		check(tc_trace_write_muted(writer,
					   &(struct tc_trace_muted){ IMAGE, function_id(rest), ns },
					   1, &error));
	else if (!strcmp(verb, "overwrite"))
		tc_encoder_discard(encoder);
	else
		add_sched(ns, verb, rest);
}

static void run_line(char *line)
{
	const char *first = next_word(&line), *verb;

	if (!strcmp(first, "thread")) {
		begin_thread(line);
		return;
	}
	if (!strcmp(first, "ring")) {
		begin_cpu(line);
		return;
	}
	if (!encoder)
		errx(1, "the script must begin with a thread");
	verb = next_word(&line);
	add_event(strtoull(first, NULL, 10), verb, line ?: (char[]){ "" });
}

int main(int argc, char **argv)
{
	const struct tc_trace_meta meta = {
		.source = "none",
		.events = argc > 1 && !strcmp(argv[1], "sched") ? TC_EVENTS_SCHED : 0,
		.host = "test\033host",
		.clock = { .hz = 1000000000, .real_ns = 1700000000000000000 },
	};
	char line[8192];

	check(tc_trace_writer_open(&writer, STDOUT_FILENO, "stdout", &error));
	check(tc_trace_write_meta(writer, &meta, &error));
	check(tc_namer_open(&namer, writer, &error));
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = 0;
		run_line(line);
	}
	if (encoder)
		check(tc_encoder_finish(encoder));
	check(tc_trace_write_names(writer, IMAGE, names.items, names.count, &error));
	check(tc_namer_finish(namer, getenv("KALLSYMS"), &error));
	tc_namer_close(namer);
	check(tc_trace_writer_finish(writer, &error));
	tc_trace_writer_free(writer);
	return 0;
}
