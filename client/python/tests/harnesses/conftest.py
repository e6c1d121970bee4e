import contextlib
import os
import subprocess
import sys
from pathlib import Path

import e2b
import pytest


@pytest.fixture(scope="session", autouse=True)
def environment(settings, tmp_path_factory):
    """Points every harness at the private kiln, and keeps it from calling home or writing there."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("E2B_")]:
            patch.delenv(name)
        for name, value in {
            "KILN_URL": settings["KILN_URL"],
            "KILN_TOKEN": settings["KILN_TOKEN"],
            **{name: value for name, value in settings.items() if name.startswith("E2B_")},
            "E2B_DOMAIN": "kiln.invalid",
            "HOME": str(home),
            "PYTHONPATH": str(Path(__file__).parents[2] / "src"),
            "HARBOR_TELEMETRY": "0",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "HF_HUB_OFFLINE": "1",
            "HF_DATASETS_OFFLINE": "1",
            "MSWEA_GLOBAL_CONFIG_DIR": str(home / "mini"),
            "MSWEA_CONFIGURED": "true",
        }.items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def run(tmp_path):
    """Runs a program of this environment in the test's directory."""

    def run(program, *args):
        command = [Path(sys.executable).with_name(program), *map(str, args)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)

    return run


@pytest.fixture
def create():
    """Creates sandboxes with one of E2B's SDKs, and kills them afterwards."""
    created = []

    def create(*args, kind=e2b.Sandbox, **options):
        # The first may have to wait for its image.
        created.append(kind.create(*args, request_timeout=900, **options))
        return created[-1]

    yield create
    for sandbox in created:
        with contextlib.suppress(e2b.AuthenticationException):
            sandbox.kill()


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


EVAL_SCRIPT = """#!/bin/bash
set -uxo pipefail
source /opt/env/activate
cd /testbed
: '>>>>> Start Test Output'
run-tests -rA
: '>>>>> End Test Output'
"""

REPOSITORY = """FROM base
WORKDIR /testbed
COPY <<END prices.py
def total(prices):
    return max(prices)
END
COPY <<END test_prices.py
from prices import total
def test_two(): assert total([1, 2]) == 3
def test_one(): assert total([1]) == 1
END
RUN git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first
RUN mkdir -p /opt/env && ln -s /usr/bin/pytest /opt/env/run-tests && echo 'PATH=/opt/env:$PATH' >/opt/env/activate
"""


@pytest.fixture
def row(client):
    """An instance of SWE-bench's shape, whose tools are not on PATH."""
    assert client.wait(client.build_image("prices", dockerfile=REPOSITORY).id).ok
    return {
        "instance_id": "shop__prices-1",
        "repo": "shop/prices",
        "version": "1",
        "image": "prices",
        "problem_statement": "total() is wrong",
        "patch": "--- a/prices.py\n+++ b/prices.py\n@@ -1,2 +1,2 @@\n"
        " def total(prices):\n-    return max(prices)\n+    return sum(prices)\n",
        "eval_script": EVAL_SCRIPT,
        "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
        "FAIL_TO_PASS": ["test_prices.py::test_two"],
        "PASS_TO_PASS": ["test_prices.py::test_one"],
    }
