"""Sends calls, and sends them again after transient failures."""

from __future__ import annotations

import asyncio
import os
import random
import time
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Iterator
from contextlib import aclosing, closing
from typing import Any, Protocol, TypeVar

import httpx

from ._calls import Call, Page, Request
from ._errors import APIError, KilnError, SandboxGoneError, UnreachableError

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_TRANSIENT = {408, 429, 502, 503, 504}
# The type of a 429 that retrying cannot help.
_BATCH_OVER_CAP = "urn:kiln:problem:batch-over-cap"
_FAILURES = (httpx.RequestError, APIError, UnreachableError)
# A stream that stays connected this long resets the backoff, even if it brings nothing.
_STEADY_SECONDS = 10


class Stream(Protocol[T_co]):
    """Reads a long answer, and knows how to ask for the rest of it."""

    def open(self) -> Request: ...
    def feed(self, chunk: bytes) -> Iterator[T_co]: ...
    def end(self) -> None: ...


class Server:
    """A server's address and key, and how long calls to it are retried."""

    def __init__(self, url: str | None, token: str | None, retry_for: float | None) -> None:
        self.url = (url or os.environ.get("KILN_URL", "")).strip().rstrip("/")
        self._token = (token or os.environ.get("KILN_TOKEN", "")).strip()
        if not self.url or not self._token:
            raise KilnError("give url and token, or set KILN_URL and KILN_TOKEN; `kiln up` writes both to its env file")
        if not self.url.startswith(("http://", "https://")):
            raise KilnError(f"the server's URL is {self.url!r}; it must look like http://127.0.0.1:8080")
        if not all("!" <= character <= "~" for character in self._token):
            raise KilnError("the token holds a character that no API key has")
        self._retry_for = retry_for
        self.has_answered = False

    def retry_timeout(self) -> float:
        if self._retry_for is not None:
            return self._retry_for
        # If it has never answered, most likely the URL is wrong.
        return 300 if self.has_answered else 3

    def settings(self) -> dict[str, Any]:
        return {
            "headers": {"Authorization": f"Bearer {self._token}"},
            # Reading must outlast a long poll. A call waits for a free connection as long as it takes.
            "timeout": httpx.Timeout(connect=10, read=120, write=120, pool=None),
            "limits": httpx.Limits(max_connections=256, max_keepalive_connections=32),
        }

    def build(
        self,
        http: httpx.Client | httpx.AsyncClient,
        request: Request,
        chunks: Iterable[bytes] | AsyncIterable[bytes] | None = None,
    ) -> httpx.Request:
        # Even empty parameters would replace a query that is in the path.
        query, content = request.query or None, request.body if chunks is None else chunks
        url = self.url + request.path
        return http.build_request(request.method, url, params=query, headers=request.headers, content=content)

    def check(self, response: httpx.Response) -> None:
        """Raises a refusal, whose body has been read."""
        self.has_answered = True
        if response.is_success:
            return
        try:
            problem = response.json()
            detail = problem["detail"]
        except (ValueError, KeyError, TypeError):  # As from a proxy.
            problem, detail = {}, f"{self.url} answered {response.reason_phrase}"
        retry_after = response.headers.get("Retry-After", "")
        kind = SandboxGoneError if response.status_code == 410 else APIError
        seconds = int(retry_after) if retry_after.isdecimal() else 0
        refusal = kind(response.status_code, detail, problem.get("field"), seconds, problem.get("type"))
        refusal.errno = problem.get("errno")
        raise refusal

    def read(self, call: Call[T], response: httpx.Response) -> T:
        self.check(response)
        try:
            return call.read(response.content)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise KilnError(f"{self.url} does not answer as kiln does: {error}") from error


class Backoff:
    """Spaces the retries of one call."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self.reset()

    def reset(self) -> None:
        self._since: float | None = None
        self._step = 0.05

    def pause(self, error: Exception) -> float:
        """Returns the seconds to wait before the next try, or raises the error to give up with."""
        now = time.monotonic()
        if self._since is None:
            self._since = now
        self._step = min(2 * self._step, 4)
        # The global generator is not used, since a trainer may have seeded it.
        pause = random.SystemRandom().uniform(self._step / 2, self._step)
        if isinstance(error, APIError):
            if error.status not in _TRANSIENT or error.type == _BATCH_OVER_CAP:
                raise error
            pause += error.retry_after
        if now + pause - self._since <= self._server.retry_timeout():
            return pause
        if isinstance(error, KilnError):
            raise error
        raise UnreachableError(f"cannot reach {self._server.url}: {error!r}") from error


class Transport:
    def __init__(self, server: Server, transport: httpx.BaseTransport | None) -> None:
        self._server = server
        self.http = httpx.Client(transport=transport, **server.settings())

    def call(self, call: Call[T]) -> T:
        backoff = Backoff(self._server)
        while True:
            try:
                return self._server.read(call, self.http.send(self._server.build(self.http, call.request)))
            except _FAILURES as error:
                pause = backoff.pause(error)
            time.sleep(pause)

    def upload(self, call: Call[T], chunks: Iterable[bytes]) -> T:
        """Sends a call once, since its content cannot be read again."""
        try:
            return self._server.read(call, self.http.send(self._server.build(self.http, call.request, chunks)))
        except httpx.RequestError as error:
            raise UnreachableError(f"the upload broke off: {error!r}") from error

    def url(self, path: str) -> str:
        return self._server.url + path

    def each(self, call: Call[Page[T]] | None) -> Generator[T, None, None]:
        while call:
            page = self.call(call)
            yield from page.items
            call = page.next

    def follow(self, stream: Stream[T]) -> Generator[T, None, None]:
        backoff = Backoff(self._server)
        while True:
            try:
                with closing(self.http.send(self._server.build(self.http, stream.open()), stream=True)) as response:
                    if not response.is_success:
                        response.read()
                    self._server.check(response)
                    steady = time.monotonic() + _STEADY_SECONDS
                    for chunk in response.iter_bytes():
                        if b"\n" in chunk or time.monotonic() > steady:
                            backoff.reset()
                        yield from stream.feed(chunk)
                return stream.end()
            except _FAILURES as error:
                pause = backoff.pause(error)
            time.sleep(pause)


class AsyncTransport:
    def __init__(self, server: Server, transport: httpx.AsyncBaseTransport | None) -> None:
        self._server = server
        self.http = httpx.AsyncClient(transport=transport, **server.settings())

    async def call(self, call: Call[T]) -> T:
        backoff = Backoff(self._server)
        while True:
            try:
                return self._server.read(call, await self.http.send(self._server.build(self.http, call.request)))
            except _FAILURES as error:
                pause = backoff.pause(error)
            await asyncio.sleep(pause)

    async def upload(self, call: Call[T], chunks: AsyncIterable[bytes]) -> T:
        """Sends a call once, since its content cannot be read again."""
        try:
            return self._server.read(call, await self.http.send(self._server.build(self.http, call.request, chunks)))
        except httpx.RequestError as error:
            raise UnreachableError(f"the upload broke off: {error!r}") from error

    def url(self, path: str) -> str:
        return self._server.url + path

    async def each(self, call: Call[Page[T]] | None) -> AsyncGenerator[T, None]:
        while call:
            page = await self.call(call)
            for item in page.items:
                yield item
            call = page.next

    async def follow(self, stream: Stream[T]) -> AsyncGenerator[T, None]:
        backoff = Backoff(self._server)
        while True:
            try:
                request = self._server.build(self.http, stream.open())
                async with aclosing(await self.http.send(request, stream=True)) as response:
                    if not response.is_success:
                        await response.aread()
                    self._server.check(response)
                    steady = time.monotonic() + _STEADY_SECONDS
                    async for chunk in response.aiter_bytes():
                        if b"\n" in chunk or time.monotonic() > steady:
                            backoff.reset()
                        for item in stream.feed(chunk):
                            yield item
                stream.end()
                return
            except _FAILURES as error:
                pause = backoff.pause(error)
            await asyncio.sleep(pause)
