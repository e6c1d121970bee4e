"""Starts an IPython kernel that also gives tables, charts and JSON as data, and shows the images that it saves."""

import contextlib
import json
import multiprocessing
import os
import random
import select
import sys
import tempfile
import time
import types
import warnings
from collections.abc import Callable
from typing import Any

import wrapt
from ipykernel.kernelapp import IPKernelApp
from IPython.core.formatters import JSONFormatter
from IPython.display import display

# A larger value is shown only in its usual, shortened forms.
MAX_ITEMS = 100_000
MAX_JSON_BYTES = 2 << 20

seeded = False


def prepare(env: dict[str, str | None], cwd: str | None) -> None:
    """Called before a cell, if that is the first or has other variables or another directory than the last."""
    global seeded
    if not seeded:
        # Many sandboxes are restored from one snapshot of this process.
        random.seed()
        tempfile._name_sequence = None  # type: ignore[attr-defined]
        multiprocessing.current_process().authkey = os.urandom(32)
        seeded = True
    for name, value in env.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if cwd:
        os.chdir(cwd)


def as_json(value: object, default: Callable[[Any], Any] | None = None) -> Any:
    """Returns the value as plain JSON, with null for NaN, or None if it has no such form or is too large."""
    chunks, size = [], 0
    with contextlib.suppress(TypeError, ValueError, RecursionError):
        for chunk in json.JSONEncoder(default=default).iterencode(value):
            size += len(chunk)
            if size > MAX_JSON_BYTES:
                return None
            chunks.append(chunk)
        return json.loads("".join(chunks), parse_constant=lambda _: None)
    return None


def plain(value: Any) -> Any:
    """Converts the numbers, dates and missing values of numpy and pandas."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else str(value)


# A table or a picture is worth showing even where its data cannot be read.


def table_of(frame: Any) -> Any:
    with contextlib.suppress(Exception):
        if frame.size <= MAX_ITEMS:
            return as_json({str(name): column.tolist() for name, column in frame.items()}, plain)
    return None


def chart_of(figure: Any) -> Any:
    with contextlib.suppress(Exception):
        from e2b_charts import chart_figure_to_dict  # type: ignore[import-not-found]

        return as_json(chart_figure_to_dict(figure), plain)
    return None


class ClassFormatter(JSONFormatter):
    """Formats one class of a package. It knows both by name, so that it imports nothing."""

    package: str
    class_name: str
    convert: Callable[[Any], Any]

    def __call__(self, value: object) -> Any:
        kind = getattr(sys.modules.get(self.package), self.class_name, None)
        return self.convert(value) if isinstance(kind, type) and isinstance(value, kind) else None


def add_formatters(formatter: Any) -> None:
    for name, package, class_name, convert in (
        ("table", "pandas", "DataFrame", table_of),
        ("chart", "matplotlib.figure", "Figure", chart_of),
    ):
        added = ClassFormatter(parent=formatter)
        added.package, added.class_name, added.convert = package, class_name, convert
        formatter.formatters[f"application/vnd.kiln.{name}+json"] = added
    for kind in (dict, list):
        formatter.formatters["application/json"].for_type(kind, as_json)


def show_saved(save: Callable[..., None], image: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    save(*args, **options)
    if isinstance(args[0] if args else options["fp"], str | os.PathLike):
        display(image)  # type: ignore[no-untyped-call]


def await_subprocess_output() -> None:
    """The kernel copies what subprocesses print in threads of its own, and would end the cell before they are done."""
    pipes = [pipe for stream in (sys.stdout, sys.stderr) if (pipe := getattr(stream, "_fid", None)) is not None]
    deadline = time.monotonic() + 1  # One in the background may never stop.
    while select.select(pipes, [], [], 0)[0] and time.monotonic() < deadline:
        time.sleep(0.005)


def main() -> None:
    sys.modules["__kiln__"] = types.SimpleNamespace(prepare=prepare)  # type: ignore[assignment]
    warnings.filterwarnings("ignore", "To exit: use")
    app: Any = IPKernelApp.instance()
    app.initialize([*sys.argv[1:], "--HistoryManager.enabled=False", "--InteractiveShell.colors=nocolor"])
    shell = app.shell
    add_formatters(shell.display_formatter)
    shell.events.register("post_execute", await_subprocess_output)
    shell.push({"exit": sys.exit, "quit": sys.exit}, interactive=False)  # IPython's own would end the kernel.
    wrapt.register_post_import_hook(lambda pil: wrapt.wrap_function_wrapper(pil, "Image.save", show_saved), "PIL.Image")
    app.start()


main()
