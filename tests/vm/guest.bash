# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# `load guest`: bats runs on the host, where it is quick, and sends commands to one guest that stays
# up for the whole run. docs/testing.md describes the use.

# shellcheck source=tests/common.bash
source "${BASH_SOURCE[0]%/*}/../common.bash"

BATS_LIB_PATH=$TOP/share/bats bats_load_library tracecore
export TRACECORE_KEEP_DIR=${TRACECORE_KEEP_DIR:-$BUILD_DIR/failed-traces}
export TRACECORE_TARGET=guest

GUEST_KERNEL=${GUEST_KERNEL:-6.1}
GUEST_STATE=$BATS_RUN_TMPDIR/guest

guest_is_up() {
	[[ -e $GUEST_STATE/pid ]] && kill -0 "$(<"$GUEST_STATE/pid")" 2>/dev/null
}

# The next command boots a new guest.
guest_shutdown() {
	local pid

	if guest_is_up; then
		pid=$(<"$GUEST_STATE/pid")
		kill "$pid"
		timeout 10 tail -f -s 0.05 --pid "$pid" /dev/null || true
	fi
	rm -f "$GUEST_STATE/pid"
}

guest_boot() {
	mkdir -p "$GUEST_STATE"
	rm -f "$GUEST_STATE"/{input,console}
	mkfifo "$GUEST_STATE/input"
	: >"$GUEST_STATE/console"
	(
		# bats waits for whoever holds its pipes.
		for fd in "/proc/$BASHPID/fd"/*; do
			fd=${fd##*/}
			((fd < 3 || fd == 255)) || exec {fd}>&-
		done
		# Holding the pipe open keeps requests in it until QEMU reads them.
		exec "$TOP/scripts/vm" --kernel "$GUEST_KERNEL" --timeout 30m --disk \
			--share "$BATS_RUN_TMPDIR" --input "$GUEST_STATE/input" \
			--console "$GUEST_STATE/console" -- "$TOP/tests/vm/agent" "$PROGRAMS"
	) <>"$GUEST_STATE/input" >"$GUEST_STATE/log" 2>&1 &
	echo $! >"$GUEST_STATE/pid"
	disown
	GUEST_TIMEOUT=600 guest_request true
}

# Gives up on this guest. The note makes teardown fail, even if the test ignores the status.
guest_abandon() {
	guest_shutdown
	echo "guest $GUEST_KERNEL: $1" | tee -a "$GUEST_STATE/trouble" >&2
	return 125
}

guest_request() {
	local request limit=${GUEST_TIMEOUT:-120} began=$SECONDS problem='' warnings

	request=$(mktemp -d "$GUEST_STATE/request.XXXXXX")
	printf 'cd %q\n%s\n' "${BATS_TEST_TMPDIR:-${BATS_FILE_TMPDIR:-/}}" "$1" >"$request/script"
	echo "$request" 1<>"$GUEST_STATE/input"
	until [[ -s $request/status || $problem ]]; do
		sleep 0.05
		guest_is_up || problem="it stopped: $(<"$GUEST_STATE/log")"
		((SECONDS - began <= limit)) || problem="no answer in $limit s to: $1"
	done
	[[ ! -e $request/stdout ]] || cat "$request/stdout"
	[[ ! -e $request/stderr ]] || cat "$request/stderr" >&2
	if warnings=$("$TOP/scripts/guest/warnings" <"$GUEST_STATE/console"); then
		problem="kernel warning:"$'\n'$warnings
	fi
	[[ ! $problem ]] || guest_abandon "$problem" || return
	return "$(<"$request/status")"
}

# guest 'COMMANDS': runs them as root under `bash -e`, in the test's directory.
guest() {
	if [[ -e $GUEST_STATE/pid ]] || guest_boot; then
		guest_request "$*"
	else
		return 125
	fi
}

# A file that defines its own setup or teardown calls these from it.
guest_setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

guest_teardown() {
	local result=0

	tracecore_teardown || result=1
	if [[ -e $GUEST_STATE/pid ]] && ! guest_request reset_guest; then
		guest_abandon "it could not be cleaned up after the test" || true
	fi
	[[ -e $GUEST_STATE/trouble ]] || return "$result"
	cat "$GUEST_STATE/trouble" >&2
	rm "$GUEST_STATE/trouble"
	return 1
}

setup() {
	guest_setup
}

teardown() {
	guest_teardown
}
