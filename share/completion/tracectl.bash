# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Completes tracectl, with the bash-completion package. The table is made by
# scripts/manual/completion.awk, which describes it.

# _tracectl_rows COMMAND: prints its rows, less their first field.
_tracectl_rows() {
	sed -n "s/^$1|//p" <<'EOF'
@TABLE@
EOF
}

# _tracectl_load COMMAND: fills the caller's commands, operands, kinds and values.
_tracectl_load() {
	local kind name letter choices word

	commands='' operands='' kinds=() values=()
	while IFS='|' read -r kind name letter _ choices _; do
		case $kind in
		command) commands+=" $name" ;;
		operands) operands=$name ;;
		*) for word in "--$name" ${letter:+"-$letter"}; do
			kinds[$word]=$kind values[$word]=$choices
		done ;;
		esac
	done < <(_tracectl_rows "$1")
}

# _tracectl_offer WORDS [list]: a list goes on after a comma.
_tracectl_offer() {
	local word=$cur

	[[ ${2-} ]] && word=${cur##*,}
	mapfile -t COMPREPLY < <(compgen -P "${cur%"$word"}" -W "$1" -- "$word")
	[[ ${COMPREPLY[*]} != *: ]] || ((${#COMPREPLY[@]} > 1)) || compopt -o nospace
	__ltrim_colon_completions "$cur"
}

_tracectl_value() {
	case ${kinds[$1]-} in
	file) _filedir ;;
	directory) _filedir -d ;;
	pid) _tracectl_offer "$(cd /proc && echo [0-9]*)" list ;;
	choice) _tracectl_offer "${values[$1]}" ;;
	list) _tracectl_offer "${values[$1]}" list ;;
	esac
}

_tracectl() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split command='' commands operands ended='' word i
	local -A kinds values

	_init_completion -s -n : || return
	_tracectl_load ''
	for ((i = 1; i < cword; i++)); do
		word=${words[i]}
		if [[ $commands ]]; then
			[[ "$commands " == *" $word "* ]] || return 0
			command+=${command:+ }$word
			_tracectl_load "$command"
		elif [[ ! $ended && $word == -- ]]; then
			ended=1
		elif [[ ! $ended && $word == -?* ]]; then
			[[ ${kinds[$word]-none} == none ]] || ((++i))
		elif [[ $operands == program ]]; then
			break
		fi
	done

	if ((i > cword)) || [[ $i == "$cword" && ! $ended && $split == true ]]; then
		_tracectl_value "$prev"
	elif ((i < cword)) || [[ $operands == program && ($ended || $cur != -*) ]]; then
		# COMP_WORDS, unlike words, is also split at each = and :.
		local offset=0 before=${words[*]:0:i}

		before=${before//[[:space:]]/}
		while [[ $before ]] && ((offset < COMP_CWORD)); do
			before=${before#"${COMP_WORDS[offset++]//[[:space:]]/}"}
		done
		_command_offset "$offset"
	elif [[ ! $ended && $cur == -* ]]; then
		_tracectl_offer "$(compgen -W "${!kinds[*]}" -- --)"
	else
		case $operands in
		file) _filedir ;;
		command) _tracectl_load '' && _tracectl_offer "$commands" ;;
		*) _tracectl_offer "$commands" ;;
		esac
	fi
}

complete -F _tracectl tracectl
