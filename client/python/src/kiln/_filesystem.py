"""The files of a held sandbox, as streams of any size."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from contextlib import aclosing
from typing import IO

from ._files import as_file_errors
from ._live import FileCalls, FileInfo, RemotePath
from ._transport import AsyncTransport, Transport

_CHUNK_BYTES = 256 << 10

Source = str | bytes | IO[bytes] | Iterable[bytes]


def _chunks(content: Source) -> Iterable[bytes]:
    if isinstance(content, str):
        return [content.encode()]
    if isinstance(content, bytes | bytearray | memoryview):
        return [bytes(content)]
    if read := getattr(content, "read", None):
        # Iterating over a file would yield its lines, which may be of any length.
        return iter(lambda: read(_CHUNK_BYTES), b"")
    return content


async def _async_chunks(content: Source) -> AsyncGenerator[bytes, None]:
    chunks = iter(_chunks(content))
    while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
        yield chunk


class Files:
    """Reaches a sandbox's files as a program of one user would, whether or not a step is running.

    A relative path starts at the working directory, and ~/ at the home directory.
    A refusal raises what `open` would, such as FileNotFoundError.
    """

    def __init__(self, transport: Transport, sandbox: str, user: str | None = None) -> None:
        self._transport, self._sandbox, self._calls = transport, sandbox, FileCalls(sandbox, user)

    def as_user(self, user: str) -> Files:
        """Returns the files as another user sees them. The sandbox must have been opened with root."""
        return Files(self._transport, self._sandbox, user)

    def upload(self, path: RemotePath, content: Source) -> FileInfo:
        """Writes text, bytes, a binary file or chunks, and makes the directories above the file.

        The content is sent once. If the connection breaks, a part of it may have been written.
        """
        self.stat("/")  # This waits for a sandbox that is still queued.
        with as_file_errors(path):
            return self._transport.upload(self._calls.upload(path), _chunks(content))

    def download(self, path: RemotePath) -> Generator[bytes, None, None]:
        """Yields a file in chunks."""
        with as_file_errors(path):
            yield from self._transport.follow(self._calls.download(path))

    def stat(self, path: RemotePath) -> FileInfo:
        """Describes a file. It does not follow a symbolic link at the end of the path."""
        with as_file_errors(path):
            return self._transport.call(self._calls.stat(path))

    def list(self, path: RemotePath = ".") -> Generator[FileInfo, None, None]:
        """Yields the files of a directory in order of name."""
        with as_file_errors(path):
            yield from self._transport.each(self._calls.list(path))

    def mkdir(self, path: RemotePath) -> FileInfo:
        """Makes a directory and those above it. It is no error if the directory is there."""
        with as_file_errors(path):
            return self._transport.call(self._calls.mkdir(path))

    def move(self, path: RemotePath, to: RemotePath) -> FileInfo:
        """Renames a file or a directory within one file system, and makes the directories above its new name."""
        with as_file_errors(path):
            return self._transport.call(self._calls.move(path, to))

    def remove(self, path: RemotePath) -> None:
        """Removes a file, or a directory with all that is in it."""
        with as_file_errors(path):
            self._transport.call(self._calls.remove(path))


class AsyncFiles:
    """Files, for asyncio."""

    def __init__(self, transport: AsyncTransport, sandbox: str, user: str | None = None) -> None:
        self._transport, self._sandbox, self._calls = transport, sandbox, FileCalls(sandbox, user)

    def as_user(self, user: str) -> AsyncFiles:
        """Returns the files as another user sees them. The sandbox must have been opened with root."""
        return AsyncFiles(self._transport, self._sandbox, user)

    async def upload(self, path: RemotePath, content: Source | AsyncIterable[bytes]) -> FileInfo:
        """Writes text, bytes, a binary file or chunks, and makes the directories above the file.

        The content is sent once. If the connection breaks, a part of it may have been written.
        """
        await self.stat("/")  # This waits for a sandbox that is still queued.
        chunks = content if isinstance(content, AsyncIterable) else _async_chunks(content)
        with as_file_errors(path):
            return await self._transport.upload(self._calls.upload(path), chunks)

    async def download(self, path: RemotePath) -> AsyncGenerator[bytes, None]:
        """Yields a file in chunks."""
        with as_file_errors(path):
            async with aclosing(self._transport.follow(self._calls.download(path))) as chunks:
                async for chunk in chunks:
                    yield chunk

    async def stat(self, path: RemotePath) -> FileInfo:
        """Describes a file. It does not follow a symbolic link at the end of the path."""
        with as_file_errors(path):
            return await self._transport.call(self._calls.stat(path))

    async def list(self, path: RemotePath = ".") -> AsyncGenerator[FileInfo, None]:
        """Yields the files of a directory in order of name."""
        with as_file_errors(path):
            async for info in self._transport.each(self._calls.list(path)):
                yield info

    async def mkdir(self, path: RemotePath) -> FileInfo:
        """Makes a directory and those above it. It is no error if the directory is there."""
        with as_file_errors(path):
            return await self._transport.call(self._calls.mkdir(path))

    async def move(self, path: RemotePath, to: RemotePath) -> FileInfo:
        """Renames a file or a directory within one file system, and makes the directories above its new name."""
        with as_file_errors(path):
            return await self._transport.call(self._calls.move(path, to))

    async def remove(self, path: RemotePath) -> None:
        """Removes a file, or a directory with all that is in it."""
        with as_file_errors(path):
            await self._transport.call(self._calls.remove(path))
