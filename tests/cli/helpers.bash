# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034
#
# `load helpers`: each test runs in an empty directory, with a runtime directory of its own.

# shellcheck source=tests/common.bash
source "${BASH_SOURCE[0]%/*}/../common.bash"

PYTHON=/usr/bin/python3.11
[[ ${SANITIZER-} != asan ]] || PYTHON=$BUILD_DIR/tests/python3.11

# skip_if_sanitized REASON [asan | tsan]: by default, under either.
skip_if_sanitized() {
	if [[ ${SANITIZER-} && $SANITIZER == "${2:-$SANITIZER}" ]]; then
		skip "under $SANITIZER: $1"
	fi
}

# A file that defines its own setup calls this from it.
common_setup() {
	export XDG_RUNTIME_DIR=$BATS_TEST_TMPDIR/.run
	export TRACECORE_RUNTIME_DIR=$XDG_RUNTIME_DIR/tracecore
	mkdir -m 700 "$XDG_RUNTIME_DIR"
	cd "$BATS_TEST_TMPDIR" || return
}

setup() {
	common_setup
}
