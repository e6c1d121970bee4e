"""The published SandboxFusion and Judge0 packages, unchanged. Each call names the test's own
server: left to themselves, they would use a fixed local port and a hosted service."""

import asyncio
import base64

import judge0
import pytest
import sandbox_fusion
from sandbox_fusion import RunCodeRequest


@pytest.fixture
def endpoint(server):
    url, token = server
    return f"{url}/sandboxfusion/{token}"


def test_sandbox_fusion(endpoint):
    request = RunCodeRequest(
        language="python",
        code="open('out', 'w').write(open('in').read() + input())",
        stdin="b",
        files={"in": base64.b64encode(b"a").decode()},
        fetch_files=["out"],
    )
    answer = sandbox_fusion.run_code(request, endpoint=endpoint, max_attempts=1)
    assert (answer.status, answer.compile_result, base64.b64decode(answer.files["out"])) == ("Success", None, b"ab")


def test_sandbox_fusion_async_runs_pytest(endpoint):
    request = RunCodeRequest(language="pytest", code="def test_it():\n    assert False\n", run_timeout=60)
    answer = asyncio.run(sandbox_fusion.run_code_async(request, endpoint=endpoint, max_attempts=1))
    assert (answer.status, answer.run_result.return_code) == ("Failed", 1)
    assert "1 failed" in answer.run_result.stdout


@pytest.fixture
def judge(server):
    url, token = server
    return judge0.Client(f"{url}/judge0", {"X-Auth-Token": token})


def test_judge0_test_cases(judge):
    results = judge0.run(
        client=judge,
        language=judge0.PYTHON,
        source_code="print(6 // int(input()))",
        test_cases=[("2", "3"), ("3", "3"), ("0", "0")],
    )
    Status = judge0.Status
    assert [result.status for result in results] == [Status.ACCEPTED, Status.WRONG_ANSWER, Status.RUNTIME_ERROR_NZEC]
    assert "ZeroDivisionError" in results[2].stderr and results[2].exit_code == 1


def test_judge0_additional_files(judge):
    files = judge0.Filesystem(content=judge0.File(name="data/é.txt", content="é"))
    result = judge0.run(client=judge, language=judge0.BASH, source_code="cat data/*", additional_files=files)
    assert (result.stdout, result.source_code) == ("é", "cat data/*")
    assert judge0.Submission(token=result.token).token is not None
