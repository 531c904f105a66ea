#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
#
# The example VM, which records a profile and specialises from it.

load helpers

setup() {
	common_setup
	PATH=$BUILD_DIR/examples/vm:$PATH
	cp "$TOP"/examples/vm/*.vm .
}

# gives OUTPUT SITES MISSES ARGUMENT...: SITES are specialised, and MISSES guards fail.
gives() {
	run --separate-stderr vm --stats "${@:4}"
	assert_status 0
	assert_equal "${lines[*]}" "$1"
	assert_equal "${stderr_lines[-1]}" "vm: $2 sites specialised, $3 guards failed"
}

# refuses PROGRAM MESSAGE
refuses() {
	printf '%b' "$1" >bad.vm
	run vm bad.vm
	assert_status 1
	assert_equal "$output" "vm: bad.vm$2"
}

@test "fib is right without a profile, with one, and when its guards fail" {
	gives 6765 0 0 fib.vm 20
	gives 6765 0 0 --save p fib.vm 20
	# Four operators and three calls.
	gives 75025 7 0 --profile p fib.vm 25
	# fib(20) makes 10,946 calls that only compare, and 10,945 that use all four operators.
	gives 6765 7 $((10946 + 4 * 10945)) --profile p fib.vm 20.0
}

@test "bodies fall by g n (n + 1) / 2, through specialised floats, fields and methods" {
	gives '50500 7575' 0 0 --save p particles.vm 100
	# 15 sites in fall, 1 in drop and 10 in main, whose definitions are left alone.
	gives '5005000 750750' 26 0 --profile p particles.vm 1000
	gives '550 82.5' 26 11 --profile p particles.vm 9.5
}

@test "polymorphic sites get guards, new shapes fall back, and megamorphic sites are left alone" {
	local areas=(0 900 1900 3100 3200 5300) kinds trained

	for trained in 1 2 3 4 5; do
		vm --save $trained shapes.vm $trained
		for kinds in 1 2 3 4 5; do
			run --separate-stderr vm --stats --profile $trained shapes.vm $kinds
			assert_equal "${lines[*]}" "total area ${areas[kinds]}"
			read -r _ "sites[trained]" _ _ misses _ <<<"$stderr"
			assert_equal $((misses > 0)) $((kinds > trained))
		done
	done
	# The store and the two loads in measure.
	assert_equal $((sites[4] - sites[5])) 3
}

@test "a profile has sites of every kind, with the counts that the source implies" {
	tracectl feedback record -o p -- vm --observe shapes.vm 5
	tracectl feedback report --json p >sites.json
	assert_equal "$(jq -r '[.sites[].kind] | unique | join(" ")' sites.json)" \
		'call create define load operands store'
	assert_equal "$(jq -r '[.sites[] | select(.function == "measure") |
		"\(.kind):\(.state):\(.count)"] | sort | join(" ")' sites.json)" \
		"$(echo {call:poly,load:mega,load:mega,operands:mono,store:mega}morphic:500)"
}

@test "two classes of one name and layout do not share a guard" {
	cat >twins.vm <<-'END'
		(fn make (n) (new (class Twin nil answer n)))
		(fn ask (twin) (print (get twin answer)))
		(fn main () (ask (make 1)) (ask (make 2)))
	END
	gives '1 2' 0 0 --save p twins.vm
	gives '1 2' 6 2 --profile p twins.vm
}

@test "a changed function is reported as stale, and the others are still specialised" {
	vm --save p fib.vm 10
	sed -i 's/^    n$/    1/' fib.vm
	gives 89 1 0 --profile p fib.vm 10
	assert_equal "${stderr_lines[0]}" \
		'vm: fib.vm:4: fib has changed, so its profile is stale and is not applied'
	assert_equal ${#stderr_lines[@]} 2
}

@test "comments, spacing, CRLF, a BOM and another spelling of the path make nothing stale" {
	vm --save p fib.vm 10
	sed -i 's/(/ ( /g; s/$/ ; (note\r\n\r/; 1s/^/\xef\xbb\xbf/' fib.vm
	gives 55 7 0 --profile p "$PWD/fib.vm" 10
	assert_equal ${#stderr_lines[@]} 1
}

@test "a damaged, missing or foreign profile is named, and the program runs without it" {
	vm --save p fib.vm 10
	vm --save foreign shapes.vm 1
	head -c -1 p >short
	sed 's/main/mein/' p >altered
	: >empty
	for profile in short altered empty missing foreign fib.vm; do
		gives 55 0 0 --profile $profile fib.vm 10
		[[ ${stderr_lines[0]} == "vm: $profile: "*'; running without it' ]]
	done
}

@test "specialised operators give awk's answers, and fail as the generic ones do" {
	local a b want

	echo '(fn main (a b) (print (+ a b)) (print (- a b)) (print (* a b)) (print (/ a b))
		(print (% a b)) (print (< a b)) (print (= a b)))' >ops.vm
	vm --save ints ops.vm 1 1
	vm --save floats ops.vm 1.0 1.0
	for pair in '7 2' '-7 2' '3 3' '7.5 2.0' '-0.25 8.0' '1.5 1.5' '7 0.5'; do
		read -r a b <<<"$pair"
		want=$(awk -v a="$a" -v b="$b" 'BEGIN { OFMT = "%.15g"; OFS = "\n"
			print a + b, a - b, a * b, (ARGV[1] ~ /\./ ? a / b : int(a / b)), a % b, (a < b), (a == b)
		}' "$pair")
		for option in --observe --profile={ints,floats}; do
			assert_equal "$(vm "$option" ops.vm "$a" "$b")" "$want"
		done
	done
	for option in --observe --profile={ints,floats}; do
		run -1 vm "$option" ops.vm 1 0
		assert_equal "${lines[-1]}" 'vm: ops.vm:1: division by zero'
		run -1 vm "$option" ops.vm 9223372036854775807 1
		assert_equal "$output" 'vm: ops.vm:1: integer overflow'
		run -1 vm "$option" ops.vm one 1
		assert_equal "$output" 'vm: ops.vm:1: cannot apply + to string and int'
	done
}

@test "a trace shows sites turning megamorphic inside the fifth call of measure" {
	tracectl record --threshold 0 -o t.trace -- vm --observe shapes.vm 5
	assert_equal "$(tracectl show --json t.trace | jq -sc '
		map(select(.type == "call" and .name == "measure")) as $calls
		| [($calls | length), (.[] | select(.type != "call" and (tostring | test("megamorphic")))
			| .ts_ns as $at
			| $calls | map(.start_ns <= $at and $at <= .start_ns + .dur_ns) | index(true) + 1)]')" \
		'[500,5,5,5]'
}

@test "a bad program gets a message with its line" {
	refuses '' ': there is no function main'
	refuses '(fn main ()\n(print 1)' ':2: expected an expression, found the end of the file'
	refuses '(fn main ())\n)' ':2: expected (, found )'
	refuses '(fn main ()\n(+ 1 2 3))' ':2: expected ), found 3'
	refuses '(fn main ()\n"text\n)' ':2: unfinished string'
	refuses '(fn main ()\n\0)' ':2: control character 0'
	refuses '(fn main ()\n12x)' ':2: bad number 12x'
	refuses '(fn main ()\nx\n)' ':2: unknown name x'
	refuses '(fn main ())\n(fn main ())' ':2: main is defined twice'
	refuses '(fn main ()\n(class A nil x 1 x\n2))' ':2: field x is given twice'
	refuses '(fn main ()\n(1))' ':2: expected function, found int'
	refuses '(fn main ()\n(main 1))' ':2: main takes 0 arguments, not 1'
	refuses '(fn main ()\n(get (new (class A nil)) x))' ':2: A has no field x'
	refuses '(fn main ()\n(set (new (class A nil x 1)) x 2))' ':2: A has no field x'
}

@test "a program past a limit is refused" {
	refuses "(fn main ()\n$(printf '(%.0s' {1..99})" ':2: expressions nest more than 32 deep'
	refuses "(fn main ()\n$(echo {1..65}))" ':2: more than 64 expressions in a list'
	refuses "(fn main (\n$(echo v{1..65})))" ':2: more than 64 variables'
	refuses "(fn main ()\n$(printf %0256d 0))" ':2: a token is longer than 255 bytes'
	refuses "(fn main ()\n$(printf '(+ 1 %.0s' {1..30})(main)$(printf ')%.0s' {0..30})" \
		':2: calls nest more than 1000 deep'
	refuses '(fn main () (let s "x")\n(while 1 (let s (+ s s))))' \
		':2: out of memory (the limit is 256 MiB)'
}
