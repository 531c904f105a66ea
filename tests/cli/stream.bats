#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016,SC2154
#
# --stream of a program whose calls are known. How much a loaded machine loses varies, so a
# test either checks the sum of all counts, or waits for the stream before the rings can wrap.

load helpers
load ../subject

ALL='.kept + .rewound + .overwritten + .dropped'

teardown() {
	if [[ -n ${STALL-} ]]; then exec {STALL}>&-; fi
	local keeper
	keeper=$(status_of .keeper_pid)
	[[ $keeper == null ]] || kill "$keeper"
}

status_of() {
	tracectl status --json | jq -r "$1"
}

# sum EXPRESSION FILE...
sum() {
	local file
	for file in "${@:2}"; do events "$file" "$1" 2>/dev/null; done | jq -s add
}

# await COMMAND...
await() {
	local deadline=$((SECONDS + 60))
	until "$@"; do
		((SECONDS < deadline)) || fail "still not so: $*"
		sleep 0.05
	done
}

has_calls() {
	[[ $(count "$1" "$2") == "$3" ]]
}

status_is() {
	[[ $(status_of "$1") == true ]]
}

peak_kib() {
	awk '/^VmHWM/ { print $2 }' "/proc/$(status_of .keeper_pid)/status"
}

@test "a short stream is one file, which holds what a dump does" {
	run -0 tracectl record --threshold 0 --stream s.trace -o t.trace "$SUBJECT" threads 100 50
	assert_equal "$output" ''
	assert_equal "$(echo s.*) $(stat -c %a s.trace) $(count s.trace leaf)" 's.trace 600 5000'
	diff <(tracectl show --json s.trace | sort) <(tracectl show --json t.trace | sort)
	run -0 tracectl record --threshold 0 --stream s.trace "$SUBJECT" forks 3 2
	assert_equal "$output $(count s.trace leaf)" ' 6'
}

@test "a stream of ten times the ring that keeps up loses nothing" {
	tracectl start --threshold 0 --buffer 128K --stream s.trace
	serve
	# 112,000 bytes of records a step, and each ends inside a block.
	for step in {1..12}; do
		ask work 7000
		await has_calls s.trace leaf $((step * 7000))
	done
	tracectl stop
	run -0 tracectl report s.trace
	[[ $output != *warning* ]]
	assert_equal "$(count s.trace work) $(events s.trace .overwritten)" '12 0'
	tracectl dump -o t.trace
	(($(count t.trace leaf) * 10 < $(count s.trace leaf)))
	assert_equal "$(tracectl show --json s.trace | grep -c '"gap"')" 0
}

@test "at full speed every event is kept, rewound or counted as lost, across parts too" {
	local threshold
	for threshold in 0 1us; do
		tracectl record --threshold $threshold --buffer 1M --stream $threshold.trace \
			--stream-size 256K "$SUBJECT" threads 4 3000000
		# leaf, work and worker in each thread; main, threads and obey unless inlined.
		tracectl record --threshold 0 -o empty.trace "$SUBJECT" threads 4 0
		assert_equal "$(sum "$ALL" $threshold.*trace)" \
			$((24000000 + $(events empty.trace "$ALL")))
	done
	(($(sum .rewound 1us.*trace) > 0))
}

@test "parts keep to their size, and each has its own names and counts" {
	touch s.1.trace
	tracectl record --threshold 0 --buffer 64M --stream s.trace --stream-size 256K \
		"$SUBJECT" work 2000000
	local parts=(s.part*.trace) part
	((${#parts[@]} > 1))
	[[ ! -e s.trace && -e s.part000001.trace && ! -s s.1.trace ]]
	for part in "${parts[@]}"; do
		(($(stat -c %s "$part") <= 262144 && $(count "$part" leaf) > 0))
		assert_equal "$(tracectl info "$part" 2>&1 >/dev/null)" ''
	done
	assert_equal "$(sum .overwritten "${parts[@]}")" 0
	tracectl record --threshold 0 -o empty.trace "$SUBJECT" work 0
	assert_equal "$(sum .kept "${parts[@]}")" $((4000000 + $(events empty.trace .kept)))

	run -1 tracectl record --stream s.trace touch ran
	assert_contains "$output" 'a part of an earlier stream'
	[[ ! -e ran ]]
}

@test "a limit deletes the oldest parts, and nothing else" {
	tracectl start --threshold 0 --buffer 64M --stream s.trace --stream-limit 1M
	serve
	until status_is '.stream.parts > 1'; do ask work 50000; done
	mv s.part000001.trace saved.trace
	echo mine >s.part000001.trace
	until status_is '.stream.parts > 7'; do ask work 200000; done
	tracectl mark 'the end'
	tracectl stop
	assert_equal "$(<s.part000001.trace)" mine
	rm s.part000001.trace
	local parts=(s.part*.trace)
	[[ ! -e s.part000002.trace ]]
	((${#parts[@]} >= 4 && $(cat "${parts[@]}" | wc -c) <= 1048576))
	assert_equal "${parts[-1]}" "$(printf s.part%06d.trace "$(status_of .stream.parts)")"
}

@test "memory does not grow with the stream" {
	skip_if_sanitized 'its shadow memory counts too'
	tracectl start --threshold 0 --buffer 4M --budget 8M --stream s.trace --stream-limit 2M
	serve
	local before
	before=$(peak_kib)
	# 640 MB of records, in threads that come and go. The queue and the budget are 8M each,
	# and a sweep may hold a few rings more.
	ask work 20000000
	ask threads 1000 20000
	tracectl stop
	(($(peak_kib) - before < 65536))
}

@test "threads that the budget drops before the stream has them are counted" {
	mkfifo pipe
	exec {STALL}<>pipe
	tracectl start --threshold 0 --buffer 1M --budget 4M --stream pipe
	"$SUBJECT" threads 300 20000
	until status_is .stream.behind; do
		"$SUBJECT" threads 300 20000
		: $((more += 1))
	done
	cat pipe {STALL}>&- >s.trace 3>&- &
	local reader=$!
	tracectl stop
	exec {STALL}>&-
	STALL=
	wait $reader
	tracectl record --threshold 0 -o empty.trace "$SUBJECT" threads 300 0
	assert_equal "$(events s.trace "$ALL")" \
		$(((more + 1) * (12000000 + $(events empty.trace "$ALL"))))
	(($(events s.trace .overwritten) > 0))
	assert_equal "$(status_of .stream.lost_events)" "$(events s.trace .overwritten)"
}

@test "a quiet capture reaches the disk, and can be read after kill -9" {
	tracectl start --threshold 0 --stream s.trace
	serve
	tracectl mark hello
	ask work 3
	await has_calls s.trace leaf 3
	kill -9 "$(status_of .keeper_pid)"
	assert_equal "$(count s.trace work)" 1
	run -0 tracectl show s.trace
	assert_contains "$output" hello
	assert_contains "$output" warning
}

@test "a keeper that is told to end finishes its stream" {
	tracectl start --threshold 0 --stream s.trace
	"$SUBJECT" work 7
	kill "$(status_of .keeper_pid)"
	await status_is '.keeper_pid == null'
	assert_equal "$(tracectl info s.trace 2>&1 >/dev/null)$(count s.trace leaf)" 7
}

@test "a full disk ends the stream, readable, and the capture goes on" {
	(ulimit -f 200 && tracectl start --threshold 0 --stream s.trace)
	serve
	until status_is '.stream.error != null'; do ask work 100000; done
	assert_contains "$(tracectl status)" 'cannot write s.trace: File too large'
	status_is .recording
	ask save
	run -0 tracectl stop
	assert_contains "$output" 'the stream ended early'
	(($(count s.trace leaf) > 0))
	tracectl dump -o - --last 1min | cat >t.trace
	assert_equal "$(count t.trace save)" 1

	run -1 tracectl record --threshold 0 --stream /dev/full -o t.trace "$SUBJECT" work 4
	assert_contains "$output" 'No space left on device'
	assert_equal "$(count t.trace leaf)" 4
}

@test "a stuck output holds up neither programs nor commands, and stop gives up on it" {
	mkfifo pipe
	exec {STALL}<>pipe
	tracectl start --threshold 0 --stream pipe
	serve
	until status_is .stream.behind; do ask work 500000; done
	timeout 15 "$SUBJECT" save
	run -0 timeout 60 tracectl stop
	assert_contains "$output" 'pipe took nothing for 5 s'
	tracectl dump -o t.trace
	assert_equal "$(count t.trace save)" 1
}

@test "bad options are refused, and a refused start leaves the old file" {
	refused() {
		run -1 tracectl start "${@:2}"
		assert_contains "$output" "$1"
	}
	echo old >s.trace
	refused 'need --stream' --stream-size 1M
	refused 'too small' --stream s.trace --stream-size 4K
	refused 'two parts' --stream s.trace --stream-size 1M --stream-limit 1M
	refused 'cannot write missing/s.trace' --stream missing/s.trace
	refused 'cannot stream to /dev/stdout' --stream -
	refused 'needs the kernel' --stream s.trace --kernel-fn vfs_read
	run -2 tracectl record --stream s.trace -o s.trace true
	assert_equal "$(<s.trace)" old
}
