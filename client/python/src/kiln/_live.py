"""The calls to the processes, files and ports of a held sandbox, and what they answer."""

from __future__ import annotations

import base64
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from signal import Signals
from typing import Any, TypedDict
from urllib.parse import urlencode

from ._calls import Call, EventStream, Page, Request, _create, _path
from ._decode import decode
from ._errors import KilnError
from ._result import Record, parse

# The most that one request writes to a process's input.
_INPUT_BYTES = 256 << 10

RemotePath = str | bytes | os.PathLike[str]


class ProcessOptions(TypedDict, total=False):
    env: Mapping[str, str]
    workdir: str
    user: str
    stdin: bool
    """Keeps its input open. Without this or a terminal, its input is empty."""
    terminal: tuple[int, int]
    """Runs it on a terminal with so many rows and columns."""
    wall_seconds: float


@dataclass(frozen=True, kw_only=True)
class ProcessInfo(Record):
    """A live process as it stood when it was read."""

    pid: int
    command: list[str] = field(default_factory=list)
    workdir: str = ""
    user: str = ""
    terminal: bool = False
    started_at: str = ""
    output_bytes: int = 0
    state: str
    """running or done. The fields below are set once it is done."""
    status: str | None = None
    exit_code: int | None = None
    signal: str | None = None
    wall_ms: int = 0


@dataclass(frozen=True, kw_only=True)
class ProcessEvent(Record):
    type: str
    """stdout and stderr have text; state and done have a process; dropped has dropped_bytes."""
    cursor: str
    text: str = ""
    dropped_bytes: int = 0

    @property
    def data(self) -> bytes:
        """Exactly what the process wrote."""
        return base64.b64decode(self.raw["base64"]) if "base64" in self.raw else self.text.encode()

    @property
    def process(self) -> ProcessInfo | None:
        return parse(ProcessInfo, self.raw["process"]) if "process" in self.raw else None


@dataclass(frozen=True, kw_only=True)
class FileInfo(Record):
    name: str
    """Bytes that are not UTF-8 are escaped as os.listdir does, so the name can be passed back."""
    type: str
    """file, directory, symlink or other."""
    size: int = 0
    mode: int = 0
    owner: str = ""
    group: str = ""
    modified_at: str = ""
    target: str | None = None


def _process(body: bytes) -> ProcessInfo:
    return parse(ProcessInfo, decode(body))


def _size(rows: int, columns: int) -> dict[str, int]:
    return {"rows": rows, "columns": columns}


def _once() -> dict[str, str]:
    return {"Idempotency-Key": str(uuid.uuid4())}


def _nothing(_: bytes) -> None:
    return None


def start(
    sandbox: str, command: str | Sequence[str], options: ProcessOptions, idempotency_key: str | None
) -> Call[ProcessInfo]:
    spec: dict[str, Any] = {**options, "command": ["bash", "-c", command] if isinstance(command, str) else command}
    if terminal := options.get("terminal"):
        spec["terminal"] = _size(*terminal)
    return Call(_create(_path("sandboxes", sandbox, "processes"), spec, idempotency_key), _process)


def processes(sandbox: str) -> Call[list[ProcessInfo]]:
    request = Request("GET", _path("sandboxes", sandbox, "processes"))
    return Call(request, lambda body: [parse(ProcessInfo, each) for each in decode(body)["processes"]])


class ProcessCalls:
    def __init__(self, sandbox: str, pid: int) -> None:
        self._path = _path("sandboxes", sandbox, "processes", str(pid))

    def info(self) -> Call[ProcessInfo]:
        return Call(Request("GET", self._path), _process)

    def events(self, cursor: str, follow: bool) -> EventStream[ProcessEvent]:
        return EventStream(self._path + "/events", ProcessEvent, follow, cursor)

    def write(self, data: str | bytes) -> Iterator[Call[None]]:
        data = data.encode() if isinstance(data, str) else data
        for at in range(0, len(data), _INPUT_BYTES):
            yield Call(Request("POST", self._path + "/stdin", {}, _once(), data[at : at + _INPUT_BYTES]), _nothing)

    def close_stdin(self) -> Call[None]:
        return Call(Request("POST", self._path + "/stdin", {"close": "true"}, _once()), _nothing)

    def signal(self, signal: str | Signals) -> Call[None]:
        name = signal if isinstance(signal, str) else Signals(signal).name
        return Call(_create(self._path + "/signal", {"signal": name}, None), _nothing)

    def resize(self, rows: int, columns: int) -> Call[None]:
        return Call(_create(self._path + "/resize", _size(rows, columns), None), _nothing)


def _file(raw: dict[str, Any]) -> FileInfo:
    info = parse(FileInfo, raw)
    if "name_base64" not in raw:
        return info
    return replace(info, name=base64.b64decode(raw["name_base64"]).decode(errors="surrogateescape"))


def _file_info(body: bytes) -> FileInfo:
    return _file(decode(body))


class Download:
    """A file's bytes. As a Stream, it can be asked for again only until the first of them have come."""

    def __init__(self, request: Request) -> None:
        self._request, self._begun = request, False

    def open(self) -> Request:
        if self._begun:
            raise KilnError("the download broke off; start it again")
        return self._request

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        self._begun = True
        yield chunk

    def end(self) -> None:
        pass


class FileCalls:
    def __init__(self, sandbox: str, user: str | None) -> None:
        self._path, self._user = _path("sandboxes", sandbox, "files"), user

    def _request(self, method: str, route: str, **values: RemotePath | None) -> Request:
        given = {name: os.fspath(value) for name, value in {**values, "user": self._user}.items() if value is not None}
        # httpx would refuse a name that is not UTF-8.
        query = urlencode(given, errors="surrogateescape")
        return Request(method, f"{self._path}{route}?{query}", {}, _once() if method in ("POST", "DELETE") else {})

    def stat(self, path: RemotePath) -> Call[FileInfo]:
        return Call(self._request("GET", "/stat", path=path), _file_info)

    def list(self, path: RemotePath, cursor: str | None = None) -> Call[Page[FileInfo]]:
        def read(body: bytes) -> Page[FileInfo]:
            page = decode(body)
            following = self.list(path, page["next_cursor"]) if "next_cursor" in page else None
            return Page([_file(each) for each in page["files"]], following)

        return Call(self._request("GET", "/list", path=path, cursor=cursor), read)

    def mkdir(self, path: RemotePath) -> Call[FileInfo]:
        return Call(self._request("POST", "/mkdir", path=path), _file_info)

    def move(self, path: RemotePath, to: RemotePath) -> Call[FileInfo]:
        return Call(self._request("POST", "/move", path=path, to=to), _file_info)

    def remove(self, path: RemotePath) -> Call[None]:
        return Call(self._request("DELETE", "", path=path), _nothing)

    def upload(self, path: RemotePath) -> Call[FileInfo]:
        return Call(self._request("PUT", "", path=path), _file_info)

    def download(self, path: RemotePath) -> Download:
        return Download(self._request("GET", "", path=path))


def port_path(sandbox: str, port: int, target: str) -> str:
    return _path("sandboxes", sandbox, "ports", str(port)) + "/" + target.removeprefix("/")
