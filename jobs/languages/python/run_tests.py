"""Runs tests that are more than plain statements: they exit, use a framework, or only define tests.

An exit counts as their end only if they made it, and not the code under test,
with nothing left to check. The line that calls `run` stands between the two.
"""

import __future__

import ast
import os
import re
import runpy
import sys
import traceback
from types import TracebackType
from typing import Any

EXIT_WORDS = ("exit", "quit", "SystemExit")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# inspect's CO_GENERATOR and CO_ASYNC_GENERATOR. That module is slow to import.
GENERATOR_FLAGS = 0x20 | 0x200


def checks_nothing(statement: ast.stmt) -> bool:
    """Says whether a statement only prints or exits."""
    for node in ast.walk(statement):
        called = node.func if isinstance(node, ast.Call) else None
        name = getattr(called, "id", None) or getattr(called, "attr", None)
        if isinstance(node, ast.Assert) or (called and name not in (*EXIT_WORDS, "print", "len", "format")):
            return False
    return True


def is_own_end(trace: "TracebackType | None", tests: ast.Module, path: str, lines: "list[bytes]") -> bool:
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(trace)][1:]
    ours = [line for file, line in frames if file == path]
    if not ours or min(ours) < tests.body[0].lineno:
        return False
    if not all(checks_nothing(statement) for statement in tests.body if statement.lineno > ours[0]):
        return False
    beyond = [file for file, _ in frames if file != path]
    if beyond and all(os.sep + "unittest" + os.sep in file for file in beyond):
        return beyond[-1].endswith("main.py")
    # The code may have bound one of its names to sys.exit, so the tests must name the exit themselves.
    says_exit = any(word.encode() in lines[ours[-1] - 1] for word in EXIT_WORDS)
    return says_exit and all("_sitebuiltins" in file for file in beyond)


class AwaitTests:
    """A plug-in for pytest, which would otherwise skip `async def` tests and exit with 0."""

    def pytest_pyfunc_call(self, pyfuncitem: Any) -> "bool | None":
        inspect, test = __import__("inspect"), pyfuncitem.obj
        if not inspect.iscoroutinefunction(test):
            return None
        wanted = inspect.signature(test).parameters
        __import__("asyncio").run(
            test(**{name: value for name, value in pyfuncitem.funcargs.items() if name in wanted})
        )
        return True


def watched_pytest(skips: Any) -> Any:
    pytest: Any = __import__("pytest")
    main = pytest.main
    pytest.main = lambda args=None, plugins=None: main(args, [*(plugins or ()), AwaitTests(), skips])
    return pytest


def watch_frameworks(source: bytes, skips: Any) -> "list[bool]":
    """Notes whether each run of a framework passed, since the tests may not exit when one fails."""
    runs: list[bool] = []

    def watch(owner: Any, name: str, passed: Any) -> None:
        original = getattr(owner, name)

        def run_and_note(*arguments: Any, **options: Any) -> Any:
            result = original(*arguments, **options)
            runs.append(passed(result))
            return result

        setattr(owner, name, run_and_note)

    if b"unittest" in source:
        watch(__import__("unittest").TextTestRunner, "run", lambda result: result.wasSuccessful())
    if b"unittest" in source or "unittest" in sys.modules:
        skips.watch_unittest()
    if b"pytest.main" in source or re.search(rb"from pytest import[^\n]*\bmain\b", source):
        watch(watched_pytest(skips), "main", lambda status: status == 0)
    if b"doctest" in source:
        watch(__import__("doctest").DocTestRunner, "run", lambda result: result.failed == 0)
    return runs


def run_uncalled(tests: ast.Module, scope: "dict[str, Any]", path: str, skips: Any) -> bool:
    """Runs what is named as a test and never used. Says whether the tests have checked anything, and passed."""
    used = {node.id for node in ast.walk(tests) if isinstance(node, ast.Name)}
    defined = [node for node in tests.body if isinstance(node, (*FUNCTIONS, ast.ClassDef))]
    case_base = getattr(sys.modules.get("unittest"), "TestCase", ())
    unused = [node for node in defined if node.name not in used and node.name in scope]
    cases = [node for node in unused if isinstance(node, ast.ClassDef) and issubclass(scope[node.name], case_base)]
    others = [node for node in unused if node not in cases and node.name.startswith(("test", "Test"))]

    for node in others:
        if getattr(getattr(scope[node.name], "__code__", None), "co_flags", 0) & GENERATOR_FLAGS:
            print(f"{node.name} yields, so calling it checks nothing.", file=sys.stderr)
            return False
    if any(not isinstance(node, ast.FunctionDef) or node.args.args or node.decorator_list for node in others):
        return bool(watched_pytest(skips).main(["-q", "-p", "no:cacheprovider", path]) == 0)
    for node in others:
        skips.call(scope[node.name])
    if cases:
        unittest = __import__("unittest")
        suite = unittest.TestSuite(unittest.defaultTestLoader.loadTestsFromTestCase(scope[node.name]) for node in cases)
        if suite.countTestCases():
            return bool(unittest.TextTestRunner().run(suite).wasSuccessful())

    top_level = (node for statement in tests.body if statement not in defined for node in ast.walk(statement))
    if defined and not others and not any(isinstance(node, (ast.Call, ast.Assert, ast.Raise)) for node in top_level):
        print(f"The tests define {defined[-1].name}, but never call it.", file=sys.stderr)
        return False
    return True


def run(scope: "dict[str, Any]", reply: str, proof: bytes) -> None:
    caller = sys._getframe(1)
    path, boundary = caller.f_code.co_filename, caller.f_lineno
    with open(path, "rb") as file:
        lines = file.read().splitlines(keepends=True)
    source = b"\n" * boundary + b"".join(lines[boundary:])
    tests = ast.parse(source, path)
    futures = caller.f_code.co_flags & __future__.annotations.compiler_flag
    skips = runpy.run_path(os.path.join(os.path.dirname(__file__), "watch_skips.py"))["Skips"](tests, path, scope)
    runs = watch_frameworks(source, skips)

    try:
        exec(compile(tests, path, "exec", flags=futures, dont_inherit=True), scope)
        if not runs:
            runs.append(run_uncalled(tests, scope, path, skips))
    except SystemExit as end:
        if end.code or not is_own_end(end.__traceback__, tests, path, lines):
            raise
    except BaseException as error:
        trace = error.__traceback__
        while trace and trace.tb_next and trace.tb_frame.f_code.co_filename != path:
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        raise SystemExit(1) from None
    if not all(runs):
        raise SystemExit(1)
    if skips.fault():
        raise SystemExit(skips.fault())
    os.write(os.open(reply, os.O_WRONLY), proof)
    raise SystemExit(0)
