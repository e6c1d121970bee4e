"""What holds for E2B's SDKs as on the native routes, and the hosts of sandboxes."""

import asyncio
import http.server
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import e2b
import httpx
import pytest
from e2b import Sandbox

BINARY = Path(__file__).parents[4] / "bin" / "kiln"


@pytest.fixture
def tenant(command, request):
    """Makes a tenant with those flags, and returns a key of its."""

    def tenant(*flags):
        name = re.sub("[^a-z]", "", request.node.name)[-30:]
        command("tenant", "create", name, *flags)
        return command("key", "create", "--tenant", name)

    return tenant


def test_tenants_see_nothing_of_each_other(create, tenant):
    s, key = create(), tenant()
    snapshot = s.create_snapshot(name="private").snapshot_id
    assert Sandbox.list(api_key=key).next_items() == Sandbox.list_snapshots(api_key=key).next_items() == []
    assert not Sandbox.kill(s.sandbox_id, api_key=key) and not Sandbox.delete_snapshot(snapshot, api_key=key)
    for call in (Sandbox.connect, Sandbox.get_info, Sandbox.pause, Sandbox.fork, Sandbox.create_snapshot):
        with pytest.raises(e2b.SandboxNotFoundException):
            call(s.sandbox_id, api_key=key)
    for template in (snapshot, "private"):
        with pytest.raises(e2b.SandboxException, match="no image or snapshot"):
            create(template, api_key=key)
    with pytest.raises(e2b.AuthenticationException):
        create(api_key="e2b_0123")


def test_a_token_opens_one_sandbox_while_its_key_lasts(create, command, client, settings):
    s, other = create(), create()
    key = json.loads(command("key", "create", "--json"))
    borrowed = Sandbox.connect(s.sandbox_id, api_key=key["token"])
    borrowed.commands.run("echo audited")
    (event,) = [event for event in client.audit(s.sandbox_id) if event["kind"] == "command"]
    assert (event["detail"]["argv"][-1], event["detail"]["caller"]) == ("echo audited", f"key:{key['id']}")

    for token in ("", other._envd_access_token, s.traffic_access_token, settings["E2B_API_KEY"]):
        headers = {"E2b-Sandbox-Id": s.sandbox_id, "X-Access-Token": token}
        for method, path in ("GET", "/files?path=/etc/passwd"), ("POST", "/execute"), ("GET", "/contexts"):
            assert httpx.request(method, settings["E2B_SANDBOX_URL"] + path, headers=headers).status_code == 401

    command("key", "revoke", key["id"])
    with pytest.raises(e2b.AuthenticationException, match="revoked"):
        borrowed.commands.run("true")
    assert s.commands.run("true").exit_code == 0
    with pytest.raises(e2b.SandboxException, match="scope"):
        Sandbox.connect(s.sandbox_id, api_key=command("key", "create", "--scopes", "read"))


def test_a_tenant_that_is_denied_root(create, tenant):
    with pytest.raises(e2b.SandboxException, match="which this tenant is denied"):
        create(api_key=tenant("--deny-root"))


def test_a_pause_that_passes_the_quota_loses_nothing(create, tenant):
    s = create(api_key=tenant("--max-snapshots", "1", "--max-disk-mb", "100", "--max-pids", "64"))
    s.files.write("file", "kept")
    s.create_snapshot()
    with pytest.raises(e2b.SandboxException, match="quota"):
        s.pause()
    assert s.files.read("file") == "kept"


@pytest.fixture
def sites():
    """Three servers on the host's loopback."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(204)
            self.end_headers()

    servers = [http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(3)]
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    yield [f"127.0.0.1:{server.server_port}" for server in servers]
    for server in servers:
        server.shutdown()
        server.server_close()


def test_the_internet_is_what_the_tenant_may_reach(create, tenant, sites):
    key = tenant("--network-allow", ",".join(sites[:2]))

    def reached(s):
        line = "curl -s --noproxy '' -o /dev/null -w '%{{http_code}}' http://{}/ || true"
        return [s.commands.run(line.format(site)).stdout == "204" for site in sites]

    assert reached(create(api_key=key)) == [True, True, False]
    assert reached(create(api_key=key, allow_internet_access=False)) == [False, False, False]
    narrow = create(api_key=key, network={"allow_out": [sites[1]], "deny_out": [e2b.ALL_TRAFFIC]})
    assert reached(narrow) == [False, True, False]
    narrow.pause()
    assert reached(narrow.connect()) == [False, True, False]


ECHO = """
import http.server, json
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Set-Cookie", "a=b")
        self.send_header("X-Accel-Redirect", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps({"path": self.path, **self.headers}).encode())
server = http.server.HTTPServer(("127.0.0.1", 8000), Handler)
print(flush=True)
server.serve_forever()
"""


def serve_echo(s):
    s.files.write("echo.py", ECHO)
    next(iter(s.commands.run("python3 echo.py", background=True, timeout=0)))


def test_each_port_has_a_host(create, settings):
    def get(host, path="/v1/jobs?a=%2F", **headers):
        return httpx.get(settings["E2B_API_URL"] + path, headers={"Host": host, **headers}, timeout=60)

    public = create()
    private = create(network={"allow_public_traffic": False, "mask_request_host": "localhost:${PORT}"})
    assert get(public.get_host(8000)).status_code == 502
    assert get(public.get_host(61080)).status_code == 403  # Its proxy.
    serve_echo(public)
    serve_echo(private)

    answer = get(public.get_host(8000), Authorization="Bearer own")
    assert {
        "path": "/v1/jobs?a=%2F",
        "Host": public.get_host(8000),
        "Authorization": "Bearer own",
    }.items() <= answer.json().items()
    assert answer.headers["Set-Cookie"] == "a=b" and "X-Accel-Redirect" not in answer.headers
    assert "Content-Security-Policy" not in answer.headers
    # On the API's own host the server gets no say over the origin.
    shared = get("127.0.0.1", **{"E2b-Sandbox-Id": public.sandbox_id, "E2b-Sandbox-Port": "8000"})
    assert "Set-Cookie" not in shared.headers and shared.headers["Content-Security-Policy"].startswith("sandbox")

    header = "E2B-Traffic-Access-Token"
    assert get(private.get_host(8000)).status_code == 403
    assert get(private.get_host(8000), **{header: public.traffic_access_token}).status_code == 403
    seen = get(private.get_host(8000), **{header: private.traffic_access_token})
    assert seen.json()["Host"] == "localhost:8000" and private.traffic_access_token not in seen.text


WILDCARD_CLIENT = """
import sys, httpx
from e2b_code_interpreter import Sandbox
with Sandbox.create(proxy=sys.argv[1], request_timeout=900) as s:
    s.files.write("a", "file")
    s.commands.run("python3 -u -m http.server 8000 2>&1", background=True).__iter__().__next__()
    print(s.commands.run("cat a").stdout, s.run_code("1 + 1").text, len(s.list_code_contexts()) > 0)
    for url in s.download_url("a"), f"https://{s.get_host(8000)}/a":
        print(httpx.URL(url).host.partition(".")[2], httpx.get(url, proxy=sys.argv[1]).text)
"""


@pytest.fixture
def tls_node(settings, tmp_path):
    """A second API node, with a certificate for every host of kiln.invalid. It gives its port."""
    new_key = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-days",
        "1",
    ]
    leaf = ["-addext", "subjectAltName=DNS:*.kiln.invalid", "-addext", "basicConstraints=CA:FALSE"]
    for args in (
        ["-subj", "/CN=ca", "-keyout", "ca.key", "-out", "ca.pem", "-addext", "keyUsage=keyCertSign"],
        ["-subj", "/CN=kiln", "-keyout", "key.pem", "-out", "cert.pem", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf],
    ):
        subprocess.run([*new_key, *args], cwd=tmp_path, check=True, capture_output=True)
    flags = ["--listen", "127.0.0.1:0", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]
    with subprocess.Popen(
        [BINARY, "serve", *flags], cwd=tmp_path, env=settings, stderr=subprocess.PIPE, text=True
    ) as node:
        try:
            ready = next(line for line in node.stderr if "ready" in line)
            yield int(re.search(r"127\.0\.0\.1:(\d+)", ready)[1])
        finally:
            node.terminate()


async def test_the_sdk_needs_only_a_domain(tls_node, tmp_path):
    """A proxy stands in for wildcard DNS, and leads every host to the node."""

    async def copy(reader, writer):
        try:
            while data := await reader.read(1 << 16):
                writer.write(data)
        finally:
            writer.close()

    async def tunnel(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        node_reader, node_writer = await asyncio.open_connection("127.0.0.1", tls_node)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, node_writer), copy(node_reader, writer), return_exceptions=True)

    env = {name: value for name, value in os.environ.items() if name not in ("E2B_API_URL", "E2B_SANDBOX_URL")}
    async with await asyncio.start_server(tunnel, "127.0.0.1") as proxy:
        command = [sys.executable, "-c", WILDCARD_CLIENT, f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"]
        env["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
        done = await asyncio.to_thread(subprocess.run, command, env=env, capture_output=True, text=True, timeout=900)
    assert done.stdout.splitlines() == ["file 2 True", "kiln.invalid file", "kiln.invalid file"], done.stderr
