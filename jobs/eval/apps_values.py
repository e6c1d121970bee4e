"""Calls an entry point with the allowances that APPS's harness makes for what JSON cannot hold."""

from collections.abc import Callable
from typing import Any


def with_integer_keys(value: Any) -> Any:
    try:
        return {int(key): item for key, item in value.items()}
    except (AttributeError, ValueError):
        return value


def forgiven(value: Any) -> Any:
    if isinstance(value, dict) and all(type(key) is int for key in value):
        return {f"int {key}": item for key, item in value.items()}
    if isinstance(value, (list, tuple)) and value and isinstance(value[0], tuple):
        return [list(item) if isinstance(item, tuple) else item for item in value]
    return list(value) if isinstance(value, tuple) else value


def wrap_loosely(scope: dict[str, Any], in_class: bool, name: str, as_json: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        function = getattr(scope["Solution"](), name) if in_class else scope[name]
        return as_json(forgiven(function(*map(with_integer_keys, arguments[:1]), *arguments[1:])), None, False)

    return call
