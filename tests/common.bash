# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154
#
# What every bats file gets, through tests/cli/helpers.bash or tests/vm/guest.bash.

bats_require_minimum_version 1.5.0

TOP=$(realpath "${BASH_SOURCE[0]%/*}/..")
BUILD_DIR=$(cd "$TOP" && realpath -m "${BUILD:-build}")
PROGRAMS=$BUILD_DIR/tests/programs
SHARED_DATA=${TRACECORE_TEST_DATA:-$TOP/../shared/data}

# On the host, tracectl leaves the kernel alone.
export TRACECORE_SOURCE=none
export PATH=$BUILD_DIR/bin:$PATH

fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
	[[ $1 == "$2" ]] || fail "expected: $2" "     got: $1"
}

# assert_contains TEXT PART
assert_contains() {
	[[ $1 == *"$2"* ]] || fail "expected to find: $2" "in: $1"
}

# assert_status N, after `run`
assert_status() {
	((status == $1)) || fail "expected status $1, got $status" "$output" "${stderr-}"
}

# inner_bats [NAME=VALUE]... -- ARGUMENT...: a run of bats that knows nothing of this one.
inner_bats() {
	local variables=()

	until [[ $1 == -- ]]; do
		variables+=("$1")
		shift
	done
	env -i PATH="${PATH//"$BATS_LIBEXEC:"/}" TMPDIR="$BATS_TEST_TMPDIR" TRACECORE_SOURCE=none \
		ASAN_OPTIONS="${ASAN_OPTIONS-}" UBSAN_OPTIONS="${UBSAN_OPTIONS-}" \
		TSAN_OPTIONS="${TSAN_OPTIONS-}" \
		BATS_LIB_PATH="$TOP/share/bats" "${variables[@]}" bats --tap "${@:2}" 3>&-
}

# Skips the test unless $SHARED_DATA/$1, a file made by another tool, is there.
require_data() {
	[[ -e $SHARED_DATA/$1 ]] || skip "no $1 in $SHARED_DATA"
}
