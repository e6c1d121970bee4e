"""Runs one command to its end in a held sandbox, beside any others, as the asyncio harnesses need."""

from __future__ import annotations

import asyncio
import shlex
import signal
import uuid
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import cast

import anyio

from ._async_client import AsyncClient
from ._errors import APIError, KilnError, SandboxGoneError
from ._job import Job, Limits
from ._live import ProcessOptions
from ._process import AsyncProcess
from ._sandbox import AsyncSandbox

# A model may think for long between two commands. The idle time also ends the sandbox of a harness that has died.
_IDLE_SECONDS = 3600
LIMITS = Limits(total_seconds=24 * 3600, disk_mb=10240, pids=1024)

# The server takes a command of 256 KiB.
_MAX_COMMAND_BYTES = 128 << 10


@dataclass(frozen=True)
class Finished:
    stdout: str
    stderr: str
    returncode: int
    """As a shell gives it: 128 and the number, after a signal."""
    timed_out: bool


def with_idle_time(spec: Job) -> Job:
    return spec | Job(idle_seconds=min(_IDLE_SECONDS, spec["limits"]["total_seconds"]))


async def open_sandbox(client: AsyncClient, spec: Job) -> AsyncSandbox:
    """Returns once the sandbox has opened, however long its image takes to pull."""
    sandbox = await client.sandbox(with_idle_time(spec))
    try:
        await sandbox.run(["true"])
    except BaseException:
        with anyio.CancelScope(shield=True):  # anyio's task groups cancel each further await too.
            await sandbox.close()
        raise
    return sandbox


async def run_command(
    sandbox: AsyncSandbox,
    argv: Sequence[str],
    *,
    input: bytes | None = None,
    keep_bytes: int,
    env: Mapping[str, str] | None,
    cwd: str | None,
    user: str | None,
    timeout: float | None,
) -> Finished:
    """Keeps the last keep_bytes of each stream. Cancelling the call kills the command, with all that it started."""
    given = {"env": env, "workdir": cwd, "user": user, "wall_seconds": timeout, "stdin": bool(input)}
    options = cast(ProcessOptions, {name: value for name, value in given.items() if value})
    argv = await _shorten(sandbox, argv, user)
    starting = asyncio.ensure_future(sandbox.spawn(argv, **options))
    try:
        process = await asyncio.shield(starting)
        return (await asyncio.gather(_follow(process, keep_bytes), _feed(process, input)))[0]
    except asyncio.CancelledError:
        with anyio.CancelScope(shield=True), suppress(KilnError):
            await (await starting).kill()
        raise


async def _shorten(sandbox: AsyncSandbox, argv: Sequence[str], user: str | None) -> Sequence[str]:
    """Passes a long command in a script that removes itself."""
    if sum(len(word.encode(errors="replace")) + 1 for word in argv) <= _MAX_COMMAND_BYTES:
        return argv
    script = f"/tmp/.command-{uuid.uuid4().hex}"
    files = sandbox.files.as_user(user) if user else sandbox.files
    await files.upload(script, f'rm -f "$0"\nexec {shlex.join(argv)}\n')
    return ["sh", script]


async def _feed(process: AsyncProcess, data: bytes | None) -> None:
    if not data:
        return
    try:
        await process.write(data)
        await process.close_stdin()
    except APIError as error:
        if error.errno not in ("EPIPE", "ESRCH"):  # A command need not read all its input.
            raise


async def _follow(process: AsyncProcess, keep_bytes: int) -> Finished:
    streams = {"stdout": bytearray(), "stderr": bytearray()}
    async with aclosing(process.events()) as events:
        async for event in events:
            if (kept := streams.get(event.type)) is not None:
                kept += event.data
                del kept[:-keep_bytes]
            elif event.type == "done" and (ended := event.process):
                stdout, stderr = (data.decode(errors="replace") for data in streams.values())
                return Finished(stdout, stderr, returncode(ended.exit_code, ended.signal), ended.status == "timeout")
    raise SandboxGoneError(410, "the sandbox ended before its command did")


def returncode(exit_code: int | None, signal_name: str | None) -> int:
    if exit_code is not None:
        return exit_code
    return 128 + getattr(signal, signal_name or "SIGKILL", 0)
