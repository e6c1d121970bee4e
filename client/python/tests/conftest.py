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
def settings():
    """The variables of a private `kiln up`, with those for E2B's SDKs."""
    if not BINARY.exists() or os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs bin/kiln and root; run `make test-python`")
    root = Path(tempfile.mkdtemp())
    root.chmod(0o755)  # Postgres runs as another user.
    env_file = root / "data" / "env"
    flags = ["--data-dir", env_file.parent, "--listen", "127.0.0.1:0", "--slots", "2", "--webhook-allow", "127.0.0.1"]
    process = subprocess.Popen([BINARY, "up", *flags, "--egress-allow", "127.0.0.1"])
    try:
        deadline = time.monotonic() + 180
        while not env_file.exists():
            assert process.poll() is None and time.monotonic() < deadline, "kiln up did not become ready"
            time.sleep(0.05)
        text = env_file.read_text() + env_file.with_name("e2b.env").read_text()
        yield dict(line.split("=", 1) for line in text.splitlines())
    finally:
        process.terminate()
        process.wait()
        shutil.rmtree(root)


@pytest.fixture(scope="session")
def server(settings):
    return settings["KILN_URL"], settings["KILN_TOKEN"]


@pytest.fixture
def command(settings):
    """Runs kiln with the server's variables, and returns what it prints."""
    return lambda *args: subprocess.check_output([BINARY, *args], env=settings, text=True).strip()


@pytest.fixture
def client(server):
    with kiln.Client(*server) as client:
        yield client
