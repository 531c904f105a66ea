#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154

load helpers

FLAGS=(-O2 -g -fno-omit-frame-pointer)

setup_file() {
	local name

	cd "$BATS_FILE_TMPDIR" || return
	clang-19 "${FLAGS[@]}" -fdebug-info-for-profiling -o c "$BATS_TEST_DIRNAME/context_subject.c"
	clang++-19 "${FLAGS[@]}" -fdebug-info-for-profiling -o cxx "$BATS_TEST_DIRNAME/context_subject.cc"
	clang-19 "${FLAGS[@]}" -no-pie -o fixed "$BATS_TEST_DIRNAME/context_subject.c"
	for name in c cxx fixed; do
		"$PROGRAMS/step_lbr" -g -n 25000 -p 5 "./$name" >"$name.script"
	done
	"$PROGRAMS/step_lbr" -n 10000 ./fixed >flat.script
	# Lose one branch in each tenth sample, as an interrupt or a filter would.
	awk '/^ 0x/ && ++n % 10 == 0 { $(2 + n % 7) = ""; $0 = " " $0 } 1' c.script | sed 's/  */ /g' >torn.script
}

setup() {
	common_setup
	ln -s "$BATS_FILE_TMPDIR"/* .
}

# profgen BINARY SCRIPT OPTION...
profgen() {
	llvm-profgen-19 --binary "$BATS_FILE_TMPDIR/$1" --perfscript "$2" --output theirs "${@:3}" 2>profgen.log
}

# One record a line, sorted.
records() {
	awk '/!Attributes/ { next } { printf "%s%s", /^\[/ ? "\n" : "|", $0 } END { print "" }' "$1" | sort
}

# assert_as_profgen BINARY SCRIPT DEPTH [OUR OPTION]
assert_as_profgen() {
	profgen "$1" "$2" --skip-symbolization --compress-recursion="$3"
	tracectl profile "$2" --binary "$1" --format context-counts -o ours "${@:4}"
	diff -u theirs ours
	profgen "$1" "$2" --format=text --compress-recursion="$3" --csspgo-preinliner=0 \
		--gen-cs-nested-profile=0 --csprof-merge-cold-context=0
	tracectl profile "$2" --binary "$1" --format context -o ours "${@:4}"
	diff -u <(records theirs) <(records ours)
	(($(grep -c ' @ .* @ ' ours) > 20))
}

@test "contexts of C equal llvm-profgen's" {
	assert_as_profgen c c.script 0 --keep-recursion
	grep -q '^\[compare:.* @ outer:.* @ inner:.* @ leaf\]' ours
	grep -q 'ping:[0-9.]* @ pong:[0-9.]* @ ping:[0-9.]* @ pong' ours
	assert_as_profgen fixed fixed.script 0 --keep-recursion
}

@test "contexts of C++ equal llvm-profgen's" {
	assert_as_profgen cxx cxx.script 0 --keep-recursion
}

@test "recursion folds as in llvm-profgen" {
	assert_as_profgen c c.script -1
	assert_as_profgen cxx cxx.script -1
}

@test "a bogus range costs the older branches their callers, and is reported" {
	assert_as_profgen c torn.script 0 --keep-recursion
	run -0 tracectl profile torn.script --binary c --format context -o ours
	[[ $output == *bogus* ]]
}

@test "clang optimises with the context profile" {
	tracectl profile c.script --binary c --format context -o c.prof
	clang-19 "${FLAGS[@]}" -fdebug-info-for-profiling -Werror -fno-crash-diagnostics -fprofile-sample-use=c.prof \
		-S -emit-llvm -o c.ll "$BATS_TEST_DIRNAME/context_subject.c"
	grep -q '"function_entry_count", i64 [1-9]' c.ll
	grep -q branch_weights c.ll
}

@test "contexts need call stacks" {
	for format in context context-counts; do
		run -1 tracectl profile flat.script --binary fixed --format "$format" -o out
		[[ $output == *"no call stacks"*"perf record -g -b"* ]]
		[[ ! -e out ]]
	done
}

# BOLT's lines for the binary `fixed`, worked out from objdump's listing.
bolt_model() {
	objdump -d --no-show-raw-insn fixed | awk '
		function own(address) { return substr(address, 3) in op ? substr(address, 3) : 0 }
		NR == FNR {
			if (/^Disassembly/) plt = /\.plt:/
			if (!plt && sub(/:$/, "", $1) && /^ *[0-9a-f]+ /) { op[$1] = $2; before[$1] = last; last = $2 }
			next
		}
		!/^PERF/ {
			newer = 0
			for (i = 2; i <= NF; i++) {
				split($i, part, "/"); from = own(part[1]); to = own(part[2])
				if (from == "0" && to == "0") continue
				taken[from " " to]++; missed[from " " to] += part[3] == "M"
				returned = from == "0" ? before[to] == "call" : op[from] == "ret"
				if (newer != "0" && to != "0") ran[(returned ? "f " : "F ") to " " newer]++
				newer = from
			}
		}
		END {
			for (key in taken) print "B", key, taken[key], missed[key]
			for (key in ran) print key, ran[key]
		}' - flat.script
}

@test "BOLT's counts are those of a simple model" {
	tracectl profile flat.script --binary fixed --format bolt -o ours
	diff -u <(bolt_model | sort) <(sort ours)
	grep -q '^B 0 ' ours
	grep -q '^f ' ours
}

@test "the report ranks the model's mispredicted branches, at llvm-symbolizer's lines" {
	tracectl profile flat.script --binary fixed --format report --json >report.json
	diff -u <(bolt_model | awk '$1 == "B" && $2 != "0" { taken[$2] += $4; missed[$2] += $5 }
		END { for (at in taken) print missed[at], taken[at], "0x" at }' | sort -k1,1nr -k3,3 | head -10) \
		<(jq -r '.branches[] | "\(.mispredicted) \(.taken) \(.from.address)"' report.json)
	jq -r '.paths[].steps[].from | "\(.address) \(.function) \(.line)"' report.json >places
	diff -u <(cut -d' ' -f1 places | llvm-symbolizer-19 -e fixed --output-style=JSON |
		jq -r '"\(.Address) \(.Symbol[0].FunctionName) \(.Symbol[0].Line)"') places
	[[ -s places ]]
}

@test "the steps of a hot path are ranges that ran, joined by branches that were taken" {
	bolt_model >model
	tracectl profile flat.script --binary fixed --format report --json >report.json
	jq -r '.paths[].steps | range(1; length) as $i |
		"B \(.[$i - 1].to.address[2:]) \(.[$i].from.address[2:])"' report.json | sort -u >joints
	[[ -s joints && -z $(cut -d' ' -f1-3 model | sort -u | comm -13 - joints) ]]
	jq -r '.paths[].steps[] | "\(.from.address[2:]) \(.to.address[2:]) \(.count)"' report.json | sort >steps
	[[ -z $(awk '$1 != "B" { n[$2 " " $3] += $4 } END { for (key in n) print key, n[key] }' model |
		sort | comm -13 - steps) ]]
	jq -e '[.paths[].instructions] as $each | $each == ($each | sort | reverse) and ($each | add) <= .instructions' report.json
}

@test "the report demangles names, and says when mispredictions are unknown" {
	run -0 tracectl profile cxx.script --binary cxx --format report
	[[ $output == *"shapes::both::area (context_subject.cc:"*"Mispredicted: "* ]]
	sed 's|/[MP]/|/-/|g' cxx.script >unknown.script
	run -0 tracectl profile unknown.script --binary cxx --format report
	[[ $output == *"do not say which branches were mispredicted"* ]]
	tracectl profile unknown.script --binary cxx --format report --json | jq -e '.mispredicted == null and .branches == []'
}

@test "an option of another format is refused" {
	run -2 tracectl profile c.script --binary c --json
	assert_contains "$output" "--format report"
	run -2 tracectl profile c.script --binary c --format bolt --keep-recursion
	assert_contains "$output" "--format context"
}
