/* SPDX-License-Identifier: MIT */
/*
 * How the runtime inside a program and a keeper work together. Programs carry their
 * runtime with them, so every later keeper has to serve every released version.
 *
 * An idle program does nothing: no thread, no signal, no descriptor, no polling.
 * The keeper does all the work from outside, through /proc/PID/mem. It finds a
 * program either by a TC_MESSAGE_SYNC or by TC_ANCHOR_NAME in /proc/PID/maps.
 *
 *   join    write the settings, the address and then address_size; read the list of
 *           modules; fill in their cells; turn their sites on; write an even session
 *           and then *active = 1
 *   leave   *active = 0 and an odd session; turn the sites off; address_size = 0
 *
 * Write session's low byte last. A module leaves the list before the runtime looks at
 * address_size, and stays mapped until its TC_MESSAGE_SYNC is answered, so a keeper
 * that answers between jobs never patches memory that has been unmapped.
 *
 * A forked child inherits all of this, and so shares its parent's ids and image.
 * It makes rings of its own.
 *
 * The keeper trusts nothing that it reads here: the program may have overwritten it.
 */
#ifndef TC_RUNTIME_PROTOCOL_H
#define TC_RUNTIME_PROTOCOL_H

#include <stdint.h>

#include "uapi/ring.h"

#define TC_PROTOCOL_VERSION 1
#define TC_PROTOCOL_MAGIC 0x31746e7572637274ull /* "trcrunt1" */

/*
 * A starting program calls $TRACECORE_KEEPER if that is set: a path, or @name for an
 * abstract socket, or several of them separated by colons. Otherwise it calls the
 * socket of this name in the runtime directory: $TRACECORE_RUNTIME_DIR if that is set,
 * else the machine's and then the user's. It talks to root and to its own user only.
 */
#define TC_KEEPER_VARIABLE "TRACECORE_KEEPER"
#define TC_PROGRAMS_SOCKET "programs"

/* A mapping of a memfd with this name starts with a struct tc_anchor. */
#define TC_ANCHOR_NAME "tracecore-anchor"

struct tc_anchor {
	uint64_t magic;
	uint64_t control; /* struct tc_control * */
};

/* Have each thread wait until its ring is taken, so that its tid can be looked up. */
#define TC_CONTROL_WAIT_FOR_RINGS (1u << 0)
/* The keeper's uid means nothing in this program's user namespace. */
#define TC_CONTROL_TRUST_KEEPER (1u << 1)
/* Have a thread wait, briefly, for the keeper to set a new span's watch. */
#define TC_CONTROL_WAIT_FOR_SPANS (1u << 2)
/* Have a thread that fires wait, briefly, for its ring to be copied before it wraps. */
#define TC_CONTROL_WAIT_FOR_COPIES (1u << 3)
/* Have a thread wait, briefly, for the keeper's choice after a TC_MESSAGE_FUNCTION. */
#define TC_CONTROL_WAIT_FOR_CHOICES (1u << 4)

#define TC_ADDRESS_SIZE 108
#define TC_WATCHES_MAX 32
#define TC_MARK_GLOBS_SIZE 512

struct tc_control {
	/* The runtime's. */
	uint32_t version;
	uint32_t lost_threads; /* that could not make or deliver a ring, in any session */
	uint64_t modules;      /* struct tc_module *, newest first */
	uint64_t active;       /* uint8_t *: the flag that <tracecore/tracecore.h> tests */

	/* The keeper's. */
	uint64_t threshold; /* ticks, below 1 << 31; may change during a session */
	uint32_t session;   /* odd while off; never 0, and never used twice */
	uint32_t flags;
	uint64_t image;		       /* comes back in messages */
	uint32_t block_size;	       /* a multiple of 4096, at most TC_RUNTIME_BLOCK_MAX */
	uint32_t nr_blocks;	       /* at least 2 */
	uint32_t address_size;	       /* bytes of address; 0 while no keeper is attached */
	char address[TC_ADDRESS_SIZE]; /* a sockaddr_un's sun_path, of a SOCK_SEQPACKET socket */

	/* The runtime's: uint8_t[TC_FIRST_FUNCTION_ID], which the keeper sets to 1 + a span's watch. */
	uint64_t span_watches;
	/* The keeper's. After a TC_MESSAGE_TRIGGER, others are only counted for this many ticks. */
	uint64_t quiet_ticks;
	uint64_t watch_ticks
		[TC_WATCHES_MAX]; /* a watched call fires if it lasts this long; 0: never */
	/* Globs of * and ?, each ending in a NUL, until an empty one. A mark that matches fires. */
	char mark_globs[TC_MARK_GLOBS_SIZE];
};

#define TC_RUNTIME_BLOCK_MAX (256u << 10)

/*
 * The executable, or a shared library, that `tracectl cc` linked.
 *
 * A site that is on is a 5-byte call to one of the module's three hooks. It runs with
 * the function's return address on top of the stack, and changes the flags alone.
 *
 *   enter   is the function's first instruction, or follows its endbr64, or follows
 *           the bytes a8 09 0f 1f 40 00 there (the start of an XRay sled that is on)
 *   exit    comes before a ret
 *   tail    comes directly before the jump of a tail call
 *
 * The uint32_t at cells + (the call's return address & ~3) is the site's cell. It holds
 * tc_cell() of the function's id. An entry whose cell is 0 is not recorded. An exit needs
 * its cell only if its entry was not seen; with a cell of 0 it is then ignored. So to
 * mute a function, zero its exits' cells, turn its entry off, and a while later its exits.
 */
struct tc_module {
	uint64_t next;
	uint64_t header; /* where its ELF header is mapped */
	uint64_t enter_hook, exit_hook, tail_hook;
	uint64_t text_start, text_end; /* the range that has cells */
	uint64_t cells;		       /* 0 if there was no memory for them */
	uint64_t keeper[2];	       /* the keeper's own; 0 when the module is loaded */
};

/* Ids below this are spans, which the runtime names. The keeper gives out the next. */
#define TC_FIRST_FUNCTION_ID 4096u
/* From here on, the runtime names an interpreter's functions. All fit a watched cell. */
#define TC_NR_NAMED_IDS (1u << 17)
#define TC_FIRST_NAMED_ID ((1u << 24) - TC_NR_NAMED_IDS)

static inline uint32_t tc_cell(uint32_t id)
{
	return (uint32_t)TRACECORE_ENTER << 29 | id;
}

#define TC_CELL_WATCHED (1u << 31)
#define TC_CELL_WATCH_SHIFT 24

/* For an entry whose calls are timed against watch_ticks[@watch]. @id is below 1 << 24. */
static inline uint32_t tc_watched_cell(uint32_t id, uint32_t watch)
{
	return TC_CELL_WATCHED | watch << TC_CELL_WATCH_SHIFT | id;
}

static inline uint32_t tc_cell_id(uint32_t cell)
{
	return cell & (cell & TC_CELL_WATCHED ? (1u << TC_CELL_WATCH_SHIFT) - 1 : TRACECORE_ID_MAX);
}

/*
 * The start of a thread's memfd, which is sealed against growing and shrinking. A
 * keeper may punch holes in it. Blocks carry no mono_ns, which would cost a syscall.
 */
struct tc_thread_ring {
	struct tracecore_ring ring;
	uint32_t tid;			/* in the program's pid namespace */
	uint32_t exited;		/* release-stored once the thread has written its last */
	char comm[TRACECORE_COMM_SIZE]; /* as of the ring's creation, then of the thread's exit */
	uint64_t held_back;		/* triggers of this thread that fell within quiet_ticks */
};

/*
 * A connection carries one message. If the sender waits, closing it is the answer.
 * The sender gives up after TC_WAIT_SECONDS, or if it waits briefly after TC_WAIT_BRIEF_MS.
 */
#define TC_WAIT_SECONDS 20
#define TC_WAIT_BRIEF_MS 500

enum tc_message_type {
	/* The program has started, or its list of modules has changed. It waits. */
	TC_MESSAGE_SYNC = 1,
	/* A thread's new ring. It waits if told to, or if it may be in a new pid namespace. */
	TC_MESSAGE_RING = 2,
	/* The text is the name of span id, for this image. */
	TC_MESSAGE_SPAN = 3,
	/* A watched call of id has lasted ticks. With id 0: tracecore_trigger(), and its reason. */
	TC_MESSAGE_TRIGGER = 4,
	/* A mark with this text matches mark_globs' entry number id. It counts as a trigger. */
	TC_MESSAGE_MARK = 5,
	/*
	 * The text is the name of an interpreter's function id, for this image. The keeper may set
	 * the byte whose address is in ticks to 1 + a watch, or to TC_CHOICE_SKIP.
	 */
	TC_MESSAGE_FUNCTION = 6,
};

#define TC_CHOICE_SKIP 0xff

/* The descriptors that come with a message, in this order. */
#define TC_MESSAGE_HAS_RING (1u << 0)
/* The program's own /proc/self/mem, which works where Yama would stop the keeper's open(). */
#define TC_MESSAGE_HAS_MEMORY (1u << 1)

struct tc_message {
	uint32_t version;
	uint16_t type;
	uint16_t flags;
	uint64_t control; /* struct tc_control * */
	uint64_t image;
	uint64_t tsc; /* when it was sent */
	uint64_t ticks;
	uint32_t session;
	uint32_t tid; /* in the program's pid namespace */
	uint32_t id;
	uint32_t text_size; /* at most TRACECORE_DATA_MAX bytes follow, with no NUL */
};

_Static_assert(sizeof(struct tc_control) == 952, "control");
_Static_assert(sizeof(struct tc_module) == 80, "module");
_Static_assert(sizeof(struct tc_message) == 56, "message");

#endif /* TC_RUNTIME_PROTOCOL_H */
