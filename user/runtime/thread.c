// SPDX-License-Identifier: MIT
/* Gives a thread its ring at its first event of a session, and takes it back at its exit. */
#include "runtime/thread.h"

#include <cpuid.h>
#include <limits.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/rseq.h>

#include "runtime/exports.h"
#include "runtime/message.h"
#include "runtime/process.h"
#include "runtime/ring.h"

#define ASSERT_OFFSET(field, offset) \
	_Static_assert(offsetof(struct tc_thread, field) == (offset), "layout.h")
ASSERT_OFFSET(block, TC_THREAD_BLOCK);
ASSERT_OFFSET(armed, TC_THREAD_ARMED);
ASSERT_OFFSET(cpu, TC_THREAD_CPU);
ASSERT_OFFSET(tsc_high, TC_THREAD_TSC_HIGH);
ASSERT_OFFSET(block_words, TC_THREAD_BLOCK_WORDS);
ASSERT_OFFSET(frames, TC_THREAD_FRAMES);
_Static_assert(sizeof(struct tc_frame) == 1 << TC_FRAME_SHIFT, "layout.h");

/* The other models may allocate on first use. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* glibc stores the values of this many keys without allocating. */
#define INLINE_KEYS 32
/* x87, SSE, AVX and AVX-512. */
#define VECTOR_COMPONENTS 0xe7
/*
 * The ring outlasts the first rounds of destructors, so that the program's own are recorded.
 * If one of those made the thread's first event, this is as many rounds as are left.
 */
#define EXIT_ROUNDS (PTHREAD_DESTRUCTOR_ITERATIONS - 1)

/* What the fast paths see of a thread that has no ring: never armed. */
static uint64_t unarmed[TC_THREAD_FRAMES / sizeof(uint64_t)] __attribute__((aligned(TC_PAGE_SIZE)));
#define NO_THREAD ((struct tc_thread *)unarmed)

THREAD_LOCAL struct tc_thread *tc_self = NO_THREAD;

/* What the thread needs without a struct tc_thread, or after it. */
static THREAD_LOCAL struct {
	uint32_t failed_session;
	bool attaching;
	uint8_t exit_rounds;
} local;

ptrdiff_t tc_rseq_offset;

static pthread_key_t exit_key = INLINE_KEYS;
static bool has_xsave;

static int32_t rseq_cpu(void)
{
	const struct rseq *area = (void *)((char *)__builtin_thread_pointer() + tc_rseq_offset);

	return (int32_t)TC_READ_ONCE(area->cpu_id);
}

uint32_t tc_thread_cpu(const struct tc_thread *thread)
{
	uint32_t cpu = 0;

	if (thread->has_rseq)
		return rseq_cpu();
	tc_syscall(getcpu, &cpu);
	return cpu;
}

void tc_thread_note_name(void)
{
	if (tc_self->session && !tc_self->owner_tid)
		tc_syscall(prctl, PR_GET_NAME, tc_self->ring->comm);
}

/* Nothing can write to @thread any more. */
static void free_thread(struct tc_thread *thread)
{
	if (thread->session)
		/* Pairs with the keeper's load. */
		__atomic_store_n(&thread->ring->exited, 1, __ATOMIC_RELEASE);
	if (thread->mapping)
		tc_syscall(munmap, thread->mapping, thread->mapping_size);
	tc_syscall(munmap, thread, sizeof(*thread));
}

/*
 * The key's value is the struct tc_thread. A thread whose first event comes after its
 * destructors, as in a traced free(), dies with the value set, and glibc hands that on with the
 * stack to a later thread. The value may also be a stranger's: dlmopen() makes keys collide.
 */
static void free_if_orphan(struct tc_thread *value)
{
	if (value && value != tc_self && !((uintptr_t)value % TC_PAGE_SIZE) &&
	    value->self == &tc_self)
		free_thread(value);
}

static void on_thread_exit(void *value)
{
	struct tc_thread *thread;
	uint64_t signals;

	free_if_orphan(value);
	thread = tc_self;
	if (thread == NO_THREAD)
		return;
	if (++local.exit_rounds < EXIT_ROUNDS) {
		pthread_setspecific(exit_key, thread);
		return;
	}
	signals = tc_block_signals();
	tc_thread_note_name();
	tc_self = NO_THREAD;
	free_thread(thread);
	tc_restore_signals(signals);
}

static void claim_exit_key(struct tc_thread *thread)
{
	thread->self = &tc_self;
	free_if_orphan(pthread_getspecific(exit_key));
	pthread_setspecific(exit_key, thread);
}

/* The only calls into libc from a hook. They may use the vector registers. */
static void watch_for_exit(struct tc_thread *thread)
{
	if (exit_key >= INLINE_KEYS)
		return;
	if (has_xsave) {
		__asm__ volatile("xsave64 %0"
				 : "+m"(thread->vectors)
				 : "a"(VECTOR_COMPONENTS), "d"(0));
		claim_exit_key(thread);
		__asm__ volatile("xrstor64 %0"
				 :
				 : "m"(thread->vectors), "a"(VECTOR_COMPONENTS), "d"(0));
	} else {
		__asm__ volatile("fxsave64 %0" : "=m"(thread->vectors));
		claim_exit_key(thread);
		__asm__ volatile("fxrstor64 %0" : : "m"(thread->vectors));
	}
}

void tc_threads_init(void)
{
	unsigned int eax, ebx, ecx = 0, edx;

	/* glibc has this area even where it could not register it. */
	tc_rseq_offset = __rseq_offset;
	has_xsave = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_OSXSAVE;
	if (pthread_key_create(&exit_key, on_thread_exit))
		exit_key = INLINE_KEYS;
}

/* Signals are blocked. */
static struct tc_thread *map_thread(void)
{
	struct tc_thread *thread = tc_self;

	if (thread != NO_THREAD)
		return thread;
	thread = tc_map(NULL, sizeof(*thread), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			-1);
	if (!thread)
		return NULL;
	tc_syscall(madvise, thread, TC_PAGE_SIZE, MADV_WIPEONFORK);
	tc_self = thread;
	watch_for_exit(thread);
	return thread;
}

/*
 * This may be a signal handler whose interrupted slow path still points into the last
 * ring. So that range stays mapped: by the new ring if it fits, else by blank memory.
 */
static struct tc_thread_ring *map_ring(struct tc_thread *thread, long fd, size_t size)
{
	const int protection = PROT_READ | PROT_WRITE;
	const bool fits = size <= thread->mapping_size;
	void *ring;

	if (thread->mapping)
		tc_map(thread->mapping, thread->mapping_size, protection,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
	ring = tc_map(fits ? thread->mapping : NULL, size, protection,
		      MAP_SHARED | (fits ? MAP_FIXED : 0), fd);
	if (!ring)
		return NULL;
	if (!fits) {
		thread->mapping = ring;
		thread->mapping_size = size;
	}
	tc_syscall(madvise, ring, size, MADV_DONTDUMP);
	return ring;
}

static bool give_ring(struct tc_thread *thread, uint32_t session)
{
	const uint32_t block_size = tc_control.block_size, nr_blocks = tc_control.nr_blocks;
	const size_t size = TC_PAGE_SIZE + (size_t)block_size * nr_blocks;
	struct tc_thread_ring *ring;
	bool delivered = false;
	long fd;

	if (block_size < TC_PAGE_SIZE || block_size > TC_RUNTIME_BLOCK_MAX || nr_blocks < 2)
		return false;
	fd = tc_create_memory("tracecore-ring", size);
	if (fd < 0)
		return false;
	ring = map_ring(thread, fd, size);
	if (ring) {
		ring->tid = tc_syscall(gettid, 0);
		tc_syscall(prctl, PR_GET_NAME, ring->comm);
		thread->ring = ring;
		tc_ring_init(thread, block_size, nr_blocks);
		delivered = tc_message_ring(session, fd);
	}
	tc_syscall(close, fd);
	if (delivered)
		tc_ring_start(thread);
	return delivered;
}

static bool attach(uint32_t session)
{
	struct tc_thread *thread = map_thread();

	if (!thread)
		return false;
	if (thread->session == session)
		return true; /* a signal handler got here first */
	thread->armed = thread->session = 0;
	thread->has_rseq = rseq_cpu() >= 0;
	thread->mixed_seq = thread->busy_at = thread->dropped[0] = thread->dropped[1] = 0;
	thread->highest_unwound = thread->signal_stack_size = 0;
	thread->nr_ended_spans = thread->spans_skipped = 0;
	thread->frames[0].key = UINT64_MAX;
	if (!give_ring(thread, session))
		return false;
	thread->session = session;
	return true;
}

static struct tc_thread *get_slowly(uint32_t session)
{
	uint64_t signals;
	bool attached;

	if (local.attaching || local.failed_session == session || local.exit_rounds >= EXIT_ROUNDS)
		return NULL;
	signals = tc_block_signals();
	local.attaching = true;
	attached = attach(session);
	local.attaching = false;
	if (!attached) {
		local.failed_session = session;
		__atomic_add_fetch(&tc_control.lost_threads, 1, __ATOMIC_RELAXED);
	}
	tc_restore_signals(signals);
	return attached ? tc_self : NULL;
}

void tracecore_v1_share_thread(bool for_good)
{
	struct tc_thread *thread;
	uint64_t signals;

	if (!tc_control.version || local.exit_rounds >= EXIT_ROUNDS)
		return;
	/* Also with no capture running, since one may begin while the child lives. */
	signals = tc_block_signals();
	thread = map_thread();
	if (thread) {
		thread->armed = 0;
		thread->owner_tid = thread->owner_tid ?: tc_syscall(gettid, 0);
		thread->shared_for_good |= for_good;
	}
	tc_restore_signals(signals);
}

struct tc_thread *tc_thread_get(void)
{
	const uint32_t session = tc_process_session();
	struct tc_thread *thread = tc_self;

	if (!session)
		return NULL;
	if (thread->owner_tid) {
		if (thread->owner_tid != tc_syscall(gettid, 0))
			return NULL;
		/* The parent of a vfork runs again only once its child has let go. */
		if (!thread->shared_for_good)
			thread->owner_tid = 0;
	}
	return thread->session == session ? thread : get_slowly(session);
}

void tc_thread_put(struct tc_thread *thread)
{
	const bool plain = thread->has_rseq && !thread->owner_tid && !thread->signal_stack_size &&
			   !thread->nr_ended_spans && !thread->dropped[0] && !thread->dropped[1];

	TC_WRITE_ONCE(thread->armed, plain ? thread->session : 0);
}
