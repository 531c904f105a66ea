#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Instructions added to a syscall and to a traced kernel function, by tracecore and by ftrace, in
# one boot of each kernel under --icount. Fails if a tracer did not record, or a target is missed.
set -euo pipefail
shopt -s inherit_errexit

# getppid calls this once.
function=__task_pid_nr_ns

die() {
	echo "kernel: $*" >&2
	exit 1
}

cost() {
	cut -d' ' -f1 "$dir/$1.cost"
}

# at_least SETUP WHAT SEEN WANTED
at_least() {
	(($3 >= $4)) || die "$1 recorded $3 $2, not $4"
}

kept_calls() {
	tracectl report --json "$dir/$1.trace" |
		jq --arg name "$2" '[.functions[] | select(.name == $name).count] | add // 0'
}

rewound_events() {
	tracectl info --json "$dir/$1.trace" | jq .events.rewound
}

verify() {
	local calls setup

	calls=$(cut -d' ' -f2 "$dir/baseline.cost")
	for setup in syscall-ftrace function-ftrace; do
		at_least $setup events "$(<"$dir/$setup.events")" $((2 * calls))
	done
	for setup in module trigger bpf; do
		at_least $setup calls "$(kept_calls $setup-syscall-kept getppid)" "$calls"
		at_least $setup calls "$(kept_calls $setup-function-kept $function)" "$calls"
	done
	# A call that a slow interrupt stretched past the threshold is rightly kept.
	for setup in module bpf; do
		at_least $setup "rewound events" "$(rewound_events $setup-syscall-rewound)" \
			$((2 * calls * 99 / 100))
		at_least $setup "rewound events" "$(rewound_events $setup-function-rewound)" \
			$((4 * calls * 99 / 100))
	done
	awk -v a="$(cost baseline)" -v b="$(cost baseline-again)" 'BEGIN { exit (a - b) ^ 2 > 1 }' ||
		die "ftrace left a cost behind: $(cost baseline), then $(cost baseline-again)"
}

# row SOURCE KIND MODE BASE PEER TARGET: tracecore's cost is what it adds to the set-up BASE.
row() {
	awk -v label="$(printf '%-7s %-8s %-9s %-8s' "$kernel" "$1" "$2" "$3")" -v peer="$5" \
		-v target="$6" -v ours="$(cost "$1-$2-$3")" -v base="$(cost "$4")" \
		-v theirs="$(cost "$2-ftrace")" -v untraced="$(cost baseline)" 'BEGIN {
		ours -= base; theirs -= untraced; ratio = theirs / ours
		printf "%s %9.0f %7.0f %-15s %5.1fx %5dx%s\n", label, ours, theirs, peer, ratio, target,
			ratio < target ? "  MISSED" : ""
		exit ratio < target
	}'
}

# rows SOURCE MODE SYSCALL_TARGET FUNCTION_TARGET
rows() {
	row "$1" syscall "$2" baseline raw_syscalls "$3" || status=1
	row "$1" function "$2" "$1-syscall-$2" function_graph "$4" || status=1
}

status=0
echo "Added instructions per call (entry and exit together)"
echo "kernel  source   call      mode     tracecore  ftrace                  ratio target"
for kernel in 6.1 6.12; do
	dir=$BENCH_DIR/$kernel
	mkdir "$dir"
	scripts/vm --kernel $kernel --icount --cpus 1 --share "$dir" -- \
		tests/bench/kernel-guest "$BUILD/tests/programs/syscall_cost" $function "$dir" \
		>"$dir/log" 2>&1 || die "the guest failed: $(<"$dir/log")"
	verify
	rows module kept 6 7
	rows module rewound 6 7
	rows trigger kept 6 7
	rows bpf kept 1 1
	rows bpf rewound 1 1
done
exit $status
