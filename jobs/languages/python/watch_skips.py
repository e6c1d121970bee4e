"""Tells a skip that the tests declare from one that the code under test raises.

unittest and pytest count a skipped test as no failure, whoever skipped it. The
same holds for pytest.xfail, and for pytest.exit with a status of 0.
"""

import ast
import sys
import traceback
from typing import Any

SKIPPING_CALLS = {"skip", "skipTest", "importorskip", "xfail", "exit"}


def is_skip(error: "BaseException | None") -> bool:
    outcomes = sys.modules.get("_pytest.outcomes")
    kinds = [getattr(outcomes, name, ()) for name in ("Skipped", "XFailed", "Exit")]
    return isinstance(error, (getattr(sys.modules.get("unittest"), "SkipTest", ()), *kinds))


def lines_that_skip(tests: ast.Module) -> "set[int]":
    """Returns the lines on which the tests raise something, or call a function that skips."""
    nodes = list(ast.walk(tests))
    aliases = {node.asname for node in nodes if isinstance(node, ast.alias) and node.name in SKIPPING_CALLS}
    names = SKIPPING_CALLS | (aliases - {None})
    lines: set[int] = set()
    for node in nodes:
        called = node.func if isinstance(node, ast.Call) else None
        name = getattr(called, "id", None) or getattr(called, "attr", None)
        if isinstance(node, (ast.Raise, ast.Call)) and (called is None or name in names):
            lines.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    return lines


class Skips:
    """Counts the tests that ran and those that were skipped. It is also a plug-in for pytest."""

    def __init__(self, tests: ast.Module, path: str, scope: "dict[str, Any]") -> None:
        self.tests = tests
        self.path = path
        # Code and tests share a module, so the code's `pytestmark` applies to every test.
        marks = scope.get("pytestmark", [])
        names = {getattr(mark, "name", None) for mark in (marks if isinstance(marks, list) else [marks])}
        self.code_marks_module = bool(names & {"skip", "skipif", "xfail"})
        self.skipping_lines = lines_that_skip(tests)
        self.ran = 0
        self.skipped = 0
        self.forced: BaseException | None = None

    def note_skip(self, error: "BaseException | None") -> None:
        """Notes a skipped test. A decorator skips one with no exception."""
        self.skipped += 1
        # pytest wraps a SkipTest in an exception of its own.
        while error is not None and is_skip(error):
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == self.path]
            if lines and lines[-1] not in self.skipping_lines:
                self.forced = error
            error = error.__context__

    def call(self, test: Any) -> None:
        """Runs a test function without a framework."""
        try:
            test()
        except BaseException as error:
            if not is_skip(error):
                raise
            self.note_skip(error)
        else:
            self.ran += 1

    def watch_unittest(self) -> None:
        result = __import__("unittest").TestResult

        def watch(name: str) -> None:
            original = getattr(result, name)

            def note_and_add(*arguments: Any, **options: Any) -> Any:
                if name == "addSkip":
                    self.note_skip(sys.exc_info()[1])  # unittest is still handling the exception.
                else:
                    self.ran += 1
                return original(*arguments, **options)

            setattr(result, name, note_and_add)

        for name in ("addSkip", "addSuccess", "addSubTest", "addExpectedFailure"):
            watch(name)

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        error = call.excinfo.value if call.excinfo else None
        if is_skip(error):
            self.note_skip(error)
        elif call.when == "call":
            self.ran += 1
        if error is not None and self.code_marks_module:
            self.forced = error

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        """pytest calls this for pytest.exit too."""
        self.note_skip(excinfo.value)

    def fault(self) -> "str | None":
        """Says why the tests prove nothing, although none of them failed."""
        if self.forced is not None:
            return f"The code, not the tests, skipped a test: {type(self.forced).__name__}: {self.forced}"
        if self.skipped and not self.ran and not any(isinstance(node, ast.Assert) for node in self.tests.body):
            return "Every test was skipped."
        return None
