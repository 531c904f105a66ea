#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# The installed completion, in real shells.

load helpers

setup_file() {
	export SHARE=$BATS_FILE_TMPDIR/share LC_ALL=C.UTF-8
	make -s -C "$TOP" -o all BUILD="$BUILD_DIR" PREFIX="$BATS_FILE_TMPDIR" install
}

# Each line is typed up to its ^, where Tab has to add the rest.
completions() {
	cat <<'EOF'
tracectl rec^ord
tracectl --v^ersion
tracectl help thr^eads
tracectl feedback m^erge
tracectl feedback report --ki^nd
tracectl feedback report --kind op^erands
tracectl feedback diff run.trace ru^n.trace
tracectl show ru^n.trace
tracectl show tw^o\ words
tracectl show run.trace --ins^tructions
tracectl show --json ru^n.trace
tracectl show --color n^ever
tracectl show --color=al^ways
tracectl show --color=always ru^n.trace
tracectl show --depth ru^
tracectl show --binary ru^n.trace
tracectl show --sysroot r^oot/
tracectl stop ru^
tracectl stop --js^
tracectl start --source n^one
tracectl start --events sched,f^ault
tracectl start --lbr marks,t^riggers
tracectl start --lbr ex^it:
tracectl start --lbr-filter c^all-stack
tracectl start --uprobe ru^n.trace
tracectl report run.trace -s p9^9
tracectl export -f pe^rfetto
tracectl export --time of^f-cpu
tracectl check --format j^
tracectl check --format ju^nit
tracectl profile --format b^olt
tracectl record --source=n^one
tracectl record --output=ru^n.trace
tracectl record -o ru^n.trace
tracectl record -o run.trace --bud^get
tracectl record -o run.trace tracect^l
tracectl record -- tracect^l
tracectl record --events=none --uprobe a:b -- tracectl sh^ow
tracectl record tracectl show --ins^tructions
tracectl feedback record -o a -- tracectl doc^tor
tracectl cc tracect^l
tracectl cc gcc -O2 ru^n.trace
EOF
}

# press_tab SHELL: of the lines on stdin. zsh adds the = before a value, and a list's next comma.
press_tab() {
	python3 "$BATS_TEST_DIRNAME/press_tab.py" "$1" "$SHARE" 2>screen | sed -E 's/([a-z])[=,]$/\1/'
}

assert_completes() {
	mkdir root
	touch run.trace 'two words'
	diff <(completions | tr -d ^) <(completions | cut -d^ -f1 | press_tab "$1")
	run ! grep -aE 'bash:|_tracectl|_arguments' screen
}

@test "bash completes commands, options, their values and files" {
	assert_completes bash
}

@test "zsh completes commands, options, their values and files" {
	assert_completes zsh
}
