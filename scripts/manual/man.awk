# SPDX-License-Identifier: MIT
#
# usage: awk -v directory=DIR -f man.awk DESCRIPTION tracectl.1.scd
#
# Writes scdoc for each command that scripts/manual/describe lists, and for tracectl itself, with
# the list of commands in place of @COMMANDS@.

function escape(text) {
	gsub(/[\\*_`]/, "\\\\&", text)
	sub(/^[][#;|:-]/, "\\\\&", text)
	return text
}

function page_of(command) {
	gsub(/ /, "-", command)
	return "tracectl-" command
}

# A first word that is one of the option's choices keeps its case.
function sentence(text, choices) {
	match(text, /^[a-z-]*/)
	if (!index(" " choices " ", " " substr(text, 1, RLENGTH) " "))
		text = toupper(substr(text, 1, 1)) substr(text, 2)
	return escape(text) "."
}

function finish(    file, summary) {
	if (command == "") {
		overview = body
		return
	}
	file = directory "/" page_of(command) ".1.scd"
	summary = summaries[command]
	print page_of(command) "(1) \"tracecore\" \"tracecore manual\"\n\n# NAME\n" >file
	print page_of(command) " - " escape(tolower(substr(summary, 1, 1)) substr(summary, 2)) >file
	print "\n# SYNOPSIS\n\n*tracectl " command "*" (usage ? " " escape(usage) : "") >file
	print "\n# DESCRIPTION\n\n" substr(text, 2) >file
	if (body)
		print "\n# " listed body >file
	print "\n# EXAMPLES\n\n```" examples "\n```\n\n# SEE ALSO\n\n*tracectl*(1)" >file
	close(file)
}

BEGIN { FS = "\t" }

NR != FNR {
	if (FNR == 1)
		finish()
	print ($0 == "@COMMANDS@" ? substr(overview, 3) : $0) >(directory "/tracectl.1.scd")
	next
}

$1 == "page" { finish(); command = $2; text = body = examples = "" }
$1 == "usage" { usage = $2 }
$1 == "text" { text = text (text ? " " : "\n") escape($2) }
$1 == "example" { gsub(/\\/, "&&", $2); examples = examples "\n" $2 }
$1 == "heading" && $2 != "Options" && $2 != "Commands" { body = body "\n\n## " $2 }

$1 == "command" {
	name = (command ? command " " : "") $2
	summaries[name] = $3
	listed = "COMMANDS"
	body = body "\n\n*" page_of(name) "*(1)\n\t" sentence($3)
}

$1 == "option" {
	listed = "OPTIONS"
	body = body "\n\n" ($3 ? "*-" $3 "*, " : "") "*--" $2 "*" ($4 ? " _" escape($4) "_" : "")
	body = body "\n\t" sentence($5, $6)
}
