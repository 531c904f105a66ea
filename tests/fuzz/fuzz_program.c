// SPDX-License-Identifier: MIT
/*
 * An untrusted program, as its keeper meets it. An input is a list of steps: the program sends a
 * message, or writes to its memory or its newest ring, or the keeper looks, sweeps, dumps or streams.
 *
 * The program is this process, but the memory that it hands over is a memfd. So whatever address
 * the keeper is led to, it writes to nothing real.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "capture/overhead_sample.h"
#include "capture/programs/state.h"
#include "capture/stream_writer.h"
#include "decode/decode.h"
#include "fuzz.h"
#include "sample.h"
#include "trace/reader.h"

#define SEPARATOR "STEP"
#define STEPS_MAX 64
#define PAGE_BYTES 4096
#define RING_BYTES (4ul * PAGE_BYTES)
#define CONTROL 0x1000

enum action {
	SEND,	      /* a struct tc_message and its text; an image of 1 is the program's own */
	WRITE_MEMORY, /* a uint16_t address, then bytes */
	WRITE_RING,   /* likewise */
	MEASURE,
	SWEEP,
	DUMP,
	STREAM, /* before the program joins, begins one; later, a round, which flushes if a byte follows */
	NR_ACTIONS,
};

struct scene {
	struct tc_loop loop;
	struct tc_programs *programs;
	int memory, ring;
	struct tc_stream_writer stream; /* has a head if there is a stream */
	struct fuzz_file streamed;
};

static struct tc_error error;

static void ignore_warning(void *context, const char *message)
{
	(void)context;
	fuzz_assert(*message);
}

static void check_firing(void *context, const struct tc_firing *firing, int waiter)
{
	const struct tc_programs *programs = context;

	(void)waiter;
	fuzz_assert(firing->pid == (uint32_t)getpid());
	tc_firing_trigger(firing, &programs->watches.triggers);
}

/* The real anchor stays empty, so the keeper refuses this process's real memory. */
static int make_memory(void)
{
	const struct tc_anchor anchor = { TC_PROTOCOL_MAGIC, CONTROL };
	const struct tc_control control = { .version = TC_PROTOCOL_VERSION };
	const int fd = memfd_create("memory", MFD_CLOEXEC);
	static void *address;

	if (!address) {
		const int real = memfd_create(TC_ANCHOR_NAME, MFD_CLOEXEC);

		fuzz_assert(!ftruncate(real, PAGE_BYTES));
		address = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE, real, 0);
		close(real);
	}
	fuzz_assert(pwrite(fd, &anchor, sizeof(anchor), (off_t)address) > 0);
	fuzz_assert(pwrite(fd, &control, sizeof(control), CONTROL) > 0);
	return fd;
}

static int make_ring(void)
{
	const int fd = memfd_create("ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	fuzz_assert(!ftruncate(fd, PAGE_BYTES + RING_BYTES));
	fuzz_assert(!fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK));
	return fd;
}

/* As tc_programs_start(), which would also join the machine's other programs. */
static void begin(struct scene *scene)
{
	struct tc_capture_options options;
	struct tc_programs *programs;

	tc_capture_options_init(&options);
	options.buffer_bytes = options.budget_bytes = RING_BYTES;
	options.output = "unused.trace";
	fuzz_assert(!tc_triggers_add(&options.triggers, "db*>1ms", &error));
	fuzz_assert(!tc_triggers_add(&options.triggers, "mark:e*", &error));
	fuzz_assert(!tc_array_push(&options.skip_globs, "s*"));
	fuzz_assert(!tc_loop_init(&scene->loop, &error));
	fuzz_assert(!tc_programs_new(&programs, &options, &scene->loop, &error));
	tc_capture_options_free(&options);

	fuzz_assert(!tc_programs_address_init(&programs->address, ".", &error));
	programs->address.path[0] = '\0';
	programs->clock = (struct tc_clock){ .hz = 2000000000, .tsc = 1 << 30, .mono_ns = 1 };
	programs->recording = true;
	tc_programs_on_firing(programs, check_firing, programs);
	fuzz_assert(!tc_server_listen(programs, &error));
	scene->programs = programs;
	scene->memory = make_memory();
	scene->ring = make_ring();
}

static void deliver(const struct scene *scene, struct iovec parts[2], const int *fds, size_t nr_fds)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *end = stpcpy(address.sun_path + 1, scene->programs->address.name);
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(2 * sizeof(int))];
	} space = { .header = { CMSG_LEN(nr_fds * sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	const struct msghdr header = { .msg_iov = parts,
				       .msg_iovlen = 2,
				       .msg_control = &space,
				       .msg_controllen = CMSG_SPACE(nr_fds * sizeof(int)) };

	memcpy(space.bytes + CMSG_LEN(0), fds, nr_fds * sizeof(int));
	fuzz_assert(!connect(fd, (const void *)&address, end - (const char *)&address));
	fuzz_assert(sendmsg(fd, &header, 0) >= 0);
	tc_programs_drain(scene->programs);
	close(fd);
}

/* A text_size of 0 stands for the true one. */
static void send_message(struct scene *scene, struct fuzz_bytes step)
{
	struct tc_message message;
	struct iovec parts[2] = { { &message, sizeof(message) } };
	size_t nr_fds = 0;
	int fds[2];

	fuzz_take(&step, &message, sizeof(message));
	parts[1] = (struct iovec){ (void *)step.data, MIN(step.size, 2ul * TRACECORE_DATA_MAX) };
	message.text_size = message.text_size ?: parts[1].iov_len;
	if (message.image == 1)
		fuzz_assert(pread(scene->memory, &message.image, sizeof(message.image),
				  CONTROL + offsetof(struct tc_control, image)) > 0);
	if (message.flags & TC_MESSAGE_HAS_RING) {
		close(scene->ring);
		fds[nr_fds++] = scene->ring = make_ring();
	}
	if (message.flags & TC_MESSAGE_HAS_MEMORY)
		fds[nr_fds++] = scene->memory;
	deliver(scene, parts, fds, nr_fds);
}

static void scribble(int fd, struct fuzz_bytes step)
{
	uint16_t offset;

	fuzz_take(&step, &offset, sizeof(offset));
	fuzz_assert(pwrite(fd, step.data, step.size, offset) >= 0 || errno == EPERM);
}

/* What --max-overhead does. */
static void measure(struct tc_programs *programs)
{
	struct tc_ring *ring = TAILQ_FIRST(&programs->live);
	struct tc_sample sample = { 0 };

	for (; ring; ring = TAILQ_NEXT(ring, link)) {
		ring->window = ring->gauge;
		tc_gauge_advance(programs, ring);
		fuzz_assert(!tc_gauge_sample(programs, ring, &sample));
	}
	tc_sample_free(&sample);
}

static void assert_only_own_threads(int fd)
{
	struct tc_decoder *decoder;
	struct tc_trace *trace;

	fuzz_assert(!tc_trace_open(&trace, dup(fd), "the dump", &error));
	fuzz_assert(!tc_decoder_open(&decoder, trace, &error));
	fuzz_assert(!tc_decoder_run(decoder, 0, &(struct tc_sink){ 0 }, &error));
	for (uint32_t i = 0; i < tc_decoder_nr_threads(decoder); i++)
		fuzz_assert(tc_decoder_thread(decoder, i)->pid == (uint32_t)getpid());
	tc_decoder_close(decoder);
	tc_trace_close(trace);
}

/* No program can spoil the trace: it is written, it reads, and it tells of no other process. */
static void dump(struct tc_programs *programs)
{
	const struct tc_trace_meta meta = { .source = "none", .clock = programs->clock };
	const struct fuzz_file file = fuzz_file(NULL, 0);
	struct tc_trace_writer *writer;

	tc_programs_freeze(programs);
	fuzz_assert(!tc_trace_writer_open(&writer, file.fd, "the dump", &error));
	fuzz_assert(!tc_trace_write_meta(writer, &meta, &error));
	fuzz_assert(!tc_programs_write(programs, writer, tc_programs_end_ns(programs) / 2, &error));
	fuzz_assert(!tc_trace_writer_finish(writer, &error));
	tc_trace_writer_free(writer);
	fuzz_assert(fuzz_tracectl(&tc_command_show, file.path, NULL) == TC_EXIT_DONE);
	assert_only_own_threads(file.fd);
	close(file.fd);
}

static struct tc_trace *open_sample(void)
{
	struct tc_trace *trace;

	fuzz_assert(!tc_trace_open(&trace, open(fuzz_sample(), O_RDONLY), "the sample", &error));
	return trace;
}

static void stream(struct scene *scene, enum tc_round_kind kind)
{
	struct tc_round round = { .queue = &scene->stream.queue,
				  .kind = kind,
				  .hz = scene->programs->clock.hz };

	if (scene->stream.head) {
		tc_programs_feed(scene->programs, &round);
	} else if (!scene->programs->nr_images) {
		scene->streamed = fuzz_file(NULL, 0);
		scene->stream.head = open_sample();
		scene->stream.parts = (struct tc_parts){
			.first.fd = -1, .directory = -1, .fd = dup(scene->streamed.fd), .number = 1
		};
		tc_queue_init(round.queue);
		tc_programs_set_stream(scene->programs, round.queue);
	}
}

/* The writer runs only now, and in this thread, so that an input always does the same. */
static void end_stream(struct scene *scene)
{
	stream(scene, TC_ROUND_LAST);
	tc_programs_set_stream(scene->programs, NULL);
	scene->stream.queue.closed = true;
	tc_stream_writer_run(&scene->stream);
	fuzz_assert(!scene->stream.failed);
	tc_stream_writer_free(&scene->stream);
	fuzz_assert(fuzz_tracectl(&tc_command_info, scene->streamed.path, NULL) == TC_EXIT_DONE);
	close(scene->streamed.fd);
}

static void act(struct scene *scene, struct fuzz_bytes step)
{
	uint8_t action;

	fuzz_take(&step, &action, sizeof(action));
	switch (action % NR_ACTIONS) {
	case SEND:
		send_message(scene, step);
		break;
	case WRITE_MEMORY:
		scribble(scene->memory, step);
		break;
	case WRITE_RING:
		scribble(scene->ring, step);
		break;
	case MEASURE:
		measure(scene->programs);
		break;
	case SWEEP:
		tc_programs_sweep(scene->programs);
		break;
	case STREAM:
		stream(scene, step.size ? TC_ROUND_FLUSH : TC_ROUND_SEALED);
		break;
	default:
		dump(scene->programs);
	}
}

/* As tc_programs_stop(), which would also search the machine. */
static void end(struct scene *scene)
{
	struct tc_programs *programs = scene->programs;
	struct tc_program *program = TAILQ_FIRST(&programs->list);

	programs->recording = false;
	tc_programs_release(programs);
	tc_server_close(programs);
	for (; program; program = TAILQ_NEXT(program, link))
		tc_program_close(programs, program);
	tc_programs_sweep(programs);
	fuzz_assert(!programs->nr_held);
	tc_programs_review(programs, ignore_warning, NULL);
	if (scene->stream.head)
		end_stream(scene);
	dump(programs);
	tc_programs_free(programs);
	tc_loop_free(&scene->loop);
	close(scene->ring);
	close(scene->memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_bytes rest = { data, size }, step;
	struct scene scene = { 0 };

	begin(&scene);
	for (int i = 0; i < STEPS_MAX && fuzz_split(&rest, SEPARATOR, &step); i++)
		act(&scene, step);
	end(&scene);
	return 0;
}

static void put_step(FILE *out, enum action action)
{
	fprintf(out, "%s%c", ftell(out) ? SEPARATOR : "", action);
}

static void put_message(FILE *out, enum tc_message_type type, uint32_t id, const char *text)
{
	const struct tc_message message = {
		.version = TC_PROTOCOL_VERSION,
		.type = type,
		.flags = TC_MESSAGE_HAS_MEMORY |
			 (type == TC_MESSAGE_RING ? TC_MESSAGE_HAS_RING : 0),
		.control = CONTROL,
		.image = 1,
		.tid = 11,
		.id = id,
	};

	put_step(out, SEND);
	fwrite(&message, sizeof(message), 1, out);
	fputs(text, out);
}

static void put_write(FILE *out, enum action action, uint16_t offset, const void *data, size_t size)
{
	put_step(out, action);
	fwrite(&offset, sizeof(offset), 1, out);
	fwrite(data, 1, size, out);
}

/* With the blocks of the sample's ring of that @index. */
static void put_ring(FILE *out, uint32_t index, bool exited)
{
	struct tc_thread_ring header = { { TRACECORE_RING_MAGIC, TRACECORE_FORMAT_VERSION, 0,
					   PAGE_BYTES, RING_BYTES / PAGE_BYTES, PAGE_BYTES, 0 },
					 .exited = exited,
					 .comm = "server" };
	const struct tracecore_block *block;
	struct tc_trace_cursor *cursor;
	struct tc_trace *trace = open_sample();
	bool damaged;

	put_message(out, TC_MESSAGE_RING, 0, "");
	fuzz_assert(!tc_trace_cursor_open(&cursor, trace, index, &error));
	while (tc_trace_cursor_next(cursor, &block, &damaged, &error) > 0) {
		header.ring.head = block->seq;
		put_write(out, WRITE_RING, block->seq * PAGE_BYTES, block,
			  8ul * tracecore_state_words(block->state));
	}
	put_write(out, WRITE_RING, 0, &header, sizeof(header));
	tc_trace_cursor_close(cursor);
	tc_trace_close(trace);
}

void fuzz_make_seeds(void)
{
	const uint64_t list = 2ull * CONTROL;
	const struct tc_module module = { .next = list };
	char *seed;
	size_t size;
	FILE *out = open_memstream(&seed, &size);

	fuzz_assert(out);
	put_step(out, STREAM);
	put_write(out, WRITE_MEMORY, CONTROL + offsetof(struct tc_control, modules), &list,
		  sizeof(list));
	put_write(out, WRITE_MEMORY, list, &module, sizeof(module));
	put_message(out, TC_MESSAGE_SYNC, 0, "");
	put_ring(out, 2, false);
	put_step(out, MEASURE);
	fuzz_assert(!fflush(out));
	fuzz_seed("one-ring", seed, size);

	put_message(out, TC_MESSAGE_SPAN, 2, "db");
	put_message(out, TC_MESSAGE_FUNCTION, TC_FIRST_NAMED_ID, "scale");
	put_message(out, TC_MESSAGE_TRIGGER, 2, "");
	put_message(out, TC_MESSAGE_MARK, 0, "error");
	put_step(out, STREAM);
	fputc(1, out);
	put_step(out, DUMP);
	for (int i = 0; i < 3; i++)
		put_ring(out, 3, true);
	put_step(out, SWEEP);
	fuzz_assert(!fflush(out));
	fuzz_seed("over-budget", seed, size);

	put_ring(out, 1, false);
	fuzz_assert(!fclose(out));
	fuzz_seed("records-of-the-kernel", seed, size);
	free(seed);
}
