"""Makes a started Python a zygote, which forks once for each new container.

Each copy starts in a new user and pid namespace, and makes the rest of its container. It then forks
the job's interpreter, and becomes the agent. Nothing here ever sees a job's data.

Python's start-up hook loads this file and calls `serve`. It hides only the modules that it imports
itself, so this file must import no others.
"""

from __future__ import annotations

import _ctypes
import _signal  # type: ignore[import-not-found]
import _socket
import os
import resource
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypedDict

    class Plan(TypedDict):
        """plan.go describes the fields."""

        clone: int
        id_map: str
        hostname: str
        sysctls: dict[str, str]
        support_dir: str
        support: list[str]
        mounts: list[tuple[str, str, str, int, str]]
        filter: str
        agent_capabilities: list[int]
        agent_argv: list[str]
        agent_env: dict[str, str]
        pids: int
        uid: int
        gid: int


# plan.go adds a line at the end of this file that replaces the value.
PLAN: Plan = {}  # type: ignore[typeddict-item]

CONTROL = 3
PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_CAPBSET_DROP = 4, 22, 24
SECCOMP_MODE_FILTER, INSTRUCTION_BYTES = 2, 8
SIOCSIFFLAGS, LOOPBACK_UP = 0x8914, b"lo".ljust(16, b"\0") + (1).to_bytes(2, sys.byteorder).ljust(24, b"\0")
MS_BIND = 0x1000
FIRST_NAMESPACES = os.CLONE_NEWUSER | os.CLONE_NEWPID
OTHER_NAMESPACES = os.CLONE_NEWNS | os.CLONE_NEWNET | os.CLONE_NEWIPC | os.CLONE_NEWUTS | os.CLONE_NEWCGROUP


class Function(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_USE_ERRNO


def from_libc(name: str) -> Callable[..., int]:
    function = Function(_ctypes.dlsym(_ctypes.dlopen(""), name))

    def call(*arguments: object) -> int:
        result: int = function(*arguments)
        if result < 0:
            raise OSError(_ctypes.get_errno(), f"{name}{arguments}")
        return result

    return call


syscall, prctl, mount, ioctl = map(from_libc, ("syscall", "prctl", "mount", "ioctl"))


def write(path: str, text: str) -> None:
    file = os.open(path, os.O_WRONLY)
    try:
        os.write(file, text.encode())
    finally:
        os.close(file)


def keep_only(files: list[int]) -> None:
    """Makes files the first descriptors, and closes all others. None may have the number that an earlier one gets."""
    for number, file in enumerate(files):
        os.dup2(file, number)
    os.closerange(len(files), 1 << 20)


def drop_from_bounding_set(capabilities: list[int]) -> None:
    for number in capabilities:
        prctl(PR_CAPBSET_DROP, number, 0, 0, 0)


def make_streams() -> tuple[list[int], list[int]]:
    """Returns the agent's and the interpreter's ends of stdin, stdout, stderr and the control socket."""
    stdin = os.memfd_create("stdin")
    (read_out, write_out), (read_err, write_err) = os.pipe(), os.pipe()
    # Only their owner can open them again as /dev/stdin or /dev/stdout.
    for file in (stdin, write_out, write_err):
        os.fchown(file, PLAN["uid"], PLAN["gid"])
    agents, interpreters = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    return [stdin, read_out, read_err, agents.detach()], [stdin, write_out, write_err, interpreters.detach()]


def become_user() -> None:
    os.setsid()
    # The kernel counts a user's processes for each user namespace, so the agent takes none of the job's.
    resource.setrlimit(resource.RLIMIT_NPROC, (PLAN["pids"], PLAN["pids"]))
    drop_from_bounding_set(PLAN["agent_capabilities"])
    os.setgroups([])
    os.setresgid(PLAN["gid"], PLAN["gid"], PLAN["gid"])
    # Leaving uid 0 clears every capability.
    os.setresuid(PLAN["uid"], PLAN["uid"], PLAN["uid"])
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)


class Container:
    """The steps of a copy. All that can be is worked out ahead, since a copy pays for each page that it touches."""

    def __init__(self) -> None:
        self.workdir = os.getcwd()
        self.mounts = [(a.encode(), b.encode(), c.encode(), flags, d.encode()) for a, b, c, flags, d in PLAN["mounts"]]
        self.filter = bytes.fromhex(PLAN["filter"])
        # This is a struct sock_fprog. A bytes object ends with its content and a zero.
        words = (len(self.filter) // INSTRUCTION_BYTES, id(self.filter) + sys.getsizeof(b"") - 1)
        self.filter_program = b"".join(word.to_bytes(8, sys.byteorder) for word in words)
        with open("/proc/sys/kernel/cap_last_cap", "rb") as last:
            self.unneeded = [n for n in range(int(last.read()) + 1) if n not in PLAN["agent_capabilities"]]

    def make(self, mapped: int, streams: list[int], cgroups: list[int]) -> None:
        """Returns as the job's interpreter. Any failure ends the container."""
        try:
            os.dup2(streams[2], 2)
            for cgroup in cgroups:
                os.write(cgroup, b"0")
            if not os.read(mapped, 1):
                os._exit(1)
            _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
            self.make_namespaces()
            drop_from_bounding_set(self.unneeded)
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, self.filter_program, 0, 0)
            agents, interpreters = make_streams()
            if os.fork() != 0:
                os.chdir("/")
                keep_only(streams + agents)
                os.execve(PLAN["agent_argv"][0], PLAN["agent_argv"], PLAN["agent_env"])
            become_user()
            os.chdir(self.workdir)
            keep_only(interpreters)
        except BaseException as error:
            try:
                os.write(2, repr(error).encode())
            finally:
                os._exit(1)

    def make_namespaces(self) -> None:
        os.unshare(OTHER_NAMESPACES)
        _socket.sethostname(PLAN["hostname"])
        ioctl(_socket.socket().detach(), SIOCSIFFLAGS, LOOPBACK_UP)
        for path, value in PLAN["sysctls"].items():
            write(path, value)
        # From here the zygote's support files stay in reach once a mount covers them.
        os.chdir(PLAN["support_dir"])
        for arguments in self.mounts:
            mount(*arguments)
        for name in PLAN["support"]:
            target = f"{PLAN['support_dir']}/{name}"
            os.mkdir(target)
            mount(name.encode(), target.encode(), None, MS_BIND, None)


def end_threads() -> None:
    """A library such as OpenBLAS ends its threads for a fork, but it is not told of a clone."""
    if os.fork() == 0:
        os._exit(0)
    os.wait()
    if len(os.listdir("/proc/self/task")) > 1:
        raise RuntimeError("a zygote cannot have threads")


def serve() -> None:
    """Makes a container for each message, which brings the agent's streams and the cgroups to join.

    Only the jobs' interpreters return, each with a control socket to its agent in place of the zygote's.
    """
    end_threads()
    container, control = Container(), _socket.socket(fileno=CONTROL)
    _signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
    while True:
        _, rights, _, _ = control.recvmsg(64, 128)
        if not rights:
            os._exit(0)
        files = list(memoryview(rights[0][2]).cast("i"))
        mapped, say_mapped = os.pipe()
        try:
            pid = syscall(PLAN["clone"], FIRST_NAMESPACES | _signal.SIGCHLD, 0, 0, 0, 0)
            if pid == 0:
                break
            write(f"/proc/{pid}/uid_map", PLAN["id_map"])
            write(f"/proc/{pid}/gid_map", PLAN["id_map"])
            os.write(say_mapped, b"1")
        except OSError:
            pass  # The worker sees the streams close.
        for file in (*files, mapped, say_mapped):
            os.close(file)
    control.detach()
    os.close(say_mapped)
    container.make(mapped, streams=files[:3], cgroups=files[3:])
