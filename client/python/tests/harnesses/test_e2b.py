"""E2B's published SDK against kiln: sandboxes, commands and files."""

import asyncio
import concurrent.futures
import time

import e2b
import httpx
import pytest
from e2b import Sandbox, SandboxQuery


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def output(sandbox, line, **options):
    return sandbox.commands.run(line, **options).stdout.strip()


def listed(**query):
    pages, found = Sandbox.list(query=SandboxQuery(**query), limit=1), []
    while pages.has_next:
        found += [info.sandbox_id for info in pages.next_items()]
    return found


def test_commands(create):
    s = create(envs={"A": "sandbox", "B": "sandbox"})
    assert output(s, "echo $USER $PWD $A $B $(sudo whoami)", envs={"B": "call"}) == "user /home/user sandbox call root"
    assert output(s, "pwd", user="root") == "/root"
    with pytest.raises(e2b.CommandExitException) as failure:
        s.commands.run("echo no >&2; exit 3")
    assert (failure.value.exit_code, failure.value.stderr) == (3, "no\n")
    with pytest.raises(e2b.AuthenticationException, match="no user nemo"):
        s.commands.run("true", user="nemo")
    with pytest.raises(e2b.InvalidArgumentException, match="/absent"):
        s.commands.run("true", cwd="/absent")

    counter = s.commands.run("wc -c", background=True, stdin=True)
    counter.disconnect()
    assert [process.pid for process in s.commands.list()] == [counter.pid]
    counter = s.commands.connect(counter.pid)
    counter.send_stdin("x" * 1_000_000)
    counter.close_stdin()
    assert counter.wait().stdout == "1000000\n"
    assert not s.commands.kill(counter.pid)

    with pytest.raises(e2b.TimeoutException):
        s.commands.run("sleep 600", timeout=1)
    eventually(lambda: not s.commands.list())

    terminal, seen = s.pty.create(e2b.PtySize(rows=24, cols=80)), []
    s.pty.resize(terminal.pid, e2b.PtySize(rows=30, cols=111))
    s.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    terminal.wait(on_pty=seen.append)
    assert b"30 111" in b"".join(seen)

    sleeper = s.commands.run("sleep 600", background=True)
    assert s.kill() and not s.kill()
    with pytest.raises(e2b.SandboxNotRunningException):
        sleeper.wait()
    with pytest.raises(e2b.SandboxNotRunningException):
        s.files.read("anything")


async def test_one_node_carries_200_command_streams(create):
    beside = create()  # It has connections of its own, and the SDK opens at most 200.
    s = await e2b.AsyncSandbox.connect(beside.sandbox_id)
    await s.commands.run("mkfifo gate")
    waiting = [await s.commands.run(f"read <gate; echo {i}", background=True, timeout=0) for i in range(200)]
    assert len(beside.commands.list()) == 200
    opener = beside.commands.run("exec yes '' 1<>gate", background=True)
    results = await asyncio.gather(*(command.wait() for command in waiting))
    opener.kill()
    assert [result.stdout for result in results] == [f"{i}\n" for i in range(200)]
    # Each of these may have ended before its stream has begun.
    results = await asyncio.gather(*(s.commands.run(f"echo {i}", request_timeout=300, timeout=0) for i in range(80)))
    assert [result.stdout for result in results] == [f"{i}\n" for i in range(80)]


def test_files(create):
    s = create()
    written = s.files.write_files([{"path": "a/b/é 1.txt", "data": "one"}, {"path": "/etc/app/two", "data": b"\xff"}])
    assert [file.path for file in written] == ["/home/user/a/b/é 1.txt", "/etc/app/two"]
    assert output(s, "stat -c %U /etc /etc/app /etc/app/two").split() == ["root", "user", "user"]
    assert s.files.read("/etc/app/two", format="bytes") == b"\xff"
    assert s.files.write("a-z", "x" * 3_000_000, gzip=True, metadata={"by": "ada"}).metadata == {"by": "ada"}
    assert s.files.rename("a-z", "a.z").metadata == {"by": "ada"}
    assert s.files.write("a.z", "").metadata is None

    s.commands.run("ln -s a/b link; rm .bash* .profile")
    paths = [entry.path.removeprefix("/home/user/") for entry in s.files.list(".", depth=9)]
    assert paths == ["a", "a/b", "a/b/é 1.txt", "a.z", "link"]
    link = s.files.get_info("link")
    assert (link.symlink_target, link.symlink_target_type) == ("/home/user/a/b", e2b.FileType.DIR)
    assert s.files.get_info("a/b/..").path == "/home/user/a"
    assert not s.files.make_dir("a/") and not s.files.exists("a.z/beneath")
    with pytest.raises(e2b.InvalidArgumentException):
        s.files.remove("")
    with pytest.raises(e2b.FileNotFoundException):
        s.files.read("absent")

    watcher = s.files.watch_dir("a", recursive=True, include_entry=True)
    s.commands.run("mkdir a/c && echo 1 >a/c/d")
    assert ("c/d", e2b.FilesystemEventType.WRITE, 2) in [
        (e.name, e.type, e.entry.size) for e in watcher.get_new_events()
    ]
    watcher.stop()


async def test_a_watch_streams_its_events(create):
    s, events = await e2b.AsyncSandbox.connect(create().sandbox_id), asyncio.Queue()
    watcher = await s.files.watch_dir("/tmp", events.put_nowait)
    await s.files.make_dir("/tmp/new")
    event = await asyncio.wait_for(events.get(), 60)
    assert (event.name, event.type) == ("new", e2b.FilesystemEventType.CREATE)
    await watcher.stop()


def test_signed_urls(create):
    other, s = create(), create()
    assert httpx.post(s.upload_url("in.html"), files={"file": ("/etc/elsewhere", "hello")}).is_success
    url = s.download_url("in.html", use_signature_expiration=60)
    page = httpx.get(url)
    assert (page.text, page.headers["Content-Security-Policy"]) == ("hello", "sandbox")
    assert not other.files.exists("in.html") and not s.files.exists("/etc/elsewhere")
    for refused in (
        httpx.get(url.replace("in.html", "other")),
        httpx.get(url + "&username=root"),
        httpx.post(url, content="overwritten"),
        httpx.get(s.download_url("in.html", use_signature_expiration=-5)),
    ):
        assert refused.status_code == 401


def test_listing_and_timeouts(create):
    mark = {"odd key": "a&b=100%+é"}
    first, second = create(metadata=mark, timeout=100), create(metadata=mark, cpu_count=2, memory_mb=512)
    assert listed(metadata=mark) == [second.sandbox_id, first.sandbox_id]
    info = second.get_info()
    assert (info.metadata, info.cpu_count, info.memory_mb) == (mark, 2, 512)
    second.commands.run("head -c 50M /dev/zero >big")
    assert second.get_metrics()[0].disk_used >= 50 << 20

    end = first.get_info().end_at
    assert first.connect(timeout=5).get_info().end_at == end < first.connect(timeout=500).get_info().end_at
    first.set_timeout(1)
    eventually(lambda: not first.is_running())
    assert listed(metadata=mark) == [second.sandbox_id]
    with pytest.raises(e2b.SandboxNotFoundException):
        first.connect()


def test_a_paused_sandbox_is_a_snapshot_until_it_resumes(create, client):
    s = create(envs={"A": "kept"})
    sleeper = s.commands.run("sleep 600", background=True, timeout=0)
    assert s.pause() and not s.pause()
    assert client.wait(s.sandbox_id).status == "ok"
    assert listed(state=[e2b.SandboxState.PAUSED]) == [s.sandbox_id]
    assert Sandbox.list_snapshots(sandbox_id=s.sandbox_id).next_items() == []
    with pytest.raises(e2b.SandboxNotRunningException):
        s.commands.run("true")

    with concurrent.futures.ThreadPoolExecutor(6) as threads:
        assert all(threads.map(lambda _: Sandbox.connect(s.sandbox_id).is_running(), range(6)))
    assert len([held for held in client.sandboxes() if held.name == f"e2b:{s.sandbox_id}"]) == 1
    assert list(client.snapshots(sandbox_id=s.sandbox_id)) == []
    assert output(s, f"kill -0 {sleeper.pid} && echo $A | tee file") == "kept"

    boot = s.files.read("/proc/sys/kernel/random/boot_id")
    s.pause(mode="filesystem")
    s.connect()
    assert (s.files.read("file"), s.commands.list()) == ("kept\n", [])
    assert s.files.read("/proc/sys/kernel/random/boot_id") != boot

    s.pause()
    assert s.kill()
    assert [snapshot for snapshot in client.snapshots() if s.sandbox_id in snapshot.name] == []


def test_a_sandbox_pauses_at_its_timeout_and_wakes_on_a_call(create, client):
    s = create(lifecycle={"on_timeout": "pause", "auto_resume": True})
    s.files.write("file", "kept")
    s.set_timeout(0)
    assert client.wait(s.sandbox_id).status == "ok"
    assert not s.is_running()
    assert s.files.read("file") == "kept" and s.is_running()


def test_no_write_that_was_acknowledged_is_lost_to_a_pause(create):
    s, acknowledged = create(), []

    def write():
        with pytest.raises(e2b.SandboxNotRunningException):
            while True:
                s.commands.run(f"sleep 0.2; touch /work/{len(acknowledged)}")
                acknowledged.append(str(len(acknowledged)))

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        writing = thread.submit(write)
        eventually(lambda: acknowledged)
        s.pause(mode="filesystem")
        writing.result()
    assert set(acknowledged) <= {entry.name for entry in s.connect().files.list("/work")}


def test_snapshots_and_forks(create):
    s = create(metadata={"family": "forks"})
    s.files.write("file", "first")
    snapshot = s.create_snapshot(name="prepared")
    s.files.write("file", "second")
    assert [each.names for each in Sandbox.list_snapshots(sandbox_id=s.sandbox_id).next_items()] == [["prepared"]]
    assert [output(create(name), "cat file") for name in (snapshot.snapshot_id, "prepared")] == ["first", "first"]
    assert Sandbox.delete_snapshot(snapshot.snapshot_id) and not Sandbox.delete_snapshot(snapshot.snapshot_id)

    forks = s.fork(count=2)
    forks[0].files.write("file", "third")
    assert [each.files.read("file") for each in (s, *forks)] == ["second", "third", "second"]
    assert len(listed(metadata={"family": "forks"})) == 3
    assert all([fork.kill() for fork in forks])


def test_a_template_is_any_image(create, client):
    for name, lines, expected in (
        ("e2b-app", "RUN useradd -m app\nUSER app\nWORKDIR /srv", "app /srv"),
        ("e2b-bare", "RUN userdel user", "root /root"),
    ):
        assert client.wait(client.build_image(name, dockerfile=f"FROM base\n{lines}").id).ok
        assert output(create(name), "echo $(whoami) $PWD") == expected
    with pytest.raises(e2b.SandboxException, match='no image or snapshot "absent"'):
        create("absent")


def test_a_repeated_request_creates_one_sandbox(settings):
    headers = {"X-API-Key": settings["E2B_API_KEY"], "Idempotency-Key": "once"}
    first, second = (httpx.post(settings["E2B_API_URL"] + "/v2/sandboxes", headers=headers, timeout=300) for _ in "12")
    assert first.status_code == 201 and first.json() == second.json()
    assert Sandbox.kill(first.json()["sandboxID"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"volumeMounts": [{"name": "a", "path": "/a"}]}, "volumeMounts: kiln does not support"),
        ({"iam": {"tokens": {"a": {}}}}, "iam: kiln does not support"),
        ({"network": {"rules": {"example.com": []}}}, "network.rules: kiln does not support"),
        ({"network": {"denyOut": ["192.0.2.0/24"]}}, "network.denyOut: kiln does not support"),
        ({"network": {"allowOut": ["example.com"]}}, 'network.allowOut: "example.com" is outside'),
        ({"memoryMB": 10**9}, "memoryMB: 1000000000 is above the maximum"),
        ({"timeout": 10**12}, "timeout: must be from 0 to the maximum"),
        ({"timeout": "soon"}, "timeout: must be"),
        ({"metadata": {"a": "\0"}}, "metadata: cannot hold a NUL"),
        ({"envVars": {"a=b": ""}}, "envVars"),
    ],
)
def test_an_option_is_refused_by_name(settings, options, message):
    answer = httpx.post(
        settings["E2B_API_URL"] + "/v2/sandboxes", json=options, headers={"X-API-Key": settings["E2B_API_KEY"]}
    )
    assert answer.status_code == 400 and message in answer.json()["message"]
