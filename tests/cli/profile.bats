#!/usr/bin/env bats
# SPDX-License-Identifier: MIT

load helpers

SPLIT=$BATS_TEST_DIRNAME/profile_split.c

# build NAME COMPILER FLAG...: the two halves of profile_split.c, and their samples.
build() {
	"${@:2}" -O2 -g -w -DMAIN -c -o "$1.o" "$SPLIT"
	"${@:2}" -O2 -g -o "$1" "$1.o" "$SPLIT"
	step "$1"
}

step() {
	"$PROGRAMS/step_lbr" -n 8000 -p 3 "${@:2}" "./$1" >"$1.script"
}

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	build gcc5 gcc
	build clang5 clang-19 -fdebug-info-for-profiling -funique-internal-linkage-names -fuse-ld=lld
}

setup() {
	common_setup
	cp "$BATS_FILE_TMPDIR"/* .
}

# assert_as_profgen BINARY [SCRIPT]: leaves the flat profile in ./ours.
assert_as_profgen() {
	local profgen=(llvm-profgen-19 --binary "$1" --perfscript "${2:-$1.script}" --output theirs
		--ignore-stack-samples)

	"${profgen[@]}" --skip-symbolization
	tracectl profile "${2:-$1.script}" --binary "$1" --format counts | diff -u theirs -
	"${profgen[@]}" --format=text
	tracectl profile "${2:-$1.script}" --binary "$1" -o ours
	diff -u theirs ours
	(($(wc -l <ours) > 10))
}

# Prints a flat profile with each count doubled.
doubled() {
	perl -pe 's/(:\s?)(\d+)/$1 . 2 * $2/ge' "$1"
}

@test "gcc's cold parts, clones and static namesakes give llvm-profgen's bytes" {
	nm gcc5 | grep -q 'work\.cold'
	nm gcc5 | grep -q 'guarded\.part'
	assert_as_profgen gcc5
	build gcc4 gcc -gdwarf-4 -no-pie
	assert_as_profgen gcc4
}

@test "clang's unique names under lld give llvm-profgen's bytes, and clang uses the profile" {
	assert_as_profgen clang5
	grep -q '__uniq' ours
	run -0 clang-19 -O2 -g -Werror -fdebug-info-for-profiling -funique-internal-linkage-names \
		-fprofile-sample-use=ours -S -emit-llvm -o - "$SPLIT"
	assert_contains "$output" "\"function_entry_count\", i64 $(($(awk -F: '/^work:/ { print $3 }' ours) + 1))}"
}

@test "C++ gives llvm-profgen's bytes, from samples with stacks too" {
	g++ -O2 -g -o cxx "$BATS_TEST_DIRNAME/context_subject.cc"
	step cxx -g
	assert_as_profgen cxx
	grep -q '^  .*: _Z' ours
}

@test "a large program's instructions, locked ones too, are placed as by llvm-profgen" {
	cp "$BUILD_DIR/bin/tracectl" large
	readelf -S large | grep -q debug_info || skip "tracectl was built without -g"
	# Each instruction is a range of its own, and a branch's source and target.
	objdump -d --no-show-raw-insn -j .text large | awk -F: '/^ +[0-9a-f]+:/ && (++n < 15000 || /\tlock /) {
		gsub(/ /, "", $1); printf " 0x%s/0x%s/P/-/-/0  0x%s/0x%s/P/-/-/0\n", $1, $1, $1, $1 }' >large.script
	assert_as_profgen large
}

@test "a shared library is profiled, also under its link's name" {
	gcc -O2 -g -shared -fPIC -o libwork.so.1 "$SPLIT"
	ln -s libwork.so.1 libwork.so
	gcc -o user gcc5.o -L. -lwork -Wl,-rpath,"$PWD",-z,now
	step user
	assert_as_profgen libwork.so.1 user.script
	tracectl profile user.script --binary libwork.so | diff -u ours -
}

@test "two processes at different addresses add up, and --pid picks one" {
	tracectl profile gcc5.script --binary gcc5 -o once
	# Each line twice: as process 7, and a gigabyte higher as process 8.
	perl -ne 'no warnings; s/MMAP2 \d+\/\d+/MMAP2 7\/7/; print /MMAP/ ? $_ : "7/7 $_";
		s/7\/7/8\/8/; s/0x([0-9a-f]{12})\b/sprintf "0x%x", hex($1) + 2**30/ge;
		print /MMAP/ ? $_ : "8/8 $_"' gcc5.script >both
	tracectl profile both --binary gcc5 | diff -u <(doubled once) -
	tracectl profile both --binary gcc5 --pid 8 | diff -u once -
	tracectl profile gcc5.script gcc5.script --binary gcc5 | diff -u <(doubled once) -
	run -1 tracectl profile both --binary gcc5 --pid 9
	assert_contains "$output" 'check --pid'
}

@test "a separate debug file and split DWARF give the same profile" {
	tracectl profile gcc5.script --binary gcc5 -o whole
	objcopy --only-keep-debug gcc5 gcc5.debug
	objcopy --strip-all --add-gnu-debuglink=gcc5.debug gcc5
	tracectl profile gcc5.script --binary gcc5 | diff -u whole -
	build dwo gcc -gsplit-dwarf
	tracectl profile dwo.script --binary dwo -o split
	diff -u whole split
}

@test "another build is refused, and the old profile stays" {
	id=$(readelf -n gcc5 | awk '/Build ID/ { print $3 }')
	sed -E "/gcc5\$/s/(@ [0-9a-fx]+) [^]]*\]/\1 <$id>]/" gcc5.script >stamped
	cp gcc5 renamed
	tracectl profile stamped --binary renamed -o kept
	cp clang5 gcc5
	run -1 tracectl profile stamped --binary gcc5 -o kept
	assert_contains "$output" "was recorded from $id"
	grep -q '^work:' kept
}

@test "what cannot give a profile is an error that names the fix" {
	run -1 tracectl profile gcc5.script --binary clang5 -o out
	assert_contains "$output" 'check --binary'
	grep -v MMAP gcc5.script >bare
	run -1 tracectl profile bare --binary gcc5 -o out
	assert_contains "$output" --show-mmap-events
	run -1 tracectl profile gcc5.script --binary gcc5.o -o out
	assert_contains "$output" 'not an x86-64 program'
	strip -g gcc5
	run -1 tracectl profile gcc5.script --binary gcc5 -o out
	assert_contains "$output" 'build it with -g'
	[[ ! -e out ]]
	run -2 tracectl profile gcc5.script
	run -2 tracectl profile gcc5.script --binary gcc5 -o gcc5
	run -2 tracectl profile gcc5.script --binary gcc5 -o gcc5.script
}

@test "bogus ranges and broken lines are counted" {
	gcc -O2 -g -no-pie -o fixed gcc5.o "$SPLIT"
	work=0x$(nm fixed | awk '$3 == "work" { print $1 }')
	main=0x$(nm fixed | awk '$3 == "main" { print $1 }')
	printf ' %s\n' "$work/$work $main/$work" "$main/$work $main/$work" "0xzz/0x1" >few
	run -0 tracectl profile few --binary fixed -o out
	assert_contains "$output" '1 of 2 ranges as bogus'
	assert_contains "$output" broken
	grep -q '^work:[0-9]*:4$' out
}
