"""The steps that read and write one file of a held sandbox, and their errors."""

from __future__ import annotations

import errno
import os

from . import _calls
from ._errors import KilnError
from ._job import Content, Job
from ._result import Result


class FileError(KilnError, OSError):
    """A file could not be read or written. It is also of the class that `open` would raise."""


class _NotFoundError(FileError, FileNotFoundError):
    pass


class _ExistsError(FileError, FileExistsError):
    pass


class _IsADirectoryError(FileError, IsADirectoryError):
    pass


class _NotADirectoryError(FileError, NotADirectoryError):
    pass


class _PermissionError(FileError, PermissionError):
    pass


_ERRORS: dict[str, type[FileError]] = {
    "ENOENT": _NotFoundError,
    "EEXIST": _ExistsError,
    "EISDIR": _IsADirectoryError,
    "ENOTDIR": _NotADirectoryError,
    "EACCES": _PermissionError,
    "EPERM": _PermissionError,
}


def write_step(path: str, content: Content) -> Job:
    return {"file": {"op": "write", "path": os.fspath(path), "content": content}}


def read_step(path: str) -> Job:
    return {"file": {"op": "read", "path": os.fspath(path)}}


def check(result: Result, path: str) -> None:
    """Raises the error of a step that did not read or write its file."""
    file = result.raw.get("file")
    if file is None:
        raise KilnError(f"{path}: {result.message or 'the worker is too old to read or write a file; upgrade it'}")
    name = file.get("errno")
    if name:
        raise _ERRORS.get(name, FileError)(getattr(errno, name, errno.EIO), result.message, path)


def fetch(result: Result, path: str) -> _calls.Call[bytes]:
    """Returns the call for the bytes that a step read."""
    check(result, path)
    return _calls.artifact(result.id, result.artifacts[0].path)
