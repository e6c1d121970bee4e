"""Says which assertion failed, and what its two sides were. It has to evaluate them again for that."""

import ast
import contextlib
import itertools
import linecache
import signal
import sys
from types import TracebackType
from typing import Any


def short(text: str, most: int = 100) -> str:
    return text if len(text) <= most else text[:most] + "…"


def assertion_at(trace: TracebackType) -> ast.expr:
    code = trace.tb_frame.f_code
    first, last, start, end = next(itertools.islice(code.co_positions(), trace.tb_lasti // 2, None))
    lines = [linecache.getline(code.co_filename, n).encode() for n in range(first or 0, (last or 0) + 1)]
    lines[-1] = lines[-1][:end]
    text = b"".join(lines)[start:].decode()
    if not text:
        raise LookupError("code that came through exec has no source")
    statement: Any = ast.parse(text if text.startswith("assert") else f"assert ({text})").body[0]
    return statement.test  # type: ignore[no-any-return]


def values_of(test: ast.expr, scope: dict[str, Any]) -> str:
    def evaluate(node: ast.expr) -> Any:
        return eval(ast.unparse(node), scope)

    if "out" in scope and "exp" in scope:  # EvalPlus's tests compare these two in a function of their own.
        return f": expected {short(repr(scope['exp']))}, got {short(repr(scope['out']))}"
    if not isinstance(test, ast.Compare) or len(test.ops) > 1 or evaluate(test):
        return ""  # If it holds now, the values are no longer those that failed.
    left, right = (short(repr(evaluate(side))) for side in (test.left, test.comparators[0]))
    if not isinstance(test.ops[0], (ast.Eq, ast.Is)):
        return f": the left side is {left}, and the right {right}"
    if not any(isinstance(node, (ast.Call, ast.Name)) for node in ast.walk(test.left)):
        left, right = right, left
    return f": expected {right}, got {left}"


def explain(kind: type[BaseException], error: BaseException, trace: TracebackType) -> None:
    sys.__excepthook__(kind, error, trace)
    if kind is not AssertionError:
        return
    while trace.tb_next:
        trace = trace.tb_next
    said = ""
    with contextlib.suppress(BaseException), contextlib.redirect_stdout(None), contextlib.redirect_stderr(None):
        test = assertion_at(trace)
        said = "assert " + short(ast.unparse(test), 150)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(1)
        said += values_of(test, {**trace.tb_frame.f_globals, **trace.tb_frame.f_locals})
    signal.alarm(0)
    if said:
        print("AssertionError:", said, file=sys.stderr)
