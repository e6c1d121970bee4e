"""Reads the server's JSON, whatever a program has put in it."""

from __future__ import annotations

import json
import re
from typing import Any

from ._integers import from_digits

_DECODER = json.JSONDecoder(parse_int=from_digits)
_SEPARATORS = re.compile(r"[ \t\r\n,:]*")


def decode(data: bytes) -> Any:
    """Like json.loads, with no limit on an integer's length or on depth."""
    text = data.decode(errors="replace")
    try:
        return _DECODER.decode(text)
    except RecursionError:
        return _decode_deep(text)


def _decode_deep(text: str) -> Any:
    """Keeps its own stack. It trusts the server to have put commas and colons where they belong."""
    # Each open list or object has its items here. Those of an object are names and values in turn.
    stack: list[list[Any]] = [[]]
    at = 0
    while len(stack) > 1 or not stack[0]:
        if separators := _SEPARATORS.match(text, at):
            at = separators.end()
        mark = text[at : at + 1]
        if mark in ("[", "{"):
            stack.append([])
            at += 1
        elif mark in ("]", "}") and len(stack) > 1:
            items = stack.pop()
            stack[-1].append(items if mark == "]" else dict(zip(items[::2], items[1::2], strict=True)))
            at += 1
        else:
            value, at = _DECODER.raw_decode(text, at)
            stack[-1].append(value)
    return stack[0][0]
