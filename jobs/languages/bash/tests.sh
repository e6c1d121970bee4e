# shellcheck shell=bash disable=SC2154
# Sourced between a job's code and its tests. That line sets the __kiln_ variables.

__kiln_script=$PWD/$0
[[ -f $__kiln_script ]] || __kiln_script=/proc/$$/fd/255

# A failure writes no proof, so the code's own EXIT trap cannot turn it into a pass.
__kiln_end() {
	[[ $1 == 0 ]] && builtin printf %s "$__kiln_proof" >"$__kiln_reply"
	builtin exit "$1"
}

# An exit is the tests' own end if the code has no part in it, and nothing is left to run.
exit() {
	local status=${1-$?} line rest callers=("${BASH_LINENO[@]:0:${#BASH_LINENO[@]}-1}")
	((BASH_SUBSHELL == 0)) || builtin exit "$status"
	for line in "${callers[@]}"; do
		((line > __kiln_first)) || builtin exit "$status"
	done
	builtin mapfile -t -s "${callers[-1]}" rest <"$__kiln_script"
	for line in "${rest[@]}"; do
		[[ $line =~ ^[[:space:]]*(#.*|fi|else|esac|\;\;|\}|(echo|printf|exit)\ .*)?[[:space:]]*$ ]] || break
	done
	[[ $line == __kiln_end* ]] && __kiln_end "$status"
	builtin exit "$status"
}
