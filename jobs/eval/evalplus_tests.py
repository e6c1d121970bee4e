"""Compares a sample with the reference solution on each input, by the rules of EvalPlus's harness."""

import contextlib
import copy
import json
import math
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

# The harness gives a call this long, or this many times as long as the reference took.
LEAST_SECONDS, SLOWER = 4.0, 4.0

# JSON has only lists. For these tasks of MBPP+, each word says what its argument really is, and the last stands for
# the rest: t is a tuple, l a list, s a set, d a dict, f a float, c a complex number and * tuples all the way down.
# A letter applies to the items of the letter before it.
ARGUMENT_TYPES = {
    "t": (2, 116, 132, 143, 222, 261, 273, 394, 399, 421, 424, 429, 470, 560, 579, 596, 616, 630, 726, 740, 744, 809),
    "lt": (63, 64, 70, 94, 120, 237, 272, 299, 400, 409, 417, 438, 473, 614, 780),
    "lt -": (75, 413, 444, 753),
    "- t": (106, 750),
    "t -": (250, 307, 405, 446, 617, 720, 763, 808),
    "tt": (259, 278, 401, 445),
    "ls": (115,),
    "f c": (124,),
    "c": (252,),
    "dt -": (722,),
    "*": (580, 615, 791),
}
# The order of these functions' results does not count.
UNORDERED = (
    "similar_elements find_char_long common_in_nested_lists extract_singly larg_nnum intersection_array "
    "find_dissimilar Diff"
)
# Of these, only whether the result is None counts.
FOUND_OR_NOT = "check_str text_match_three text_starta_endb"


def convert(value: Any, kinds: str) -> Any:
    kind, inner = kinds[:1], kinds[1:]
    if kind in ("f", "c"):
        return float(value) if kind == "f" else complex(value)
    if kind == "d":
        return {key: convert(item, inner) for key, item in value.items()}
    if kind == "s":
        return set(value) if isinstance(value, list) and value else {}
    if kind in ("", "-") or not isinstance(value, list):
        return value
    items = [convert(item, kinds if kind == "*" else inner) for item in value]
    return items if kind == "l" else tuple(items)


def arguments_of(values: list[Any], mbpp_task: int) -> list[Any]:
    words = next((types for types, tasks in ARGUMENT_TYPES.items() if mbpp_task in tasks), "-").split()
    return [convert(value, words[min(index, len(words) - 1)]) for index, value in enumerate(values)]


def other_reading(name: str, arguments: list[Any], actual: Any, atol: float) -> bool:
    """Says whether the value is right by another reading of an unclear task of MBPP's."""
    if name == "surface_Area":  # The height is that of the pyramid, and not of its faces.
        edge, height = arguments
        return bool(abs(actual - round(edge**2 + 2 * edge * math.hypot(edge / 2, height))) <= atol)
    if name == "digit_distance_nums":  # The shorter number is padded.
        width = max(len(str(number)) for number in arguments)
        first, second = (map(int, str(number).zfill(width)) for number in arguments)
        return bool(actual == sum(abs(a - b) for a, b in zip(first, second, strict=True)))
    return name == "are_equivalent" or name == "sum_div" and actual == 0


class Judge:
    def __init__(self, task: dict[str, Any]) -> None:
        self.name, self.is_mbpp, self.atol = task["entry_point"], task["mbpp_task"] > 0, task["atol"]

    def accepts(self, arguments: list[Any], expected: Any, actual: Any) -> bool:
        if self.name == "find_zero" and not self.is_mbpp:
            return bool(abs(sum(c * math.pow(actual, i) for i, c in enumerate(arguments[0]))) <= self.atol)
        if self.is_mbpp and self.name in FOUND_OR_NOT.split():
            return bool((expected is not None) == (actual if isinstance(actual, bool) else actual is not None))
        items = expected if isinstance(expected, (list, tuple)) and expected else [expected]
        if not self.atol and all(isinstance(item, float) for item in items):
            self.atol = 1e-6  # As in the harness, this lasts for the rest of the inputs.
        if self.is_mbpp and self.name in UNORDERED.split():
            return set(actual) == set(expected)
        if actual == expected or self.is_mbpp and other_reading(self.name, arguments, actual, self.atol):
            return True
        if not self.atol or type(actual) is not type(expected):
            return False
        same_length = not isinstance(expected, (list, tuple)) or len(actual) == len(expected)
        return same_length and bool(__import__("numpy").allclose(actual, expected, rtol=1e-7, atol=self.atol))


def short(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 100 else text[:100] + "…"


def out_of_time(*_: object) -> None:
    raise TimeoutError("the call took too long")


def check(judge: Judge, reference: Callable[..., Any], sample: Callable[..., Any], arguments: list[Any]) -> None:
    began = time.process_time()
    expected = reference(*copy.deepcopy(arguments))
    signal.setitimer(signal.ITIMER_PROF, max(LEAST_SECONDS, SLOWER * (time.process_time() - began)))
    try:
        actual = sample(*copy.deepcopy(arguments))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        accepted = judge.accepts(arguments, expected, actual)
    except Exception:
        accepted = False
    if not accepted:
        call = f"{judge.name}({short(arguments)[1:].removesuffix(']')})"
        raise AssertionError(f"{call}: expected {short(expected)}, got {short(actual)}")


def run(scope: dict[str, Any], task_text: str) -> None:
    sys.set_int_max_str_digits(0)
    signal.signal(signal.SIGPROF, out_of_time)
    task, own = json.loads(task_text), dict[str, Any]()
    exec(task["reference"], own)
    name, passed = task["entry_point"], 0
    failures: list[Exception] = []
    if name not in scope:
        raise NameError(f"name {name!r} is not defined")
    for part in ("base", "plus"):
        judge = Judge(task)
        with open(os.devnull, "w") as null, contextlib.redirect_stdout(null), contextlib.redirect_stderr(null):
            for values in task[part]:
                try:
                    check(judge, own[name], scope[name], arguments_of(values, task["mbpp_task"]))
                    passed += 1
                except Exception as error:
                    if not task["run_all"]:
                        raise
                    failures = failures or [error]
        if part == "base" and not failures:
            os.write(1, f"\n{task['base_line']}\n".encode())
    os.write(1, f"\n{task['tally_line']} {passed} {len(task['base']) + len(task['plus'])}\n".encode())
    if failures:
        raise failures[0]
