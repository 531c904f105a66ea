# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2016,SC2034
#
# Captures in the guest, and questions about the calls in t.trace.

# capture 'START OPTIONS' 'COMMANDS': the main job, at threshold 0 unless told.
capture() {
	guest "insmod \$TRACECORE_KO
		tracectl start --threshold 0 $1
		$2
		tracectl stop
		tracectl dump -o t.trace
		rmmod tracecore"
}

# items [SHOW OPTION...] JQ: runs JQ on the array of what `show` gives.
items() {
	tracectl show --json "${@:1:$#-1}" t.trace | jq -rsc "${*: -1}"
}

# What known_calls did between its two getppid calls, without interrupts and what is under them.
KNOWN_SPAN='map(select(.type == "call"))
	| (map(.name == "getppid") | indices(true)) as [$from, $to] | .[$from + 1:$to]
	| map(select(.layer != "irq"))'

# One word for each call, with a dot for each level of depth.
AS_WORDS='map(("." * .depth // "") + .name) | join(" ")'

repeat() {
	local i

	for ((i = 0; i < $1; i++)); do
		printf '%s ' "$2"
	done
}

load_test_module() {
	guest 'grep -q ^tracecore_test /proc/modules || insmod ${TRACECORE_KO%/*}/tracecore_test.ko'
}
