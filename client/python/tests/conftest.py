import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import kiln

BINARY = Path(__file__).parents[3] / "bin" / "kiln"


@pytest.fixture(scope="session")
def server():
    """The URL and the token of a private `kiln up`."""
    if not BINARY.exists() or os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs bin/kiln and root; run `make test-python`")
    root = Path(tempfile.mkdtemp())
    root.chmod(0o755)  # Postgres runs as another user.
    env_file = root / "data" / "env"
    process = subprocess.Popen([BINARY, "up", "--data-dir", env_file.parent, "--listen", "127.0.0.1:0", "--slots", "2"])
    try:
        deadline = time.monotonic() + 180
        while not env_file.exists():
            assert process.poll() is None and time.monotonic() < deadline, "kiln up did not become ready"
            time.sleep(0.05)
        settings = dict(line.split("=", 1) for line in env_file.read_text().splitlines())
        yield settings["KILN_URL"], settings["KILN_TOKEN"]
    finally:
        process.terminate()
        process.wait()
        shutil.rmtree(root)


@pytest.fixture
def client(server):
    with kiln.Client(*server) as client:
        yield client
