"""Calls a function of solution.py with the JSON arguments on stdin, and replies with its value."""

import os
import sys


def as_plain_data(value: object) -> object:
    to_list = getattr(value, "tolist", None)  # Arrays and their numbers.
    if to_list is None:
        raise TypeError(f"the entry point returned a {type(value).__name__}, which JSON cannot hold")
    return to_list()


def call(entry_point: str, reply_path: str) -> None:
    sys.dont_write_bytecode = True
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    # The job may have a json.py of its own, which is for its code alone.
    own = sys.path.pop(0)
    import json

    sys.path.insert(0, own)
    if "json.py" in os.listdir(own):
        del sys.modules["json"]
    arguments = json.loads(sys.stdin.buffer.read())
    encode = json.JSONEncoder(default=as_plain_data).encode

    target = __import__("solution")
    for name in entry_point.split("."):
        # A method needs an instance, as in Solution.twoSum.
        target = getattr(target() if isinstance(target, type) else target, name)
    value = target(*arguments)  # type: ignore[operator]
    with open(reply_path, "w", encoding="utf-8") as reply:
        reply.write(encode(value))
