"""Live processes: commands that run in a held sandbox beside its steps."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Generator
from signal import Signals

from ._live import ProcessCalls, ProcessEvent, ProcessInfo
from ._transport import AsyncTransport, Transport


class Process:
    """A live process. It goes on whether or not anyone reads its output."""

    def __init__(self, transport: Transport, sandbox: str, pid: int) -> None:
        self._transport, self._calls = transport, ProcessCalls(sandbox, pid)
        self.pid = pid

    def info(self) -> ProcessInfo:
        """Returns the process as it stands."""
        return self._transport.call(self._calls.info())

    def events(self, *, cursor: str = "", follow: bool = True) -> Generator[ProcessEvent, None, None]:
        """Yields its output, from the start or after an event's cursor, and then its end.

        It resumes by itself if the connection breaks. Without follow, it does not wait for more.
        """
        return self._transport.follow(self._calls.events(cursor, follow))

    def wait(self) -> ProcessInfo:
        """Returns the process once it is done."""
        info = self.info()
        if info.state != "done":
            for event in self.events(cursor=str(info.output_bytes)):
                info = event.process or info
        return info

    def write(self, data: str | bytes) -> None:
        """Writes to its input, and returns once the process or its pipe has taken it all."""
        for call in self._calls.write(data):
            self._transport.call(call)

    def close_stdin(self) -> None:
        """Ends its input. A terminal gets Ctrl-D."""
        self._transport.call(self._calls.close_stdin())

    def signal(self, signal: str | Signals) -> None:
        """Sends a signal, such as "SIGINT", to its process group."""
        self._transport.call(self._calls.signal(signal))

    def kill(self) -> None:
        """Kills it and all that it has started."""
        self.signal("SIGKILL")

    def resize(self, rows: int, columns: int) -> None:
        """Changes the size of its terminal."""
        self._transport.call(self._calls.resize(rows, columns))


class AsyncProcess:
    """Process, for asyncio."""

    def __init__(self, transport: AsyncTransport, sandbox: str, pid: int) -> None:
        self._transport, self._calls = transport, ProcessCalls(sandbox, pid)
        self.pid = pid

    async def info(self) -> ProcessInfo:
        """Returns the process as it stands."""
        return await self._transport.call(self._calls.info())

    def events(self, *, cursor: str = "", follow: bool = True) -> AsyncGenerator[ProcessEvent, None]:
        """Yields its output, from the start or after an event's cursor, and then its end.

        It resumes by itself if the connection breaks. Without follow, it does not wait for more.
        """
        return self._transport.follow(self._calls.events(cursor, follow))

    async def wait(self) -> ProcessInfo:
        """Returns the process once it is done."""
        info = await self.info()
        if info.state != "done":
            async for event in self.events(cursor=str(info.output_bytes)):
                info = event.process or info
        return info

    async def write(self, data: str | bytes) -> None:
        """Writes to its input, and returns once the process or its pipe has taken it all."""
        for call in self._calls.write(data):
            await self._transport.call(call)

    async def close_stdin(self) -> None:
        """Ends its input. A terminal gets Ctrl-D."""
        await self._transport.call(self._calls.close_stdin())

    async def signal(self, signal: str | Signals) -> None:
        """Sends a signal, such as "SIGINT", to its process group."""
        await self._transport.call(self._calls.signal(signal))

    async def kill(self) -> None:
        """Kills it and all that it has started."""
        await self.signal("SIGKILL")

    async def resize(self, rows: int, columns: int) -> None:
        """Changes the size of its terminal."""
        await self._transport.call(self._calls.resize(rows, columns))
