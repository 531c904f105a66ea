#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154
#
# The tests share one cluster. Each loads traces of its own, and the last stops a shard.

load helpers
load traces
load clickhouse

# fleet PORT COMMAND [ARGUMENT...]
fleet() {
	"$TOP/share/fleet/tracecore-fleet" "$2" --host 127.0.0.1 --port "$1" "${@:3}"
}

setup_file() {
	start_shards
	fleet "$PORT_1" init
	fleet "$PORT_2" init
}

teardown_file() {
	stop_shard "${PORT_1-}"
	stop_shard "${PORT_2-}"
}

# A thread's script. With 1, 2, 100, 101 and 200 calls, ranks fall on and beside whole numbers.
# Some durations repeat. "main" is only ever flagged, and so is the longest call of "f100".
thread_script() {
	awk -v seed="$1" 'BEGIN {
		srand(seed); print "thread", seed, seed, "worker"; print now = 1000, "enter main"
		split("1 2 100 101 200", counts)
		for (f in counts)
			for (i = 0; i < counts[f]; i++) {
				print ++now, "enter f" counts[f]
				print now += 1 + int(rand() * 900), "exit f" counts[f]
			}
		print ++now, "enter syscall:f1"; print now += 1000 + seed, "exit syscall:f1"
		print ++now, "enter f100"; print now + 50000, "mark end"
	}'
}

rig_trace() {
	thread_script "$2" | make_trace "$1"
}

# assert_as_report PORT RIG BUILD TRACE
assert_as_report() {
	local figures='map({name, layer, count, flagged, self_ns, min_ns, p50_ns, p99_ns, max_ns})
		| sort_by(.name, .layer)' expected

	expected=$(tracectl report "$4" --json | jq -e ".functions | select(length > 0) | $figures")
	diff -u <(echo "$expected") \
		<(fleet "$1" percentiles --rig "$2" --build "$3" --json | jq -s "$figures")
}

# Puts a tracectl on PATH whose exports give 50 rows, and then fail.
cut_exports() {
	mkdir bin
	printf '#!/bin/sh\n"%s" "$@" | head -50\nexit 1\n' "$BUILD_DIR/bin/tracectl" >bin/tracectl
	chmod +x bin/tracectl
}

@test "counts and percentiles by rig and build are report's, whichever shard is asked" {
	for seed in 1 2 3 4; do rig_trace $seed.trace $seed; done
	{ thread_script 1 && thread_script 2; } | make_trace both.trace
	fleet "$PORT_1" load --rig a --build v1 1.trace 2.trace
	fleet "$PORT_2" load --rig a --build v2 3.trace
	fleet "$PORT_2" load --rig b --build v1 4.trace

	assert_as_report "$PORT_1" a v1 both.trace
	assert_as_report "$PORT_2" a v1 both.trace
	assert_as_report "$PORT_1" a v2 3.trace
	assert_as_report "$PORT_1" b v1 4.trace
	for port in "$PORT_1" "$PORT_2"; do
		(($(sql "$port" "SELECT count() FROM tracecore.calls_local WHERE rig = 'b'") > 0))
	done
	sql "$PORT_2" "$(<"$TOP/share/fleet/percentiles.sql")" --format JSONEachRow | jq -es \
		'map(select(.name == "f2") | .rig + .build) | contains(["av1", "av2", "bv1"])'
}

@test "the slowest calls point back to their traces" {
	rig_trace slow.trace 9000
	rig_trace slower.trace 9001
	fleet "$PORT_1" load --rig c --build v1 slow.trace
	fleet "$PORT_2" load --rig d --build v1 --location https://ci.example/7 slower.trace

	fleet "$PORT_1" slowest --top 2 --json >top
	assert_equal "$(jq -r '"\(.dur_ns) \(.rig) \(.location)"' top)" \
		"10001 d https://ci.example/7"$'\n'"10000 c $HOSTNAME:$(realpath slow.trace)"
	read -r sha256 tid start_ns < <(jq -r '"\(.sha256) \(.tid) \(.start_ns)"' top)
	sha256sum --check <<<"$sha256  slower.trace"
	tracectl show slower.trace --json --tid "$tid" |
		jq -es "map(select(.start_ns == $start_ns) | .dur_ns) == [10001]"
}

@test "a trace counts once, however often and wherever it is loaded" {
	rig_trace t.trace 20
	fleet "$PORT_1" load --rig twice --build v1 t.trace &
	fleet "$PORT_2" load --rig twice --build v1 t.trace
	wait $!
	fleet "$PORT_2" init
	run -0 fleet "$PORT_2" load --rig twice --build v1 t.trace
	assert_contains "$output" 'loaded already'
	assert_as_report "$PORT_1" twice v1 t.trace

	run -0 fleet "$PORT_1" load --rig twice --build v2 t.trace
	assert_contains "$output" 'in place of'
	assert_as_report "$PORT_2" twice v2 t.trace
	run -0 fleet "$PORT_2" percentiles --rig twice --build v1
	assert_contains "$output" 'no loaded call matches'
}

@test "a half-finished load counts for nothing, and can be run again" {
	rig_trace t.trace 30
	cut_exports
	PATH=$PWD/bin:$PATH run -1 fleet "$PORT_1" load --rig half --build v1 t.trace
	assert_contains "$output" 't.trace was not loaded'
	assert_equal "$(sql "$PORT_2" "SELECT count() FROM tracecore.calls WHERE rig = 'half'")" 50
	assert_equal "$(fleet "$PORT_1" slowest --rig half --json)" ''

	fleet "$PORT_2" load --rig half --build v1 t.trace
	assert_as_report "$PORT_1" half v1 t.trace
}

@test "names, labels and paths are never SQL" {
	local text=$'\'); DROP TABLE tracecore.calls; -- \\ "$(false)" | & \e[J é'

	hostile_trace
	printf '%s\n' 'thread 1 1 t' "10 enter $text" "30 exit $text" | make_trace "./-$text"
	fleet "$PORT_1" load --rig "$text" --build "-$text" -- "-$text" hostile.trace
	fleet "$PORT_2" slowest --name "$text" --rig "$text" --json | jq -es --arg text "$text" \
		'map([.name, .rig, .build, (.location | endswith("/-" + $text))]) ==
		 [[$text, $text, "-" + $text, true]]'
	fleet "$PORT_2" percentiles --rig "$text" --json >figures
	assert_hostile_json '.[0].name' <figures
	run -0 fleet "$PORT_2" slowest --rig "$text"
	assert_contains "$output" 'DROP TABLE'
	run -1 grep -e $'\e' -e $'\xc2\x9b' -e $'\xe2\x80\xae' - figures <<<"$output"
}

@test "a trace without calls loads, and bad input is refused by name" {
	make_trace empty.trace <<<$'thread 1 1 idle\n10 mark hello'
	fleet "$PORT_1" load --rig empty --build v1 empty.trace
	echo 'some text' >notes
	run -1 fleet "$PORT_1" load --rig r --build v1 notes
	assert_contains "$output" 'notes was not loaded'
	run -1 fleet "$PORT_1" load --rig r --build v1 missing
	assert_contains "$output" 'missing is not a file'
	run -2 fleet "$PORT_1" load --rig r empty.trace
	assert_contains "$output" 'needs --rig and --build'
	run -2 fleet "$PORT_1" load --rig $'\xff' --build v1 empty.trace
	assert_contains "$output" '--rig is not UTF-8'
	run -2 fleet "$PORT_1" slowest --top '1; SELECT 1'
	assert_contains "$output" '--top takes a number'
}

@test "with a shard down, a query fails rather than answer for half the fleet" {
	stop_shard "$PORT_2"
	run -1 fleet "$PORT_1" percentiles
	assert_contains "$output" 'every shard is up'
}
