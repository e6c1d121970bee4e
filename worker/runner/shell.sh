# shellcheck shell=bash disable=SC1090,SC1091,SC2034,SC2154
# Sourced before a shell step, with the arguments LINE DIR NAMES ID BASE SECRETS [ARG...].
# DIR is the step's own directory, or empty. NAMES are its own variables, each between two "=".
# ID names the sandbox, BASE lists the sandbox's own variables, and SECRETS the secrets among both.
# It loads the state that the user's last shell step saved, and saves it again when this one ends.

__kiln_line=$1 __kiln_dir=$2 __kiln_own=$3 __kiln_state=/dev/shm/.kiln-shell-$EUID
__kiln_id=$4 __kiln_base=$5 __kiln_new_secrets=$6 __kiln_secrets=
shift 6
shopt -s expand_aliases

# Sets __kiln_names to the variables that are the user's, and not bash's or this script's.
__kiln_list() {
	builtin local __kiln_all __kiln_name
	# shellcheck disable=SC2016
	builtin printf -v __kiln_all '"${!%s@}" ' {a..z} {A..Z} _
	builtin eval "__kiln_all=($__kiln_all)"
	__kiln_names=()
	for __kiln_name in "${__kiln_all[@]}"; do
		case $__kiln_name in
		BASH_ENV) ;;
		_ | __kiln_* | BASH | BASH_* | BASHOPTS | BASHPID | COMP_WORDBREAKS | DIRSTACK | EPOCHREALTIME | EPOCHSECONDS | EUID | FUNCNAME) continue ;;
		GROUPS | HISTCMD | LINENO | PIPESTATUS | PPID | PWD | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM | UID) continue ;;
		esac
		__kiln_names+=("$__kiln_name")
	done
}

# Prints the state as a script. Functions need their options to be read, and must come before the aliases that would change them.
__kiln_print() {
	builtin local __kiln_i
	builtin shopt -p
	builtin declare -f
	builtin printf 'builtin cd -- %q\n' "${PWD-}"
	for ((__kiln_i = ${#DIRSTACK[@]} - 1; __kiln_i > 0; __kiln_i--)); do
		builtin printf 'builtin pushd -n %q >/dev/null\n' "${DIRSTACK[__kiln_i]}"
	done
	__kiln_list
	builtin declare -p "${__kiln_names[@]}"
	builtin printf '__kiln_saved_by=%q __kiln_secrets=%q\n' "$__kiln_id" "$__kiln_secrets"
	builtin printf '__kiln_options=%q __kiln_umask=' "$__kiln_options"
	builtin umask
	builtin alias -p
}

# The old state stays unless the whole of the new one was written.
__kiln_save() {
	[[ -z ${__kiln_saved-} ]] || return 0
	__kiln_saved=1 __kiln_options=$SHELLOPTS
	builtin set +aeuvx
	builtin trap - DEBUG ERR RETURN
	{
		__kiln_print
		builtin echo
	} >|"$__kiln_state/new" && builtin command -p mv -f "$__kiln_state/new" "$__kiln_state/saved"
}

__kiln_end() {
	builtin local __kiln_status=$?
	__kiln_save
	return "$__kiln_status"
}

# The state may hold secrets and is run as code, so it is kept only in a directory that is the user's alone.
[[ -e $__kiln_state ]] || command -p mkdir -m 700 "$__kiln_state"
[[ -O $__kiln_state && ! -L $__kiln_state ]] || __kiln_state=/dev/null

if [[ -f $__kiln_state/saved ]]; then
	__kiln_list
	__kiln_given=() __kiln_fresh=()
	for __kiln_name in "${__kiln_names[@]}"; do
		[[ $__kiln_own != *="$__kiln_name"=* ]] || __kiln_given+=("$__kiln_name=${!__kiln_name}")
		[[ $__kiln_base != *="$__kiln_name"=* ]] || __kiln_fresh+=("$__kiln_name=${!__kiln_name}")
	done
	unset -v "${__kiln_names[@]}"
	. "$__kiln_state/saved"
	if [[ $__kiln_saved_by != "$__kiln_id" ]]; then
		# The state came with a snapshot. The original's secrets go, and this sandbox's variables replace its.
		IFS='=' builtin read -ra __kiln_old_secrets <<<"$__kiln_secrets"
		for __kiln_name in "${__kiln_old_secrets[@]}"; do
			[[ -z $__kiln_name ]] || builtin unset -v "$__kiln_name"
		done
		__kiln_secrets=
		((${#__kiln_fresh[@]} == 0)) || builtin export "${__kiln_fresh[@]}"
	fi
	((${#__kiln_given[@]} == 0)) || builtin export "${__kiln_given[@]}"
	[[ -z $__kiln_dir ]] || builtin cd -- "$__kiln_dir" || builtin exit
	builtin umask "$__kiln_umask"
	IFS=: builtin read -ra __kiln_list_of_options <<<"$__kiln_options"
	for __kiln_name in "${__kiln_list_of_options[@]}"; do
		builtin set -o "$__kiln_name"
	done
fi
[[ $__kiln_secrets == *"$__kiln_new_secrets"* ]] || __kiln_secrets+=$__kiln_new_secrets
builtin trap '{ __kiln_save; } 2>/dev/null' EXIT
