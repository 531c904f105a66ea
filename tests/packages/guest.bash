# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For the commands that packages.bats runs in the guest.

# has PATTERN: fails unless a line of its input matches.
has() {
	local text

	text=$(cat)
	grep -qe "$1" <<<"$text" || { echo "no '$1' in: $text" >&2 && return 1; }
}

# fails COMMAND...: prints what the command says, and fails if it does not.
fails() {
	! "$@" 2>&1
}

# finding CHECK: doctor's verdict, detail and fix on one line.
finding() {
	tracectl doctor --json | jq -r --arg name "$1" \
		'.checks[] | select(.name == $name) | "\(.ok) \(.detail) \(.fix)"'
}

# The guest's first process is not systemd, so root's own service manager runs the unit.
start_systemd() {
	export XDG_RUNTIME_DIR=/run/user/0
	mkdir -p /run/systemd/system "$XDG_RUNTIME_DIR/systemd/user"
	ln -s /lib/systemd/system/tracecore.service "$XDG_RUNTIME_DIR/systemd/user"
	XDG_CONFIG_HOME=/tmp/config /lib/systemd/systemd --user --unit=basic.target --log-target=console &
	until systemctl --user is-active basic.target; do
		kill -0 $!
		sleep 3
	done
}

# service VERB [OPTION]...
service() {
	systemctl --user "$@" tracecore.service
}
