"""The steps that read and write one file of a held sandbox, and their errors."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from . import _calls
from ._errors import APIError, KilnError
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
        raise _error(name, result.message, path)


def _error(name: str, message: str | None, path: object) -> FileError:
    return _ERRORS.get(name, FileError)(getattr(errno, name, errno.EIO), message, path)


@contextmanager
def as_file_errors(path: object) -> Iterator[None]:
    """Raises a refusal that has an errno as the system's own error."""
    try:
        yield
    except APIError as refusal:
        if refusal.errno is None:
            raise
        raise _error(refusal.errno, refusal.detail, path) from None


def fetch(result: Result, path: str) -> _calls.Call[bytes]:
    """Returns the call for the bytes that a step read."""
    check(result, path)
    return _calls.artifact(result.id, result.artifacts[0].path)
