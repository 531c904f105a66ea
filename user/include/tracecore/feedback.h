/* SPDX-License-Identifier: MIT */
/*
 * Type feedback for language runtimes: which types, shapes and call targets each site of a
 * program sees, how often, and, while a capture is running, when each first appeared.
 *
 * A runtime names its functions, sites and shapes once and keeps the ids. It then reports what
 * each site sees. Equal descriptions get equal ids. Past a limit or without memory the id is 0,
 * which every function accepts; an observation at site 0 is ignored, and shape or callee 0 shows
 * as "(unknown)". All functions are thread-safe, but not async-signal-safe.
 */
#ifndef TRACECORE_FEEDBACK_H
#define TRACECORE_FEEDBACK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

enum tracecore_feedback_kind {
	TRACECORE_FEEDBACK_OPERANDS = 1,
	TRACECORE_FEEDBACK_CALL,
	TRACECORE_FEEDBACK_DEFINE,
	TRACECORE_FEEDBACK_CREATE,
	TRACECORE_FEEDBACK_LOAD,
	TRACECORE_FEEDBACK_STORE,
};

/* By the number of different facts that a site has seen: 0, 1, 2 to 4, or more. */
enum tracecore_feedback_state {
	TRACECORE_FEEDBACK_UNSEEN,
	TRACECORE_FEEDBACK_MONOMORPHIC,
	TRACECORE_FEEDBACK_POLYMORPHIC,
	TRACECORE_FEEDBACK_MEGAMORPHIC,
};

#define TRACECORE_FEEDBACK_POLYMORPHIC_MAX 4

/* Naming */

/*
 * @unit is the source file and @line the function's first there. @code is its bytecode, or
 * whatever else changes when the offsets of its sites do. Only its hash is kept.
 */
uint32_t tracecore_feedback_function(const char *unit, const char *name, uint32_t line,
				     const void *code, size_t size);

/* A site is its function, offset and kind. @label, such as "+" or ".x", may be NULL. */
uint32_t tracecore_feedback_site(uint32_t function, uint32_t offset,
				 enum tracecore_feedback_kind kind, uint32_t line,
				 const char *label);

/*
 * A type, a layout or a call target. Its text is @name, then the name of @parent in parentheses
 * unless that is 0, then the fields in braces if there are any: "Point(Base){x, y}". Shapes are
 * equal if their texts are.
 */
uint32_t tracecore_feedback_shape(const char *name, uint32_t parent, const char *const *fields,
				  size_t nr_fields);

/* The text by which a profile knows @shape. It lasts as long as the process. */
const char *tracecore_feedback_shape_text(uint32_t shape);

/* Observing. A repeat only counts, in the calling thread's own memory. */

void tracecore_feedback_enter(uint32_t function);
/* @right is 0 for an operation with one operand. */
void tracecore_feedback_types(uint32_t site, uint32_t left, uint32_t right);
/* @callee is a shape that names the target. */
void tracecore_feedback_call(uint32_t site, uint32_t callee);
void tracecore_feedback_define(uint32_t site, uint32_t shape);
void tracecore_feedback_create(uint32_t site, uint32_t shape);
/* A load or a store, as the site's kind says. */
void tracecore_feedback_access(uint32_t site, uint32_t shape);

/* Saving. Each returns 0 or a negative errno. */

/* Replaces @path with all that this process has seen. A forked child starts from nothing. */
int tracecore_feedback_save(const char *path);

/*
 * Saves to @path at exit, and every @period_ms unless that is 0. A NULL @path ends this, and a
 * forked child does not inherit it.
 */
int tracecore_feedback_autosave(const char *path, uint32_t period_ms);

/*
 * Saves now as exit would, for tracecore_feedback_autosave() and `tracectl feedback record`.
 * Call it before _exit() or exec.
 */
int tracecore_feedback_flush(void);

/* Reading, for compilers. What a lookup returns lasts until the profile is unloaded. */

struct tracecore_feedback_profile;

struct tracecore_feedback_fact {
	const char *shape; /* the left operand's, or the callee's */
	const char *right; /* "" unless there are two operands */
	uint64_t count;
};

struct tracecore_feedback_site_info {
	uint32_t offset;
	uint32_t kind; /* enum tracecore_feedback_kind */
	uint32_t line;
	uint32_t state; /* enum tracecore_feedback_state */
	const char *label;
	uint64_t count; /* more than its facts' together, if it saw more facts than are kept */
	const struct tracecore_feedback_fact *facts; /* the most frequent first */
	size_t nr_facts;
};

struct tracecore_feedback_function_info {
	const char *unit;
	const char *name;
	uint32_t line;
	uint64_t code_hash;
	uint64_t count;					  /* of entries */
	const struct tracecore_feedback_site_info *sites; /* by offset, then kind */
	size_t nr_sites;
};

/*
 * Returns 0, or a negative errno with static text in *@why unless @why is NULL: -EBADMSG if the
 * file is damaged or no profile, -EPROTONOSUPPORT if it is of a later version, -EFBIG past a limit.
 */
int tracecore_feedback_load(const char *path, struct tracecore_feedback_profile **profile,
			    const char **why);
void tracecore_feedback_unload(struct tracecore_feedback_profile *profile);

/* Returns 0, -ENOENT, or -ESTALE if the profile knows the function only with other code. */
int tracecore_feedback_lookup(const struct tracecore_feedback_profile *profile, const char *unit,
			      const char *name, const void *code, size_t size,
			      const struct tracecore_feedback_function_info **function);

/* NULL if the site never ran. */
const struct tracecore_feedback_site_info *tracecore_feedback_lookup_site(
	const struct tracecore_feedback_function_info *function, uint32_t offset,
	enum tracecore_feedback_kind kind);

/*
 * The rest serves the inline functions alone. Programs have this layout compiled in, so it is fixed.
 *
 * The id of a site or a function indexes @words. There stand a multiplier, a mask and a base, which
 * the thread chose so that the site's facts do not collide. The high half of a fact's product picks
 * a slot of two words. If the first is the product's low half, the second is the fact's count.
 */
struct tracecore_feedback_counters {
	uint64_t *words;
	uint64_t limit; /* ids from here on have no words */
};

extern __thread struct tracecore_feedback_counters tracecore_feedback_counters
	__attribute__((__tls_model__("initial-exec")));

__attribute__((__cold__)) void tracecore_feedback_miss(uint64_t id, uint64_t left, uint64_t right);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

/*
 * Only this thread writes the count, and a save reads it whole. Wrapping would take centuries. In
 * C, the address would cost an instruction more, and an atomic store two.
 */
static __inline__ __attribute__((__always_inline__, __artificial__)) void
tracecore_feedback_observe(uint32_t id, uint32_t left, uint32_t right)
{
	const uint64_t index = id, first = left, second = right;
	uint64_t tag = first + 2 * second + 1, slot;

	if (__builtin_expect(index >= tracecore_feedback_counters.limit, 0))
		goto miss;
	__asm__ __volatile__("mul{q (%2,%3,8)| qword ptr [%2+%3*8]}\n\t"
			     "and{q 8(%2,%3,8), %1| %1, [%2+%3*8+8]}\n\t"
			     "add{q 16(%2,%3,8), %1| %1, [%2+%3*8+16]}"
			     : "+a"(tag), "=&d"(slot)
			     : "r"(tracecore_feedback_counters.words), "r"(index)
			     : "cc");
	__asm__ goto("cmp{q %1, (,%0,8)| [%0*8], %1}\n\t"
		     "jne %l[miss]\n\t"
		     "inc{q 8(,%0,8)| qword ptr [%0*8+8]}"
		     :
		     : "r"(slot), "r"(tag)
		     : "cc"
		     : miss);
	return;
miss:
	tracecore_feedback_miss(index, first, second);
}

/* Arguments are evaluated once. */
#ifndef TRACECORE_NO_INLINE
#define tracecore_feedback_enter(function) tracecore_feedback_observe(function, 0, 0)
#define tracecore_feedback_types(...) tracecore_feedback_observe(__VA_ARGS__)
#define tracecore_feedback_call(...) tracecore_feedback_observe(__VA_ARGS__, 0)
#define tracecore_feedback_define(...) tracecore_feedback_observe(__VA_ARGS__, 0)
#define tracecore_feedback_create(...) tracecore_feedback_observe(__VA_ARGS__, 0)
#define tracecore_feedback_access(...) tracecore_feedback_observe(__VA_ARGS__, 0)
#endif

#endif /* TRACECORE_FEEDBACK_H */
