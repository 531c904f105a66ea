#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The run-ahead interpreter's predictions, against real programs stepped on the CPU.

load helpers

figure() {
	awk -v name="$1" '$1 == name { print $2 }' <<<"$output"
}

# predicts STEP_AHEAD_ARGUMENT...: no branch is wrong, and most runs fill a stack of 32.
predicts() {
	run "$PROGRAMS/step_ahead" -n 20000 "$@"
	assert_status 0
	(($(figure confirmed) > 5000)) || fail "$output"
	(($(figure reached_32) * 2 > $(figure runs))) || fail "$output"
}

@test "run-ahead predicts the dynamic loader" {
	predicts -- true
}

@test "run-ahead predicts an interpreter of strings and floating point" {
	predicts -w 200 -- awk 'BEGIN { for (;;) { x = x / 3 + ++i; if (x > i) n += length(i "x") } }'
}

@test "run-ahead predicts C++ containers and strings" {
	c++ -O2 -x c++ -o "$BATS_TEST_TMPDIR/words" - <<-'EOF'
		#include <map>
		#include <string>
		int main() {
			std::map<std::string, double> seen;
			for (unsigned i = 0;; i++)
				if ((seen[std::string(i % 40, 'x') + std::to_string(i % 97)] += i / 7.0) > 1e4)
					seen.erase(seen.begin());
		}
	EOF
	predicts -w 200 -- "$BATS_TEST_TMPDIR/words"
}
