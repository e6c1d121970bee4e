"""A context: one Jupyter kernel, which runs cells one at a time and keeps their variables."""

import asyncio
import contextlib
import itertools
import json
import os
import queue
import resource
import shlex
import signal
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import zmq
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.manager import AsyncKernelManager

Event = dict[str, Any]
Send = Callable[[Event], Awaitable[None]]
# Variables by name. None removes one.
Changes = dict[str, str | None]

START_SECONDS = 60
POLL_SECONDS = 0.25
# Code whose client has gone is interrupted this often, a second apart, before its kernel is killed.
INTERRUPTS = 3

# Each kernel has a tag of its own (see kernel_client.py), so that the agent kills only the one that fills the memory.
TAG_LIMIT = 12
TAGS = itertools.cycle(range(300_001, 399_999))


def prepare_python(env: Changes, cwd: str | None) -> str:
    return f"__import__('__kiln__').prepare({env!r}, {cwd!r})"


def prepare_bash(env: Changes, cwd: str | None) -> str:
    """Goes through a file, since this kernel's bash reads a terminal, which takes no long lines and is slow."""
    lines = [f"cd {shlex.quote(cwd)}"] if cwd else []
    for name, value in env.items():
        if name.isidentifier():
            lines.append(f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}")
    descriptor, script = tempfile.mkstemp(dir=os.getcwd())
    with open(descriptor, "wb") as file:
        file.write(os.fsencode("\n".join(lines)))
    return f"source {script}; /bin/rm {script}"


def prepare_deno(env: Changes, cwd: str | None) -> str:
    lines = [f"Deno.chdir({json.dumps(cwd)})"] if cwd else []
    for name, value in env.items():
        quoted = json.dumps(name)
        lines.append(f"Deno.env.delete({quoted})" if value is None else f"Deno.env.set({quoted}, {json.dumps(value)})")
    return ";\n".join(lines)


@dataclass(frozen=True)
class Language:
    kernel: str
    transport: str
    # Returns the code that changes a kernel's variables and directory.
    prepare: Callable[[Changes, str | None], str]


LANGUAGES = {
    "python": Language("kiln-python", "ipc", prepare_python),
    "bash": Language("kiln-bash", "ipc", prepare_bash),
    "javascript": Language("kiln-deno", "tcp", prepare_deno),
    "typescript": Language("kiln-deno", "tcp", prepare_deno),
}
ALIASES = {"js": "javascript", "ts": "typescript"}


class KernelError(Exception):
    """The kernel has died, or cannot start."""


class Kernel:
    """A kernel, with the variables and the directory that it was last given."""

    def __init__(self, language: Language) -> None:
        self.tag, self.language, self.cells = next(TAGS), language, 0
        self.env: dict[str, str] = {}
        self.cwd: str | None = None
        self.manager = AsyncKernelManager(kernel_name=language.kernel, transport=language.transport)
        self.manager.connection_file = os.path.abspath(f"kernel-{self.tag}.json")
        if language.transport == "ipc":
            self.manager.ip = os.path.abspath(f"kernel-{self.tag}")
        self.client = AsyncKernelClient()
        self.discarding: asyncio.Task[None] | None = None

    async def start(self, env: dict[str, str]) -> None:
        def set_tag() -> None:
            resource.setrlimit(TAG_LIMIT, (self.tag, resource.getrlimit(TAG_LIMIT)[1]))

        self.env = env
        own = {name: os.environ[name] for name in ("IPYTHONDIR", "MPLCONFIGDIR")}
        try:
            await self.manager.start_kernel(env=own | env, cwd="/", preexec_fn=set_tag)
            self.client.load_connection_info(self.manager.get_connection_info())
            self.client.parent = self.manager
            self.client.context.setsockopt(zmq.RCVHWM, 0)  # Otherwise a slow reader would lose output.
            self.client.start_channels(hb=False)
            await self.client.wait_for_ready(timeout=START_SECONDS)
        except (OSError, RuntimeError, zmq.ZMQError) as error:
            raise KernelError(f"The kernel cannot start: {error}.") from error

    async def close(self) -> None:
        if self.discarding:
            self.discarding.cancel()
        if self.client.shell_port:
            self.client.stop_channels()
        if self.manager.has_kernel:
            await self.manager.shutdown_kernel(now=True)

    async def kill(self) -> None:
        if self.manager.has_kernel:
            await self.manager.signal_kernel(signal.SIGKILL)

    async def prepare(self, cwd: str, env: dict[str, str], gone: asyncio.Future[Any]) -> bool:
        """Applies only what differs from last time, so that what the code has changed itself stays."""
        changes: Changes = {name: env.get(name) for name in self.env | env if self.env.get(name) != env.get(name)}
        if not changes and cwd == self.cwd:
            return True
        if not await self.execute(self.language.prepare(changes, cwd if cwd != self.cwd else None), None, gone):
            return False
        self.env, self.cwd = env, cwd
        return True

    async def execute(self, code: str, send: Send | None, gone: asyncio.Future[Any]) -> bool:
        """Runs code, silently if there is no send, unless its client is gone. Returns whether it ran well."""
        if gone.done():
            return False
        if self.discarding:
            self.discarding.cancel()
        request = self.client.execute(code, silent=send is None, allow_stdin=False, stop_on_error=False)
        reply = asyncio.create_task(self.receive(self.client.get_shell_msg, request))
        interrupter = asyncio.create_task(self.interrupt(gone, reply))
        try:
            while True:
                message = await self.receive(self.client.get_iopub_msg, request)
                if message["msg_type"] == "status" and message["content"]["execution_state"] == "idle":
                    break
                if send and (event := event_of(message["msg_type"], message["content"])):
                    await send(event)
            succeeded: bool = (await reply)["content"]["status"] == "ok"
        finally:
            interrupter.cancel()
            reply.cancel()
        self.discarding = asyncio.create_task(self.discard_output())
        return succeeded

    async def receive(self, get: Callable[..., Awaitable[dict[str, Any]]], request: str) -> dict[str, Any]:
        while True:
            with contextlib.suppress(queue.Empty):
                message = await get(timeout=POLL_SECONDS)
                if message["parent_header"].get("msg_id") == request:
                    return message
                continue
            if not await self.manager.is_alive():
                raise KernelError("The kernel has died, perhaps for lack of memory. Its variables are lost.")

    async def discard_output(self) -> None:
        """Keeps what is printed between two cells from piling up."""
        while True:
            await self.client.get_iopub_msg()

    async def interrupt(self, gone: asyncio.Future[Any], reply: asyncio.Future[Any]) -> None:
        await asyncio.wait([gone])
        for _ in range(INTERRUPTS):
            if not reply.done():
                await self.manager.interrupt_kernel()
                await asyncio.wait([reply], timeout=1)
        if not reply.done():
            await self.kill()


def event_of(kind: str, content: dict[str, Any]) -> Event | None:
    match kind:
        case "stream":
            return {"type": "stderr" if content["name"] == "stderr" else "stdout", "text": content["text"]}
        case "display_data" | "execute_result" if content["data"]:
            return {"type": "display", "main": kind == "execute_result", "data": content["data"]}
        case "error":
            name, traceback = content["ename"] or "Error", "\n".join(content["traceback"])
            return {"type": "error", "name": name, "value": content["evalue"], "traceback": traceback}
    return None


def error_event(name: str, message: str) -> Event:
    return {"type": "error", "name": name, "value": message, "traceback": message}


class Context:
    """Without a cwd of its own, a context works in that of its clients."""

    def __init__(self, name: str, language: str, cwd: str | None = None) -> None:
        self.id, self.language, self.cwd = name, language, cwd
        self.removed = False
        self.kernel: Kernel | None = None
        self.turn = asyncio.Lock()

    def describe(self, cwd: str) -> Event:
        return {"id": self.id, "language": self.language, "cwd": self.cwd or cwd}

    async def run(self, code: str, cwd: str, env: dict[str, str], send: Send, gone: asyncio.Future[Any]) -> None:
        """Runs a cell. Empty code waits for the cells before it, or has a new kernel load what its first will need."""
        async with self.turn:
            if gone.done():
                return
            try:
                kernel, fresh = await self.running_kernel(env)
                kernel.cells += bool(code)
                await send({"type": "started", "count": kernel.cells, "fresh": fresh})
                if code and await kernel.prepare(self.cwd or cwd, env, gone):
                    await kernel.execute(code, send, gone)
                elif code:
                    await send(error_event("OSError", f"The kernel cannot enter {self.cwd or cwd}."))
                elif not kernel.cells and self.language == "python":
                    await kernel.execute("get_ipython().display_formatter.format(0)", None, gone)
            except KernelError as error:
                await self.drop_kernel()
                await send(error_event("DeadKernelError", str(error)) | {"lost": True})

    async def running_kernel(self, env: dict[str, str]) -> tuple[Kernel, bool]:
        if self.kernel and await self.kernel.manager.is_alive():
            return self.kernel, False
        await self.drop_kernel()
        if self.removed:
            raise KernelError("The context has been removed.")
        self.kernel = Kernel(LANGUAGES[self.language])
        await self.kernel.start(env)
        return self.kernel, True

    async def drop_kernel(self) -> None:
        kernel, self.kernel = self.kernel, None
        if kernel:
            await kernel.close()

    async def reset(self) -> None:
        """Ends the kernel, even in the middle of a cell. The next cell starts a new one."""
        if self.kernel:
            await self.kernel.kill()
        async with self.turn:
            await self.drop_kernel()
