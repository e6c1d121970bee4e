#!/usr/bin/env bash
# What packages.sh and compose.sh share. Each defines show_logs, which is called when a command fails.
set -Eeuo pipefail
trap 'say "failed at line $LINENO: $BASH_COMMAND"; show_logs' ERR

say() { echo "$(basename "$0" .sh): $*" >&2; }

eventually() {
	for _ in {1..600}; do
		! "$@" >/dev/null 2>&1 || return 0
		sleep 1
	done
	return 1
}

kiln_is_gone() { ! pgrep --list-name 'kiln|runsc|gvisor'; }

job() { echo '{"language": "bash", "code": "echo 42", "expected_stdout": "42", "limits": {"wall_seconds": 300}}'; }

# submit prints the id of a batch of two jobs, and both_pass waits for it.
submit() { { job && job; } | kiln submit -; }
both_pass() { [ "$(timeout 20m kiln results --json "$1" | grep -c '"verdict":"passed"')" = 2 ]; }
