"""Pauses `python3 main.py` after start-up and before it opens main.py.

Python imports this through PYTHONPATH. When it returns, the interpreter runs the
program in its own way, so `__main__`, tracebacks and exit are not imitated. What
was changed to get here is undone first. The agent's control.go has the protocol.
"""

from __future__ import annotations

import atexit
import gc
import os
import sys

from kiln_shelf import Shelf

CONTROL = 3
SIGKILL = 9
PR_SET_DUMPABLE = 4


def forget_modules_since(known: set[str]) -> None:
    for name in set(sys.modules) - known:
        del sys.modules[name]


def leave_no_trace() -> None:
    here = os.environ.pop("PYTHONPATH")
    sys.path.remove(here)
    sys.path_importer_cache.pop(here, None)
    for name in ("sitecustomize", "kiln_shelf", "__future__", "atexit", "gc"):
        del sys.modules[name]


def thaw_for_finalizers() -> None:
    """Frozen objects keep the program's alive, and an open file must still be flushed at exit."""
    if any(hasattr(kind, "__del__") for kind in set(map(type, gc.get_objects()))):
        gc.unfreeze()


def kill_all_others() -> None:
    """Returns once the agent has reaped them. kill(-1) spares its caller."""
    import time

    try:
        while any(name.isdigit() and int(name) not in (1, os.getpid()) for name in os.listdir("/proc")):
            os.kill(-1, SIGKILL)
            time.sleep(0.001)
    except (ProcessLookupError, PermissionError):
        pass


def serve_forks() -> None:
    """Forks once for each request. Only the copies return."""
    known = set(sys.modules)
    import _socket

    try:
        import _ctypes

        class Function(_ctypes.CFuncPtr):
            _flags_ = _ctypes.FUNCFLAG_CDECL

        prctl = Function(_ctypes.dlsym(_ctypes.dlopen(""), "prctl"))  # type: ignore[attr-defined]
    except (ImportError, OSError):
        prctl = None
    forget_modules_since(known)

    # A copy has our user id. This keeps it from tracing us or opening our descriptors.
    if prctl:
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    control = _socket.socket(fileno=CONTROL)
    while True:
        _, rights, _, _ = control.recvmsg(64, 64)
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
        _, status, usage = os.wait4(pid, 0)
        kill_all_others()
        control.send(b"exit %d %d" % (status, usage.ru_maxrss))


def pause() -> None:
    known = set(sys.modules)
    import _socket

    forget_modules_since(known)
    control = _socket.socket(fileno=CONTROL)
    control.send(b"paused")
    request = control.recv(64, _socket.MSG_PEEK)
    if request == b"resume":
        control.close()
    else:
        control.detach()
        serve_forks()


def main() -> None:
    leave_no_trace()
    try:
        # The image's own, if it has one. If not, Python expects the ImportError.
        import sitecustomize  # noqa: F401
    finally:
        names = os.environ.pop("KILN_PRELOAD", "") + " " + os.environ.pop("KILN_PRELOAD_MORE", "")
        Shelf().stock(names.split())
        # Spares the program's collections, and its exit, from visiting all that.
        gc.collect()
        gc.freeze()
        atexit.register(thaw_for_finalizers)
        pause()


main()
