#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016
#
# The device, and rings that wrap under their readers.

load guest
load calls

# Lists what hopper cannot have done. Each run of whole calls, between gaps and flagged
# calls, has to follow its cycle, and has to change CPU exactly at sched_setaffinity.
IMPOSSIBLE='def follows: {
		getuid: ["pread64"], pread64: ["vfs_read"], vfs_read: ["pwrite64"],
		pwrite64: ["vfs_write"], vfs_write: ["getuid", "sched_setaffinity"],
		sched_setaffinity: ["getuid"]};
	def whole: .type == "call" and .start == "enter" and .end == "return" and .flags == [];
	[range(1; length) as $i | [.[$i - 1], .[$i]] as [$a, $b]
	| select($a.tid == $b.tid and ($a | whole) and ($b | whole))
	| select(($b.name | IN(follows[$a.name][]) | not)
		or ($a.cpu != $b.cpu) != ($a.name == "sched_setaffinity")
		or $b.start_ns < $a.start_ns)
	| [$a, $b]]'

total_events() {
	tracectl info --json "$1" | jq '.events | .kept + .rewound + .overwritten + .dropped'
}

@test "the device checks every request, maps read-only, and a mapping holds the module" {
	run guest 'insmod $TRACECORE_KO; device_contract'
	assert_equal "$output" ''
	assert_status 0
}

@test "an ordinary user cannot open the device, even if its mode allows" {
	guest 'insmod $TRACECORE_KO'
	assert_equal "$(guest 'stat -c %a /dev/tracecore')" 600
	run guest 'chmod 666 /dev/tracecore
		setpriv --reuid 65534 --regid 65534 --clear-groups sh -c ": </dev/tracecore"'
	assert_contains "$output" 'Operation not permitted'
}

@test "dumps of small rings under a load that migrates show no torn or invented call" {
	local i calls=0 total last=0

	guest 'insmod $TRACECORE_KO
		for i in 1 2 3; do nice -n 5 hopper & pids+=($!); done
		for pid in ${pids[@]}; do
			until grep -qs hopper /proc/$pid/maps; do sleep 0.1; done
		done
		sleep 0.5
		tracectl start --threshold 0 --buffer 32K --events sched,syscall \
			--kernel-fn vfs_read --kernel-fn vfs_write "${pids[@]/#/--pid=}"
		for i in {1..12}; do tracectl dump -o $i.trace; done
		kill ${pids[@]}'
	for i in {1..12}; do
		cp "$i.trace" t.trace
		assert_equal "$(items --thread hopper "$IMPOSSIBLE | first")" null
		calls=$((calls + $(items --thread hopper 'map(select(.flags == [])) | length')))
		total=$(total_events t.trace)
		((total > last)) || fail "dump $i counts $total events, the one before $last"
		last=$total
	done
	((calls > 5000)) || fail "only $calls calls were checked"
	(($(tracectl info --json t.trace | jq .events.overwritten) > 0))
}

@test "info accounts for every event, whether it was kept, rewound or overwritten" {
	local name

	# A capture of a process that only waits, then makes N calls more than in the first.
	guest 'insmod $TRACECORE_KO
		mkfifo /tmp/go
		count() {
			(read -r </tmp/go; exec known_calls many $2) &
			until grep -qs fifo_open /proc/$!/stack; do sleep 0.05; done
			tracectl start --events syscall --pid $! "${@:3}"
			echo >/tmp/go
			wait $!
			tracectl stop
			tracectl dump -o $1.trace
		}
		count base 0 --threshold 0
		count kept 20000 --threshold 0
		count wrapped 20000 --threshold 0 --buffer 16K
		count rewound 20000 --threshold 1s --buffer 16K
		rm /tmp/go'
	for name in kept wrapped rewound; do
		# Forks and exits are recorded machine-wide, and a kernel worker may come or go.
		run echo $(($(total_events $name.trace) - $(total_events base.trace) - 40000))
		((output > -8 && output < 8)) || fail "$name: off by $output"
	done
	(($(tracectl info --json wrapped.trace | jq .events.overwritten) > 30000))
	(($(tracectl info --json rewound.trace | jq .events.rewound) > 39000))
	assert_equal "$(tracectl info --json rewound.trace | jq .events.overwritten)" 0
}
