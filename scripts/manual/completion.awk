# SPDX-License-Identifier: MIT
#
# usage: awk -f completion.awk DESCRIPTION SCRIPT
#
# Copies a completion script, with a table in place of @TABLE@. Its rows are
#
#   COMMAND|KIND|NAME|LETTER|VALUE|CHOICES|HELP
#
# KIND is "command", "operands" or, for an option, what its value is: "none", "text", "file",
# "directory", "pid", "choice" or a "list" of choices. The operands' NAME is "file", "program" or
# "command".

function row(kind, name, letter, value, choices, help) {
	table = table "\n" command "|" kind "|" name "|" letter "|" value "|" choices "|" help
}

function value_kind(name, value, help, choices) {
	if (choices)
		return help ~ /any of/ ? "list" : "choice"
	if (name == "pid")
		return "pid"
	if (value == "DIR" || name == "cgroup")
		return "directory"
	if (value ~ /^(FILE|PATH|STEM)/)
		return "file"
	return value ? "text" : "none"
}

BEGIN { FS = "\t" }

NR != FNR { print ($0 == "@TABLE@" ? substr(table, 2) : $0); next }

$1 == "page" {
	command = $2
	row("none", "help", "h", "", "", "Describe the command")
	if (!command)
		row("none", "version", "V", "", "", "Print the version")
}

$1 == "usage" {
	if ($2 ~ /\[ARGUMENT/)
		row("operands", "program")
	else if ($2 == "[COMMAND]")
		row("operands", "command")
	else if ($2 ~ /FILE| A[. ]/)
		row("operands", "file")
}

$1 == "command" { row("command", $2, "", "", "", $3) }
$1 == "option" { row(value_kind($2, $4, $5, $6), $2, $3, $4, $6, $5) }
