"""Passes one request to kernel_server.py, which it starts if that is not running.

    kernel_client.py call REQUEST      prints a request's events as JSON Lines; its code is in KILN_CODE, or on stdin
    kernel_client.py step REPLY FILE   runs a file of Python, and prints and exits as that does

Killing it interrupts the code. It imports little, to start fast.
"""

import _socket
import marshal
import os
import sys

ADDRESS = f"\0kiln-kernels-{os.getuid()}"

# The server answers in frames: a descriptor or EXIT, a length in four bytes, and the bytes.
EXIT, REPLY = 0, 3

# The agent kills all that a command started by a tag, the soft limit TAG_LIMIT. The server must outlive this command.
TAG_LIMIT = 12
SERVER_TAG = 300_000


def start_server() -> None:
    import resource

    listener = _socket.socket(_socket.AF_UNIX)
    try:
        listener.bind(ADDRESS)
    except OSError:
        return  # Another client has just done so.
    listener.listen(128)
    if os.fork() == 0:
        resource.setrlimit(TAG_LIMIT, (SERVER_TAG, resource.getrlimit(TAG_LIMIT)[1]))
        os.setsid()
        os.chdir("/")
        os.set_inheritable(listener.fileno(), True)
        null = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(null, stream)
        server = os.path.join(os.path.dirname(__file__), "kernel_server.py")
        os.execv(sys.executable, [sys.executable, "-E", "-s", server, str(listener.fileno())])
    listener.close()


def connect() -> _socket.socket:
    while True:
        server = _socket.socket(_socket.AF_UNIX)
        if server.connect_ex(ADDRESS) == 0:
            return server
        start_server()


def read_request() -> tuple[str | None, bytes]:
    """Returns the request of a call, or None for a step, and the code."""
    if sys.argv[1] == "step":
        with open(sys.argv[3], "rb") as file:
            return None, file.read()
    return sys.argv[2], os.environb.pop(b"KILN_CODE", b"") or sys.stdin.buffer.read()


def main() -> None:
    request, code = read_request()
    message = marshal.dumps((request, code, os.getcwd(), dict(os.environ)))
    server = connect()
    outputs = {1: 1, 2: 2}
    if request is None:
        outputs[REPLY] = os.open(sys.argv[2], os.O_WRONLY)
    try:
        server.sendall(len(message).to_bytes(8) + message)
        frames = open(server.fileno(), "rb", closefd=False)  # noqa: SIM115
        while header := frames.read(5):
            data = frames.read(int.from_bytes(header[1:]))
            if header[0] == EXIT:
                os._exit(data[0])
            with open(outputs[header[0]], "wb", closefd=False) as output:
                output.write(data)
    except OSError:
        pass
    if request is None:
        os.write(outputs[REPLY], b"lost\n")
    sys.exit("The server of the kernels has ended, and their variables are lost.")


main()
