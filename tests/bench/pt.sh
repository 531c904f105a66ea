#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Decoding Intel PT beside lldb-22. Duktape is single-stepped while it compiles a script, and that run
# is repeated as 4 threads on 4 CPUs. On the short trace the decoders take turns, and each keeps its
# least CPU time.
# shellcheck source=tests/bench/common.bash
source tests/bench/common.bash

runs=${BENCH_RUNS:-3}
# The kernel maps up to 2 MiB of a CPU's file at a time, which is more than the short trace has.
# So growth in memory is measured between the other two.
declare -A repeats=([once]=1 [short]=4 [long]=40 [longest]=160)

# encode NAME OPTION...: LLDB needs a PSB after each switch.
encode() {
	"$BUILD/tests/programs/step_pt" -f duk_eval_raw -m psb -c 4 -l 50000 -b 4096 \
		-r "${repeats[$1]}" "${@:2}" "$1" ./plain-gcc "$sources/interpreter.js" work 0 >"$1.json"
}

instructions() {
	jq .instructions "$1.json"
}

# by_lldb NAME BUNDLE THREADS COMMAND: gives COMMAND each thread's index.
by_lldb() {
	local commands=() i

	for ((i = 1; i <= $3; i++)); do
		commands+=(-o "$4 $i")
	done
	timed "$1" lldb-22 -x -b -o "trace load $2/trace.json" "${commands[@]}" >output
}

# report NAME: thread N makes the run N more times than thread 0.
report() {
	local made=$((4 * ${repeats[$1]} + 6)) calls

	timed "$1" tracectl report --json "$1" >output
	calls=$(jq '.functions[] | select(.name == "duk_js_compile").count' output)
	((calls == made)) || die "$1 has $calls calls of duk_js_compile, not $made"
}

row() {
	printf '%-40s %12s %8s %8s\n' "$1" "$(instructions "$3")" "$(seconds "$2")" "$(megabytes "$2")"
}

build_interpreter plain gcc
encode once &
encoders=($!)
for name in short long longest; do
	encode $name -t 4 -q &
	encoders+=($!)
done
for encoder in "${encoders[@]}"; do
	wait "$encoder"
done

for ((run = 0; run < runs; run++)); do
	by_lldb lldb short 4 'thread trace dump info'
	at_least "LLDB's items" "$(awk '/number of trace items/ { n += $NF } END { print n }' output)" \
		"$(instructions short)"
	report short
done
report long
report longest

timed list tracectl show --instructions once >output
awk '/^ *~/ { print $3 }' output | cmp - <(cut -d' ' -f1 once/1000.truth) ||
	die "the instructions are not those that ran"

printf '%-40s %12s %8s %8s\n' decoder instructions seconds 'peak MB'
row "lldb-22, thread trace dump info" lldb short
row "tracectl report" short short
row "tracectl report" long long
row "tracectl report" longest longest
row "tracectl show --instructions" list once
target "decoding: LLDB's time, over ours" "$(ratio "$(seconds lldb)" "$(seconds short)")" '>=' 3
target "four times the trace: peak MB, over the long trace's" \
	"$(ratio "$(megabytes longest)" "$(megabytes long)")" '<=' 1.2
finish
