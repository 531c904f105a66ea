#compdef tracectl
# SPDX-License-Identifier: MIT
#
# The table is made by scripts/manual/completion.awk, which describes it.

# _tracectl_rows COMMAND: prints its rows, less their first field.
_tracectl_rows() {
	sed -n "s/^$1|//p" <<'EOF'
@TABLE@
EOF
}

# _tracectl_commands COMMAND: offers the commands below it.
_tracectl_commands() {
	local -a commands=(${${${(M)${(f)"$(_tracectl_rows "$1")"}:#command\|*}#command\|}/\|\|\|\|/:})

	_describe -t commands command commands
}

# _tracectl_command COMMAND: completes what follows it, which is words[1].
_tracectl_command() {
	local kind name letter value choices help action repeat
	local -aU specs

	while IFS='|' read -r kind name letter value choices help; do
		case $kind in
		command)
			if ((CURRENT > 2)) && [[ $words[2] == $name ]]; then
				shift words
				((CURRENT--))
				_tracectl_command "${1:+$1 }$name"
				return
			fi
			specs+=("1:command:{_tracectl_commands ${(qq)1}}")
			continue
			;;
		operands)
			case $name in
			file) specs+=('*:file:_files') ;;
			command) specs+=("1:command:{_tracectl_commands ''}") ;;
			program) specs+=('(-)1:program:{_command_names -e}' '*::argument:_normal') ;;
			esac
			continue
			;;
		file) action=_files ;;
		directory) action='_files -/' ;;
		pid) action='_sequence _pids' ;;
		choice) action="($choices)" ;;
		list) action="_values -s , -S \\: $name ${choices//:/\\:name\\:}" ;;
		*) action=' ' ;;
		esac
		repeat=${${(M)help:#*may be repeated*}:+*}
		help="[${help//(#m)[][\\:]/\\$MATCH}]${value:+:${value//:/\\:}:$action}"
		specs+=("$repeat--$name${value:+=}$help" ${letter:+"$repeat-$letter${value:++}$help"})
	done < <(_tracectl_rows "$1")
	_arguments -s -S : $specs
}

local MATCH MBEGIN MEND
_tracectl_command ''
