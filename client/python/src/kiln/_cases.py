"""Refuses values of cases that JSON would change, since the function would then be tested with other ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from typing import Any

from ._job import Job

_CONTAINERS = (list, tuple, Set, Mapping)


def check_cases(job: Job, prefix: str = "") -> Job:
    """Returns the job, or raises TypeError. prefix goes before the name of the field at fault."""
    cases: object = job.get("cases") if isinstance(job, Mapping) else None
    for index, case in enumerate(cases if isinstance(cases, Sequence) else ()):
        if not isinstance(case, Mapping):
            continue  # The server says what is wrong with it.
        for field in ("call", "expected", "also_expected"):
            value = case.get(field)
            if field != "expected" and isinstance(value, tuple):
                value = list(value)  # It only holds the values.
            if isinstance(value, _CONTAINERS) and (fault := _fault(value)):
                raise TypeError(
                    f"{prefix}cases[{index}].{field} has {fault}, which JSON cannot carry; "
                    "use lists and string keys, or write the case as an assertion in tests"
                )
    return job


def _fault(value: object) -> str | None:
    pending: list[Any] = [value]
    seen: set[int] = set()
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, tuple | Set):
            return f"a {type(item).__name__}"
        if isinstance(item, Mapping):
            for key in item:
                if not isinstance(key, str):
                    return f"a key of type {type(key).__name__}"
            item = item.values()
        if not set(map(type, item)) <= {int, float, str, bool}:  # This spares a long list of numbers the slow loop.
            pending.extend(inner for inner in item if isinstance(inner, _CONTAINERS))
    return None
