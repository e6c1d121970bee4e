#!/usr/bin/env bash
# Runs on the emulated host: the steps that are named, or all of them.
set -uo pipefail

# How much longer than on real hardware a program may take here.
export KILN_TEST_TIME_SCALE=20
export CI=true PATH=$PWD/bin:$PATH KILN_AGENT=$PWD/bin/kiln-agent KILN_TEST_BINARY=$PWD/bin/kiln
export KILN_FIRECRACKER_START_TIMEOUT=5m KILN_TRIAL_TIMEOUT=20m
mkdir -p /usr/local/lib/kiln
ln -s "$PWD/gvisor" /usr/local/lib/kiln/gvisor

go_test() {
	local flags
	read -ra flags <<<"${TEST_FLAGS:-}"
	(cd "$1" && "${1##*/}.test" -test.v -test.parallel=2 "${@:2}" "${flags[@]}")
}

step_cgroup() { go_test sandbox/cgroup; }

step_gvisor() { go_test sandbox/gvisor; }

step_container() { go_test sandbox/container; }

step_firecracker() { go_test sandbox/firecracker -test.skip=QEMU; }

step_agent() { go_test cmd/kiln -test.run=TestAnAgentsWork/firecracker; }

step_images() { go_test worker/imagetest -test.run=OnFirecracker; }

step_batch() {
	kiln doctor --backend firecracker && kiln run --backend firecracker --check deploy/vmtest/batch.jsonl
}

step_cases() {
	if [ ! -d cases ]; then
		echo "skipped: CASES names no directory"
		return
	fi
	python3 deploy/vmtest/scale_cases.py "$KILN_TEST_TIME_SCALE" <cases/core.jsonl >scaled.jsonl &&
		KILN_BACKEND=firecracker python3 cases/check scaled.jsonl
}

echo "Linux $(uname -r), $(stat -f -c %T /sys/fs/cgroup), in $(cut -d: -f3 /proc/self/cgroup), $(firecracker --version | head -n 1)"
[ $# -gt 0 ] || set -- cgroup firecracker agent images gvisor container batch cases
failed=()
for step in "$@"; do
	echo "test-vm: $step"
	"step_$step" || failed+=("$step")
done
echo "test-vm: $(($# - ${#failed[@]})) of $# steps passed${failed:+; failed: ${failed[*]}}"
[ ${#failed[@]} = 0 ]
