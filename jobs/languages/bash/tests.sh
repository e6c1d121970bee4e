# shellcheck shell=bash disable=SC2154
# Sourced between a job's code and its tests. That line sets the __kiln_ variables.

__kiln_script=$PWD/$0
[[ -f $__kiln_script ]] || __kiln_script=/proc/$$/fd/255

__kiln_end() {
	builtin printf %s "$__kiln_proof" >"$__kiln_reply"
	builtin exit "$1"
}

# An exit is the tests' own end if they make it at the top level, with nothing left to run.
exit() {
	local status=${1-$?} line rest
	if ((${#FUNCNAME[@]} == 2 && BASH_SUBSHELL == 0 && BASH_LINENO[0] > __kiln_first)); then
		builtin mapfile -t -s "${BASH_LINENO[0]}" rest <"$__kiln_script"
		for line in "${rest[@]}"; do
			[[ $line =~ ^[[:space:]]*(#.*|fi|else|esac|\;\;|\}|(echo|printf|exit)\ .*)?[[:space:]]*$ ]] || break
		done
		[[ $line == __kiln_end* ]] && __kiln_end "$status"
	fi
	builtin exit "$status"
}
