// SPDX-License-Identifier: MIT
/*
 * Joins and releases one process, through its memory.
 *
 * Every address that is written comes from that memory, starting at its anchor, and never from
 * a message. So a caller cannot steer the keeper into a process that it could not write itself,
 * as by calling exec on a set-uid file: that one has no anchor.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/proc.h"
#include "capture/programs/state.h"

#define ANCHORS_MAX 16
/* Ends the walk of a list that has been bent into a loop. */
#define MODULES_MAX 4096

#define CONTROL_FIELD(program, field) ((program)->control + offsetof(struct tc_control, field))

typedef TC_ARRAY(struct tc_patch_target) target_list;

static bool peek(int memory, uint64_t address, void *data, size_t size)
{
	return pread(memory, data, size, (off_t)address) == (ssize_t)size;
}

static bool poke(int memory, uint64_t address, const void *data, size_t size)
{
	return pwrite(memory, data, size, (off_t)address) == (ssize_t)size;
}

static bool poke_byte(int memory, uint64_t address, uint8_t value)
{
	return poke(memory, address, &value, 1);
}

bool tc_program_read_control(const struct tc_program *program, struct tc_control *control)
{
	return peek(program->memory, program->control, control, sizeof(*control));
}

void tc_program_close(struct tc_programs *programs, struct tc_program *program)
{
	if (program->memory < 0)
		return;
	close(program->memory);
	program->memory = -1;
	program->modules.count = 0;
	if (program->image)
		program->image->nr_programs--;
	program->image = NULL;
	tc_programs_refund(programs, program->uid, 1);
}

/* Forked children inherit the count, so an image's losses are taken to be its highest. */
static void count_lost_threads(struct tc_programs *programs, struct tc_image *image, uint32_t count)
{
	if (count <= image->lost_threads)
		return;
	programs->lost_threads += count - image->lost_threads;
	image->lost_threads = count;
}

bool tc_program_check(struct tc_programs *programs, struct tc_program *program)
{
	struct tc_control control;

	if (program->memory < 0)
		return false;
	/* The descriptor stands for one address space, and reads nothing once that has gone. */
	if (!tc_program_read_control(program, &control)) {
		tc_program_close(programs, program);
		return false;
	}
	if (program->image && control.image == program->image->cookie)
		count_lost_threads(programs, program->image, control.lost_threads);
	return true;
}

static bool has_anchor(pid_t pid, int memory, uint64_t control)
{
	uint64_t addresses[ANCHORS_MAX];
	const size_t count = tc_proc_anchors(pid, addresses, ANCHORS_MAX);
	struct tc_anchor anchor;

	for (size_t i = 0; i < count; i++) {
		if (peek(memory, addresses[i], &anchor, sizeof(anchor)) &&
		    anchor.magic == TC_PROTOCOL_MAGIC && anchor.control == control)
			return true;
	}
	return false;
}

static struct tc_program *open_program(struct tc_programs *programs, pid_t pid, uint64_t control,
				       int memory)
{
	struct tc_proc_status status;
	struct tc_program *program;

	if (!has_anchor(pid, memory, control) || !tc_proc_status(pid, &status)) {
		errno = ESRCH;
		return NULL;
	}
	program = malloc(sizeof(*program));
	if (!program || !tc_programs_charge(programs, status.uid, 1)) {
		free(program);
		errno = EMFILE;
		return NULL;
	}
	*program = (struct tc_program){ .pid = pid,
					.uid = status.uid,
					.gid = status.gid,
					.nested = status.nested,
					.memory = memory,
					.control = control,
					.network = tc_proc_namespace(pid, "net") };
	TAILQ_INSERT_TAIL(&programs->list, program, link);
	return program;
}

struct tc_program *tc_program_get(struct tc_programs *programs, pid_t pid, uint64_t control,
				  int *memory)
{
	struct tc_program *program = TAILQ_LAST(&programs->list, tc_program_list);
	int own = -1;

	for (; program; program = TAILQ_PREV(program, tc_program_list, link)) {
		if (program->pid == pid && program->control == control &&
		    tc_program_check(programs, program))
			return program;
	}
	if (*memory < 0) {
		own = tc_proc_open(pid, "mem", O_RDWR);
		if (own < 0)
			return NULL;
		memory = &own;
	}
	program = open_program(programs, pid, control, *memory);
	if (program)
		*memory = -1;
	if (own >= 0)
		close(own);
	return program;
}

static void set_image(struct tc_program *program, struct tc_image *image)
{
	if (program->image)
		program->image->nr_programs--;
	program->image = image;
	image->nr_programs++;
}

/* Returns the index of the module's numbering, or -1 if it cannot be traced. */
static int number_module(struct tc_programs *programs, struct tc_program *program,
			 const struct tc_module *module)
{
	struct tc_mapping mapping;
	struct tc_file *file;

	if (!tc_proc_find_mapping(program->pid, module->header, &mapping))
		return -1;
	file = module->cells ? tc_file_get(programs, program, &mapping) : NULL;
	if (!module->cells)
		tc_programs_problem(programs,
				    "not tracing %s: process %d is out of memory; raise ulimit -v",
				    mapping.path, program->pid);
	return file ? tc_image_number(program->image, file) : -1;
}

static int add_target(target_list *targets, const struct tc_program *program,
		      const struct tc_loaded *loaded, bool on)
{
	const struct tc_patch_target target = {
		.memory = program->memory,
		.module = loaded->module,
		.sites = &loaded->numbering->file->sites,
		.wishes = on ? tc_numbering_wishes(loaded->numbering) : NULL,
	};

	return tc_array_push(targets, target);
}

static void patch(struct tc_programs *programs, target_list *targets, bool unstarted)
{
	if (targets->count)
		tc_patch_apply(targets->items, targets->count, unstarted);
	for (size_t i = 0; i < targets->count; i++) {
		const struct tc_patch_target *target = &targets->items[i];

		if (target->result && target->result != -ESRCH)
			tc_programs_problem(programs,
					    "cannot patch a program's code: %s; the kernel must "
					    "allow it (proc_mem.force_override=always)",
					    strerror(-target->result));
		else if (target->nr_skipped && target->wishes)
			tc_programs_problem(
				programs,
				"not tracing %zu functions whose code has been changed; "
				"remove any breakpoints or uprobes on them",
				target->nr_skipped);
	}
	free(targets->items);
}

/*
 * A module's keeper[] holds its image's cookie and 1 + the index of its numbering, or 0 for a
 * module that cannot be traced. Adds those that had no such stamp to @fresh.
 */
static void read_module(struct tc_programs *programs, struct tc_program *program, uint64_t address,
			const struct tc_module *module, target_list *fresh)
{
	const struct tc_image *image = program->image;
	const bool known = module->keeper[0] == image->cookie;
	uint64_t stamp[2] = { image->cookie, module->keeper[1] };
	struct tc_loaded loaded = { .module = *module };

	if (!known) {
		const int index = number_module(programs, program, module);

		stamp[1] = index < 0 ? 0 : index + 1;
		poke(program->memory, address + offsetof(struct tc_module, keeper), stamp,
		     sizeof(stamp));
	}
	if (stamp[1] - 1 >= image->numberings.count)
		return;
	loaded.numbering = image->numberings.items[stamp[1] - 1];
	if (!tc_array_push(&program->modules, loaded) && !known && fresh)
		add_target(fresh, program, &loaded, true);
}

static void read_modules(struct tc_programs *programs, struct tc_program *program,
			 target_list *fresh)
{
	uint64_t address, lap = 0;
	struct tc_module module;

	program->modules.count = 0;
	if (!peek(program->memory, CONTROL_FIELD(program, modules), &address, sizeof(address)))
		return;
	for (unsigned int i = 1; address && address != lap && i <= MODULES_MAX; i++) {
		if (!peek(program->memory, address, &module, sizeof(module)))
			return;
		read_module(programs, program, address, &module, fresh);
		/* Brent's method, which finds a short loop soon. */
		if (!(i & (i - 1)))
			lap = address;
		address = module.next;
	}
}

void tc_program_sync(struct tc_programs *programs, struct tc_program *program, bool waiting)
{
	struct tc_proc_status status;
	target_list fresh = { 0 };

	read_modules(programs, program, &fresh);
	patch(programs, &fresh,
	      waiting && fresh.count && tc_proc_status(program->pid, &status) &&
		      status.nr_threads == 1);
}

bool tc_program_adopt(struct tc_programs *programs, struct tc_program *program)
{
	struct tc_control control;
	struct tc_image *image;

	if (!tc_program_read_control(program, &control) || !control.address_size)
		return false;
	if (program->image && program->image->cookie == control.image)
		return true;
	image = tc_image_find(programs, control.image);
	if (!image)
		return false;
	set_image(program, image);
	if (program->nested)
		poke_byte(program->memory, CONTROL_FIELD(program, flags),
			  control.flags | TC_CONTROL_WAIT_FOR_RINGS);
	read_modules(programs, program, NULL);
	return true;
}

static void end_session(const struct tc_program *program, const struct tc_control *control)
{
	poke_byte(program->memory, control->active, 0);
	poke_byte(program->memory, CONTROL_FIELD(program, session), control->session | 1);
}

static void begin_session(const struct tc_program *program, const struct tc_control *control)
{
	const uint32_t session = (control->session | 1) + 1 ?: 2;
	const uint32_t still_off = session | 1;

	poke(program->memory, CONTROL_FIELD(program, session), &still_off, sizeof(still_off));
	poke_byte(program->memory, CONTROL_FIELD(program, session), session);
	poke_byte(program->memory, control->active, 1);
}

static bool poke_fields(const struct tc_program *program, const struct tc_control *control,
			size_t from, size_t to)
{
	return poke(program->memory, program->control + from, (const char *)control + from,
		    to - from);
}

/* From here on, the program tells us of changes to its list of modules. */
static bool write_settings(const struct tc_programs *programs, const struct tc_program *program,
			   struct tc_control *control)
{
	const size_t size_at = offsetof(struct tc_control, address_size);
	const size_t address_at = offsetof(struct tc_control, address);

	control->threshold = program->image->threshold;
	control->session |= 1;
	control->flags = program->nested ? TC_CONTROL_WAIT_FOR_RINGS : 0;
	if (tc_proc_namespace(program->pid, "user") != tc_proc_namespace(getpid(), "user"))
		control->flags |= TC_CONTROL_TRUST_KEEPER;
	control->image = program->image->cookie;
	control->block_size = programs->block_size;
	control->nr_blocks = programs->nr_blocks;
	tc_watches_configure(programs, control);
	return poke_fields(program, control, offsetof(struct tc_control, threshold), size_at) &&
	       poke_fields(program, control, address_at, sizeof(*control)) &&
	       poke_fields(program, control, size_at, address_at);
}

static bool attach(struct tc_programs *programs, struct tc_program *program,
		   struct tc_control *control)
{
	struct tc_image *image;

	if (control->version != TC_PROTOCOL_VERSION) {
		tc_programs_problem(programs,
				    "not tracing process %d: its runtime has version %u; "
				    "use the tracectl that built it",
				    program->pid, control->version);
		return false;
	}
	image = tc_server_address_for(programs, program, control) ? tc_image_new(programs) : NULL;
	if (!image)
		return false;
	set_image(program, image);
	image->lost_threads = control->lost_threads;
	/* A keeper that died has left its session on. */
	end_session(program, control);
	return write_settings(programs, program, control);
}

void tc_program_join(struct tc_programs *programs, struct tc_program *program, bool waiting)
{
	struct tc_control control;

	if (!tc_program_read_control(program, &control) || !attach(programs, program, &control)) {
		tc_program_close(programs, program);
		return;
	}
	tc_program_sync(programs, program, waiting);
	begin_session(program, &control);
}

/* Closes a program that has ended or that another keeper has taken. */
static bool is_ours(struct tc_programs *programs, struct tc_program *program,
		    struct tc_control *control)
{
	if (tc_program_check(programs, program) && program->image &&
	    tc_program_read_control(program, control) && control->image == program->image->cookie)
		return true;
	tc_program_close(programs, program);
	return false;
}

static void add_all_targets(struct tc_programs *programs, struct tc_program *program,
			    target_list *targets, bool on)
{
	read_modules(programs, program, NULL);
	for (size_t i = 0; i < program->modules.count; i++)
		add_target(targets, program, &program->modules.items[i], on);
}

void tc_program_write_threshold(const struct tc_program *program)
{
	poke(program->memory, CONTROL_FIELD(program, threshold), &program->image->threshold,
	     sizeof(program->image->threshold));
}

void tc_image_apply(struct tc_programs *programs, struct tc_image *image)
{
	struct tc_program *program = TAILQ_FIRST(&programs->list);
	target_list targets = { 0 };
	struct tc_control control;

	for (; program; program = TAILQ_NEXT(program, link)) {
		if (program->image != image || !is_ours(programs, program, &control))
			continue;
		tc_program_write_threshold(program);
		add_all_targets(programs, program, &targets, true);
	}
	patch(programs, &targets, false);
}

void tc_programs_release(struct tc_programs *programs)
{
	struct tc_program *const first = TAILQ_FIRST(&programs->list), *program;
	target_list targets = { 0 };
	struct tc_control control;

	for (program = first; program; program = TAILQ_NEXT(program, link)) {
		if (program->released || !is_ours(programs, program, &control))
			continue;
		end_session(program, &control);
		add_all_targets(programs, program, &targets, false);
	}
	patch(programs, &targets, false);
	for (program = first; program; program = TAILQ_NEXT(program, link)) {
		if (!program->released && program->memory >= 0)
			poke(program->memory, CONTROL_FIELD(program, address_size),
			     &(uint32_t){ 0 }, sizeof(uint32_t));
		program->released = true;
	}
}
