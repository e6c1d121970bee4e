"""Keeps an interpreter for the steps that session.py brings.

There are two processes, since code that holds the GIL would stop any thread
that watched it. A step begins with "r", or with "k" to kill what the last one
started. The keeper passes the step on, and answers "n" or "o" (a new
interpreter, or the old one) and then "kept CODE" or "lost CODE".
"""

from __future__ import annotations

import array
import builtins
import importlib
import io
import linecache
import marshal
import os
import resource
import select
import signal
import site
import socket
import sys
import time
import traceback
import types
from contextlib import suppress

# How long interrupted code has to stop before its interpreter is killed.
GRACE_SECONDS = 2

# The processes that a step starts inherit its tag: a value of the soft limit TAG_LIMIT.
# The agent tags commands in the same way, from a range above this one, and kills by tag.
# These two processes leave that range, since they outlast the step that started them.
TAG_LIMIT = resource.RLIMIT_MSGQUEUE  # type: ignore[attr-defined, unused-ignore]
FIRST_TAG = 400_000
TAG_COUNT = 200_000


def receive(source: socket.socket) -> tuple[bytes, list[int]]:
    header, rights, _, _ = source.recvmsg(8, 64, socket.MSG_CMSG_CLOEXEC)
    if not rights:
        raise EOFError
    streams = list(array.array("i", rights[0][2]))
    request, size = bytearray(), int.from_bytes(header, "big")
    while len(request) < size:
        chunk = source.recv(min(size - len(request), 1 << 20))
        if not chunk:
            close_all(streams)
            raise EOFError
        request += chunk
    return bytes(request), streams


def close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


class Interpreter:
    """Runs each step in one `__main__`."""

    def __init__(self) -> None:
        self.pid, self.steps, self.running = os.getpid(), 0, False
        self.directory, self.environment, self.packages_changed = os.getcwd(), dict(os.environ), 0
        self.main = types.ModuleType("__main__")
        self.main.__dict__["__builtins__"] = builtins
        self.own_module, sys.modules["__main__"] = sys.modules["__main__"], self.main
        self.null = os.open(os.devnull, os.O_RDWR)
        if sys.path[0] == os.path.dirname(__file__):
            sys.path[0] = ""
        signal.signal(signal.SIGINT, self.interrupt)

    def interrupt(self, *_: object) -> None:
        if self.running:
            raise KeyboardInterrupt

    def serve(self, keeper: socket.socket) -> None:
        while True:
            request, streams = receive(keeper)
            source, args, directory, environment = marshal.loads(request)
            self.attach(streams)
            self.adopt(directory, environment)
            code = self.run(source, args)
            for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
                with suppress(Exception):
                    stream.flush()  # type: ignore[union-attr]
            if os.getpid() != self.pid:  # The code forked.
                os._exit(code)
            for stream_number in range(3):
                os.dup2(self.null, stream_number)
            keeper.sendall(b"%d" % code)

    def attach(self, streams: list[int]) -> None:
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
        close_all(streams)
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
        for number, name in ((1, "stdout"), (2, "stderr")):
            stream = getattr(sys, "__" + name + "__")
            if stream.closed:
                stream = open(number, "w", closefd=False)  # noqa: SIM115
                setattr(sys, "__" + name + "__", stream)
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(line_buffering=True)
            setattr(sys, name, stream)

    def adopt(self, directory: str, environment: dict[str, str]) -> None:
        """Applies only what differs from the last step, so that the code's own changes are kept."""
        if directory != self.directory:
            os.chdir(directory)
        for name in self.environment.keys() - environment.keys():
            os.environ.pop(name, None)
        os.environ.update(environment.items() - self.environment.items())
        self.directory, self.environment = directory, environment

        # An earlier step may have installed packages, even the user's first.
        with suppress(OSError):
            packages = site.getusersitepackages()
            changed = os.stat(packages).st_mtime_ns
            if site.ENABLE_USER_SITE and changed != self.packages_changed:
                if packages not in sys.path:
                    system = [sys.path.index(each) for each in site.getsitepackages() if each in sys.path]
                    sys.path.insert(min(system, default=len(sys.path)), packages)
                site.addsitedir(packages)
                self.packages_changed = changed
        importlib.invalidate_caches()

    def run(self, source: bytes, args: list[str]) -> int:
        self.steps += bool(source)
        name = f"<step {self.steps}>"
        if source:
            linecache.cache[name] = (len(source), None, source.decode(errors="replace").splitlines(True), name)
        sys.argv = [name, *args]
        try:
            try:
                self.running = True
                exec(compile(source, name, "exec", dont_inherit=True), self.main.__dict__)
            finally:
                self.running = False
        except SystemExit as end:
            if end.code is None or isinstance(end.code, int):
                return (end.code or 0) & 0xFF
            with suppress(Exception):
                print(end.code, file=sys.stderr)
            return 1
        except BaseException as error:
            with suppress(Exception):
                traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
            return 1
        return 0


def set_tag(pid: int, tag: int) -> None:
    resource.prlimit(pid, TAG_LIMIT, (tag, resource.prlimit(pid, TAG_LIMIT)[1]))


def is_running(pid: int) -> bool:
    with suppress(OSError), open(f"/proc/{pid}/status", "rb") as status:
        return b"\nState:\tZ" not in status.read()
    return False


def kill_tagged(tag: int, spared: int) -> None:
    """Kills the processes that have tag, and waits until they have died."""
    killed: set[int] = set()
    known = -1
    deadline = time.monotonic() + GRACE_SECONDS
    # Another pass finds what was forked during the last.
    while known < len(killed) and time.monotonic() < deadline:
        known = len(killed)
        for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - killed - {spared}:
            with suppress(OSError):
                if resource.prlimit(pid, TAG_LIMIT)[0] == tag:
                    killed.add(pid)
                    os.kill(pid, signal.SIGKILL)
    while any(map(is_running, killed)) and time.monotonic() < deadline:
        time.sleep(0.001)


class Keeper:
    """Starts, interrupts and replaces the interpreter."""

    def __init__(self, listener: socket.socket) -> None:
        self.listener, self.pid, self.steps = listener, 0, 0

    @property
    def tag(self) -> int:
        return FIRST_TAG + self.steps % TAG_COUNT

    def serve(self) -> None:
        while True:
            with self.listener.accept()[0] as step, suppress(EOFError, OSError):
                if step.recv(1) == b"k":
                    kill_tagged(self.tag, self.pid)
                if self.pid:
                    self.reap(os.WNOHANG)
                age = b"o" if self.pid else b"n"
                if not self.pid:
                    self.start(step)
                request, streams = receive(step)
                self.steps += 1
                try:
                    set_tag(self.pid, self.tag)
                    self.link.sendmsg(
                        [len(request).to_bytes(8, "big")],
                        [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", streams))],
                    )
                    self.link.sendall(request)
                finally:
                    close_all(streams)
                with suppress(OSError):
                    step.sendall(age)
                step.sendall(self.watch(step))

    def start(self, step: socket.socket) -> None:
        self.link, theirs = socket.socketpair()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                for ours in (self.listener, self.link, step):
                    ours.close()
                os.setsid()
                Interpreter().serve(theirs)
            finally:
                os._exit(1)
        theirs.close()

    def reap(self, options: int) -> int | None:
        """Returns the interpreter's exit code, or minus its signal, if it has ended."""
        pid, status = os.waitpid(self.pid, options)
        if pid == 0:
            return None
        self.pid = 0
        self.link.close()
        return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

    def watch(self, step: socket.socket) -> bytes:
        while True:
            # A process that the code has forked may keep the link open after the interpreter's end.
            ready, _, _ = select.select([self.link, step], [], [], 0.25)
            if step in ready and self.link not in ready:
                self.interrupt()
            if ready:
                with suppress(OSError):
                    code = self.link.recv(16, socket.MSG_DONTWAIT)
                    if code:
                        return b"kept " + code
                os.kill(self.pid, signal.SIGKILL)
            exit_status = self.reap(0 if ready else os.WNOHANG)
            if exit_status is not None:
                return b"lost %d" % exit_status

    def interrupt(self) -> None:
        """Stops the code and the processes that it has started, but not those of earlier steps."""
        for _ in range(4):
            os.kill(self.pid, signal.SIGINT)
            kill_tagged(self.tag, self.pid)
            if select.select([self.link], [], [], GRACE_SECONDS / 4)[0]:
                return


set_tag(os.getpid(), FIRST_TAG - 1)
Keeper(socket.socket(fileno=int(sys.argv[1]))).serve()
