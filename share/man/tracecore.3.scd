tracecore(3) "tracecore" "tracecore manual"

; SPDX-License-Identifier: MIT

# NAME

tracecore - put a program's own events on the flight recorder's timeline

# SYNOPSIS

```
#include <tracecore/tracecore.h>

extern const volatile unsigned char tracecore_active;

void tracecore_mark(const char *text);
void tracecore_event(uint32_t type, const void *data, size_t size);
void tracecore_begin(const char *name);
void tracecore_end(void);
void tracecore_arg(uint64_t value);
void tracecore_trigger(const char *reason);

uint32_t tracecore_function(const char *name);
void tracecore_enter(uint32_t function, const void *place);
void tracecore_leave(uint32_t function, const void *place,
        int unwound);
```

# DESCRIPTION

Build with *tracectl cc*, or with the flags of *pkg-config --cflags --libs tracecore*.
_tracecore_active_ is nonzero while a capture records the program. At other times,
each function but *tracecore_function*() costs a load and a branch.

*tracecore_mark*() records a custom event. It keeps the calls that are open around
it, however short. *tracecore_event*() does the same with bytes whose meaning, like
that of _type_, is the caller's own. *tracecore_trigger*() leaves a mark, and has a
capture with triggers save the history around this moment.

*tracecore_begin*() and *tracecore_end*() enclose a span, which shows as a call of
that name. Spans nest with each other and with calls. One that is still open
when its function returns ends there, unless that function did nothing after
beginning it, as a constructor or a wrapper does.

*tracecore_arg*() attaches a value to the innermost open call or span, and is
erased with it.

## Interpreters

*tracecore_function*() returns an id for a function that has no machine code to
instrument. _name_ has to last as long as the process. Equal names get equal ids.
Without memory the id is 0, which records nothing.

*tracecore_enter*() and *tracecore_leave*() record a call of it. Give both the same
_place_: *\_\_builtin_frame_address(0)* of the C function that runs the call.
_unwound_ is nonzero if an exception ended it.

# NOTES

All are thread-safe and async-signal-safe, and preserve _errno_. Text and data
past the first 1024 bytes are left out. Nothing is recorded in a setuid program.

All but *tracecore_function*() are also macros, which evaluate their arguments
once. Define *TRACECORE_NO_INLINE* to call the functions instead.

# EXAMPLES

```
#include <tracecore/tracecore.h>

int main(void)
{
    tracecore_begin("parse");
    tracecore_arg(7);
    tracecore_mark("retried");
    tracecore_end();
}
```

# SEE ALSO

*tracectl*(1), *tracectl-cc*(1), *tracectl-record*(1), *tracecore_feedback*(3)
