tracectl(1) "tracecore" "tracecore manual"

; SPDX-License-Identifier: MIT

# NAME

tracectl - a flight recorder for programs and the kernel under them

# SYNOPSIS

*tracectl* _COMMAND_ [_OPTION_]... [_OPERAND_]...

*tracectl* *--help*|*--version*

# DESCRIPTION

tracecore puts a program's functions, the kernel work under them, scheduling,
custom events and CPU branches on one timeline. It records into rings that
overwrite their oldest history, and erases each call that is shorter than a
threshold, unless the call holds a mark.

A program's own functions need no privileges: build it with *tracectl cc* and run
it under *tracectl record*. The kernel's side needs root, and comes from the
module _tracecore.ko_ if that is loaded, or else from BPF. *tracectl doctor* says
what this machine can capture.

*The module and the BPF programs have never run on real hardware*, only in QEMU,
so begin on a machine that you can reboot.

Durations need a unit, as in _5us_ or _1.5ms_, but for a bare _0_. Sizes are written
as _8M_ or _8MiB_. Where two layers share a name, write _layer:name_, as in
_syscall:read_. Results go to standard output, progress and warnings to standard
error.

# COMMANDS

@COMMANDS@

# EXIT STATUS

*0*
	Done.

*1*
	Failed, or the verdict is a failure.

*2*
	Wrong usage.

*3*
	Inconclusive: the data cannot settle the verdict.

*record*, *feedback record* and *cc* pass on the status of the command that they run.

# ENVIRONMENT

*TRACECORE_SOURCE*
	The default for *--source*: _module_, _bpf_, _auto_, or _none_ to leave the kernel
	alone.

*TRACECORE_KO*
	The path of a _tracecore.ko_ that is not installed. The trampoline module is
	looked for beside it.

*TRACECORE_RUNTIME_DIR*
	Replaces the directory under *FILES*, for tracectl and for traced programs.

*NO_COLOR*
	Turns off *--color auto*.

# FILES

_/run/tracecore_
	The lock and socket of the process that holds the capture after *start*.
	Without root it is _$XDG_RUNTIME_DIR/tracecore_, or else _/tmp/tracecore-UID_.

_/dev/tracecore_
	The module's device.

# EXAMPLES

Find out why one request in a thousand is slow:

```
make CC='tracectl cc gcc'
tracectl record --trigger 'handle>2ms' -o slow.trace -- ./server
tracectl why slow.1.trace handle
```

See what the kernel does for a write, as root:

```
modprobe tracecore
scratch=$(mktemp -p .)
tracectl start --kernel-fn 'vfs_*' --threshold 20us
dd if=/dev/zero of="$scratch" bs=1M count=64 conv=fsync
tracectl stop && tracectl dump
rm "$scratch"
```

# SEE ALSO

*tracecore*(3), *tracecore_feedback*(3), and the manual: _/usr/share/doc/tracecore/docs_
with the Debian package, or the source's _docs_ directory.
