#!/usr/bin/env bash
# Runs on the emulated host: the steps that are named, or all of them.
set -uo pipefail

# How much longer than on real hardware a program may take here.
export KILN_TEST_TIME_SCALE=20
export CI=true PATH=$PWD/bin:$PATH KILN_AGENT=$PWD/bin/kiln-agent KILN_TEST_BINARY=$PWD/bin/kiln
export KILN_FIRECRACKER_START_TIMEOUT=5m KILN_TRIAL_TIMEOUT=20m
# It has what each step came to, so that the steps go on after a reboot.
state=/var/lib/vmtest
mkdir -p /usr/local/lib/kiln $state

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

# These two tests skip on a host that lacks what this step is for.
step_docker() {
	go_test sandbox/docker | tee docker.log &&
		[ "$(grep -cE '^--- SKIP: Test(AppArmorConfinesTheJob|SystemdHasEachContainerAsAScope) ' docker.log)" = 0 ]
}

# After a failure its API would still have the port that the next step needs.
step_compose() {
	deploy/vmtest/compose.sh && return
	docker compose down --volumes
	return 1
}

step_packages() { deploy/vmtest/packages.sh; }

step_cases() {
	if [ ! -d cases ]; then
		echo "skipped: CASES names no directory"
		return
	fi
	python3 deploy/vmtest/scale_cases.py "$KILN_TEST_TIME_SCALE" <cases/core.jsonl >scaled.jsonl &&
		KILN_BACKEND=firecracker python3 cases/check scaled.jsonl
}

# run_step records a step as failed until it ends, since a kernel's panic reboots the host too.
# A step that exits with 75 is run again after a reboot.
run_step() {
	local status
	echo "test-vm: $1"
	echo failed >"$state/$1" && sync
	ln -sfn "$PWD/gvisor" /usr/local/lib/kiln/gvisor
	"step_$1"
	status=$?
	[ $status != 0 ] || echo passed >"$state/$1"
	[ $status = 75 ] || return 0
	rm "$state/$1"
	# The end of vmtest.service would power the host off.
	printf '[Unit]\nSuccessAction=none\nFailureAction=none\n' | install -D -m 644 /dev/stdin /run/systemd/system/vmtest.service.d/reboot.conf
	systemctl daemon-reload
	systemctl reboot
	sleep infinity
}

echo "Linux $(uname -r), $(stat -f -c %T /sys/fs/cgroup), in $(cut -d: -f3 /proc/self/cgroup), $(firecracker --version | head -n 1)"
[ $# -gt 0 ] || set -- cgroup firecracker agent images gvisor container docker batch cases compose packages
failed=()
for step in "$@"; do
	[ -e "$state/$step" ] || run_step "$step"
	[ "$(cat "$state/$step")" = passed ] || failed+=("$step")
done
echo "test-vm: $(($# - ${#failed[@]})) of $# steps passed${failed:+; failed: ${failed[*]}}"
[ ${#failed[@]} = 0 ]
