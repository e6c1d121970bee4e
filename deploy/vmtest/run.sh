#!/usr/bin/env bash
# Runs the tests that need KVM, cgroup v2, systemd or AppArmor, on a host that QEMU emulates.
# `make test-vm` prepares for it. inside.sh has the steps.
#
#   FIRECRACKER=FILE JAILER=FILE run.sh [STEP…]
#
# By default both programs are looked up in PATH. TEST_FLAGS goes to each Go test
# binary, and CASES names a directory with core.jsonl and its checker.
set -euo pipefail

cd "$(dirname "$(realpath "$0")")/../.."
host=/var/cache/kiln-vmtest
cases=${CASES:-}

fail() {
	echo "test-vm: $*" >&2
	exit 1
}

steps=$*
includes() { [[ -z $steps || " $steps " = *" $1 "* ]]; }

firecracker=$(command -v "${FIRECRACKER:-firecracker}") || fail "run \`make firecracker\`, or set FIRECRACKER to that program"
jailer=$(command -v "${JAILER:-jailer}") || fail "run \`make firecracker\`, or set JAILER to that program"
deploy/vmtest/build-host.sh "$host"

scratch=$(mktemp -d "$host/run.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
payload=$scratch/payload
cache=$scratch/cache

# The payload is the repository with all that it builds, since the host has no Go.
mkdir -p "$payload"/{bin,gvisor} "$cache"/{images/names,images/roots,kernel}
git -c safe.directory="$PWD" ls-files -z --cached --others --exclude-standard |
	tar --create --null --files-from=- --ignore-failed-read | tar --extract --directory="$payload"
CGO_ENABLED=0 go build -o "$payload/bin/" ./cmd/kiln ./cmd/kiln-agent
CGO_ENABLED=0 go test -c -o "$payload/bin/" ./sandbox/{firecracker,gvisor,container,docker,cgroup} ./cmd/kiln ./worker/imagetest
cp "$firecracker" "$payload/bin/firecracker"
cp "$jailer" "$payload/bin/jailer"
cp -r /usr/local/lib/kiln/gvisor/. "$payload/gvisor"
! includes compose || deploy/vmtest/build-images.sh "$payload/images"
if includes packages; then
	# There are two versions, to upgrade from one to the other.
	for version in v0.0.1 v0.0.2; do
		CGO_ENABLED=0 go build -ldflags "-s -w -X main.release=$version" -o "$scratch/programs/" ./cmd/kiln ./cmd/kiln-agent
		deploy/dist/pack "$scratch/programs" "$payload/dist"
	done
fi
[ ! -d "$cases" ] || cp -r "$cases" "$payload/cases"
{
	echo '#!/bin/bash'
	printf 'TEST_FLAGS=%q exec deploy/vmtest/inside.sh' "${TEST_FLAGS:-}"
	[ $# = 0 ] || printf ' %q' "$@"
} >"$payload/run"
chmod +x "$payload/run"

images=${KILN_IMAGE_DIR:-/var/cache/kiln/images}
digest=$(grep -oP '"digest":"sha256:\K[0-9a-f]+' "$images/names/base.json")
cp "$images/names/base.json" "$cache/images/names/"
# The first job with root prepares the image for root, which is far too slow under emulation.
[ -f "$images/roots/$digest.erofs.owned" ] || "$payload/bin/kiln" exec --user root --language bash - <<<true
cp "$images/roots/$digest.erofs"{,.owned} "$cache/images/roots/"
cp "${KILN_GUEST_KERNEL:-/var/cache/kiln/kernel/vmlinux}" "$cache/kernel/vmlinux"
for drive in "$payload" "$cache"; do
	mkfs.ext4 -q -d "$drive" "$drive.ext4" 16G >/dev/null
	rm -rf "$drive"
done

kernel_arguments=(
	root=/dev/vda rootfstype=ext4 rw console=ttyS0 quiet panic=-1
	mitigations=off kvm.report_ignored_msrs=0 systemd.default_device_timeout_sec=1h systemd.default_timeout_start_sec=1h
	# With a one-shot timer, a host that runs guests can miss an interrupt and then sleep for good.
	nohz=off highres=off
)

echo "test-vm: booting the emulated host"
# The emulated processor has AMD's virtualization extensions, so Linux offers KVM on it.
# There is one, since Linux crashes when it patches its own code under QEMU 7.2 with two.
timeout --foreground 4h qemu-system-x86_64 -machine q35 -accel tcg -cpu EPYC,+svm,+npt -smp 1 -m 8G \
	-nodefaults -display none -serial stdio -serial "file:$scratch/status" \
	-kernel "$host/vmlinuz" -initrd "$host/initrd" \
	-append "${kernel_arguments[*]}" \
	-drive "if=virtio,format=raw,snapshot=on,file=$host/root.ext4" \
	-drive "if=virtio,format=raw,cache=unsafe,file=$payload.ext4" \
	-drive "if=virtio,format=raw,cache=unsafe,file=$cache.ext4" </dev/null \
	2> >(grep -v "TCG doesn't support requested feature" >&2)

status=$(tail -n 1 "$scratch/status" | tr -dc 0-9)
exit "${status:-1}"
