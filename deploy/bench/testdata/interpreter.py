"""Times the ways of BenchmarkInterpreter in turn, and prints a name and a figure on each line."""

import statistics
import subprocess
import time

from e2b_code_interpreter import Sandbox
from jupyter_client.manager import start_new_kernel

SAMPLES = 20


def in_kiln():
    began = time.perf_counter()
    with Sandbox.create(request_timeout=900) as sandbox:
        assert sandbox.run_code("1+1").text == "2"
        return time.perf_counter() - began


def on_host():
    began = time.perf_counter()
    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
    took = time.perf_counter() - began
    client.stop_channels()
    manager.shutdown_kernel(now=True)
    return took


def rested(way):
    time.sleep(0.5)
    return way()


in_kiln(), on_host()  # The first builds the image and its boot snapshot.
ours, host = map(statistics.median, zip(*[(rested(in_kiln), rested(on_host)) for _ in range(SAMPLES)], strict=True))
back_to_back = statistics.median(in_kiln() for _ in range(SAMPLES))
print("host-kernel-ms", 1000 * host)
for name, seconds in ("kiln", ours), ("back-to-back", back_to_back):
    print(f"{name}-ms", 1000 * seconds)
    print(f"{name}/host", seconds / host)
