#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# The keeper and its commands, with the source that leaves the kernel alone.

load helpers

# A keeper leaves when its socket goes.
teardown() {
	rm -rf "$TRACECORE_RUNTIME_DIR"
}

keeper() {
	tracectl status --json | jq -r .keeper_pid
}

marks() {
	tracectl dump --json "$@" | jq -rs 'map(select(.type == "mark")) | sort_by(.ts_ns)[] | .text' |
		paste -sd,
}

is_running() {
	[[ $(ps -o stat= -p "$1") == [^Z]* ]]
}

# refused STATUS WORDS ARGUMENT...
refused() {
	run tracectl "${@:3}"
	assert_status "$1"
	assert_contains "$output" "$2"
}

@test "marks can be dumped while recording and after stop, until the next start" {
	tracectl start
	tracectl mark one
	assert_equal "$(tracectl status --json | jq -c '[.recording, .source]')" '[true,"none"]'
	assert_equal "$(marks)" one
	tracectl mark two words
	tracectl stop
	old=$(keeper)
	assert_equal "$(marks)" 'one,two words'
	assert_equal "$(marks)" 'one,two words'
	tracectl start
	run ! is_running "$old"
	assert_equal "$(marks)" ''
}

@test "a mark has its sender's pid and the time of CLOCK_MONOTONIC" {
	now() { python3 -c 'import time; print(time.monotonic_ns())'; }
	tracectl start
	before=$(now)
	tracectl mark here &
	sender=$!
	wait "$sender"
	after=$(now)
	read -r tid ns < <(tracectl dump --json | jq -r 'select(.type == "mark") | "\(.tid) \(.ts_ns)"')
	assert_equal "$tid" "$sender"
	((before < ns && ns < after))
}

@test "with nothing running, commands say so" {
	assert_equal "$(tracectl status --json | jq -c '[.recording, .source, .keeper_pid]')" \
		'[false,"none",null]'
	refused 1 'no capture is running' stop
	refused 1 'no capture is running' mark text
	refused 1 'nothing to dump' dump -o t.trace
	[[ ! -e t.trace ]]
}

@test "of several starts at once, one wins and the rest are busy" {
	for i in 1 2 3 4 5 6; do
		tracectl start 2>"error.$i" &
		pids+=($!)
	done
	wait "${pids[@]}" || true
	assert_equal "$(cat error.* | grep -c busy)" 5
	tracectl stop
}

@test "a keeper with no history to hold leaves at stop" {
	tracectl start
	pid=$(keeper)
	is_running "$pid"
	tracectl stop
	run ! is_running "$pid"
	assert_equal "$(tracectl status --json | jq -c '[.keeper_pid, .notice]')" '[null,null]'
}

@test "the keeper's exit tells a service manager whether the capture was stopped" {
	ends_with() {
		python3 - "$1" <<-'EOF'
			import ctypes, os, subprocess, sys
			ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER
			subprocess.run("tracectl start && " + sys.argv[1], shell=True, check=True)
			print(os.waitstatus_to_exitcode(os.wait()[1]))
		EOF
	}
	assert_equal "$(ends_with 'tracectl stop')" 0
	# shellcheck disable=SC2016
	assert_equal "$(ends_with 'kill $(tracectl status --json | jq .keeper_pid)')" -15
}

@test "the keeper holds no inherited descriptor or directory, and sleeps" {
	tracectl start 7>inherited <&- | timeout 10 cat
	pid=$(keeper)
	assert_equal "$(readlink "/proc/$pid/cwd")" /
	assert_equal "$(readlink "/proc/$pid/fd"/* | grep -c 'inherited\|pipe')" 0
	until [[ $(ps -o stat= -p "$pid") == S* ]]; do sleep 0.01; done
	switches=$(grep ctxt "/proc/$pid/status")
	sleep 0.3
	assert_equal "$(grep ctxt "/proc/$pid/status")" "$switches"
}

@test "a killed keeper is explained, and the next start recovers" {
	tracectl start
	kill -9 "$(keeper)"
	assert_contains "$(tracectl status)" 'keeper died'
	refused 1 'keeper died' dump
	refused 1 'keeper died' stop
	tracectl start
	tracectl mark again
	assert_equal "$(marks)" again
}

@test "a keeper whose runtime directory is deleted leaves" {
	tracectl start
	pid=$(keeper)
	rm -r "$TRACECORE_RUNTIME_DIR"
	for _ in {1..500}; do
		is_running "$pid" || return 0
		sleep 0.02
	done
	fail "the keeper is still there"
}

@test "silent clients, nonsense and a dump that nobody reads do not hold up the keeper" {
	tracectl start
	for _ in {1..20}; do
		tracectl mark "x$(head -c 750 /dev/urandom | base64 -w0)"
	done
	python3 - <<-'EOF'
		import fcntl, os, select, socket, subprocess
		os.chdir(os.environ["TRACECORE_RUNTIME_DIR"])
		clients = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(300)]
		for client in clients:
		    client.connect("keeper.socket")
		clients[-1].send(b"nonsense")
		out, into = os.pipe()
		fcntl.fcntl(into, fcntl.F_SETPIPE_SZ, 4096)
		dump = subprocess.Popen(["tracectl", "dump", "-o", "-"], stdout=into)
		select.select([out], [], [], 20)
		subprocess.run(["tracectl", "stop"], check=True, timeout=20)
		assert dump.poll() is None
		os.close(out)
		assert dump.wait(20) == 1
	EOF
}

@test "a refused start names the cause and leaves the old history" {
	tracectl start
	tracectl mark old
	tracectl stop
	refused 2 unit start --threshold 5
	refused 2 "unknown event 'disk'" start --events sched,disk
	refused 2 'cannot go with' start --events none,irq
	refused 2 "'12x' is not a pid" start --pid 1,12x
	refused 2 'holds nothing' start --buffer 0
	refused 2 "unknown source 'tape'" start --source tape
	TRACECORE_SOURCE=tape refused 2 TRACECORE_SOURCE start
	refused 1 'no process 2147483647' start --pid 2147483647
	refused 1 "larger than this machine's memory" start --buffer 100000G
	refused 1 'at least 8K' start --buffer 1K
	refused 1 '2 MiB) exceed the budget of 1 MiB; lower --buffer' start --buffer 2M --budget 1M
	refused 1 '8 KiB) exceed the budget of 1 KiB; raise --budget' start --budget 1K
	refused 1 cgroup start --cgroup "$PWD"
	refused 1 'needs the kernel' start --kernel-fn 'vfs_*'
	assert_equal "$(marks)" old
}

@test "options are taken as people type them" {
	tracectl start --events ' Sched, IRQ ' --source ' NONE ' --pid "$$, 1" --threshold 5µs \
		--budget 1MiB
	assert_equal "$(tracectl status --json | jq -c '[.threshold_ns, .buffer_bytes]')" \
		'[5000,1048576]'
}

@test "a dump is private, and one that fails leaves the old file" {
	tracectl start
	tracectl mark saved
	tracectl dump -o t.trace
	assert_equal "$(stat -c %a t.trace)" 600
	refused 1 'No space left' dump -o /dev/full
	refused 1 missing/t.trace dump -o missing/t.trace
	refused 2 'do not apply to -o' dump -o t.trace --json
	assert_contains "$(tracectl show t.trace)" saved
}

@test "--last counts back from the end of the history" {
	tracectl start
	tracectl mark early
	sleep 0.2
	tracectl mark late
	tracectl stop
	assert_equal "$(marks --last 100ms)" late
	assert_equal "$(marks --last 60min)" early,late
}

@test "marks past the buffer overwrite the oldest, and are counted" {
	text=$(printf '%01020d' 0)
	tracectl start --buffer 8K
	for i in {1001..1012}; do
		tracectl mark "$i$text"
	done
	refused 1 'the limit is 1024' mark "12345$text"
	tracectl dump -o t.trace
	assert_equal "$(tracectl info --json t.trace | jq -c '.events | [.kept, .overwritten]')" '[7,5]'
	assert_contains "$(marks)" ",1012$text"
}

@test "a runtime directory that others can write to is refused" {
	mkdir -m 777 "$TRACECORE_RUNTIME_DIR"
	refused 1 'other users can write' start
	refused 1 'other users can write' status
}

@test "dump after a capture that recorded nothing says what is traced" {
	tracectl start
	tracectl stop
	refused 1 "recorded nothing: without a kernel source" dump
}
