#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# What `tracectl cc` builds: programs that run, with the sites that their sources call for.

load helpers

COMPILERS=(gcc clang-19)

setup() {
	common_setup
	cat >work.c <<-'EOF'
		#include <stdlib.h>
		#include <tracecore/tracecore.h>
		volatile int sink;
		__attribute__((noinline)) int leaf(int x) { sink = x; return sink + 1; }
		__attribute__((noinline)) int work(int x) { tracecore_arg(x); return leaf(x + 1); }
		int unused(int x) { return x * sink; }
	EOF
	cat >main.c <<-'EOF'
		int work(int x);
		int main(void) { int sum = 0; for (int i = 0; i < 7; i++) sum += work(i); return sum != 35; }
	EOF
}

# The functions in file $1 that have sites.
functions() {
	"$PROGRAMS/list_sites" "$@" | cut -d' ' -f1 | LC_ALL=C sort | xargs
}

# Runs a compiler, which must have nothing to say.
cc_quietly() {
	run tracectl cc "$@"
	assert_status 0
	assert_equal "$output" ""
}

# Records program $1, and expects the calls that main.c and work.c make.
assert_counts() {
	tracectl record --threshold 0 -o counts.trace -- "$1"
	assert_equal "$(tracectl report --json counts.trace |
		jq -r '[.functions[] | "\(.name)=\(.count)"] | sort | join(" ")')" \
		"leaf=7 main=1 work=7"
}

# The arguments that a compiler would get.
arguments() {
	mkdir -p fake
	printf '#!/bin/sh\necho "$@"\n' >fake/gcc
	chmod +x fake/gcc
	tracectl cc fake/gcc "$@"
}

@test "every build mode gives exact counts" {
	for cc in "${COMPILERS[@]}"; do
		# Options after the colon are for the link alone.
		for mode in -O0: "-Os -pipe -g:" "-O2 -fno-pie:-no-pie" -O2:-static -O2:-static-pie \
			"-O2 -flto:" "-Os -foptimize-sibling-calls -fcf-protection:" \
			"-O2 -masm=intel -fomit-frame-pointer:-fuse-ld=gold"; do
			echo "$cc $mode"
			read -ra options <<<"-Wall -Wextra -Werror ${mode%:*}"
			cc_quietly "$cc" "${options[@]}" -c main.c work.c
			read -ra options <<<"-Wall -Wextra -Werror ${mode/:/ }"
			cc_quietly "$cc" "${options[@]}" main.o work.o -o program
			assert_counts ./program
		done
	done
}

@test "a shared library is traced, in a program from either compiler or from neither" {
	for cc in "${COMPILERS[@]}"; do
		cc_quietly "$cc" -O2 -fPIC -shared -Wl,-z,text,-z,defs work.c -o libwork.so
		cc_quietly gcc -O2 main.c ./libwork.so -o program
		assert_counts ./program
		gcc main.c ./libwork.so -o plain
		./plain
	done
}

@test "each linker drops an unused function with its sites, and keeps the others'" {
	for cc in "${COMPILERS[@]}"; do
		cc_quietly "$cc" -O2 -ffunction-sections -c main.c work.c
		for linker in bfd gold lld; do
			echo "$cc $linker"
			cc_quietly "$cc" -fuse-ld=$linker -Wl,--gc-sections,-z,text main.o work.o
			./a.out
			strip a.out -o stripped
			expected="leaf main work"
			[[ "$cc $linker" != "clang-19 gold" ]] || expected="leaf main unused work"
			assert_equal "$(functions stripped a.out)" "$expected"
		done
	done
}

@test "a template that two files instantiate has one set of sites" {
	cat >twice.h <<-'EOF'
		template <class T> __attribute__((noinline)) T twice(T x) { if (x < 0) throw x; return x + x; }
	EOF
	echo 'int other(int x) { return twice(x) + 1; }' >other.cc
	echo 'int other(int); int main(int n, char **) { return twice(n) + other(n) != 5; }' >main.cc
	for cxx in g++ clang++-19; do
		cc_quietly $cxx -O2 -include twice.h -c main.cc other.cc
		for linker in bfd gold lld; do
			cc_quietly $cxx -fuse-ld=$linker main.o other.o
			./a.out
			assert_equal "$(functions a.out)" "_Z5otheri _Z5twiceIiET_S0_ main"
		done
	done
}

@test "gcc: a file of thousands of functions lists them all" {
	seq 2500 | sed 's/.*/void f&(void) {}/' >many.c
	cc_quietly gcc -fPIC -shared many.c
	assert_equal "$("$PROGRAMS/list_sites" a.out)" "$(seq -f 'f%g 1 0' 2500)"
}

@test "tail calls are off unless asked for, and then have sites of their own" {
	echo 'int a(void), (*b)(void); int f(int x) { return x ? a() : b(); }' >tail.c
	for cc in "${COMPILERS[@]}"; do
		cc_quietly "$cc" -Os -fPIC -shared tail.c
		assert_equal "$("$PROGRAMS/list_sites" a.out | cut -d' ' -f1,3)" "f 0"
		cc_quietly "$cc" -Os -fPIC -shared -foptimize-sibling-calls -fcf-protection tail.c
		assert_equal "$("$PROGRAMS/list_sites" a.out)" "f 0 2"
	done
}

@test "gcc: cold parts belong to their function; nested and naked functions get no sites" {
	cat >odd.c <<-'EOF'
		__attribute__((cold)) int rare(void);
		int split(int x) { if (x == 7) { rare(); return rare() + x; } return 0; }
		__attribute__((naked)) void bare(void) { __asm__("ret"); }
		void never(void) { __asm__("pause"); for (;;); }
		int outer(int x) { __attribute__((noipa)) int inner(void) { return x; } return inner() + 1; }
	EOF
	for option in -fverbose-asm -mfunction-return=thunk; do
		cc_quietly gcc -O2 $option -fPIC -shared odd.c
		assert_contains "$(nm a.out)" split.cold
		assert_equal "$("$PROGRAMS/list_sites" a.out | sort | xargs)" \
			"never 0 0 outer 1 0 split 2 0"
	done
}

@test "assembly from -S, response files, -x and standard input" {
	for cc in "${COMPILERS[@]}"; do
		cc_quietly "$cc" -O2 -S work.c
		echo "-Werror -c 'work.s' -o \"the work.o\"" >arguments
		cc_quietly "$cc" @arguments
		cc_quietly "$cc" "the work.o" -x c - <main.c
		assert_equal "$(functions a.out)" "leaf main unused work"
	done
}

@test "the user's own assembler is the one that runs" {
	mkdir tools
	printf '#!/bin/sh\necho >>ran\nexec as "$@"\n' >tools/as
	chmod +x tools/as
	for option in -fno-lto -flto; do
		cc_quietly gcc -Btools -O2 $option -c main.c work.c
		[[ $option == -fno-lto ]] || rm ran
		cc_quietly gcc -Btools -O2 $option main.o work.o
		test -e ran
	done
}

@test "only a final link gets the runtime" {
	for line in "a.c" "-x c a.h" "-v a.o" "-nostdlib -shared a.o -lc" "-o -c a.o" \
		"-shared -Wl,--whole-archive,a.a,--no-whole-archive"; do
		read -ra words <<<"$line"
		assert_contains "$(arguments "${words[@]}")" module.o
	done
	for line in "-c a.c" "-E a.c" "-MM a.c" "-r a.o" "-Wl,-r a.o" "-nostdlib a.o" "-m32 a.c" \
		"-ffreestanding a.c" "a.h -o a.gch" "-x c++-header a" "-fsyntax-only a.c"; do
		read -ra words <<<"$line"
		run arguments "${words[@]}"
		assert_contains "$output" "$line"
		[[ $output != *module.o* ]] || fail "$line: $output"
	done
	for line in -v --version "-print-prog-name=ld a.c" "-I dir -dumpmachine"; do
		read -ra words <<<"$line"
		assert_equal "$(arguments "${words[@]}")" "$line"
	done
}

@test "a compiler is found behind a launcher, and under any name" {
	printf '#!/bin/sh\nexec "$@"\n' >ccache
	chmod +x ccache
	for cc in "${COMPILERS[@]}"; do
		printf '#!/bin/sh\nexec %s "$@"\n' "$cc" >compiler
		chmod +x compiler
		cc_quietly ./ccache ./compiler main.c work.c
		assert_equal "$(functions a.out)" "leaf main unused work"
	done
}

@test "what is not a compiler for this machine is refused, and a compiler's failure is kept" {
	run tracectl cc ./missing main.c
	assert_status 1
	assert_contains "$output" "cannot run ./missing"
	run tracectl cc true main.c
	assert_status 1
	assert_contains "$output" "neither gcc nor clang"
	printf '#!/bin/sh\nexec clang-19 --target=aarch64-linux-gnu "$@"\n' >aarch64-linux-gnu-gcc
	chmod +x aarch64-linux-gnu-gcc
	run tracectl cc ./aarch64-linux-gnu-gcc main.c
	assert_status 1
	assert_contains "$output" "does not build for x86-64"
	echo 'void f(void) { __asm__("nonsense"); }' >bad.c
	run tracectl cc gcc -c bad.c
	assert_status 1
	assert_contains "$output" "bad.c:1: Error"
}

@test "a file without sites has none, and a damaged one is an error" {
	assert_equal "$(functions "$PROGRAMS/list_sites")" ""
	cc_quietly gcc main.c work.c
	printf 12345 >table
	objcopy --update-section .tracecore_sites=table a.out
	run "$PROGRAMS/list_sites" a.out
	assert_status 1
	assert_contains "$output" damaged
}

@test "as CC under make and autoconf" {
	echo 'AC_INIT(p, 1) AC_PROG_CC AC_CHECK_FUNC(vfork, , exit 1) AC_OUTPUT(Makefile)' >configure.ac
	printf 'CC = @CC@\nmain: main.o work.o\n' >Makefile.in
	autoconf -Wnone
	./configure CC="tracectl cc gcc" CFLAGS=-O2
	env -u MAKEFLAGS -u CFLAGS -u LDFLAGS make
	assert_equal "$(functions main)" "leaf main unused work"
}

@test "as CC under CMake and Meson" {
	cat >CMakeLists.txt <<-'EOF'
		cmake_minimum_required(VERSION 3.13)
		project(p C)
		add_library(work SHARED work.c)
		add_executable(program main.c)
		target_link_libraries(program work)
	EOF
	echo "project('p', 'c')
		executable('program', 'main.c', link_with: shared_library('work', 'work.c'))" >meson.build
	unset CFLAGS LDFLAGS
	for cc in "${COMPILERS[@]}"; do
		CC="tracectl cc $cc" cmake -G Ninja -B "cmake-$cc"
		CC="tracectl cc $cc" meson setup --werror "meson-$cc"
		for directory in {cmake,meson}-"$cc"; do
			ninja -j1 -C "$directory"
			"$directory/program"
			assert_equal "$(functions "$directory/program")" main
			assert_equal "$(functions "$directory/libwork.so")" "leaf unused work"
		done
	done
}

@test "options without a compiler are told to name one" {
	run tracectl cc -O2 main.c
	assert_status 2
	assert_contains "$output" "'tracectl cc gcc -O2 ...'"
}
