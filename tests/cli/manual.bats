#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016
#
# The manual is true. tests/vm/manual.bats follows the pages that need a kernel.

load helpers
load ../manual

@test "the rig's page passes, fails and doubts as it says" {
	follow docs/start-rig.md
	shows 'check base.trace' 'PASS count\(handle\) == 3000 \(3,000 calls\)' \
		'3 passed, 0 failed, 0 inconclusive'
	shows 'check run.trace' 'FAIL count\(flush_log in handle\) == 0 \(6 calls\)' 'exit status 1'
	shows 'tracectl diff' 'EXPLAINS CHANGE BY CALLS A CALLS B SELF A SELF B LAYER NAME' \
		'more-frequent \+600% 1 7 [^[]* flush_log \[above the limit\]' 'verdict: fail exit status 1'
	shows 'check short.trace' '^INCONCLUSIVE .* capture with --threshold 0' 'exit status 3'
	assert_all_shown
}

@test "the compiler's page makes a profile that clang uses, and type feedback" {
	follow docs/start-compiler.md
	shows 'record --branches' '^300 found'
	shows '-o app.prof' 'used [1-9][0-9]* of [0-9]+ samples for ./app'
	shows '--format report' 'Hot loop [0-9]: [0-9.]+% of instructions RUNS STRAIGHT CODE [0-9]+ same_digits'
	shows './app-pgo' '^300 found'
	shows 'feedback report' '^Sites: 3 megamorphic, 5 polymorphic, 33 monomorphic' \
		'measure \([^ ]*shapes.vm:10\) store uses, 500 times'
	assert_all_shown
	run -0 readelf -x .text checkout/app
	[[ $output != "$(readelf -x .text checkout/app-pgo)" ]] || fail 'the profile changed no code'
}

@test "a test follows the README and each getting-started page, and no excuse is stale" {
	local page command

	for page in "$TOP"/README.md "$TOP"/docs/start-*.md; do
		page=${page#"$TOP"/}
		grep -qxF $'\t'"follow $page" "$TOP"/tests/{cli,vm}/manual.bats || fail "no test follows $page"
		list_commands "$page" >>commands
	done
	for command in "${!NOT_RUN[@]}"; do
		grep -qxF "\$ $command" commands || fail "no page shows: $command"
	done
}

@test "a page fails on a bad command, other output, unchecked output or an unknown block" {
	local TOP=$PWD

	printf '```console\n$ echo one\ntwo\n```\n' >output.md
	printf '```sh\nfalse\ntrue\n```\n' >command.md
	printf '```\nfalse\n```\n' >block.md
	follow output.md
	run -1 shows echo one
	run -1 shows echo two
	run -1 assert_all_shown
	rm -r checkout printed
	run -1 follow command.md
	assert_contains "$output" 'failed: false'
	run -1 list_commands block.md
}

@test "links and their anchors resolve" {
	python3 "$TOP/tests/cli/links.py" "$TOP"/*.md "$TOP"/docs/*.md "$TOP"/examples/*/*.md

	printf '# A `b`: c\n[x](#a-b-c) [x](page.md#d) [x](gone.md)\n```\n# D\n```\n' >page.md
	run -1 python3 "$TOP/tests/cli/links.py" page.md
	assert_equal "$output" $'page.md: page.md#d\npage.md: gone.md'
}

@test "the index names every page" {
	local page

	for page in "$TOP"/docs/*.md; do
		page=${page##*/}
		[[ $page == README.md ]] || grep -qF "]($page)" "$TOP/docs/README.md" || fail "not listed: $page"
	done
}

@test "the source files that the manual names exist" {
	local path paths

	paths=$(grep -ohE '`(bpf|examples|kmod|mk|scripts|share|tests|user)/[[:alnum:]_./-]*`' \
		"$TOP"/*.md "$TOP"/docs/*.md | tr -d '`' | grep -v NAME | sort -u)
	assert_contains "$paths" kmod/uapi/ring.h
	for path in $paths; do
		[[ -e $TOP/$path ]] || fail "no such file: $path"
	done
}
