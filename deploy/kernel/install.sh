#!/usr/bin/env bash
# Builds the guest kernel from guest.config and installs it, unless it is up to date.
#
#   install.sh [FILE]    FILE defaults to /var/cache/kiln/kernel/vmlinux
#
# KERNEL_SOURCE names a tarball or tree of Linux 6.12. Without it, the
# distribution's is installed, with the tools that build it. KERNEL_BUILD_DIR
# keeps the objects, for trying changes to the config.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
config=$here/guest.config
kernel=${1:-/var/cache/kiln/kernel/vmlinux}
source=${KERNEL_SOURCE:-}

fail() {
	echo "guest kernel: $*" >&2
	exit 1
}

# The settings alone, so that a changed comment builds nothing.
settings() { grep -E '^(CONFIG_|# CONFIG_.* is not set$)' "$config"; }

[ "$(uname -m)" = x86_64 ] || fail "the config is for x86-64, and this host is $(uname -m)"
stamp=$(settings | sha256sum | cut -d' ' -f1)
if [ -z "$source" ]; then
	if [ -f "$kernel" ] && [ "$(cat "$kernel.stamp" 2>/dev/null)" = "$stamp" ]; then
		exit 0
	fi
	"$here/../setup" apt gcc make libc6-dev flex bison bc libelf-dev xz-utils bzip2
	# Debian 12 and 13 have 6.12. Elsewhere, take the distribution's own version.
	"$here/../setup" apt linux-source-6.12 || "$here/../setup" apt linux-source
	source=$(printf '%s\n' /usr/src/linux-source-*.tar.* | sort --version-sort | tail -n 1)
fi
[ -e "$source" ] || fail "$source does not exist"

# The source takes gigabytes, and /tmp may be in memory.
scratch=$(mktemp -d -p "${TMPDIR:-/var/tmp}")
trap 'rm -rf "$scratch"' EXIT
if [ ! -d "$source" ]; then
	mkdir "$scratch/source"
	tar -xf "$source" -C "$scratch/source" --strip-components=1
	source=$scratch/source
fi
objects=$(realpath -m "${KERNEL_BUILD_DIR:-$scratch/objects}")

# Jobs can read /proc/version, so it names neither this host nor its user.
export KBUILD_BUILD_USER=kiln KBUILD_BUILD_HOST=kiln
build() { MAKEFLAGS='' make -s -C "$source" O="$objects" "$@"; }

echo "guest kernel: building, which takes some minutes"
build tinyconfig >/dev/null
settings >>"$objects/.config"
build olddefconfig >/dev/null 2>&1
# Kconfig drops a setting whose dependencies are not met, without a word.
dropped=$(grep '^CONFIG_' "$config" | grep -vxFf "$objects/.config" || true)
[ -z "$dropped" ] || fail "this source does not take:" "$dropped"
build -j"$(nproc)" vmlinux

mkdir -p "$(dirname "$kernel")"
install -m 644 --strip "$objects/vmlinux" "$kernel.new"
mv "$kernel.new" "$kernel"
echo "$stamp" >"$kernel.stamp"
echo "guest kernel: installed $kernel"
