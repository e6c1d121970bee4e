"""Runs tests past their failed assertions, and reports how many of the assertions held."""

import ast
import os
from typing import Any


class Tally:
    """Each assert statement runs inside this context. It counts as passed if it ran, and never failed."""

    def __init__(self) -> None:
        self.running: list[int] = []
        self.ran: set[int] = set()
        self.errors: dict[int, BaseException] = {}

    def __call__(self, number: int) -> "Tally":
        self.running.append(number)
        return self

    def __enter__(self) -> None:
        self.ran.add(self.running[-1])

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        number = self.running.pop()
        if error is not None:
            self.errors.setdefault(number, error)
        return isinstance(error, Exception)


class Wrap(ast.NodeTransformer):
    count = 0

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        if isinstance(node.test, ast.Constant):
            return node  # It would be a point for nothing.
        self.count += 1
        wrapped: Any = ast.parse(f"with __kiln_tally__({self.count}): pass").body[0]
        for part in ast.walk(wrapped):
            ast.copy_location(part, node)
        wrapped.body = [node]
        return wrapped  # type: ignore[no-any-return]


def run(scope: dict[str, Any], tests: str, line: str) -> None:
    wrap, tally = Wrap(), Tally()
    code = compile(wrap.visit(ast.parse(tests)), "tests", "exec")
    scope["__kiln_tally__"] = tally
    __import__("linecache").cache["tests"] = (len(tests), None, tests.splitlines(keepends=True), "tests")
    try:
        exec(code, scope)
    finally:
        os.write(1, f"\n{line} {len(tally.ran - tally.errors.keys())} {wrap.count}\n".encode())
    for error in tally.errors.values():
        raise error
