#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
#
# Oversized and damaged files, read in 2 GB of address space. docs/limits.md has the figures.
# Where reaching a limit takes long, only some commands try, unless EVERY_READER=1 is set.

load helpers

FORMATS=$TOP/tests/formats

# A sanitizer reserves terabytes of address space for its shadow memory.
capped() (
	[[ ${SANITIZER-} ]] || ulimit -v 2000000
	exec timeout 120 tracectl "$@"
)

# read_with READER FILE
read_with() {
	case $1 in
	check) capped check "$2" 'count(*) > 0' ;;
	diff) capped diff "$2" "$2" ;;
	profile) capped profile "$2" --binary "$PROGRAMS/hopper" -o out ;;
	perfetto | flamegraph | folded | html | ndjson | csv) capped export "$2" --format "$1" -o out ;;
	feedback-report) capped feedback report "$2" ;;
	feedback-diff) capped feedback diff "$2" "$2" ;;
	feedback-merge) capped feedback merge "$2" "$2" -o out ;;
	*) capped "$@" ;;
	esac >/dev/null
}

READERS=(info show report threads why check diff profile perfetto flamegraph folded html ndjson csv)
FEEDBACK_READERS=(feedback-report feedback-diff feedback-merge)

# says FILE MESSAGE STATUSES READER...
says() {
	local reader status message

	for reader in "${@:4}"; do
		status=0
		message=$(read_with "$reader" "$1" 2>&1) || status=$?
		[[ $status == ["$3"] && $message == *"$2"* ]] ||
			fail "$reader $1: expected '$2', got status $status and: $message"
	done
}

# refused FILE MESSAGE [READER]...
refused() {
	if (($# == 2)) || [[ ${EVERY_READER-} ]]; then
		says "$1" "$2" 1 "${READERS[@]}"
	else
		says "$1" "$2" 1 "${@:3}"
	fi
}

# oversized KIND COUNT: makes KIND.trace
oversized() {
	"$PROGRAMS/make_oversized" "$@" >"$1.trace"
}

# sparse FILE <START: a terabyte
sparse() {
	cat >"$1"
	truncate -s 1T "$1"
}

@test "a device or a pipe is refused without being read" {
	mkfifo pipe
	for file in /dev/zero pipe; do
		refused "$file" 'is a pipe or a device'
		says "$file" "$file" 1 "${FEEDBACK_READERS[@]}"
		for command in show 'profile -o out'; do
			# shellcheck disable=SC2086
			run capped $command "$FORMATS/snapshots.trace" --binary "$file"
			assert_status 1
			assert_contains "$output" "$file"
		done
	done
}

@test "a trace's chunk cannot unpack to more than its limit, or than it claims" {
	oversized chunk-bytes 9000000
	refused chunk-bytes.trace 'limit of 8 MiB'
	oversized hidden-bytes 100000000
	says hidden-bytes.trace 'is damaged' 0 info show report
	oversized descriptions 10000
	refused descriptions.trace 'limit of 16 MiB of META' info
	oversized damaged-tables 10000
	refused damaged-tables.trace 'limit of 1024 MiB of tables' info
}

@test "a small trace cannot claim any number of names" {
	while read -r kind message; do
		oversized "$kind" 1000000000
		refused "$kind.trace" "limit of $message" info
	done <<-EOF
		names 8388608 names
		unnamed 8388608 functions without a name
		muted 8388608 muted functions
		mappings 1048576 mappings
		places 8388608 named addresses
	EOF
}

@test "a trace's threads, functions and open calls are limited" {
	oversized threads 3000000
	refused threads.trace 'limit of 1048576 threads' info
	oversized functions 1048577
	says functions.trace 'limit of 1048576 different functions' 1 info
	says functions.trace 'limit of 262144 different functions' 1 diff
	[[ ! ${EVERY_READER-} ]] || refused functions.trace 'different functions'
	oversized stacks 9000000
	refused stacks.trace 'limit of 4194304 nested calls' why
}

@test "a capture that saw over a million threads come and go still opens" {
	oversized uneven-threads 1200000
	assert_equal "$(capped info uneven-threads.trace | awk '$1 == "kept" { print $2 }')" 1,200,000
}

@test "calls that nest too deep in one thread are shown in two parts" {
	oversized depth 1048577
	says depth.trace 'nest more than 1048576 deep' 0 report
	[[ ! ${EVERY_READER-} ]] ||
		says depth.trace 'nest more than 1048576 deep' 013 "${READERS[@]/#profile/info}"
}

@test "a terabyte's hole in a trace costs no time and no chunk" {
	whole=$FORMATS/version-1.trace
	at=$(grep -abo TCCKBLKS "$whole" | sed -n '2s/:.*//p')
	head -c "$at" "$whole" | sparse t.trace
	says t.trace 'cut short' 013 "${READERS[@]/#profile/info}"
	tail -c "+$((at + 1))" "$whole" >>t.trace
	assert_equal "$(capped show t.trace)" "$(tracectl show "$whole")"
}

@test "other huge sparse files are refused" {
	printf '\5\0\1\0\3\0\0\0\0\312\232\73\0\0\0\0\0\20\0\0\0\0\0\0' | sparse log.xray
	python3 "$BATS_TEST_DIRNAME/perf_data.py" random 1 pipe perf.data >/dev/null
	truncate -s 1T perf.data
	sparse zeros </dev/null
	for file in log.xray perf.data zeros; do
		refused "$file" 'limit of 64 MiB of holes' info profile
	done
	sparse huge.feedback <"$FORMATS/version-1.feedback"
	says huge.feedback 'limit of 256 MiB' 1 "${FEEDBACK_READERS[@]}"
}

@test "perf's files cannot unpack, fork or run on without end" {
	for kind in zstd forks; do
		python3 "$BATS_TEST_DIRNAME/perf_data.py" oversized "$kind" "$kind.data"
	done
	refused zstd.data 'limit of 1000 bytes decompressed' info profile
	refused forks.data 'limit of 4194304 threads and mappings' profile
	{
		echo '0x10/0x20/P/-/-/0'
		yes 0x10/0x20/P/-/-/0 | tr '\n' ' ' | head -c 1000000
	} >script.txt
	refused script.txt 'line 2 is over the limit of 256 KiB' info profile
}

@test "a bundle's size, nesting and holes are limited" {
	"$PROGRAMS/step_pt" -f main -m cpu bundle "$PROGRAMS/pt_subject" >/dev/null
	truncate -s 1T bundle/0.pt
	refused bundle 'limit of 64 MiB of holes' info profile
	truncate -s 17M bundle/trace.json
	refused bundle '16 MiB' info profile
	printf '{"cpus":%0100000d' 0 | tr 0 '[' >bundle/trace.json
	refused bundle 'limit of 32 levels' info profile
}

@test "rules are limited in length, number and file size" {
	printf 'count(%05000d) == 0\n' 0 >long
	yes 'count(parse) > 0' | head -n 1025 >many
	while read -r file message; do
		run capped check "$FORMATS/version-1.trace" --rules "$file" < <(yes '#')
		assert_status 2
		assert_contains "$output" "$message"
	done <<-EOF
		long limit of 4096 bytes
		many limit of 1024 rules
		/dev/stdin limit of 1 MiB
		/dev/zero not UTF-8
	EOF
}
