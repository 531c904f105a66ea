#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# The installed man pages.

load helpers

setup_file() {
	export SHARE=$BATS_FILE_TMPDIR/share MANWIDTH=80 LC_ALL=C.UTF-8
	make -s -C "$TOP" -o all BUILD="$BUILD_DIR" PREFIX="$BATS_FILE_TMPDIR" install
}

@test "man renders every page without a warning" {
	cd "$SHARE/man"
	pages=(man1/* man3/tracecore{,_feedback,_mark}.3)
	run --separate-stderr man --warnings=w -l "${pages[@]}"
	assert_equal "$stderr" ''
	assert_equal "$(grep -cx 'SEE ALSO' <<<"$output")" ${#pages[@]}
	[[ $output != *'(null)'* ]]
	assert_contains "$output" '  text (the default), json, tap or junit.'
}

# The letters, digits and signs of a text, without its layout, letter case or full stops.
squeeze() {
	tr -d ' \n.' | tr '[:upper:]' '[:lower:]'
}

# shellcheck disable=SC2086 # a command may be two words
@test "each command has a page that holds every line of its help, and is completed" {
	local commands=(feedback\ {record,merge,report,diff})

	mapfile -t -O 4 commands < <(tracectl help | sed -n '/^Example/q; s/^  \([a-z]*\) .*/\1/p')
	((${#commands[@]} > 20))
	for command in "${commands[@]}"; do
		page=$(groff -man -Tascii -P-cbou -rHY=0 "$SHARE/man/man1/tracectl-${command/ /-}.1" | squeeze)
		tracectl $command --help | sed 's/^Usage://; /^Commands:/,/^$/d; /^[A-Z][a-z ]*:$/d; s/[ .]//g' >help
		awk 'BEGIN { page = ARGV[2]; ARGC = 2 } !index(page, tolower($0)) && $0 { print; exit 1 }' help "$page"
		diff <(tracectl $command --help | sed -n 's/^  \(-.,\|   \) --\([^ ]*\).*/\2/p') \
			<(awk -F'|' -v c="$command" '$1 == c && $2 !~ /command|operands/ && $3 != "help" { print $3 }' \
				"$SHARE/bash-completion/completions/tracectl")
	done
}

# code PAGE SECTION: what that section of a library page shows.
code() {
	man -M "$SHARE/man" 3 "$1" | sed -n "/^$2/,/^[A-Z]/{/^ /p}"
}

@test "the library pages declare what the headers do, and their examples run" {
	for page in tracecore tracecore_feedback; do
		code $page SYNOPSIS >>synopsis.c
		code $page EXAMPLES >$page.c
		tracectl cc gcc -Wall -Werror -o $page $page.c
	done
	gcc -fsyntax-only -Werror -DTRACECORE_NO_INLINE -I"$SHARE/../include" synopsis.c
	for name in $(nm -Dj --defined-only "$SHARE/../lib/libtracecore.so.1" | grep -o '^tracecore_[^@]*'); do
		[[ $name != tracecore_@(v1_*|active|feedback_counters|feedback_miss) ]] || continue
		grep -q "$name(" synopsis.c
		man -M "$SHARE/man" -w 3 "$name"
	done

	assert_contains "$(tracectl record --threshold 0 ./tracecore)" retried
	tracectl feedback record -o example.feedback ./tracecore_feedback
	assert_contains "$(tracectl feedback report --all example.feedback)" area
}
