"""Lets recursion through C, as in functools.cache, go as deep as sys.setrecursionlimit says.

LiveCodeBench's harness runs on Python 3.11, which does. Python 3.13 stops it
after a few thousand calls and has no setting for that, so this raises the
counter in each thread's state, after checking that it lies where expected.
"""

import sys

if sys.version_info[:2] == (3, 13) and sys.maxsize > 2**32:
    import ctypes
    import threading

    def lift(*_: object) -> None:
        sys.setprofile(None)
        counters = (ctypes.c_int * 2).from_address(ctypes.pythonapi.PyThreadState_Get() + 48)
        if counters[0] == sys.getrecursionlimit():  # py_recursion_limit, which c_recursion_remaining follows.
            counters[1] += min(5 * sys.getrecursionlimit(), 2**30)

    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    lift()
    # A new thread calls its profiler before its target.
    threading.setprofile(lift)
