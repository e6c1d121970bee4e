#!/usr/bin/env bash
# Builds the emulated host in DIR, unless it is up to date: Debian 13 with its own
# kernel, systemd, cgroup v2, AppArmor, Docker, Postgres and Redis. At boot it starts vmtest.service.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
dir=${1:?usage: build-host.sh DIR}
stamp=$(cat "$here/build-host.sh" "$here/vmtest.service" | sha256sum | cut -d' ' -f1)
if [ "$(cat "$dir/stamp" 2>/dev/null)" = "$stamp" ]; then
	exit 0
fi

echo "emulated host: building"
rm -f "$dir/stamp"
mkdir -p "$dir"
root=$(mktemp -d "$dir/root.XXXXXX")
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

# shellcheck disable=SC2016 # mmdebstrap passes the root to each hook as $1.
mmdebstrap --quiet --variant=essential \
	--include=linux-image-cloud-amd64,tiny-initramfs,systemd-sysv,udev,dbus,libpam-systemd,login \
	--include=postgresql,redis-server,python3,erofs-utils,e2fsprogs,procps,busybox-static,crun,ca-certificates,mmdebstrap,mount \
	--include=apparmor,docker.io,docker-cli,docker-compose,iproute2,curl \
	--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	--setup-hook='mkdir -p "$1/etc/tiny-initramfs" "$1/etc/postgresql-common"' \
	--setup-hook='echo create_main_cluster = false >"$1/etc/postgresql-common/createcluster.conf"' \
	trixie "$root"

chroot "$root" mktirfs -o /initrd -m no -M no --include-modules=virtio_pci,virtio_blk,ext4 "$(ls "$root/lib/modules")"
install -m 644 "$here/vmtest.service" "$root/etc/systemd/system/"
systemctl=(chroot "$root" systemctl --quiet)
"${systemctl[@]}" enable vmtest.service
# A step starts those that it needs.
"${systemctl[@]}" disable docker.service docker.socket containerd.service postgresql.service redis-server.service
# The console is vmtest.service's, and timers would take the one processor from it.
"${systemctl[@]}" mask getty.target timers.target e2scrub_reap.service
echo kvm-amd >"$root/etc/modules-load.d/kvm.conf"
echo vmtest >"$root/etc/hostname"
echo '127.0.0.1 localhost vmtest' >"$root/etc/hosts"
mkdir -p "$root/payload" "$root/var/cache/kiln"
cat >"$root/etc/fstab" <<-END
	/dev/vdb /payload ext4 noatime 0 0
	/dev/vdc /var/cache/kiln ext4 noatime 0 0
END

cp "$root"/boot/vmlinuz-* "$dir/vmlinuz"
mv "$root/initrd" "$dir/initrd"
rm -f "$dir/root.ext4"
mkfs.ext4 -q -d "$root" "$dir/root.ext4" 16G >/dev/null
echo "$stamp" >"$dir/stamp"
