"""Runs tests that may end by exiting, as `unittest.main()` does.

An exit counts as their end only if their last statement made it, and not the
code under test. The line that calls `run` stands between the code and the tests.
"""

from __future__ import annotations

import __future__
import ast
import os
import sys
import traceback
from types import TracebackType
from typing import Any

EXIT_WORDS = ("exit", "quit", "SystemExit")


def is_own_end(trace: TracebackType | None, tests: ast.Module, path: str, lines: list[bytes]) -> bool:
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(trace)][1:]
    ours = [line for file, line in frames if file == path]
    if not ours or ours[0] < tests.body[-1].lineno or min(ours) < tests.body[0].lineno:
        return False
    beyond = [file for file, _ in frames if file != path]
    if beyond and all(os.sep + "unittest" + os.sep in file for file in beyond):
        return beyond[-1].endswith("main.py")
    # The code may have bound one of its names to sys.exit, so the tests must say the word themselves.
    says_exit = any(word.encode() in lines[ours[-1] - 1] for word in EXIT_WORDS)
    return says_exit and all("_sitebuiltins" in file for file in beyond)


def watch_unittest(failures: list[object]) -> None:
    """Notes failures that the tests would not exit for, as with `unittest.main(exit=False)`."""
    import unittest

    run_suite = unittest.TextTestRunner.run

    def run_and_note(runner: unittest.TextTestRunner, suite: Any) -> Any:
        result = run_suite(runner, suite)
        if not result.wasSuccessful():
            failures.append(result)
        return result

    unittest.TextTestRunner.run = run_and_note  # type: ignore[assignment,method-assign]


def run(scope: dict[str, Any], reply: str, proof: bytes) -> None:
    caller = sys._getframe(1)
    path, boundary = caller.f_code.co_filename, caller.f_lineno
    with open(path, "rb") as file:
        lines = file.read().splitlines(keepends=True)
    source = b"\n" * boundary + b"".join(lines[boundary:])
    tests = ast.parse(source, path)
    futures = caller.f_code.co_flags & __future__.annotations.compiler_flag
    failures: list[object] = []
    if b"unittest" in source:
        watch_unittest(failures)

    try:
        exec(compile(tests, path, "exec", flags=futures, dont_inherit=True), scope)
    except SystemExit as end:
        if end.code or not is_own_end(end.__traceback__, tests, path, lines):
            raise
    except BaseException as error:
        trace = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        raise SystemExit(1) from None
    if failures:
        raise SystemExit(1)
    os.write(os.open(reply, os.O_WRONLY), proof)
    raise SystemExit(0)
