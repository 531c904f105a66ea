#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
#
# Which functions --uprobe chooses and refuses. Nothing here hooks any.

load helpers

setup() {
	common_setup
	cp "$PROGRAMS/probed_calls" app
}

names() {
	"$PROGRAMS/list_uprobes" "$@" | cut -d' ' -f1 | sort | xargs
}

# refused MESSAGE OPTION...: record fails with MESSAGE, before it runs its command.
refused() {
	run tracectl record --source none "${@:2}" -- touch ran
	assert_status 1
	assert_contains "$output" "$1"
	[[ ! -e ran ]]
}

@test "a glob gives each function once, at the file offset that objdump gives" {
	gcc -O2 -D_GNU_SOURCE -no-pie -o fixed "$TOP/tests/programs/probed_calls.c"
	ln -s app link
	for file in app fixed; do
		assert_equal "$("$PROGRAMS/list_uprobes" "./$file:probed_leaf")" "probed_leaf $(
			objdump -dF $file | sed -n 's/.*<probed_leaf> (File Offset: 0x\(.*\)):$/\1/p')"
	done
	assert_equal "$(names './app:probed_[lm]*' ./link:probed_leaf)" 'probed_leaf probed_move'
	assert_equal "$(names --skip '*move' './app:probed_[lm]*')" probed_leaf
}

@test "a bare name is looked up as a program or a library, and any alias matches" {
	assert_equal "$(PATH=$PROGRAMS:$PATH names probed_calls:main libc.so.6:getppid)" 'getppid main'
	assert_equal "$(names libc.so.6:__write libc.so.6:write)" __write
	run --separate-stderr names libc.so.6:getppid
	assert_contains "$stderr" 'in every process'
}

@test "a stripped file is named through its debug link" {
	objcopy --only-keep-debug app app.debug
	strip app
	refused 'no function symbols' --uprobe ./app:main
	objcopy --add-gnu-debuglink=app.debug app
	assert_equal "$(names ./app:probed_leaf)" probed_leaf
}

@test "functions that a return hook would break are never chosen" {
	run --separate-stderr names --unsafe './app:*'
	assert_contains "$output" main
	[[ $output != *_start* ]]
	assert_contains "$stderr" '_start is not entered by a call'
	for name in _setjmp __sigsetjmp longjmp vfork clone swapcontext; do
		refused 'returns twice or on another stack' --uprobe-unsafe --uprobe libc.so.6:$name
	done
	for name in dlsym dlopen mcount backtrace; do
		refused 'reads its return address' --uprobe-unsafe --uprobe libc.so.6:$name
	done
	refused 'only picks an implementation' --uprobe libc.so.6:strlen
	refused 'calls back into code that may throw' --uprobe libc.so.6:qsort
	assert_equal "$(names --unsafe libc.so.6:qsort)" qsort
}

@test "exceptions and coroutines need the override, and Go has none" {
	echo 'namespace ns { __attribute__((noipa)) void work(int n) { if (n > 5) throw n; } }
		int main(int n, char **) { ns::work(n); }' >throws.cc
	g++ -O2 -o throws throws.cc
	refused 'uses exceptions' --uprobe './throws:ns::work'
	run --separate-stderr names --unsafe './throws:ns::*'
	assert_equal "$output" ns::work
	assert_contains "$stderr" 'uses exceptions'

	echo '#include <ucontext.h>
		int main(void) { ucontext_t a, b; return swapcontext(&a, &b); }' | gcc -xc -o swaps -
	refused 'switches stacks' --uprobe ./swaps:main

	objcopy --add-section .go.buildinfo=throws.cc app go
	refused 'holds Go code' --uprobe-unsafe --uprobe ./go:main

	gcc -static -D_GNU_SOURCE -o static "$TOP/tests/programs/probed_calls.c"
	assert_equal "$(names ./static:probed_leaf)" probed_leaf
}

@test "each mistake gets its own message" {
	echo 'int main(void) { return 0; }' | tracectl cc gcc -xc -o built -
	echo '#!/bin/sh' >script
	mkfifo fifo
	refused 'there is no file ./absent' --uprobe ./absent:main
	refused 'on PATH or among the libraries' --uprobe libabsent.so.1:main
	refused 'is not an ELF program' --uprobe ./script:main
	refused 'is not an ELF program' --uprobe ./fifo:main
	refused "matches 'nothing*'" --uprobe ./app:main --uprobe './app:nothing*'
	refused '--skip excludes all' --uprobe ./app:main --skip main
	refused 'limit of 256 functions' --uprobe 'libc.so.6:*'
	refused 'choose its functions with --user-fn' --uprobe ./built:main
	refused 'does not trace itself' --uprobe tracectl:main
	for word in app app: :main ns::work; do
		run tracectl record --source none --uprobe $word true
		assert_status 2
		assert_contains "$output" 'is not PATH:GLOB'
	done
}

@test "source none hooks nothing, and says so" {
	refused 'source none leaves the kernel alone' --uprobe ./app:main
	run tracectl start --source none --uprobe ./app:main
	assert_status 1
	assert_contains "$output" 'source none leaves the kernel alone'
}
