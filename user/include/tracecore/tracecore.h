/* SPDX-License-Identifier: MIT */
/*
 * A program's own events on tracecore's timeline.
 *
 * `tracectl cc` finds this header and links the library; with another compiler
 * command, link with -ltracecore. While no capture is running, each call costs a load
 * and a branch. All are thread-safe and async-signal-safe, and preserve errno.
 * Text and data past the first 1024 bytes are left out.
 */
#ifndef TRACECORE_TRACECORE_H
#define TRACECORE_TRACECORE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Nonzero while a capture is recording this program. Test it to skip preparing an event. */
extern const volatile unsigned char tracecore_active;

/* A custom event. It keeps the calls that are open around it, however short. */
void tracecore_mark(const char *text);

/* The same, with bytes whose meaning, like that of type, is the caller's own. */
void tracecore_event(uint32_t type, const void *data, size_t size);

/*
 * A span shows as a call of that name. Spans nest with each other and with calls. One
 * that is still open when its function returns ends there, unless that function did
 * nothing after beginning it, as a constructor or a wrapper does.
 */
void tracecore_begin(const char *name);
void tracecore_end(void);

/* Attaches a value to the innermost open call or span. It is erased with that call. */
void tracecore_arg(uint64_t value);

/* Leaves a mark, and has a capture with triggers save the history around this moment. */
void tracecore_trigger(const char *reason);

/*
 * For interpreters, whose functions have no machine code to instrument. @name has to last as long
 * as the process. Equal names get equal ids. Without memory the id is 0, which records nothing.
 */
uint32_t tracecore_function(const char *name);

/*
 * A call of such a function. Give both the same @place: __builtin_frame_address(0) of the C
 * function that runs the call. @unwound is nonzero if an exception ended it.
 */
void tracecore_enter(uint32_t function, const void *place);
void tracecore_leave(uint32_t function, const void *place, int unwound);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

/* The functions above test the flag too; these spare the call. Arguments are evaluated once. */
#ifndef TRACECORE_NO_INLINE

#define TRACECORE_INLINE(name, parameters, arguments)                                            \
	static __inline__                                                                        \
		__attribute__((__always_inline__, __artificial__)) void name##_inline parameters \
	{                                                                                        \
		if (__builtin_expect(tracecore_active, 0))                                       \
			name arguments;                                                          \
	}

TRACECORE_INLINE(tracecore_mark, (const char *text), (text))
TRACECORE_INLINE(tracecore_event, (uint32_t type, const void *data, size_t size),
		 (type, data, size))
TRACECORE_INLINE(tracecore_begin, (const char *name), (name))
TRACECORE_INLINE(tracecore_end, (void), ())
TRACECORE_INLINE(tracecore_arg, (uint64_t value), (value))
TRACECORE_INLINE(tracecore_trigger, (const char *reason), (reason))
TRACECORE_INLINE(tracecore_enter, (uint32_t function, const void *place), (function, place))
TRACECORE_INLINE(tracecore_leave, (uint32_t function, const void *place, int unwound),
		 (function, place, unwound))

#undef TRACECORE_INLINE

#define tracecore_mark(...) tracecore_mark_inline(__VA_ARGS__)
#define tracecore_event(...) tracecore_event_inline(__VA_ARGS__)
#define tracecore_begin(...) tracecore_begin_inline(__VA_ARGS__)
#define tracecore_end() tracecore_end_inline()
#define tracecore_arg(...) tracecore_arg_inline(__VA_ARGS__)
#define tracecore_trigger(...) tracecore_trigger_inline(__VA_ARGS__)
#define tracecore_enter(...) tracecore_enter_inline(__VA_ARGS__)
#define tracecore_leave(...) tracecore_leave_inline(__VA_ARGS__)

#endif /* TRACECORE_NO_INLINE */
#endif /* TRACECORE_TRACECORE_H */
