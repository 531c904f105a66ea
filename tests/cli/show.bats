#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154

load helpers
load traces

setup() {
	common_setup
	server_trace
}

# The names of the calls that the given options select.
calls() {
	tracectl show server.trace --json "$@" | jq -rs 'map(.name // empty) | join(" ")'
}

@test "show prints each thread's trees" {
	diff -u - <(tracectl show server.trace) <<'EOF'
server (pid 100, tid 100)
         START CPU   DURATION  LAYER    CALL
   0.000000000   0  >=3.00 ms  user     main [open]
   0.000001000   0    2.00 ms  user       handle(42)
   0.000001100   0     200 ns  user         parse
   0.000001200   0             mark           "slow one"
   0.000001400   0    1.50 ms  syscall      read
   0.000001500   0    1.50 ms  kernel         vfs_read
   0.002999000   0     500 ns  user       handle
   0.003000000   0             mark       event 7: 41 42

background-flus (pid 100, tid 101)
         START CPU   DURATION  LAYER    CALL
   0.000002000   1    6.00 us  user     flush [tail]
   0.000003000   1     500 ns  user       read
   0.000004000   1    4.00 us  user       sync
EOF
}

@test "show --json has the promised fields" {
	tracectl show --json server.trace >out
	jq -es '.[1] == {type: "call", name: "handle", layer: "user", pid: 100, tid: 100,
		comm: "server", cpu: 0, start_ns: 2000, dur_ns: 2000000, self_ns: 499600,
		depth: 1, start: "enter", "end": "return", flags: [], arg: 42}' out
	jq -es '.[0] | .["end"] == "open" and .flags == ["end-unknown"]' out
	jq -es '.[3] | [.type, .tid, .ts_ns, .text, .depth] == ["mark", 100, 2200, "slow one", 3]' out
	jq -es '.[7] | [.type, .event_type, .data] == ["mark", 7, "4142"]' out
}

@test "show filters by thread" {
	assert_equal "$(calls --tid 101)" 'flush read sync'
	assert_equal "$(calls --thread 'back*')" 'flush read sync'
	assert_equal "$(calls --thread background-flusher)" 'flush read sync'
	assert_equal "$(calls --pid 5,100 --depth 1)" 'main flush'
	assert_equal "$(calls --pid 101)" ''
}

@test "show --name gives the matching calls and what is inside them" {
	assert_equal "$(calls --name read)" 'read vfs_read read'
	assert_equal "$(calls --name syscall:read)" 'read vfs_read'
	assert_equal "$(calls --name 'kernel:*' --name sync)" 'vfs_read sync'
	assert_equal "$(calls --name 'h*' --depth 2)" 'handle parse read handle'
}

@test "show --name takes C++ names as they are typed" {
	printf '%s\n' 'thread 1 1 t' '1 enter user::at[0]' '2 exit user::at[0]' | make_trace server.trace
	assert_equal "$(calls --name 'user::at[0]')" 'user::at[0]'
	assert_equal "$(calls --name 'user:user::*')" 'user::at[0]'
}

@test "show filters by time and by threshold" {
	assert_equal "$(calls --from 2.5ms)" 'main handle'
	assert_equal "$(calls --to 1100ns)" 'main handle parse'
	assert_equal "$(calls --to @1100ns)" 'main'
	assert_equal "$(calls --threshold '5 µs')" 'main handle parse read vfs_read flush'
}

@test "a filter that matches nothing says so" {
	run --separate-stderr tracectl show server.trace --name handel
	assert_status 0
	assert_equal "$output" ''
	assert_contains "$stderr" "did you mean 'handle'?"
	assert_contains "$(tracectl show server.trace --tid 5 2>&1)" 'no thread matches'
	assert_contains "$(tracectl show server.trace --from 1s 2>&1)" 'no call matches the filters'
}

@test "show flags what it did not see whole" {
	lossy_trace
	run --separate-stderr tracectl show lossy.trace
	assert_contains "$output" 'outer [start unknown]'
	assert_contains "$output" '[spans gap]'
	assert_contains "$output" '-- dropped: 6 events --'
	assert_contains "$stderr" '6 events were dropped'
	tracectl show --json lossy.trace | jq -es 'map(.cause // empty) == ["overwritten", "dropped"]'
}

@test "colour is for terminals, unless asked for" {
	on_terminal() { TERM=xterm script -qec "$1" /dev/null </dev/null; }

	assert_contains "$(on_terminal 'env -u NO_COLOR tracectl show server.trace')" $'\e['
	assert_contains "$(NO_COLOR=1 tracectl show server.trace --color always)" $'\e['
	assert_equal "$(on_terminal 'NO_COLOR=1 tracectl show server.trace' | tr -d '\r')" \
		"$(tracectl show server.trace)"
}

@test "hostile names stay text in show" {
	hostile_trace
	tracectl show hostile.trace | assert_tamed
	tracectl show --json hostile.trace | assert_hostile_json '.[0].name'
	tracectl show --json hostile.trace | assert_hostile_json '.[1].text'
}

@test "deep recursion keeps lines short" {
	{
		echo 'thread 1 1 t'
		seq -f '%.0f enter f' 50000
		seq -f '%.0f exit f' 50001 100000
	} | make_trace deep.trace
	tracectl show deep.trace >out
	assert_contains "$(tail -n 1 out)" '[49999] f'
	(($(wc -L <out) < 120))
}
