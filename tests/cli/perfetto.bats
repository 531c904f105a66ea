#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# `export --format perfetto`, read back by Perfetto's own trace processor. It is slow to start, so
# each test asks it many things at once.

load helpers
load traces

PROCESSOR=$SHARED_DATA/../tools/perfetto-sql
REAL=$TOP/tests/formats/kernel-wrapped.trace

require_processor() {
	[[ -x $PROCESSOR ]] || skip "no $PROCESSOR"
}

# compare TRACE [FILTER...] [-- QUERY...]
compare() {
	require_processor
	run --separate-stderr python3 "$BATS_TEST_DIRNAME/perfetto_compare.py" "$PROCESSOR" "$@"
	assert_status 0
}

@test "slices equal show's, and carry arguments, endings and flags" {
	make_trace calls.trace <<-EOF
		thread 100 101 worker
		1000 enter outer
		1000 overwrite
		2000 enter same
		2000 enter same
		2000 exit same
		2000 mark first
		2000 mark second
		2000 enter empty
		2000 exit empty
		2000 exit same
		2000 enter jumps
		2100 tail jumps
		2100 enter target
		3000 exit target
		3000 exit outer
		4000 enter lossy
		5000 drop 6
		9000 exit lossy
		thread 100 100 server
		1000 enter main
		2000 enter same
		2000 arg 42
		2400 enter syscall:read
		2400 enter kernel:vfs_read
		2600 exit kernel:vfs_read
		2600 exit syscall:read
		2600 exit same
		3000 typed AB
	EOF
	compare calls.trace -- \
		"select name, key, display_value from slice join args using (arg_set_id)
			where key glob 'debug.*' and key != 'debug.side' order by 1, 2" \
		"select pid, p.name, tid, t.name from thread t join process p using (upid) where tid
			order by tid"
	assert_equal "$output" "errors: 0
slices: 14
gaps: 2
dropped|debug.events|6
event 7|debug.data|4142
event 7|debug.event_type|7
jumps|debug.end|tail
lossy|debug.spans-gap|1
main|debug.end|open
main|debug.end-unknown|1
outer|debug.start-unknown|1
overwritten|debug.events|1
same|debug.arg|42
100|server|100|server
100|server|101|worker"
}

@test "scheduling equals threads', and a wake-up is a flow" {
	# 11 is woken the moment that it sleeps, at 700, and before it does, at 890.
	"$PROGRAMS/make_trace" sched >sched.trace <<-EOF
		ring 0
		100 task 10 waker
		100 enter syscall:futex
		300 wake 11
		400 exit syscall:futex
		500 yield 12 other
		600 sleep 10 waker
		700 wake 11
		890 wake 11
		1000 sleep 0 idle
		ring 1
		100 task 11 sleeper
		200 sleep 0 idle
		350 yield 11 sleeper
		700 sleep 0 idle
		800 yield 11 sleeper
		900 sleep 13 last
		950 sleep 11 sleeper
		1000 sleep 0 idle
	EOF
	compare sched.trace -- \
		"with s as (select slice.id, ts, tid, slice.parent_id from slice
				join thread_track t on t.id = track_id join thread using (utid))
			select a.ts, a.tid, p.category, b.ts, b.tid from flow join s a on a.id = slice_out
				join slice p on p.id = a.parent_id join s b on b.id = slice_in" \
		"select ts, tid from thread_state s join thread on thread.utid = s.waker_utid where tid"
	assert_contains "$output" $'executions: 8\n'
	assert_contains "$output" $'\n300|10|syscall|350|11\n300|10'
}

# Made in the guest, with rings small enough to wrap:
#   tracectl start --buffer 64K --threshold 0; ls -R DIR | cat | wc; tracectl dump -o FILE
@test "a real kernel's wrapped trace agrees with show and threads" {
	compare "$REAL" -- \
		"select count(*) from thread_state join thread on thread.utid = waker_utid where tid"
	assert_contains "$output" $'slices: 2914\ngaps: 10\nexecutions: 493\n'
	# An interrupt's wake-up is not the work of the thread that it interrupted.
	assert_equal "${lines[-1]}" "$(tracectl threads --list "$REAL" | grep -c 'woken by .*tid [1-9]')"
}

@test "filters select what they select in show and threads" {
	compare "$REAL" --thread cat --thread wc
	assert_contains "$output" 'threads: 3'
	server_trace
	tracectl export server.trace -f perfetto --name handle --depth 2 --threshold 1us -o out.pftrace
	assert_equal "$(grep -aoE 'main|flush|handle|parse|vfs_read|slow one' out.pftrace | xargs)" \
		'handle parse'
}

@test "hostile text stays text, and calls too deep for Perfetto are left out" {
	require_processor
	local name=$'"\\\e[J\xff\xc2\x9b\xe2\x80\xae\xc3\xa9%n' tamed='"\\x1b[J\xff\u009b\u202eé%n'

	{
		printf '%s\n' "thread 1 1 $name" "10 enter $name" "20 mark $name" "30 exit $name"
		seq -f '%g enter deep' 101 400
		seq -f '%g exit deep' 401 700
	} | make_trace odd.trace
	run --separate-stderr tracectl export odd.trace -f perfetto -o out.pftrace
	assert_status 0
	assert_contains "$stderr" '46 deeper calls are left out'
	run --separate-stderr "$PROCESSOR" out.pftrace "select name from slice where ts < 100" \
		"select name from thread where tid = 1" \
		"select count(*), max(depth) from slice where dur = 599 - 2 * depth"
	assert_equal "$output" "$tamed"$'\n'"$tamed"$'\n'"$tamed"$'\n254|253'
}

@test "an empty selection and a full disk are reported" {
	server_trace
	run tracectl export server.trace -f perfetto --name absent -o out.pftrace
	assert_status 0
	assert_contains "$output" 'no call was exported'
	run bash -c 'tracectl export "$0" -f perfetto >/dev/full' "$REAL"
	assert_status 1
	assert_contains "$output" 'No space left'
}
