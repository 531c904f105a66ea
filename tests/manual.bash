# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2016
#
# Runs the commands that a page of the manual shows. In a `console` block, `$ ` starts a command for
# the host, `# ` one for root in the guest, and the lines after either are its output. In an `sh`
# block, each line is a command for the host.

# The commands that no test runs as they are written, and why.
declare -gA NOT_RUN=(
	['scripts/check']='it runs this test'
	['scripts/demo']='it installs packages'
	['scripts/install-deps --no-checks']='it installs packages'
	['sudo apt install linux-headers-$(uname -r)']='it installs a package'
	['make']='the tests run on its result'
	['make module']="it builds for the host's kernel; scripts/vm builds the guest's"
)

# list_commands PAGE: prints each command after its prompt. Output goes to shown/N, from 1.
list_commands() {
	mkdir -p shown
	awk '
		/^ *```/ {
			kind = kind ? "" : substr($1, 4)
			if (++fences % 2 && kind !~ /^(sh|console)$/) {
				print FILENAME ":" FNR ": a block must be sh or console" >"/dev/stderr"
				exit 1
			}
			next
		}
		kind == "sh" && NF { $0 = "$ " $0 }
		kind && /^[$#] / {
			while (/\\$/ && (getline rest) > 0)
				$0 = substr($0, 1, length($0) - 1) rest
			sub(/ +# .*/, "")
			print
			n++
			next
		}
		kind == "console" { print >("shown/" n) }' "$TOP/$1"
}

# run_steps PROMPT: runs steps.sh. The guest works on a copy of the directory, on its slow disk.
run_steps() {
	[[ -s steps.sh ]] || return 0
	if [[ $1 == '$' ]]; then
		(cd checkout && bash ../steps.sh) </dev/null 3>&-
	else
		guest 'top=$PWD
			cp -RP checkout/. /scratch && cd /scratch && ln -sf "$TRACECORE_KO" tracecore.ko && sync
			scripts/guest/slow-disk bash "$top/steps.sh"
			find . -maxdepth 1 -type f -exec cp -ut "$top/checkout" {} +'
	fi && rm steps.sh
}

# follow PAGE: runs its commands in order, in ./checkout, and fails if one does. Neighbours with the
# same prompt share a shell. What the Nth printed goes to printed/N.
follow() {
	local prompt command last='' n=0

	mkdir checkout printed
	ln -s "$TOP"/{examples,scripts} checkout
	ln -s "$BUILD_DIR" checkout/build
	list_commands "$1" >commands
	while read -r prompt command <&4; do
		n=$((n + 1))
		[[ ! ${NOT_RUN[$command]-} ]] || continue
		[[ $prompt == "$last" ]] || run_steps "$last" || return
		last=$prompt
		printf '{ %s\n} >%q 2>&1 || { echo failed: %q; cat %q; exit 1; }\n' \
			"$command" "$PWD/printed/$n" "$command" "$PWD/printed/$n" >>steps.sh
	done 4<commands
	run_steps "$last"
}

# shows PART PATTERN...: of the one command that holds PART, both the page's output and the real one
# match each PATTERN. Runs of white space count as one blank.
shows() {
	local n file text pattern

	n=$(grep -nF -- "$1" commands | cut -d: -f1)
	[[ $n =~ ^[0-9]+$ ]] || fail "not exactly one command holds: $1" || return
	for file in {shown,printed}/"$n"; do
		text=$(tr -s '[:space:]' ' ' <"$file")
		for pattern in "${@:2}"; do
			[[ $text =~ $pattern ]] || fail "$1: no /$pattern/ in $file:" "$(<"$file")" || return
		done
	done
	rm "shown/$n"
}

# Fails if the page shows output that `shows` has not looked at.
assert_all_shown() {
	local file

	for file in shown/*; do
		[[ ! -e $file ]] || fail "unchecked output of: $(sed -n "${file#*/}p" commands)" || return
	done
}
