tracecore_feedback(3) "tracecore" "tracecore manual"

; SPDX-License-Identifier: MIT

# NAME

tracecore_feedback - record and read a language runtime's type feedback

# SYNOPSIS

```
#include <tracecore/feedback.h>

uint32_t tracecore_feedback_function(const char *unit,
        const char *name, uint32_t line, const void *code,
        size_t size);
uint32_t tracecore_feedback_site(uint32_t function, uint32_t offset,
        enum tracecore_feedback_kind kind, uint32_t line,
        const char *label);
uint32_t tracecore_feedback_shape(const char *name, uint32_t parent,
        const char *const *fields, size_t nr_fields);
const char *tracecore_feedback_shape_text(uint32_t shape);

void tracecore_feedback_enter(uint32_t function);
void tracecore_feedback_types(uint32_t site, uint32_t left,
        uint32_t right);
void tracecore_feedback_call(uint32_t site, uint32_t callee);
void tracecore_feedback_define(uint32_t site, uint32_t shape);
void tracecore_feedback_create(uint32_t site, uint32_t shape);
void tracecore_feedback_access(uint32_t site, uint32_t shape);

int tracecore_feedback_save(const char *path);
int tracecore_feedback_autosave(const char *path, uint32_t period_ms);
int tracecore_feedback_flush(void);

int tracecore_feedback_load(const char *path,
        struct tracecore_feedback_profile **profile,
        const char **why);
void tracecore_feedback_unload(
        struct tracecore_feedback_profile *profile);
int tracecore_feedback_lookup(
        const struct tracecore_feedback_profile *profile,
        const char *unit, const char *name, const void *code,
        size_t size,
        const struct tracecore_feedback_function_info **function);
const struct tracecore_feedback_site_info *
tracecore_feedback_lookup_site(
        const struct tracecore_feedback_function_info *function,
        uint32_t offset, enum tracecore_feedback_kind kind);
```

# DESCRIPTION

A runtime names its functions, sites and shapes once, keeps the ids, and then
reports what each site sees. *tracectl-feedback-record*(1) gathers the result.

Build with *tracectl cc*, or with the flags of *pkg-config --cflags --libs tracecore*,
adding *--static* for a static link. A shared object that holds the static library
must be linked with *-z nodelete*.

## Naming

Equal descriptions get equal ids. Past a limit or without memory the id is 0,
which every function accepts.

*tracecore_feedback_function*()
	_unit_ is the source file, and _line_ the function's first there. _code_ is its
	bytecode, or whatever else changes when its sites' offsets do.

*tracecore_feedback_site*()
	A site is its function, offset and kind: *TRACECORE_FEEDBACK_OPERANDS*, or the
	same with *CALL*, *DEFINE*, *CREATE*, *LOAD* or *STORE*. _label_, such as "+", may be
	NULL.

*tracecore_feedback_shape*()
	Names a type, a layout or a call target. _parent_ is another shape, or 0.
	Shapes are equal if their texts are, such as "Point(Base){x, y}", which
	*tracecore_feedback_shape_text*() returns.

## Observing

*tracecore_feedback_enter*() counts an entry to a function. The others count the
shapes seen at a site: *tracecore_feedback_types*() those of the operands, with
_right_ 0 if there is only one; *tracecore_feedback_call*() the target's; and the
rest that of the object defined, created, or loaded from or stored to.

## Saving

*tracecore_feedback_save*()
	Replaces _path_ with all that this process has seen. A forked child starts
	from nothing.

*tracecore_feedback_autosave*()
	Saves at exit, and every _period_ms_ unless that is 0. A NULL _path_ ends this,
	and a forked child does not inherit it.

*tracecore_feedback_flush*()
	Saves now as exit would. Call it before *\_exit*(2) or *execve*(2).

## Reading

*tracecore_feedback_load*() reads a profile. *tracecore_feedback_lookup*() finds a
function in it, and *tracecore_feedback_lookup_site*() one of that function's
sites, or NULL if it never ran. The header describes the results, which last
until *tracecore_feedback_unload*().

# RETURN VALUE

The functions that return _int_ give 0 or a negative errno, among them:

*-EBADMSG*, *-EPROTONOSUPPORT*, *-EFBIG*
	The file is damaged or no profile, is of a later version, or is past a
	limit. Unless _why_ is NULL, it gets static text that says so.

*-ENOENT*, *-ESTALE*
	The profile does not know the function, or knows it only with other code.

# NOTES

All are thread-safe, but not async-signal-safe.

# EXAMPLES

```
#include <tracecore/feedback.h>

int main(void)
{
    uint32_t area = tracecore_feedback_function("app.vm", "area",
            12, "code", 4);
    uint32_t site = tracecore_feedback_site(area, 0,
            TRACECORE_FEEDBACK_OPERANDS, 13, "*");
    uint32_t integer = tracecore_feedback_shape("int", 0, NULL, 0);

    tracecore_feedback_enter(area);
    tracecore_feedback_types(site, integer, integer);
}
```

# SEE ALSO

*tracectl-feedback*(1), *tracecore*(3)
