# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# What the benchmarks of programs share. It leaves them in $BENCH_DIR.
set -euo pipefail
shopt -s inherit_errexit

sources=$PWD/tests/bench
cache=$BUILD/bench
duktape=/usr/share/duktape
export LC_ALL=C TRACECORE_RUNTIME_DIR=$BENCH_DIR/run
mkdir -p "$cache"
cd "$BENCH_DIR"

die() {
	echo "bench: $*" >&2
	exit 1
}

# at_least WHAT SEEN WANTED
at_least() {
	((${2:-0} >= $3)) || die "$1: ${2:-0}, but there should be $3"
}

# quietly COMMAND...: shows its messages only if it fails.
quietly() {
	"$@" 2>messages || die "$* failed: $(<messages)"
}

# compile plain|tracecore|uftrace|xray COMPILER ARGS...
compile() {
	case $1 in
	plain) "${@:2}" ;;
	tracecore) tracectl cc "${@:2}" ;;
	uftrace) "${@:2}" -pg ;;
	xray) "${@:2}" -fxray-instrument -fxray-instruction-threshold=1 ;;
	esac
}

# link_program TRACER COMPILER OUTPUT ARGS...
link_program() {
	local starter=()

	[[ $1 != xray ]] || starter=("$sources/xray_fdr.cc")
	compile "$1" "$2" -O2 -g -o "${@:3}" "${starter[@]}"
}

# build_interpreter TRACER COMPILER: leaves ./TRACER-COMPILER. Duktape is slow to compile, so its
# object is kept for as long as the compiler makes the same code of the driver.
build_interpreter() {
	local flags=(-O2 -I"$duktape" -c) key object

	compile "$1" "$2" "${flags[@]}" -o "$1-$2.o" "$sources/interpreter.c"
	key=$(cat "$1-$2.o" "$duktape"/duk* | cksum | cut -d' ' -f1)
	object=$cache/duktape-$1-$2-$key.o
	if [[ ! -f $object ]]; then
		echo "compiling Duktape: $1, $2" >&2
		compile "$1" "$2" "${flags[@]}" -o "$object.new.o" "$duktape/duktape.c"
		mv "$object.new.o" "$object"
	fi
	link_program "$1" "$2" "$1-$2" "$1-$2.o" "$object" -lm
}

# under_TRACER THRESHOLD_US COMMAND... records into ./TRACER.out. Both flight recorders get 4 MiB.
under_tracecore() {
	quietly tracectl record --threshold "$1us" --buffer 4M -o tracecore.out -- "${@:2}"
}

under_uftrace() {
	rm -rf uftrace.out
	quietly uftrace record --no-libcall --no-event --time-filter "$1us" -d uftrace.out "${@:2}"
}

under_xray() {
	XRAY_OPTIONS=xray_logfile_base=xray-log. \
		XRAY_FDR_OPTIONS="func_duration_threshold_us=$1 buffer_size=65536 buffer_max=64" \
		quietly "${@:2}"
	mv xray-log.* xray.out
}

# tracecore_events FILTER: applies a jq filter to the trace's counts of events.
tracecore_events() {
	quietly tracectl info --json tracecore.out | jq ".events | $1"
}

# record_whole FILE COMMAND...: keeps every event.
record_whole() {
	quietly tracectl record --threshold 0 --buffer 2G --budget 3G -o tracecore.out -- "${@:2}"
	(($(tracecore_events '.overwritten + .dropped') == 0)) || die "$1 lost events"
	mv tracecore.out "$1"
}

trace_events() {
	quietly tracectl info --json "$1" | jq .events.kept
}

# uftrace_calls PATTERN: of the functions whose names match.
uftrace_calls() {
	uftrace report -d uftrace.out -f call |
		awk -v name="$1" '$2 ~ name { n += $1 } END { printf "%d\n", n }'
}

xray_calls() {
	llvm-xray-19 fdr-dump xray.out | grep -c 'Function Enter' || true
}

# percentile PERCENT FILE: of the first column.
percentile() {
	sort -g "$2" | awk -v p="$1" '{ v[NR] = $1 } END { print v[int((NR - 1) * p / 100) + 1] }'
}

# timed NAME COMMAND...: of all NAME's runs, `seconds` gives the least CPU time, and `megabytes` the
# most memory.
timed() {
	local TIMEFORMAT='%3U %3S'

	{ time command time -f %M -a -o "$1.kilobytes" "${@:2}" 2>messages; } 2>cpu ||
		die "${*:2} failed: $(<messages)"
	awk '{ print $1 + $2 }' cpu >>"$1.seconds"
}

seconds() {
	percentile 0 "$1.seconds"
}

megabytes() {
	ratio "$(percentile 100 "$1.kilobytes")" 1000
}

ratio() {
	awk -v a="$1" -v b="$2" 'BEGIN { printf "%.2f\n", a / b }'
}

# target WHAT VALUE '<='|'>=' BOUND: prints the verdict. A miss fails the benchmark at its end.
missed=0
target() {
	local verdict=met

	awk "BEGIN { exit !($2 $3 $4) }" || verdict=MISSED missed=1
	printf '  %-62s %7s %s %-5s %s\n' "$@" $verdict
}

finish() {
	exit "$missed"
}
