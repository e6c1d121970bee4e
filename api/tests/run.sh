#!/usr/bin/env bash
# Runs schemathesis against a real server's /openapi.json. `make test-api` calls it, as root.
#
#   api/tests/run.sh KILN SCHEMATHESIS [OPTION…]
set -euo pipefail

# Generated jobs name any host. Here there is only loopback, so nothing can reach one.
if [ "${1:-}" != --isolated ]; then
	exec unshare --net "$0" --isolated "$@"
fi
ip link set lo up
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY KILN_URL KILN_TOKEN

here=$(cd "$(dirname "$0")" && pwd)
kiln=$(realpath "$2")
schemathesis=$(realpath --no-symlinks "$3")
shift 3

scratch=$(mktemp -d)
chmod 755 "$scratch"
cd "$scratch"
server=

stop() {
	[ -z "$server" ] || { kill "$server" && wait "$server"; } || true
	server=
}
trap 'stop; rm -rf "$scratch"' EXIT

start() {
	"$kiln" up --data-dir data --gvisor-dir "$scratch/gvisor" --listen 127.0.0.1:0 --slots "$1" 2>>server.log &
	server=$!
	until [ -e data/env ]; do
		kill -0 "$server" 2>/dev/null || { cat server.log >&2 && exit 1; }
		sleep 0.1
	done
	set -a
	# shellcheck disable=SC1091 # kiln up has just written it.
	. data/env
	set +a
}

# A worker gives the routes real results to show. It is gone before any job is generated.
start 1
"$kiln" run "$here/seed.jsonl" >results.jsonl
stop
start 0

status=0
SCHEMATHESIS_HOOKS=$here/hooks.py PYTHONDONTWRITEBYTECODE=1 PYTHONHASHSEED=0 \
	"$schemathesis" --config-file "$here/schemathesis.toml" run "$KILN_URL/openapi.json" "$@" || status=$?
if grep -E 'level=ERROR|panic' server.log >&2; then
	echo "the server logged the failures above" >&2
	status=1
fi
exit "$status"
