"""Sandboxes that are held for several steps."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from . import _calls, _files, _live
from ._filesystem import AsyncFiles, Files
from ._job import Content, Job
from ._live import ProcessInfo, ProcessOptions
from ._process import AsyncProcess, Process
from ._result import Result, SandboxInfo, Snapshot
from ._transport import AsyncTransport, Transport

if TYPE_CHECKING:
    import httpx
    from typing_extensions import Self, Unpack


def _code_step(spec: Job, code: Content, fields: Job) -> Job:
    return {"language": spec.get("language", "python"), **fields, "code": code}


def spec_of(info: SandboxInfo) -> Job:
    """The part of a joined sandbox's job that its steps depend on."""
    return {"language": info.language} if info.language else {}


def _command_step(command: str | Sequence[str], fields: Job) -> Job:
    return {**fields, "command": ["bash", "-c", command] if isinstance(command, str) else command}


class Sandbox:
    """Keeps its files, Python variables and background processes until it is closed.

    Steps run one at a time, in order, and never twice. Once the sandbox has ended, by
    idling, age or the loss of its worker, a step raises SandboxGoneError.
    """

    def __init__(self, transport: Transport, spec: Job, idempotency_key: str | None, id: str | None = None) -> None:
        self._transport, self._spec = transport, spec
        self.id = id or transport.call(_calls.open_sandbox(spec, idempotency_key)).id

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> Result:
        """Ends the sandbox, if it has not ended, and returns its own result."""
        return self._transport.call(_calls.close_sandbox(self.id))

    def exec(self, job: Job | None = None, /, *, idempotency_key: str | None = None, **fields: Unpack[Job]) -> Result:
        """Runs a job, given as a dict, as keywords or both, in the sandbox."""
        call = _calls.exec_step(self.id, {**(job or {}), **fields}, idempotency_key)
        while (result := self._transport.call(call)).state != "done":
            pass
        return result

    def run_code(self, code: Content, /, **fields: Unpack[Job]) -> Result:
        """Runs code in the sandbox's language, by default Python. If variables are lost, `message` says so."""
        return self.exec(_code_step(self._spec, code, fields))

    def run(self, command: str | Sequence[str], /, **fields: Unpack[Job]) -> Result:
        """Runs an argv list, or a line of bash."""
        return self.exec(_command_step(command, fields))

    def info(self) -> SandboxInfo:
        """Describes the sandbox as it is now."""
        return self._transport.call(_calls.sandbox(self.id))

    def set_lifetime(self, seconds: float) -> datetime:
        """Makes the sandbox end so long from now, whether that is later or sooner, and returns when that is."""
        return self._transport.call(_calls.set_lifetime(self.id, seconds))

    def start(self, job: Job | None = None, /, *, idempotency_key: str | None = None, **fields: Unpack[Job]) -> Result:
        """Queues a step and returns at once. Pass its id to the client's `wait`, `events` or `cancel`."""
        return self._transport.call(_calls.start_step(self.id, {**(job or {}), **fields}, idempotency_key))

    def shell(self, text: str, /, **fields: Unpack[Job]) -> Result:
        """Runs bash with the directory, variables and functions that earlier calls of `shell` left."""
        return self.exec({**fields, "shell": text})

    def snapshot(
        self,
        *,
        name: str | None = None,
        keep_seconds: float | None = None,
        processes: bool = True,
        idempotency_key: str | None = None,
    ) -> Snapshot:
        """Saves the sandbox's files and processes, for jobs and sandboxes to start from. The sandbox goes on."""
        call = _calls.take_snapshot(self.id, name, keep_seconds, processes, idempotency_key)
        while (snapshot := self._transport.call(call)).state == "pending":
            pass
        return snapshot

    def write_file(self, path: str, content: Content) -> None:
        """Writes a file as `open` would in the sandbox, and makes the directories above it.

        A relative path starts at the working directory, and ~/ at the home directory.
        """
        _files.check(self.exec(_files.write_step(path, content)), path)

    def read_file(self, path: str) -> bytes:
        """Returns a file, or raises what `open` would, such as FileNotFoundError."""
        return self._transport.call(_files.fetch(self.exec(_files.read_step(path)), path))

    @property
    def files(self) -> Files:
        """Uploads, downloads, lists, moves and removes files, at any size and while a step runs."""
        return Files(self._transport, self.id)

    def spawn(
        self, command: str | Sequence[str], /, *, idempotency_key: str | None = None, **options: Unpack[ProcessOptions]
    ) -> Process:
        """Starts an argv list or a line of bash beside the steps, and returns at once."""
        info = self._transport.call(_live.start(self.id, command, options, idempotency_key))
        return self.process(info.pid)

    def process(self, pid: int) -> Process:
        """Returns a process that was started before, by this client or another."""
        return Process(self._transport, self.id, pid)

    def processes(self) -> list[ProcessInfo]:
        """Lists the processes from `spawn` that run, and those that ended last."""
        return self._transport.call(_live.processes(self.id))

    def port_url(self, port: int, target: str = "/") -> str:
        """Returns the URL of a path and query on a server in the sandbox. A request to it needs the API key."""
        return self._transport.url(_live.port_path(self.id, port, target))

    def request(self, method: str, port: int, target: str = "/", **options: Any) -> httpx.Response:
        """Sends one request to an HTTP server in the sandbox. The options are those of httpx."""
        return self._transport.http.request(method, self.port_url(port, target), **options)


class AsyncSandbox:
    """Sandbox, for asyncio. It opens when it is entered or awaited."""

    id = ""

    def __init__(self, transport: AsyncTransport, spec: Job, idempotency_key: str | None, id: str = "") -> None:
        self._transport, self._spec = transport, spec
        self.id = id
        self._open = _calls.open_sandbox(spec, idempotency_key)

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        self.id = self.id or (await self._transport.call(self._open)).id
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> Result:
        """Ends the sandbox, if it has not ended, and returns its own result."""
        return await self._transport.call(_calls.close_sandbox(self.id))

    async def exec(
        self, job: Job | None = None, /, *, idempotency_key: str | None = None, **fields: Unpack[Job]
    ) -> Result:
        """Runs a job, given as a dict, as keywords or both, in the sandbox."""
        call = _calls.exec_step(self.id, {**(job or {}), **fields}, idempotency_key)
        while (result := await self._transport.call(call)).state != "done":
            pass
        return result

    async def run_code(self, code: Content, /, **fields: Unpack[Job]) -> Result:
        """Runs code in the sandbox's language, by default Python. If variables are lost, `message` says so."""
        return await self.exec(_code_step(self._spec, code, fields))

    async def run(self, command: str | Sequence[str], /, **fields: Unpack[Job]) -> Result:
        """Runs an argv list, or a line of bash."""
        return await self.exec(_command_step(command, fields))

    async def info(self) -> SandboxInfo:
        """Describes the sandbox as it is now."""
        return await self._transport.call(_calls.sandbox(self.id))

    async def set_lifetime(self, seconds: float) -> datetime:
        """Makes the sandbox end so long from now, whether that is later or sooner, and returns when that is."""
        return await self._transport.call(_calls.set_lifetime(self.id, seconds))

    async def start(
        self, job: Job | None = None, /, *, idempotency_key: str | None = None, **fields: Unpack[Job]
    ) -> Result:
        """Queues a step and returns at once. Pass its id to the client's `wait`, `events` or `cancel`."""
        return await self._transport.call(_calls.start_step(self.id, {**(job or {}), **fields}, idempotency_key))

    async def shell(self, text: str, /, **fields: Unpack[Job]) -> Result:
        """Runs bash with the directory, variables and functions that earlier calls of `shell` left."""
        return await self.exec({**fields, "shell": text})

    async def snapshot(
        self,
        *,
        name: str | None = None,
        keep_seconds: float | None = None,
        processes: bool = True,
        idempotency_key: str | None = None,
    ) -> Snapshot:
        """Saves the sandbox's files and processes, for jobs and sandboxes to start from. The sandbox goes on."""
        call = _calls.take_snapshot(self.id, name, keep_seconds, processes, idempotency_key)
        while (snapshot := await self._transport.call(call)).state == "pending":
            pass
        return snapshot

    async def write_file(self, path: str, content: Content) -> None:
        """Writes a file as `open` would in the sandbox, and makes the directories above it.

        A relative path starts at the working directory, and ~/ at the home directory.
        """
        _files.check(await self.exec(_files.write_step(path, content)), path)

    async def read_file(self, path: str) -> bytes:
        """Returns a file, or raises what `open` would, such as FileNotFoundError."""
        return await self._transport.call(_files.fetch(await self.exec(_files.read_step(path)), path))

    @property
    def files(self) -> AsyncFiles:
        """Uploads, downloads, lists, moves and removes files, at any size and while a step runs."""
        return AsyncFiles(self._transport, self.id)

    async def spawn(
        self, command: str | Sequence[str], /, *, idempotency_key: str | None = None, **options: Unpack[ProcessOptions]
    ) -> AsyncProcess:
        """Starts an argv list or a line of bash beside the steps, and returns at once."""
        info = await self._transport.call(_live.start(self.id, command, options, idempotency_key))
        return self.process(info.pid)

    def process(self, pid: int) -> AsyncProcess:
        """Returns a process that was started before, by this client or another."""
        return AsyncProcess(self._transport, self.id, pid)

    async def processes(self) -> list[ProcessInfo]:
        """Lists the processes from `spawn` that run, and those that ended last."""
        return await self._transport.call(_live.processes(self.id))

    def port_url(self, port: int, target: str = "/") -> str:
        """Returns the URL of a path and query on a server in the sandbox. A request to it needs the API key."""
        return self._transport.url(_live.port_path(self.id, port, target))

    async def request(self, method: str, port: int, target: str = "/", **options: Any) -> httpx.Response:
        """Sends one request to an HTTP server in the sandbox. The options are those of httpx."""
        return await self._transport.http.request(method, self.port_url(port, target), **options)
