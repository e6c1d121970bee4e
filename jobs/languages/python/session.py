"""Runs one step of a held sandbox: session.py REPLY CODE [ARG...].

It lends its streams, directory and environment to the interpreter that
session_server.py keeps, and ends as the code did. The sandbox's limits kill
this process, and that interrupts the code. It imports little, to start fast.

A CODE of /dev/null follows a step that passed a limit, and kills what that started.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys

ADDRESS = "\0kiln-python-session"


def report(word: bytes) -> None:
    reply = os.open(sys.argv[1], os.O_WRONLY)
    os.write(reply, word + b"\n")
    os.close(reply)


def start_server() -> None:
    listener = _socket.socket(_socket.AF_UNIX)
    listener.bind(ADDRESS)
    listener.listen(8)
    if os.fork() == 0:
        os.setsid()
        os.set_inheritable(listener.fileno(), True)
        null = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(null, stream)
        server = os.path.join(os.path.dirname(__file__), "session_server.py")
        os.execv(sys.executable, [sys.executable, server, str(listener.fileno())])
    listener.close()


def connect() -> _socket.socket:
    server = _socket.socket(_socket.AF_UNIX)
    if server.connect_ex(ADDRESS):
        start_server()
        server.connect(ADDRESS)
    return server


def main() -> None:
    with open(sys.argv[2], "rb") as file:
        request = marshal.dumps((file.read(), sys.argv[3:], os.getcwd(), dict(os.environ)))
    server = connect()
    streams = b"".join(stream.to_bytes(4, sys.byteorder) for stream in range(3))
    answer = b""
    try:
        server.sendall(b"k" if sys.argv[2] == os.devnull else b"r")
        server.sendmsg([len(request).to_bytes(8, "big")], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
        server.sendall(request)
        if server.recv(1) == b"n":
            report(b"new")
        answer = server.recv(64)
    except OSError:
        pass
    fate, code = answer.split() or (b"lost", b"-9")
    if fate == b"lost":
        report(fate)
    if int(code) < 0:
        if -int(code) != _signal.SIGKILL:
            _signal.signal(-int(code), _signal.SIG_DFL)
        os.kill(os.getpid(), -int(code))
    os._exit(int(code))


main()
