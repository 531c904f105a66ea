/* SPDX-License-Identifier: MIT */
/*
 * What a keeper knows of its programs.
 *
 *   ring -> program -> image -> numbering -> file
 *
 * Each holds a reference to the next, and a ring to its image too. Only tc_programs_sweep()
 * frees what has none left, so pointers hold until the next message or timer.
 */
#ifndef TC_CAPTURE_PROGRAMS_STATE_H
#define TC_CAPTURE_PROGRAMS_STATE_H

#include <sys/stat.h>

#include "base/map.h"
#include "capture/patch.h"
#include "capture/programs/feed.h"
#include "capture/programs/overhead.h"
#include "capture/programs/programs.h"
#include "capture/snapshot.h"
#include "symbols/binary.h"

/* An executable or a library, read once however many programs map it. */
struct tc_file {
	TAILQ_ENTRY(tc_file) link;
	unsigned int references;
	struct stat status; /* when it was read */
	int fd;
	int root; /* of the program, if that is not ours; else -1 */
	uid_t uid;
	gid_t gid; /* whose rights its debug files are read with */
	char *path;
	struct tc_sites sites;
	struct tc_binary *binary;
	bool *chosen;	  /* for each function, by --user-fn and --skip */
	uint8_t *watches; /* for each function, 1 + the index of its trigger, or 0 */
	bool listed;	  /* the trace being written has the names of all its chosen functions */
};

/* A file's place among an image's ids: function N has first_id + N. */
struct tc_numbering {
	struct tc_file *file;
	uint32_t first_id;
	struct tc_patch_wish *wishes; /* see tc_numbering_wishes() */
	uint8_t *seen;		      /* during a dump: which functions occur */
};

/* One space of ids: a process from its exec or its joining on, and the children that it forks. */
struct tc_image {
	TAILQ_ENTRY(tc_image) link;
	unsigned int nr_programs, nr_rings;
	uint32_t number; /* in the trace */
	uint64_t cookie; /* what its programs know it by; nobody else can guess it */
	uint32_t next_id;
	uint32_t lost_threads;			    /* the runtime's count, when last read */
	uint64_t threshold;			    /* ticks */
	TC_ARRAY(struct tc_numbering *) numberings; /* in rising id */
	struct tc_map spans;			    /* ids to names */
	size_t span_bytes;
	struct tc_governor governor;
	struct tc_image_feed feed;
};

/* A module as one process has it loaded. */
struct tc_loaded {
	struct tc_module module;
	struct tc_numbering *numbering;
};

struct tc_program {
	TAILQ_ENTRY(tc_program) link;
	unsigned int nr_rings;
	pid_t pid;
	uid_t uid;
	gid_t gid;
	bool released;
	bool nested;	  /* in a pid namespace below ours */
	int memory;	  /* -1 once it has exited or called exec, or is not ours */
	uint64_t control; /* the address of its struct tc_control */
	ino_t network;	  /* its namespace */
	struct tc_image *image;
	TC_ARRAY(struct tc_loaded) modules;
	uint64_t cpu_ns; /* when --max-overhead last looked, or 0 */
};

/* A live ring is the thread's memfd. Once nothing writes to that, a copy takes its place. */
struct tc_ring {
	TAILQ_ENTRY(tc_ring) link;
	struct tc_trace_ring description;
	struct tc_image *image;
	struct tc_program *program; /* NULL unless it is live and its process is known */
	uid_t uid;
	int fd; /* -1 unless it is live */
	size_t size;
	bool copied;
	struct tc_snapshot copy;
	uint64_t end_tsc; /* of the copy */
	/* When --max-overhead last looked, and when it began its sample. */
	struct tc_gauge gauge, window;
	struct tc_tap tap;
	bool owed; /* it is retired, and the stream may lack some of it */
};

TAILQ_HEAD(tc_ring_list, tc_ring);

/* The events of rings that the budget left nothing of. */
struct tc_evicted {
	struct tc_trace_ring description; /* of the last */
	struct tracecore_block totals;	  /* an empty block that follows them all */
};

/* Where a user's rules choose among functions. */
struct tc_glob {
	char *text;
	bool skips;
	bool matched;
};

struct tc_listener {
	struct tc_watch *watch;
	ino_t network; /* 0 for the path */
};

struct tc_watches {
	tc_trigger_list triggers;
	bool matched[TC_TRIGGERS_MAX];
	bool saves; /* firings have files to go to */
	uint64_t interval_ns;
	uint64_t held_back;			  /* by the threads of retired rings */
	char leaves_by_tail[TC_TRIGGER_TEXT_MAX]; /* the first watched function that can */
	void (*fire)(void *context, const struct tc_firing *firing, int waiter);
	void *context;
};

struct tc_programs {
	struct tc_loop *loop;
	bool recording;
	bool private; /* it serves one command */
	struct tc_clock clock;
	uint64_t threshold_ns;
	uint32_t block_size, nr_blocks;
	uint64_t budget_bytes;
	struct tc_overhead overhead;
	struct tc_feed feed;
	struct tc_watches watches;

	/* Whom and what to trace. */
	TC_ARRAY(struct tc_glob) globs;
	bool has_user_globs, has_kernel_globs;
	bool met_unnamed; /* the globs were tried on a function that has no symbol */
	tc_id_list pids;
	bool has_cgroup;
	struct stat cgroup;
	uint64_t started_ticks; /* as /proc/PID/stat counts */

	struct tc_programs_address address;
	TC_ARRAY(struct tc_listener) listeners;
	unsigned int nr_callers; /* connections that have yet to send their message */

	TAILQ_HEAD(, tc_file) files;
	TAILQ_HEAD(tc_image_list, tc_image) images;   /* oldest first */
	TAILQ_HEAD(tc_program_list, tc_program) list; /* oldest first */
	struct tc_ring_list live, retired;
	uint32_t nr_images; /* ever */
	size_t nr_live;
	uint64_t retired_bytes, span_bytes;
	struct tc_evicted evicted;
	struct tc_watch *timer; /* only while live rings could outgrow the budget */

	/* Descriptors held for programs, in all and by uid. */
	size_t nr_held, max_held, sweep_at;
	struct tc_map held_by_user;

	/* What was missed. */
	uint64_t lost_threads, nr_damaged, nr_problems;
	struct tc_error problem; /* the first */
};

/* programs.c */

/* Notes that a program, or a part of one, goes untraced. */
void tc_programs_problem(struct tc_programs *programs, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Counts descriptors against @uid's share. False if that is used up. */
bool tc_programs_charge(struct tc_programs *programs, uid_t uid, size_t descriptors);
void tc_programs_refund(struct tc_programs *programs, uid_t uid, size_t descriptors);
/* Lets go of what threads and processes that have ended leave behind. */
void tc_programs_sweep(struct tc_programs *programs);
/* Does so if enough has piled up to be worth it. */
void tc_programs_tidy(struct tc_programs *programs);
/* The name of a function that matches @glob and that a compiler inlined, or NULL. */
const char *tc_programs_find_inlined(const struct tc_programs *programs, const char *glob);

/* files.c */

struct tc_mapping;

/* Returns NULL, having noted why, if the file that @program has at @mapping cannot be read. */
struct tc_file *tc_file_get(struct tc_programs *programs, const struct tc_program *program,
			    const struct tc_mapping *mapping);
void tc_files_sweep(struct tc_programs *programs);
/* Whether it has not been written to since it was read. */
bool tc_file_is_intact(const struct tc_file *file);
/* Whatever may open a debug file goes between these two. */
void tc_file_assume_user(const struct tc_file *file);
void tc_file_resume_self(void);

/* images.c */

struct tc_image *tc_image_new(struct tc_programs *programs);
struct tc_image *tc_image_find(const struct tc_programs *programs, uint64_t cookie);
/* Returns the index of @file's numbering, which it makes if need be, or -errno. */
int tc_image_number(struct tc_image *image, struct tc_file *file);
/* NULL if @id is no function's. */
struct tc_numbering *tc_image_numbering(const struct tc_image *image, uint32_t id);
/* One for each function, which the caller may change. They last while the image has programs. */
struct tc_patch_wish *tc_numbering_wishes(struct tc_numbering *numbering);
void tc_image_name_span(struct tc_programs *programs, struct tc_image *image, uint32_t id,
			const char *text, size_t size);
/* Frees those that nothing refers to, but for the newest @spare. */
void tc_images_sweep(struct tc_programs *programs, size_t spare);

/* program.c */

/*
 * Finds or opens the runtime at @control in process @pid, which then has no image until it is
 * joined or adopted. Takes over *@memory if it needs that. Returns NULL with errno set.
 */
struct tc_program *tc_program_get(struct tc_programs *programs, pid_t pid, uint64_t control,
				  int *memory);
bool tc_program_read_control(const struct tc_program *program, struct tc_control *control);
/* Takes up a program that has inherited one of our images. False if it has not. */
bool tc_program_adopt(struct tc_programs *programs, struct tc_program *program);
/* @waiting says that one of its threads waits for us, in a module's constructor or destructor. */
void tc_program_join(struct tc_programs *programs, struct tc_program *program, bool waiting);
/* Catches up with its list of modules, and turns the new ones on. */
void tc_program_sync(struct tc_programs *programs, struct tc_program *program, bool waiting);
void tc_program_write_threshold(const struct tc_program *program);
/* Brings every process of @image to the image's wishes and threshold. */
void tc_image_apply(struct tc_programs *programs, struct tc_image *image);
/* Turns off the known programs that are still on. */
void tc_programs_release(struct tc_programs *programs);
/* Closes it if it has ended. Returns whether it is still open. */
bool tc_program_check(struct tc_programs *programs, struct tc_program *program);
void tc_program_close(struct tc_programs *programs, struct tc_program *program);

/* rings.c */

/* Takes over @fd. @owner gives the pid and the tid; @program may be NULL. */
void tc_ring_add(struct tc_programs *programs, struct tc_image *image, struct tc_program *program,
		 const struct tc_trace_ring *owner, uid_t uid, int fd);
/* Of a live ring. */
void tc_ring_update_name(struct tc_programs *programs, struct tc_ring *ring);
/* Fills in @ring->copy, unless that is done, and brings its name up to date. */
void tc_ring_copy(struct tc_programs *programs, struct tc_ring *ring);
/* Retires the rings that nothing writes to: all of them, once the capture has stopped. */
void tc_rings_sweep(struct tc_programs *programs);
/* What a retired ring costs. */
uint64_t tc_ring_bytes(const struct tc_ring *ring);
/* Of a retired ring: drops its oldest block, and with its last block the ring. */
void tc_ring_drop_oldest(struct tc_programs *programs, struct tc_ring *ring);
void tc_rings_free(struct tc_programs *programs);

/* write.c */

/* Needs tc_file_assume_user(). If @name gets a build id, the caller frees its text. */
int tc_numbering_name(const struct tc_numbering *numbering, size_t index, bool intact,
		      struct tc_trace_name *name);
/* Applies the globs and triggers: 0 to trace, 1 + a watch, or TC_CHOICE_SKIP. */
uint8_t tc_programs_choose(struct tc_programs *programs, const char *name,
			   const struct tc_site_function *function);
/* Whether a function is traced and has a symbol. */
bool tc_file_can_name(const struct tc_file *file, size_t index);
/* Clears each file's @listed, before a trace's names are written. */
void tc_files_unlist(struct tc_programs *programs);

/* budget.c */

/* Drops the oldest history if there is too much, and starts or ends the timer. */
void tc_budget_enforce(struct tc_programs *programs);
/* Starts the timer if the live rings could now outgrow the budget. */
void tc_budget_watch(struct tc_programs *programs);

/* gauge.c */

struct tc_sample;

/* Brings @ring->gauge up to date, and returns the number of events since it last was. */
uint64_t tc_gauge_advance(const struct tc_programs *programs, struct tc_ring *ring);
/* Adds the newest of the records between @ring->window and @ring->gauge. Returns 0 or -ENOMEM. */
int tc_gauge_sample(const struct tc_programs *programs, const struct tc_ring *ring,
		    struct tc_sample *sample);

/* watch.c */

/* Fills in the triggers' part of @control, and adds to its flags. */
void tc_watches_configure(const struct tc_programs *programs, struct tc_control *control);
/* Returns 1 + the index of the trigger on @name, or 0. @function is NULL for a span. */
uint8_t tc_watches_choose(struct tc_watches *watches, const char *name,
			  const struct tc_site_function *function);
void tc_watches_set_span(struct tc_programs *programs, const struct tc_program *program,
			 uint32_t id, const char *text, size_t size);
/* @sender gives the pid and the tid. */
void tc_watches_fire(struct tc_programs *programs, const struct tc_message *message,
		     const char *text, const struct tc_trace_ring *sender, int socket);
void tc_watches_review(struct tc_programs *programs, const struct tc_capture_options *listener);
/* Of a live ring. */
uint64_t tc_ring_held_back(const struct tc_ring *ring);

/* messages.c */

/* Who connected to @socket. The uid is -1 if that is unknown. */
struct ucred tc_message_sender(int socket);
/* Acts on the connection's one message. Returns false if it has yet to come. */
bool tc_message_serve(struct tc_programs *programs, int socket);

/* server.c */

int tc_server_listen(struct tc_programs *programs, struct tc_error *error);
/* Fills in the address at which @program can reach us. False if there is none. */
bool tc_server_address_for(struct tc_programs *programs, const struct tc_program *program,
			   struct tc_control *control);
/* Stops listening in other network namespaces that have no programs left. */
void tc_server_sweep(struct tc_programs *programs);
void tc_server_close(struct tc_programs *programs);

/* search.c */

/* Whether --pid and --cgroup let @pid in. */
bool tc_search_wants(const struct tc_programs *programs, pid_t pid);
/* Joins @pid, if it is instrumented and no other keeper has it. Returns whether it is new. */
bool tc_search_join(struct tc_programs *programs, pid_t pid);
void tc_search_join_all(struct tc_programs *programs);
/* Finds forked children that have not been heard from. Returns whether there were any. */
bool tc_search_adopt_all(struct tc_programs *programs);

#endif /* TC_CAPTURE_PROGRAMS_STATE_H */
