#!/usr/bin/env bash
# Runs on the emulated host: docker-compose.yml as it is written, with the images of build-images.sh.
# shellcheck source=deploy/vmtest/step.sh
. deploy/vmtest/step.sh

show_logs() { docker compose logs --tail=40; }

load_images() {
	say "loading the images"
	systemctl start docker
	[[ $(docker info --format '{{.CgroupDriver}} {{.CgroupVersion}} {{.SecurityOptions}}') == 'systemd 2 '*apparmor* ]]
	for file in images/*.tar; do
		docker load --quiet --input "$file"
	done
	docker tag kiln-api kiln-migrate
}

# This follows docs/install.md.
start() {
	say "starting"
	deploy/compose/new-env
	printf '%s\n' POSTGRES_IMAGE=postgres REDIS_IMAGE=redis >>.env
	docker compose create
	# With no network, the worker could not build the base image.
	cp -r /var/cache/kiln/images "$(docker volume inspect --format '{{.Mountpoint}}' kiln_cache)"
	docker compose up --wait
	KILN_TOKEN=$(docker compose exec -T api kiln key create)
	export KILN_URL=http://127.0.0.1:8080 KILN_TOKEN
}

limits_hold() {
	say "jobs run, within their limits"
	job | docker compose exec -T -e KILN_URL -e KILN_TOKEN api kiln run --check -
	kiln run - <<<'{"language": "python", "code": "b\"x\" * 2**28", "limits": {"memory_mb": 64, "wall_seconds": 300}}' | grep -F '"status":"memory_limit"' >/dev/null
	kiln exec --user root --writable / --wall-seconds 300 --language bash - <<<'touch /etc/new'
}

scale() {
	say "a second worker takes over from the first"
	docker compose up --wait --scale worker=2
	docker stop kiln-worker-1
	[ "$(docker inspect --format '{{.State.ExitCode}}' kiln-worker-1)" = 0 ]
	batch=$(submit)
	both_pass "$batch"
}

recreate() {
	say "results and waiting jobs outlast the containers"
	local waiting
	docker compose stop worker
	waiting=$(submit)
	docker compose down
	docker compose up --wait
	both_pass "$batch"
	both_pass "$waiting"
}

remove() {
	say "nothing is left"
	docker compose down --volumes
	kiln_is_gone
	[ -z "$(find /sys/fs/cgroup -name 'docker-*.scope')" ]
	systemctl stop docker.socket docker containerd
}

load_images
start
limits_hold
scale
recreate
remove
