#!/usr/bin/env bash
# Installs firecracker and jailer from an official release, after checking its SHA-256.
#
#   install.sh [DIR]    DIR defaults to /usr/local/bin
#
# FIRECRACKER_VERSION picks the release and FIRECRACKER_RELEASES a mirror.
# FIRECRACKER_SHA256 pins the archive. Without it, the checksum is the one
# published beside the archive, which shows damage but not a changed release.
set -euo pipefail

oldest=1.16.1
dir=${1:-/usr/local/bin}
version=${FIRECRACKER_VERSION:-$oldest}
version=${version#v}
releases=${FIRECRACKER_RELEASES:-https://github.com/firecracker-microvm/firecracker/releases/download}

fail() {
	echo "install firecracker: $*" >&2
	exit 1
}

download() {
	curl --fail --silent --show-error --location --proto-redir =https --connect-timeout 20 \
		--output "$scratch/$1" "$releases/v$version/$1" || fail "cannot download $releases/v$version/$1"
}

[[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "FIRECRACKER_VERSION must look like $oldest"
printf '%s\n' "$oldest" "$version" | sort --check=quiet --version-sort || fail "kiln needs $oldest or later, not $version"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
release=v$version-$(uname -m)
archive=firecracker-$release.tgz

download "$archive"
wanted=${FIRECRACKER_SHA256:-}
if [ -z "$wanted" ]; then
	download "$archive.sha256.txt"
	wanted=$(cut -d' ' -f1 "$scratch/$archive.sha256.txt")
fi
[[ $wanted =~ ^[0-9a-fA-F]{64}$ ]] || fail "the checksum to compare with is not a SHA-256"
actual=$(sha256sum "$scratch/$archive" | cut -d' ' -f1)
[ "$actual" = "${wanted,,}" ] || fail "$archive has the checksum $actual, not $wanted"

for program in firecracker jailer; do
	tar -xzOf "$scratch/$archive" "release-$release/$program-$release" >"$scratch/$program" ||
		fail "$archive holds no $program"
done
install -D -m 755 -t "$dir" "$scratch/firecracker" "$scratch/jailer"
echo "installed firecracker and jailer $version in $dir (SHA-256 of the archive: $actual)"
