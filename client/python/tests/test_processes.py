import asyncio
import errno
import io
import pickle
import signal
from contextlib import aclosing

import httpx
import pytest

import kiln

SERVER = "echo hello > page; exec python3 -u -m http.server --bind 127.0.0.1 8000"
ODD_NAME = "a &+\udcff"


def test_processes_files_and_ports(client):
    with client.sandbox(limits={"disk_mb": 16}, idle_seconds=120) as s:
        cat = s.spawn(["cat"], stdin=True, wall_seconds=120)
        data = bytes(range(256)) * 2000
        cat.write(data)
        cat.close_stdin()
        events = list(cat.events())
        assert b"".join(event.data for event in events) == data and events[-1].process.exit_code == 0
        assert b"".join(event.data for event in cat.events(cursor=events[1].cursor)) == data[len(events[1].data) :]
        with pytest.raises(kiln.APIError) as refusal:
            cat.write("late")
        assert pickle.loads(pickle.dumps(refusal.value)).errno == "EPIPE"

        terminal = s.spawn("read; stty size", terminal=(10, 20), wall_seconds=120)
        terminal.resize(30, 40)
        terminal.write("\n")
        assert "30 40" in "".join(event.text for event in terminal.events())

        server = s.spawn(SERVER, wall_seconds=120)
        next(event for event in server.events() if "Serving" in event.text)
        assert s.request("GET", 8000, "/page?a=1").text == "hello\n"
        server.signal(signal.SIGTERM)
        assert server.wait().signal == "SIGTERM"
        assert [process.pid for process in s.processes()] == [cat.pid, terminal.pid, server.pid]

        assert s.files.upload("big", io.BytesIO(data)).size == len(data)
        s.files.mkdir("dir")
        s.files.move("big", "dir/" + ODD_NAME)
        assert [(each.name, each.type) for each in s.files.list("dir")] == [(ODD_NAME, "file")]
        assert b"".join(s.files.download("dir/" + ODD_NAME)) == data
        s.files.remove("dir")
        with pytest.raises(FileNotFoundError):
            next(s.files.download("dir"))
        with pytest.raises(OSError) as full:
            s.files.upload("huge", (data for _ in range(2000)))
        assert full.value.errno == errno.ENOSPC
    with pytest.raises(kiln.SandboxGoneError):
        s.files.stat(".")


def test_processes_files_and_ports_with_asyncio_and_root(server):
    async def main():
        async with kiln.AsyncClient(*server) as client, client.sandbox(user="root", writable=["/"]) as s:
            await s.files.upload("~/a", io.BytesIO(b"text"))
            await s.files.as_user("job").upload("~/b", "more")
            assert [(await s.files.stat(path)).owner for path in ("/root/a", "/home/sandbox/b")] == ["root", "sandbox"]
            assert [chunk async for chunk in s.files.download("~/a")] == [b"text"]
            with pytest.raises(PermissionError):
                await s.files.as_user("job").remove("/root/a")
            assert "a" in [each.name async for each in s.files.list("~")]

            shell = await s.spawn("read line; echo $line $PWD $(id -u)", stdin=True, workdir="~")
            await shell.write("in\n")
            assert "".join([event.text async for event in shell.events()]) == "in /root 0\n"

            web = await s.spawn(SERVER, user="job", workdir="/tmp")
            async with aclosing(web.events()) as events:
                while "Serving" not in (await anext(events)).text:
                    pass
            assert (await s.request("GET", 8000, "page")).text == "hello\n"
            await web.kill()
            assert (await web.wait()).signal == "SIGKILL"

    asyncio.run(asyncio.wait_for(main(), 120))


def test_a_download_that_breaks_off_is_not_started_again():
    def broken():
        yield b"start"
        raise httpx.ReadError("lost")

    def answer(request):
        if request.method == "POST":
            return httpx.Response(200, json={"id": "s", "state": "queued"})
        return httpx.Response(200, content=broken())

    with kiln.Client("http://kiln.invalid", "key", transport=httpx.MockTransport(answer)) as client:
        chunks = client.sandbox().files.download("a")
        assert next(chunks) == b"start"
        with pytest.raises(kiln.KilnError, match="broke off"):
            next(chunks)
