"""Keeps a user's Jupyter kernels, and answers kernel_client.py.

A request is a JSON object with an `action`: run, create, list, restart or remove. It may name a `context`, or a
`language` and a `cwd`. The answer is a series of events, each with a `type`:

    started   count, and fresh if the kernel had to be started
    stdout    text; likewise stderr
    display   data, by MIME type, and main for the value of the last expression
    error     name, value and traceback, and lost if the kernel has died
    contexts  contexts, each with id, language and cwd
    refused   message, and missing if there is no such context

Snapshots keep this program for longer than a release, so what is above may only grow.
"""

import asyncio
import contextlib
import json
import marshal
import os
import shutil
import site
import socket
import struct
import sys
import tempfile
import uuid
from typing import Any

from kernel_context import ALIASES, LANGUAGES, Context, Event

MAX_CONTEXTS = 64
EXIT, STDOUT, STDERR, REPLY = range(4)


class RefusedError(Exception):
    def __init__(self, message: str, missing: bool = False) -> None:
        self.event = {"type": "refused", "message": message, "missing": missing}


class Call:
    """A client that gets its events as JSON Lines."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.writer = writer
        self.exit_code = 0

    async def write(self, kind: int, text: str) -> None:
        data = text.encode("latin-1" if kind == EXIT else "utf-8", errors="replace")
        self.writer.write(struct.pack(">BI", kind, len(data)) + data)
        with contextlib.suppress(OSError):  # Reading notices that the client has gone.
            await self.writer.drain()

    async def send(self, event: Event) -> None:
        await self.write(STDOUT, as_line(event))


class Step(Call):
    """A client that behaves as the code itself would, and replies with its displays."""

    async def send(self, event: Event) -> None:
        match event:
            case {"type": "started", "fresh": True}:
                await self.write(REPLY, "new\n")
            case {"type": "stdout" | "stderr" as stream}:
                await self.write(STDOUT if stream == "stdout" else STDERR, event["text"])
            case {"type": "display"}:
                await self.write(REPLY, as_line({"main": event["main"], "data": event["data"]}))
            case {"type": "error", "name": "SystemExit"}:
                value: str = event["value"]
                status = {"": "0", "None": "0", "False": "0", "True": "1"}.get(value, value)
                try:
                    self.exit_code = int(status) % 256
                except ValueError:
                    self.exit_code = 1
                    await self.write(STDERR, status + "\n")
            case {"type": "error" | "refused"}:
                self.exit_code = 1
                await self.write(STDERR, (event.get("traceback") or event.get("message", "")) + "\n")
                if event.get("lost"):
                    await self.write(REPLY, "lost\n")


def as_line(event: Event) -> str:
    return json.dumps(event, ensure_ascii=False, separators=(",", ":"), default=str) + "\n"


class Server:
    def __init__(self) -> None:
        # Each language has a default context, which is named after it and starts when it is first used.
        self.contexts = {language: Context(language, language) for language in LANGUAGES}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            credentials = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            if struct.unpack("3i", credentials)[1] != os.getuid():
                return
            size = int.from_bytes(await reader.readexactly(8))
            text, code, cwd, env = marshal.loads(await reader.readexactly(size))
            client, request = (Step(writer), {"action": "run"}) if text is None else (Call(writer), json.loads(text))
            gone = asyncio.ensure_future(reader.read(1))
            try:
                if request["action"] == "run":
                    await self.find(request).run(code.decode(errors="replace"), cwd, env, client.send, gone)
                else:
                    contexts = [context.describe(cwd) for context in await self.manage(request, cwd)]
                    await client.send({"type": "contexts", "contexts": contexts})
            except RefusedError as refusal:
                await client.send(refusal.event)
            finally:
                gone.cancel()
            await client.write(EXIT, chr(client.exit_code))

    def find(self, request: dict[str, Any]) -> Context:
        name = request.get("context") or language_of(request)
        if name not in self.contexts:
            raise RefusedError(f"the sandbox has no context {name:.100}", missing=True)
        return self.contexts[name]

    async def manage(self, request: dict[str, Any], cwd: str) -> list[Context]:
        """Returns the contexts that the request concerns."""
        if request["action"] == "list":
            return list(self.contexts.values())
        if request["action"] == "create":
            return [self.create(language_of(request), os.path.join(cwd, request.get("cwd") or cwd))]
        context = self.find(request)
        if request["action"] == "remove" and context.id not in LANGUAGES:
            del self.contexts[context.id]
            context.removed = True
        await context.reset()
        return [context]

    def create(self, language: str, cwd: str) -> Context:
        if not os.path.isdir(cwd):
            raise RefusedError(f"cwd: {cwd} is not a directory")
        if len(self.contexts) >= len(LANGUAGES) + MAX_CONTEXTS:
            raise RefusedError(f"the sandbox has {MAX_CONTEXTS} contexts, which is the maximum; remove one")
        context = Context(str(uuid.uuid4()), language, cwd)
        self.contexts[context.id] = context
        return context


def language_of(request: dict[str, Any]) -> str:
    name: str = (request.get("language") or "python").strip().lower()
    name = ALIASES.get(name, name)
    if name not in LANGUAGES:
        raise RefusedError(f"language: there is no kernel for {name:.100}; there are {', '.join(LANGUAGES)}")
    return name


def prepare_directories() -> None:
    """Keeps the kernels' own files out of the user's."""
    private = tempfile.mkdtemp(prefix=".kiln-kernels-", dir="/dev/shm")
    os.chdir(private)
    os.environ.update(IPYTHONDIR=private, MPLCONFIGDIR=private)
    shutil.copytree(
        os.path.join(os.path.dirname(__file__), "matplotlib"),
        private,
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )
    os.chmod(private, 0o700)
    # Where the image is read-only, pip installs here. Python looks here only if the directory was there at its start.
    if not os.access(site.getsitepackages()[0], os.W_OK):
        with contextlib.suppress(OSError):
            os.makedirs(site.getusersitepackages())


async def main() -> None:
    prepare_directories()
    listener = await asyncio.start_unix_server(Server().serve, sock=socket.socket(fileno=int(sys.argv[1])))
    await listener.serve_forever()


asyncio.run(main())
