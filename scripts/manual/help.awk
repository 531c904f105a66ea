# SPDX-License-Identifier: MIT
#
# One --help, laid out by user/cli/help.c, to the lines that scripts/manual/describe lists.

function flush_option() {
	if (option)
		print "option", option, help
	option = ""
}

function rest(pattern,    text) {
	text = $0
	sub(pattern, "", text)
	return text
}

BEGIN { OFS = "\t" }

option && /^       / { help = help (help ? " " : "") rest("^ +"); next }
{ flush_option() }

NR == 1 { print "usage", rest("^Usage: tracectl( [a-z]+( |$))?([a-z]+ )? ?"); next }
/^$/ { blank = 1; section = ""; next }
blank && /^[A-Z][a-z ]*:$/ { section = rest(":$"); if (section != "Example") print "heading", section }
blank { blank = 0; if (section) next }

!section { print "text", $0; next }
section == "Example" { print "example", rest("^  "); next }
/^  [a-z]/ { print "command", $1, rest("^ +[^ ]+ +"); next }

match($0, /^  (-., |    )--[^ ]+( [^ ]+)?/) {
	split(substr($0, 9, RLENGTH - 8), words, " ")
	option = words[1] OFS ($1 ~ /^-.,$/ ? substr($1, 2, 1) : "") OFS words[2]
	help = substr($0, RLENGTH + 1)
	sub(/^ +/, "", help)
	next
}

{
	print "help.awk: cannot read this line of help: " $0 >"/dev/stderr"
	exit 1
}

END { flush_option() }
