"""Writes jobs as JSON, whatever a program has put in them."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal

from ._integers import to_digits


def encode_text(text: str) -> bytes:
    """Returns UTF-8, with U+FFFD for half of a character. The server reads the strings of a job so too."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _as_json(value: object) -> object:
    if isinstance(value, bytes | bytearray | memoryview):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence):
        return list(value)
    raise TypeError(f"a job cannot hold a {type(value).__name__}; use str, bytes, numbers, lists and dicts")


_ENCODER = json.JSONEncoder(default=_as_json, allow_nan=False, separators=(",", ":"))


def encode(value: object) -> bytes:
    """Like json.dumps, and also writes bytes, integers of any length, Decimal, infinities, and NaN in metadata."""
    try:
        return _ENCODER.encode(value).encode()
    except (ValueError, TypeError, RecursionError):
        chunks: list[str] = []
    path: list[str] = []
    try:
        _write(value, chunks, path)
    except RecursionError:
        raise ValueError(f"{_name(path[:4])} is nested too deeply, or holds itself") from None
    return "".join(chunks).encode()


def _name(path: list[str]) -> str:
    return "".join(path).removeprefix(".")


def _write(value: object, chunks: list[str], path: list[str]) -> None:
    """Takes several times as long as the json module, and gives the same text for all that it can write."""
    if value is None or isinstance(value, str | bool):
        chunks.append(_ENCODER.encode(value))
    elif isinstance(value, int):
        chunks.append(to_digits(value))
    elif isinstance(value, Decimal) and value.is_finite():
        chunks.append(str(value))
    elif isinstance(value, float | Decimal):
        chunks.append(_float(float(value), path))
    elif isinstance(value, dict):
        chunks.append("{")
        for index, (key, item) in enumerate(value.items()):
            name = _key(key)
            chunks.append(("," if index else "") + _ENCODER.encode(name) + ":")
            path.append("." + name)
            _write(item, chunks, path)
            path.pop()
        chunks.append("}")
    elif isinstance(value, list):
        chunks.append("[")
        for index, item in enumerate(value):
            chunks.append("," if index else "")
            path.append(f"[{index}]")
            _write(item, chunks, path)
            path.pop()
        chunks.append("]")
    else:
        _write(_as_json(value), chunks, path)


def _key(key: object) -> str:
    if isinstance(key, str):
        return key
    if key is None or isinstance(key, bool | float):
        return json.dumps(key)
    if isinstance(key, int):
        return to_digits(key)
    raise TypeError(f"a job cannot have a {type(key).__name__} as a key; use str")


def _float(number: float, path: list[str]) -> str:
    if math.isfinite(number):
        return float.__repr__(number)
    if math.isinf(number):
        return "1e999" if number > 0 else "-1e999"  # Python and JavaScript read this as infinity.
    # In a case, null would change what is tested.
    if ".metadata" not in path[:3] or ".cases" in path[: path.index(".metadata")]:
        raise ValueError(f"{_name(path)} is NaN, which JSON cannot hold")
    return "null"
