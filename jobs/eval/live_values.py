"""Makes an entry point return the JSON value that its own value is equal to in Python.

LiveCodeBench's harness compares the two with ==. Here the expected value stays
outside the sandbox, so both are put in one form, and compared as JSON there.
livevalues.go does the same for the expected one.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any


def candidates(value: Any) -> Iterator[Callable[[], Any]]:
    """Yields ways to make the built-in value that a value of another type may be equal to."""
    if isinstance(value, str):
        yield lambda: str.__str__(value)
    elif isinstance(value, Mapping):
        yield lambda: dict(value)
    elif hasattr(value, "__len__"):
        yield lambda: list(value)
        yield lambda: str(value)
    else:
        yield lambda: int(getattr(value, "real", value))
        yield lambda: float(getattr(value, "real", value))


def built_in(value: Any) -> Any:
    for make in candidates(value):
        try:
            candidate = make()
        except (TypeError, ValueError, OverflowError):
            continue
        if value == candidate:
            return candidate
    raise TypeError(f"the value returned is or holds a {type(value).__name__}, which is not == to any JSON value")


def only_element(array: Any, depth: int | None) -> Any:
    """An array compares element by element, and the outcome has a truth value only if there is one."""
    if array.size != 1:
        raise TypeError(f"the value returned is or holds an array of {array.size} elements, for which == has no answer")
    element = array.item()
    if array.dtype.kind == "f" and depth == 0:
        element = float(str(array.flat[0]))  # The expected number would be rounded to this precision.
    # The element is equal to itself inside any number of lists.
    for _ in range(array.ndim if depth is None else depth):
        element = [element]
    return element


def normal_form(value: Any, depth: int | None, booleans: bool) -> Any:
    """depth is how many lists lie around the expected scalars, if known. booleans says that they are all bool."""
    kind = type(value)
    if kind is int or kind is bool or kind is float:
        if booleans and value in (0, 1):
            return bool(value)
        return value if kind is float and not value.is_integer() else int(value)
    if kind is str:
        value.encode()  # JSON would join two surrogates into a character that they are not equal to.
        return value
    if value is None:
        return None
    if kind is list:
        inner = depth - 1 if depth else None
        return [normal_form(item, inner, booleans) for item in value]
    if kind is dict:
        members = {normal_form(key, None, False): normal_form(item, None, booleans) for key, item in value.items()}
        if not all(type(key) is str for key in members):
            raise TypeError("the value returned has a key that is no str, so it is not == to any JSON value")
        return members
    if hasattr(value, "__array_interface__") and not isinstance(value, str):
        return normal_form(only_element(value, depth), depth, booleans)
    return normal_form(built_in(value), depth, booleans)


def wrap(scope: dict[str, Any], in_class: bool, name: str, depth: int | None, booleans: bool) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        function = getattr(scope["Solution"](), name) if in_class else scope[name]
        value = function(*arguments)
        # The harness forgives a tuple, but only the outermost.
        return normal_form(list(value) if isinstance(value, tuple) else value, depth, booleans)

    return call
