# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# `bats_load_library tracecore`: capture around a test, assert rules on the trace, and keep it only
# if the test fails. docs/rigs.md is the manual.
#
# A test's state is in files, so that every function also works under `run`:
#
#   N.trace    the Nth capture, if it left a trace
#   count      the latest N
#   recording  exists while the machine's capture is this test's
#   failed     exists if an assertion failed during teardown, where bats ignores it

# tracecore_start [OPTION]...: starts the machine's capture, with the options of `tracectl start`.
tracecore_start() {
	local state

	_tracecore_begin || return
	_tracecore_lock || return
	if ! tracecore_run tracectl start "$@"; then
		_tracecore_unlock
		return 1
	fi
	: >"$state/recording"
}

# tracecore_stop: ends that capture, if it is running, and saves its trace.
tracecore_stop() {
	_tracecore_end_capture save
}

# tracecore_record [OPTION]... [--] COMMAND...: captures one command here, and returns its status.
tracecore_record() {
	local state

	_tracecore_begin || return
	tracectl record -o "$state/$(<"$state/count").trace" "$@"
}

# tracecore_run COMMAND...: runs it on the traced machine, which $TRACECORE_TARGET leads to.
tracecore_run() {
	local -a target

	read -ra target <<<"${TRACECORE_TARGET-}"
	if ((${#target[@]})); then
		"${target[@]}" "${*@Q}" </dev/null
	else
		"$@"
	fi
}

# tracecore_trace: ends the capture, and prints the path of the latest trace.
tracecore_trace() {
	local state trace

	_tracecore_state && tracecore_stop >&2 || return
	[[ -e $state/count ]] ||
		_tracecore_fail "nothing was captured; call tracecore_start or tracecore_record first" ||
		return
	trace=$state/$(<"$state/count").trace
	[[ -e $trace ]] || _tracecore_fail "the latest capture left no trace" || return
	printf '%s\n' "$trace"
}

# tracecore_assert [RULE]... [--rules FILE]: returns the status of `tracectl check` on that trace.
tracecore_assert() {
	local state trace result=0

	_tracecore_state || return
	trace=$(tracecore_trace) && tracectl check "$trace" "$@" || result=$?
	((result != 3)) || _tracecore_say "the verdict is inconclusive, which is not a pass"
	[[ $result == 0 || ! ${BATS_TEARDOWN_STARTED-} ]] || : >"$state/failed"
	return "$result"
}

# tracecore_teardown: ends the capture, then keeps the test's traces if it failed, or deletes them.
# bats looks only at the status of teardown's last command, so this should be that command.
tracecore_teardown() {
	local state trace result=0

	_tracecore_state || return
	[[ ! -e $state/failed ]] || result=1
	if [[ ${BATS_TEST_COMPLETED-} && $result == 0 ]] && _tracecore_end_capture discard; then
		rm -r "$state"
		return
	fi
	[[ ! ${BATS_TEST_COMPLETED-} ]] || result=1
	tracecore_stop || result=1
	for trace in "$state"/*.trace; do
		[[ ! -e $trace ]] || _tracecore_keep "$trace" || result=1
	done
	return "$result"
}

# A file's own teardown replaces this one, and calls tracecore_teardown itself. bats has already
# defined an empty one, which is all that may be replaced here.
_tracecore_default_teardown() {
	local body

	body=$(declare -f teardown) || true
	[[ ! $body || ${body//[[:space:]]/} == 'teardown(){return0}' ]] || return 0
	# shellcheck disable=SC2317 # bats calls it
	teardown() {
		tracecore_teardown
	}
}

_tracecore_say() {
	printf 'tracecore: %s\n' "$1" >&2
}

_tracecore_fail() {
	_tracecore_say "$1"
	return 1
}

# Sets the caller's $state to the test's directory.
_tracecore_state() {
	[[ ${BATS_TEST_TMPDIR-} ]] ||
		_tracecore_fail "a capture belongs to one test; use setup, not setup_file" || return
	state=$BATS_TEST_TMPDIR/.tracecore
	[[ -d $state ]] || mkdir -m 700 "$state"
}

# Numbers a capture before it is tried, so that a failed one is never judged by an older trace.
_tracecore_begin() {
	local count=0

	_tracecore_state && tracecore_stop || return
	[[ ! -e $state/count ]] || count=$(<"$state/count")
	echo $((count + 1)) >"$state/count"
}

# The machine has one capture, so the tests of `bats --jobs` take turns.
_tracecore_lock() {
	exec {_tracecore_lock_fd}>>"$BATS_RUN_TMPDIR/tracecore.lock" && flock "$_tracecore_lock_fd"
}

# Closing would not be enough: the test's background jobs share the descriptor.
_tracecore_unlock() {
	[[ ${_tracecore_lock_fd-} ]] || return 0
	flock -u "$_tracecore_lock_fd"
	exec {_tracecore_lock_fd}>&-
	_tracecore_lock_fd=
}

# _tracecore_end_capture save|discard
_tracecore_end_capture() {
	local state result=0

	_tracecore_state || return
	[[ -e $state/recording ]] || return 0
	rm "$state/recording"
	tracecore_run tracectl stop || result=1
	if [[ $1 == save || $result != 0 ]]; then
		tracecore_run tracectl dump -o - >"$state/partial" &&
			mv "$state/partial" "$state/$(<"$state/count").trace" || result=1
	fi
	_tracecore_unlock
	return "$result"
}

# Prints a file name's stem: the test's file and description, in ASCII letters, digits and dashes.
_tracecore_stem() {
	local LC_ALL=C file=${BATS_TEST_FILENAME##*/} words

	words="${file%.bats} $BATS_TEST_DESCRIPTION"
	IFS=' ' read -ra words <<<"${words//[^A-Za-z0-9_]/ }"
	local IFS=-
	printf '%.120s' "${words[*]:-test}"
}

# mktemp keeps tests of one name, retries and parallel runs from overwriting each other's traces.
_tracecore_keep() {
	local directory=${TRACECORE_KEEP_DIR:-failed-traces} number=${1##*/} kept

	[[ $directory == /* ]] || directory=${BATS_CWD:-$PWD}/$directory
	if ! { mkdir -p "$directory" &&
		kept=$(mktemp -p "$directory" "$(_tracecore_stem).${number%.trace}.XXXXXX.trace"); }; then
		_tracecore_fail "cannot keep the trace in $directory; set TRACECORE_KEEP_DIR"
		return
	fi
	if ! cat "$1" >"$kept"; then
		rm -f "$kept"
		_tracecore_fail "cannot write $kept; make room, or set TRACECORE_KEEP_DIR"
		return
	fi
	printf 'tracecore: kept the trace as %s\n' "$kept"
	printf '  tracectl %s %q\n' report "$kept" why "$kept" show "$kept"
}

_tracecore_default_teardown
