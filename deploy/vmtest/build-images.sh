#!/usr/bin/env bash
# Builds the images of docker-compose.yml, and writes each to DIR as `docker load` takes it.
# The emulated host has no network, and would take hours to compile. This asks no registry for an image.
set -euo pipefail

cd "$(dirname "$(realpath "$0")")/../.."
output=${1:?usage: build-images.sh DIR}
mkdir -p "$output"
scratch=$(mktemp -d "$output/build.XXXXXX")
trap 'rm -rf --one-file-system "$scratch"' EXIT

buildah() { command buildah --root="$scratch/storage" --runroot="$scratch/run" --storage-driver=overlay "$@"; }

# build NAME TARGET ARGUMENT… builds with the host's Go and its caches, and prints the log only if that fails.
build() {
	echo "images: building $1"
	buildah build --layers --format=docker --isolation=chroot --pull-never --tag="localhost/$1" --target="$2" \
		--volume="$(go env GOROOT):/usr/local/go:ro" --volume="$(go env GOMODCACHE):/go/pkg/mod" --volume="$(go env GOCACHE):/root/.cache/go-build" \
		"${@:3}" >"$scratch/log" 2>&1 || {
		cat "$scratch/log" >&2
		return 1
	}
}

# It trusts the same certificate authorities as the host.
# shellcheck disable=SC2016 # mmdebstrap passes the root to each hook as $1.
mmdebstrap --quiet --variant=minbase --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	--customize-hook='cp -r /usr/local/share/ca-certificates "$1/usr/local/share"' trixie "$scratch/debian.tar"
container=$(buildah from scratch)
buildah add --quiet "$container" "$scratch/debian.tar"
buildah config --env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "$container"
buildah commit --quiet --rm --format=docker "$container" localhost/debian >/dev/null

for name in go postgres redis; do
	build $name $name --file=deploy/vmtest/bases.Dockerfile deploy/vmtest
done
for target in api worker; do
	build kiln-$target $target --build-arg=GO_IMAGE=localhost/go --build-arg=DEBIAN_IMAGE=localhost/debian --file=deploy/compose/Dockerfile .
done
for name in postgres redis kiln-api kiln-worker; do
	buildah push --quiet localhost/$name "docker-archive:$output/$name.tar:$name:latest"
done
