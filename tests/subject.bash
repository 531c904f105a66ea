# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034
#
# Builds and drives subject.c.

# Puts it, and a copy of tracectl, where every user can run them.
setup_file() {
	PUBLIC=$(mktemp -d /tmp/tracecore-test-XXXXXX)
	export PUBLIC SUBJECT=$PUBLIC/subject
	chmod 1777 "$PUBLIC"
	tracectl cc gcc -O2 -g -pthread -fcf-protection=none -D_GNU_SOURCE -o "$SUBJECT" \
		"$TOP/tests/subject.c"
	cp "$BUILD_DIR/bin/tracectl" "$PUBLIC"
}

teardown_file() {
	rm -rf "$PUBLIC"
}

# count FILE NAME
count() {
	tracectl report --json "$1" 2>/dev/null |
		jq --arg name "$2" '[.functions[] | select(.name == $name) | .count] | add // 0'
}

names() {
	tracectl report --json "$1" | jq -r '[.functions[].name] | sort | join(" ")'
}

events() {
	tracectl info --json "$1" | jq ".events | $2"
}

# Runs a command as a user other than root.
unprivileged() {
	if ((EUID)); then
		"$@"
	else
		setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
	fi
}

# serve [WRAPPER]...: starts the subject as a service, which ends with the test.
serve() {
	rm -f requests answers
	mkfifo requests answers
	"$@" "$SUBJECT" <requests >answers 3>&- &
	SERVICE=$!
	exec {REQUESTS}>requests {ANSWERS}<answers
	ask ready
}

# Sets HOOK to "on" or "off", as the service finds its own code.
ask() {
	echo "$*" >&"$REQUESTS"
	read -r -t 60 HOOK <&"$ANSWERS"
}
