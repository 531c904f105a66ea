#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Files that earlier releases wrote still give what they gave then. See tests/formats/README.md.

load helpers

FORMATS=$TOP/tests/formats

# A release may add fields, so only those that the stored values have are compared.
# shellcheck disable=SC2016
AS_STORED='def as_stored($stored):
	if type == "object" and ($stored | type) == "object" then
		. as $now | $stored | with_entries(.key as $key | .value as $value
			| .value = ($now[$key] | as_stored($value)))
	elif type == "array" and ($stored | type) == "array" then
		[to_entries[] | .key as $index | .value | as_stored($stored[$index])]
	else . end;
	as_stored($stored[0])'

# The checksum covers every event; the first and last are there to be read.
describe_trace() {
	tracectl show --json "$1" >events
	tracectl info --json "$1" | jq '{info: .}'
	tracectl report --json "$1" | jq '{functions: .functions | sort_by(.layer, .name)}'
	jq -s 'map(if .entries then .entries |= .[:1] else . end) | {first: .[:6], last: .[6:][-6:]}' events
	jq -c '[.type, .name, .layer, .pid, .tid, .cpu, .start_ns, .dur_ns, .depth, .start, .end, .arg,
		.ts_ns, .text, .cause, .feedback.text, (.entries[]? | .from, .to, .to_place.function)]' events |
		sha256sum | jq -R '{checksum: .[:64]}'
}

describe() {
	case $1 in
	*.trace) describe_trace "$1" ;;
	*.feedback) tracectl feedback report --json "$1" ;;
	esac >parts
	jq -s add parts
}

@test "each stored file gives its stored values" {
	for file in "$FORMATS"/*.trace "$FORMATS"/*.feedback; do
		describe "$file" >now
		jq -S --slurpfile stored "$file.json" "$AS_STORED" now | diff -u <(jq -S . "$file.json") - ||
			fail "${file##*/} reads differently"
	done
}

@test "the stored traces hold every type of chunk" {
	assert_equal "$(cat "$FORMATS"/*.trace | grep -aoE 'TCCK[A-Z]{4}' | sort -u)" "$(
		grep -o "TC_FOURCC('.*')" "$TOP/user/trace/format.h" | tr -d "', )" |
			sed -n '/TCCK/!s/.*(/TCCK/p' | sort)"
}
