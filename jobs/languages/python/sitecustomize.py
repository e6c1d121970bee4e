"""Pauses `python3 main.py` after start-up and before it opens main.py.

Python imports this through PYTHONPATH. When it returns, the interpreter runs the
program in its own way, so `__main__`, tracebacks and exit are not imitated. What
was changed to get here is undone first. The agent's control.go has the protocol.
"""

from __future__ import annotations

import _socket
import atexit
import gc
import os
import resource
import sys
import time

from kiln_shelf import Shelf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

CONTROL = 3
SIGKILL = 9
PR_SET_DUMPABLE = 4
WARM_UP_CODE = """
def f(items: list) -> dict:
    return {str(x): x * 0.5 for x in sorted(items) if x % 2}
assert f([3, 1, 2]) != {}
print(f"{f(range(9))}", 1, file=out, flush=True)
"""


def leave_no_trace() -> None:
    here = os.environ.pop("PYTHONPATH")
    sys.path.remove(here)
    sys.path_importer_cache.pop(here, None)
    for name in ("sitecustomize", "kiln_shelf", "__future__", "atexit", "gc", "resource", "_socket", "_ctypes"):
        sys.modules.pop(name, None)


def ran_to_its_end() -> bool:
    """Python removes __file__ after a script that did not exit, and notes an exception that ended one."""
    return not hasattr(sys.modules["__main__"], "__file__") and not hasattr(sys, "last_value")


def finish(plain_modules: set[str]) -> None:
    """The last exit hook. It skips tearing the interpreter down where nothing could show that it did."""
    kinds = {item if isinstance(item, type) else type(item) for item in gc.get_objects()}
    if any(hasattr(kind, "__del__") for kind in kinds):
        # Frozen objects would keep the program's alive, and an open file must still be flushed.
        gc.unfreeze()
        return
    # Any other module might have output in C's buffers, or a hook in its exit.
    if ran_to_its_end() and plain_modules.issuperset(sys.modules):
        try:
            for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
                stream.flush()  # type: ignore[union-attr]
        except Exception:
            return
        os._exit(0)


def kill_all_others() -> None:
    """Returns once the agent has reaped them. kill(-1) spares its caller."""
    try:
        while any(name.isdigit() and int(name) not in (1, os.getpid()) for name in os.listdir("/proc")):
            os.kill(-1, SIGKILL)
            time.sleep(0.001)
    except (ProcessLookupError, PermissionError):
        pass


def wait_for(pid: int) -> tuple[int, resource.struct_rusage]:
    # wait4 imports this module, which the next copy must not find imported.
    sys.modules["resource"] = resource
    _, status, usage = os.wait4(pid, 0)
    del sys.modules["resource"]
    return status, usage


def find_prctl() -> Callable[..., int] | None:
    try:
        import _ctypes

        class Function(_ctypes.CFuncPtr):
            _flags_ = _ctypes.FUNCFLAG_CDECL

        return Function(_ctypes.dlsym(_ctypes.dlopen(""), "prctl"))
    except (ImportError, OSError):
        return None


def serve_forks(control: _socket.socket, prctl: Callable[..., int] | None) -> None:
    """Forks once for each request, until it is told to run the program itself. Only the copies return."""
    # A copy has our user id. This keeps it from tracing us or opening our descriptors.
    if prctl:
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    while True:
        request, rights, _, _ = control.recvmsg(64, 64)
        if request == b"run":
            if prctl:
                prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
            control.detach()
            share_process()
        if not rights:
            os._exit(1)
        pipes = list(memoryview(rights[0][2]).cast("i"))
        pid = os.fork()
        if pid == 0:
            os.setsid()
            if prctl:
                prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
            for stream, pipe in enumerate(pipes):
                os.dup2(pipe, stream)
                os.close(pipe)
            control.send(b"pid %d" % os.getpid())
            control.close()
            return
        for pipe in pipes:
            os.close(pipe)
        status, usage = wait_for(pid)
        kill_all_others()
        control.send(b"exit %d %d" % (status, usage.ru_maxrss))


def warm_up() -> None:
    """Reads, compiles and runs a little, so that the pages for that are mapped before the program needs them."""
    with open(os.devnull, "r+") as null:
        exec(compile(WARM_UP_CODE + null.read(), os.path.realpath("warm-up"), "exec"), {"out": null})
    gc.get_objects()
    gc.collect()  # `finish` must find nothing of this.


def share_process() -> None:
    """Goes on as `python3 shared_cases.py main.py`, which never returns."""
    here = os.path.dirname(__file__)
    script = os.path.join(here, "shared_cases.py")
    sys.argv.insert(0, script)
    sys.path.insert(0, here)
    with open(script, "rb") as source:
        code = compile(source.read(), script, "exec")
    exec(code, {"__name__": "shared_cases", "__file__": script})


def pause(prctl: Callable[..., int] | None) -> None:
    control = _socket.socket(fileno=CONTROL)
    while True:
        control.send(b"paused, can warm up")
        request = control.recv(64, _socket.MSG_PEEK)
        if request != b"warm up":
            break
        control.recv(64)
        warm_up()
    if request == b"resume":
        control.close()
    else:
        serve_forks(control, prctl)


def load_zygote() -> Callable[[], None] | None:
    """The container backend names a file whose `serve` returns in each new container."""
    path = os.environ.pop("KILN_ZYGOTE", None)
    if path is None:
        return None
    names: dict[str, Any] = {"__name__": "zygote"}
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec"), names)
    return names["serve"]  # type: ignore[no-any-return]


def main() -> None:
    # An import after this point would take a module off the shelf before the program runs.
    prctl, serve_containers = find_prctl(), load_zygote()
    leave_no_trace()
    plain_modules: set[str] = set()
    atexit.register(finish, plain_modules)
    try:
        # The image's own, if it has one. If not, Python expects the ImportError.
        import sitecustomize  # noqa: F401
    finally:
        shelf = Shelf()
        shelf.stock(os.environ.pop("KILN_PRELOAD", "").split())
        plain_modules.update(sys.modules, shelf.groups)
        shelf.stock(os.environ.pop("KILN_PRELOAD_MORE", "").split())
        # Freezing keeps the garbage collector from visiting these objects again.
        gc.collect()
        gc.freeze()
        if serve_containers:
            serve_containers()
        pause(prctl)


main()
