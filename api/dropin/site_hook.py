"""Leaves recursion through C, as in functools.cache, to sys.setrecursionlimit alone.

Python 3.13 stops it after a few thousand calls and has no setting for that. So
this raises the counter in each thread's state, after checking where it lies.
"""

import sys

if sys.version_info[:2] == (3, 13) and sys.maxsize > 2**32:
    import ctypes
    import threading

    # PyThreadState has py_recursion_limit at this offset, and c_recursion_remaining next.
    COUNTERS_OFFSET = 48
    get_thread_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))

    def lift_bound(*_: object) -> None:
        sys.setprofile(None)
        counters = (ctypes.c_int * 2).from_address(get_thread_state() + COUNTERS_OFFSET)
        if counters[0] == sys.getrecursionlimit():
            counters[1] += 2**30

    lift_bound()
    # A new thread calls its profiler before its target.
    threading.setprofile(lift_bound)
