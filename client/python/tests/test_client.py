import asyncio
import pickle
import re
import socket
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import httpx
import pytest

import kiln

SLEEP = {"command": ["sleep", "600"], "limits": {"wall_seconds": 600}}


def test_bytes_go_in_and_come_out(client):
    result = client.run(language="bash", code="tee 'a #1.bin'", stdin=b"\xff\x00", collect=["*.bin"], metadata={"n": 1})
    assert (result.ok, result.stdout_bytes, result.metadata) == (True, b"\xff\x00", {"n": 1})
    assert client.artifact(result.id, result.artifacts[0].path) == b"\xff\x00"
    assert client.audit(result.id)[0]["kind"] == "submitted"
    assert pickle.loads(pickle.dumps(result)) == result


def test_cases_are_typed(client):
    cases = [{"call": [2], "expected": 4}, {"call": [3], "expected": None}]
    result = client.run({"language": "python", "code": "f = lambda x: 2 * x"}, entry_point="f", cases=cases)
    assert [(case.passed, case.returned) for case in result.cases] == [(True, 4), (False, 6)]
    assert not result.passed and not result.ok


def test_a_refusal_names_its_field(client):
    with pytest.raises(kiln.APIError) as refusal:
        client.run(language="python", code="", limits={"memory_mb": 10**9})
    assert pickle.loads(pickle.dumps(refusal.value)).field == "limits.memory_mb"


@pytest.mark.parametrize("id", [".", ".."])
def test_an_id_of_dots_reaches_no_other_route(client, id):
    with pytest.raises(kiln.APIError) as refusal:
        client.batch(id)
    assert refusal.value.status == 404


def test_a_batch_over_the_cap_is_sent_once(server, command):
    class Counting(httpx.HTTPTransport):
        def handle_request(self, request):
            sent.append(request)
            return super().handle_request(request)

    sent = []
    command("tenant", "create", "small", "--max-queued", "2")
    client = kiln.Client(server[0], command("key", "create", "small"), transport=Counting(), retry_for=20)
    with client, pytest.raises(kiln.APIError, match="send smaller batches") as refusal:
        client.run_batch([SLEEP] * 3)
    assert (len(sent), refusal.value.status) == (1, 429) and refusal.value.retry_after > 0


def test_the_audit_log_is_read_across_pages(client, server):
    async def newest_first():
        async with kiln.AsyncClient(*server) as other:
            return [event async for event in other.search_audit(**search, newest_first=True)]

    began = datetime.now()
    batch = client.submit_batch([SLEEP] * 120)
    client.cancel_batch(batch.id)
    search = {"batch_id": batch.id, "kinds": ["submitted", "alert"], "since": began}
    events = list(client.search_audit(**search))
    assert len({event["job_id"] for event in events}) == len(events) == 120
    assert asyncio.run(newest_first()) == events[::-1]
    assert list(client.search_audit(batch_id=batch.id, kinds="submitted", until=began)) == []


def test_a_cancelled_job_has_no_score(client):
    job = client.submit(SLEEP, expected_stdout="")
    with pytest.raises(kiln.WaitTimeoutError):
        client.wait(job.id, timeout=0.05)
    client.cancel(job.id)
    with pytest.raises(kiln.KilnError, match="cancelled"):
        _ = client.wait(job.id).passed


def test_results_come_as_they_finish(client):
    blob = client.put_blob("shared\u2028text")
    assert client.put_blob("shared\u2028text") == blob
    batch = client.submit_batch([SLEEP, {"command": ["cat"]}], defaults={"stdin": blob})
    results = client.as_finished(batch.id)
    first = next(results)
    assert (first.index, first.stdout) == (1, "shared\u2028text")
    client.cancel_batch(batch.id)
    assert [result.status for result in results] == ["cancelled"]
    assert client.wait_batch(batch.id).statuses == {"ok": 1, "cancelled": 1}


class Cut(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A body that breaks off a little after its first line."""

    def __init__(self, body):
        self.body = body

    def __iter__(self):
        end = self.body.find(b"\n") + 10
        yield self.body[:end]
        if end < len(self.body):
            raise httpx.ReadError("cut")

    async def __aiter__(self):
        for chunk in self:
            yield chunk


class BadNetwork(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """Reaches the real server, but loses the answer to each first submission and cuts every stream."""

    def __init__(self):
        self.lost = {}

    def handle_request(self, request):
        with httpx.HTTPTransport() as network:
            response = network.handle_request(request)
            response.read()
        key = request.headers.get("Idempotency-Key")
        if key and key not in self.lost:
            self.lost[key] = response.json()["id"]
            raise httpx.ReadError("lost")
        if request.url.path.endswith("/results"):
            return httpx.Response(response.status_code, stream=Cut(response.content))
        return httpx.Response(response.status_code, content=response.content)

    async def handle_async_request(self, request):
        return await asyncio.to_thread(self.handle_request, request)


ECHOES = [{"command": ["echo", str(n)]} for n in range(3)]


def test_retries_neither_repeat_nor_lose_a_job(server):
    network = BadNetwork()
    with kiln.Client(*server, transport=network, retry_for=60) as client:
        single, results = client.run(ECHOES[0]), client.run_batch(iter(ECHOES))
    assert [result.stdout for result in results] == ["0\n", "1\n", "2\n"]
    assert list(network.lost.values()) == [single.id, results[0].batch_id]


def test_async_client(server):
    async def main():
        async with kiln.AsyncClient(*server, transport=network, retry_for=60) as client:
            return await asyncio.gather(*map(client.run, ECHOES)), await client.run_batch(ECHOES)

    network = BadNetwork()
    singles, results = asyncio.run(main())
    assert [result.stdout for result in singles + results] == ["0\n", "1\n", "2\n"] * 2
    assert set(network.lost.values()) == {result.id for result in singles} | {results[0].batch_id}


def test_both_clients_have_the_same_calls():
    def calls(kind):
        return {name: call.__code__.co_kwonlyargcount for name, call in vars(kind).items() if name[0] != "_"}

    assert calls(kiln.Client) == calls(kiln.AsyncClient)


def test_a_server_that_is_away():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        with kiln.Client(url, "key", retry_for=0.2) as client, pytest.raises(kiln.UnreachableError, match=url):
            client.languages()


@pytest.mark.parametrize("page", ["python.md", "rewards.md"])
def test_the_manual_runs(server, page):
    package = Path(__file__).parents[1]
    blocks = re.findall(r"```python\n(.*?)```", (package / "../../docs" / page).read_text(), re.DOTALL)
    env = {"KILN_URL": server[0], "KILN_TOKEN": server[1], "PYTHONPATH": str(package / "src")}
    printed = subprocess.check_output([sys.executable, "-B", "-c", "\n".join(blocks)], env=env, text=True)
    assert printed.splitlines() == re.findall(r"# prints (.*)", "\n".join(blocks))
