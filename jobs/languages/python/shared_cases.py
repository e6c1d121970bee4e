"""Runs the program that argv names once for each case, in this one process. The agent's control.go has the protocol.

Only a run that ends well is imitated. On anything else the process exits, and kiln runs the case again in a fresh one.
"""

from __future__ import annotations

import atexit
import builtins
import gc
import io
import os
import resource
import sys
from _frozen_importlib_external import SourceFileLoader
from _weakref import ref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

CONTROL = 3
STREAMS = ("stdin", "stdout", "stderr")


class Streams:
    """Gives each case new standard streams, like those that the interpreter made."""

    def __init__(self) -> None:
        self.first = [getattr(sys, name) for name in STREAMS]
        # A case may close its descriptors, as open(0).read() does.
        self.descriptors = [os.dup(number) for number in range(len(STREAMS))]
        self.current: list[io.TextIOWrapper] = []

    def renew(self) -> None:
        self.current = []
        for number, name in enumerate(STREAMS):
            first = self.first[number]
            os.dup2(self.descriptors[number], number)
            raw = io.FileIO(number, "w" if number else "r", closefd=False)
            raw.name = f"<{name}>"
            buffer: Any = raw if isinstance(first.buffer, io.FileIO) else type(first.buffer)(raw)
            stream = io.TextIOWrapper(
                buffer, first.encoding, first.errors, "\n", first.line_buffering, first.write_through
            )
            self.current.append(stream)
            setattr(sys, name, stream)
            setattr(sys, f"__{name}__", stream)

    def flush(self) -> None:
        """Flushes the streams that the case ended with, and puts its first ones back."""
        for number in (1, 2):
            name, ours = STREAMS[number], self.current[number]
            for stream in (getattr(sys, name), ours):
                if stream is not None and not getattr(stream, "closed", False):
                    stream.flush()
            setattr(sys, name, ours)


class MainLoader(SourceFileLoader):
    """The `__loader__` of a case. It lives as long as the case's globals, and can lead back to them."""

    namespace: dict[str, Any]


def wait_for_threads() -> None:
    threading = sys.modules.get("threading")
    if threading is None or threading.active_count() == 1:
        return
    for hook in reversed(getattr(threading, "_threading_atexits", ())):
        hook()  # These end the threads of a pool that was left open.
    while waiting := [
        thread for thread in threading.enumerate() if not thread.daemon and thread is not threading.main_thread()
    ]:
        waiting[0].join()
    if threading.active_count() > 1:
        raise RuntimeError("a daemon thread would run on into the next case")


def run_as_main(code: CodeType) -> None:
    main = sys.modules["__main__"] = type(sys)("__main__")
    loader = MainLoader("__main__", code.co_filename)
    vars(main).update(
        __file__=code.co_filename, __cached__=None, __loader__=loader, __builtins__=builtins, __annotations__={}
    )
    try:
        exec(code, vars(main))
    except SystemExit as ending:
        if ending.code is not None and not (isinstance(ending.code, int) and ending.code == 0):
            raise
    wait_for_threads()
    atexit._run_exitfuncs()
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return
    raise RuntimeError("a child process would run on into the next case")


def finalise_main() -> None:
    """As at a real exit, objects such as open files are finalised, by force if a library still holds the globals."""
    namespace = vars(sys.modules.pop("__main__"))
    loader = ref(namespace["__loader__"])
    # Globals that nothing else holds go at once, and in order. A cycle would leave them to the collector.
    if sys.getrefcount(namespace) > 2:
        namespace["__loader__"].namespace = namespace
    del namespace
    gc.collect()
    if survivor := loader():
        survivor.namespace.clear()


def forget_own_modules(kept: set[str], directory: str) -> None:
    """The job's own modules are run anew for each case, like its program. A library's stay."""
    for name in sys.modules.keys() - kept:
        module = sys.modules[name]
        # A package without __init__.py has only a path.
        place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
        if str(place).startswith(directory + os.sep):
            del sys.modules[name]
        else:
            kept.add(name)


def serve() -> None:
    argv = sys.argv[1:]
    path = os.path.abspath(argv[0])
    directory = os.path.dirname(path)
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec", dont_inherit=True)
    search_path = [directory if entry == os.path.dirname(__file__) else entry for entry in sys.path]
    streams, own_pid, depth = Streams(), os.getpid(), sys.getrecursionlimit()
    builtin_names, kept_modules = dict(vars(builtins)), set(sys.modules)
    os.set_inheritable(CONTROL, False)
    atexit._clear()

    while True:
        sys.argv, sys.path[:] = argv[:], search_path
        streams.renew()
        run_as_main(code)
        streams.flush()
        forget_own_modules(kept_modules, directory)
        for name in vars(builtins).keys() - builtin_names.keys():
            delattr(builtins, name)
        vars(builtins).update(builtin_names)
        finalise_main()
        streams.flush()
        if os.getpid() != own_pid:
            os._exit(0)  # The case forked, and this is its child.
        gc.freeze()  # The next collection need not look at what is left.
        sys.setrecursionlimit(depth)

        os.write(CONTROL, b"exit 0 %d" % resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        if not os.read(CONTROL, 64):
            return


try:
    serve()
finally:
    os._exit(1)
