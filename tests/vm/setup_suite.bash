# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# bats finds this file by its name. The first command boots the guest; this ends it.

setup_suite() {
	# shellcheck source=tests/vm/guest.bash
	source "${BASH_SOURCE[0]%/*}/guest.bash"
}

teardown_suite() {
	guest_shutdown
	[[ ! -e $GUEST_STATE/trouble ]] || fail "$(<"$GUEST_STATE/trouble")"
}
