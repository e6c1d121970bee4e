import asyncio
import json

import pytest
from inspect_ai.util import SandboxUserUnsupportedError

import kiln
from kiln.inspect import KilnConfig, KilnSandbox

TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash

@task
def greeting():
    outputs = [
        ModelOutput.for_tool_call("mockllm/model", "bash", {"command": "echo $(id -un) $WORD $(ls) $(cat given)"}),
        ModelOutput.from_content("mockllm/model", "done"),
    ]
    for output in outputs:
        output.usage = ModelUsage()
    return Task(
        dataset=[Sample("Look around.", files={"given": "by the sample"})],
        solver=[use_tools(bash()), generate()],
        model=get_model("mockllm/model", custom_outputs=outputs),
        sandbox="kiln",
    )
"""


def test_an_eval_runs_on_the_dockerfile_beside_its_task(run, write, tmp_path, client):
    dockerfile = "FROM base\nRUN useradd -m alice\nENV WORD=set\nUSER alice\nWORKDIR /app\nCOPY . .\nCMD x"
    write({"task/task.py": TASK, "task/Dockerfile": dockerfile, "task/.dockerignore": "*\n!kept", "task/kept": ""})
    done = run("inspect", "eval", "task/task.py", "--log-format", "json", "--display", "plain")
    (log,) = (json.loads(path.read_text()) for path in tmp_path.glob("logs/*greeting*.json"))
    assert log["status"] == "success", (log.get("error"), done.stdout, done.stderr)
    (answer,) = (message["content"] for message in log["samples"][0]["messages"] if message["role"] == "tool")
    assert answer.startswith("alice set") and answer.endswith("given kept by the sample\n")
    assert "task.py" not in answer
    assert not list(client.sandboxes(state="running"))


@pytest.mark.parametrize("config", ["compose.yaml", KilnConfig(image="a", dockerfile="b")])
async def test_what_cannot_be_run_is_refused(config):
    with pytest.raises(ValueError, match="Compose|not both"):
        await KilnSandbox.task_init("task", config)


async def test_a_cancelled_command_is_killed_and_a_lost_sandbox_is_no_failed_command():
    environments = await KilnSandbox.sample_init("task", KilnConfig(total_seconds=600), {})
    sandbox = environments["default"]
    sleeping = asyncio.ensure_future(sandbox.exec(["sleep", "600"]))
    while not (await sandbox.exec(["pgrep", "sleep"])).success:
        pass
    sleeping.cancel()
    await asyncio.wait([sleeping])
    assert (await sandbox.exec(["sh", "-c", "while pgrep sleep; do :; done"], timeout=60)).success
    assert (await sandbox.exec(["absent"])).returncode == 127
    await sandbox._sandbox.close()
    with pytest.raises(kiln.SandboxGoneError):
        await sandbox.exec(["true"])
    await KilnSandbox.sample_cleanup("task", None, environments, False)


async def test_a_tenant_without_root_gets_an_ordinary_sandbox(command, monkeypatch):
    command("tenant", "create", "unrooted", "--deny-root")
    monkeypatch.setenv("KILN_TOKEN", command("key", "create", "unrooted"))
    environments = await KilnSandbox.sample_init("task", None, {})
    assert (await environments["default"].exec(["id", "-u"])).stdout == "1000\n"
    with pytest.raises(SandboxUserUnsupportedError):
        await environments["default"].exec(["true"], user="root")
    await KilnSandbox.sample_cleanup("task", None, environments, False)
