#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# What a stranger does: clone the last commit, install it, delete the clone and use the result.

load helpers

# bats's own directories are closed to other users.
setup() {
	WORK=$(mktemp -d)
	chmod 755 "$WORK"
	mkdir -m 777 "$WORK/home"
	cd "$WORK/home" || return
}

teardown() {
	rm -rf "$WORK"
}

as_user() {
	local drop=()

	((EUID)) || drop=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	"${drop[@]}" env -i HOME="$PWD" XDG_RUNTIME_DIR="$PWD" PATH="$WORK/prefix/bin:/usr/bin:/bin" \
		TRACECORE_SOURCE=none "$@"
}

@test "with its clone deleted, an installed tracectl serves an ordinary user" {
	skip_if_sanitized 'it tests a plain build of its own'
	[[ -e $TOP/.git ]] || skip "not a git checkout"
	git clone -q --depth 1 "file://$TOP" "$WORK/clone"
	env -i PATH="$PATH" make -s -j"$(nproc)" -C "$WORK/clone" CFLAGS=-O0 PREFIX="$WORK/prefix" install
	rm -rf "$WORK/clone"
	(($(as_user id -u)))

	cat >server.c <<-'EOF'
		#include <unistd.h>
		void flush(void) { usleep(200000); }
		void handle(int request) { if (request == 7) flush(); }
		int main(void) { for (int i = 0; i < 20; i++) handle(i); }
	EOF
	printf '%s\n' 'def twice(x): return x + x' 'for x in 1, 1.5, "a": twice(x)' >app.py
	chmod 644 server.c app.py

	as_user tracectl cc gcc -o server server.c
	as_user tracectl record --threshold 0 -o run.trace -- ./server
	as_user tracectl why --json run.trace handle >why.json
	jq -e '.call.dur_ns > 190e6 and (.path | index("flush"))' why.json

	as_user tracectl feedback record -o app.feedback -- python3.11 app.py
	as_user tracectl feedback report --json --name twice --kind operands app.feedback >sites.json
	assert_equal "$(jq -c '.sites | map(.state, .count)' sites.json)" '["polymorphic",3]'
}
