import asyncio
from datetime import datetime, timedelta, timezone

import pytest

import kiln

GENEROUS = {"wall_seconds": 120}


@pytest.fixture
def sandbox(client):
    with client.sandbox(limits=GENEROUS, env={"GIVEN": "given"}) as held:
        yield held


def output(result):
    assert result.ok and not result.message and not result.stderr, result
    return result.stdout


def cancel_once_it_prints(client, step):
    for event in client.events(step.id):
        if event.type == "stdout":
            client.cancel(step.id)
    return event.result


def test_cancelling_a_running_step_keeps_the_sandbox(client, sandbox):
    output(sandbox.run_code("x = 1"))
    step = sandbox.start(command=["bash", "-c", "setsid -f sleep 100; echo begun; sleep 100"], expected_stdout="x")
    result = cancel_once_it_prints(client, step)
    assert (result.status, result.stdout, result.verdict) == ("cancelled", "begun\n", None)
    assert "sleep" not in output(sandbox.run("cat /proc/[0-9]*/comm"))

    step = sandbox.start(language="python", code="x = 2\nprint('begun')\nwhile True: pass")
    result = cancel_once_it_prints(client, step)
    assert result.status == "cancelled" and "variables are kept" in result.message
    assert output(sandbox.run_code("print(x)")) == "2\n"


def test_a_command_that_takes_too_much_memory_dies_alone(client):
    hog = "import time\nx = b'x' * (200 << 20)\ntime.sleep(100)"
    with client.sandbox(limits={"memory_mb": 128, **GENEROUS}) as sandbox:
        output(sandbox.run_code("y = 1; open('file', 'w').write('kept')"))
        result = sandbox.run(["python3", "-c", hog])
        assert result.status == "memory_limit" and "gone" not in result.message
        assert output(sandbox.run_code("print(y)")) == "1\n"
        result = sandbox.run_code(hog)
        assert result.status == "memory_limit" and "variables are lost; files are kept" in result.message
        assert output(sandbox.run_code("print(open('file').read())")) == "kept\n"

        # Killing a process does not free the memory of files, so here the sandbox ends, with no step to notice.
        output(sandbox.run("mkfifo start"))
        # One writer alone may be killed right at the limit, which saves the sandbox. So there are several commands.
        for _ in range(6):
            output(sandbox.run("(: <start; head -c 300M /dev/zero >>large) &"))
        output(sandbox.run("(sleep 1; : >start) &"))
        assert client.wait(sandbox.id, timeout=120).status == "memory_limit"


def test_a_shell_keeps_its_state(sandbox):
    sandbox.write_file("/tmp/a b/activate", "export PATH=/nowhere:$PATH; greet() { echo hello $1; }")
    output(sandbox.shell("cd '/tmp/a b'; source activate; export A=$'1\\n2'; b=(x 'y z'); unset GIVEN; umask 027"))
    output(sandbox.shell("declare -A m=([k]=v); alias hi='greet you'; shopt -s extglob; set -u -o pipefail"))
    show = 'echo "$PWD|${PATH%%:*}|${b[1]}|${m[k]}|${GIVEN-unset}|$(umask)"; printenv A; hi'
    state = "/tmp/a b|/nowhere|y z|v|unset|0027\n1\n2\nhello you\n"
    assert output(sandbox.shell(show)) == state
    assert sandbox.shell("false | true").exit_code == 1
    assert output(sandbox.run("echo $PWD $GIVEN")) == "/work given\n"

    assert sandbox.shell("cd /; sleep 100", limits={"wall_seconds": 0.5}).status == "timeout"
    assert sandbox.shell("if (").exit_code == 2
    assert sandbox.shell("exec true").ok
    assert output(sandbox.shell(show)) == state
    assert sandbox.shell("pushd /usr >/dev/null; exit 3").exit_code == 3
    assert output(sandbox.shell("trap 'echo bye' EXIT; pwd; popd; read line", stdin="in\n")) == "/usr\n/tmp/a b\nbye\n"
    assert output(sandbox.shell("echo $line $PWD $A $1", workdir="/tmp", env={"A": "3"}, args=["x"])) == "in /tmp 3 x\n"
    assert sandbox.shell("set -e; c=1; false; c=2").exit_code == 1
    assert output(sandbox.shell("echo $c $A $PWD")) == "1 3 /tmp\n"


def test_shell_belongs_to_a_step_without_a_program(client, sandbox):
    for field, call in [
        ("shell", lambda: client.run(shell="true")),
        ("shell", lambda: client.sandbox(shell="true")),
        ("shell", lambda: sandbox.shell("a\0")),
        ("command", lambda: sandbox.shell("true", command=["true"])),
    ]:
        with pytest.raises(kiln.APIError) as refusal:
            call()
        assert refusal.value.field == field


def test_sandboxes_are_listed_and_joined(client, server):
    with client.sandbox(name="mine", language="bash", metadata={"a": 1}, limits=GENEROUS) as sandbox:
        step = sandbox.run("echo kept >file")
        (listed,) = [each for each in client.sandboxes(state="running") if each.id == sandbox.id]
        assert (listed.name, listed.metadata, listed.image, listed.paused) == ("mine", {"a": 1}, "base", False)
        assert listed == sandbox.info() and listed.limits["total_seconds"] == 3600 and listed.expires_at
        assert output(client.join_sandbox(sandbox.id).run_code("cat file")) == "kept\n"
        with pytest.raises(kiln.APIError) as refusal:
            client.join_sandbox(step.id)
        assert refusal.value.status == 404

        async def join():
            async with kiln.AsyncClient(*server) as other, await other.join_sandbox(sandbox.id) as joined:
                assert sandbox.id in [each.id async for each in other.sandboxes()]
                assert (await joined.set_lifetime(600)) and (await joined.info()).state == "running"
                assert (await joined.start(shell="cd /tmp")).id
                return await joined.shell("cat ../work/file")

        assert output(asyncio.run(join())) == "kept\n"
    assert sandbox.id not in [each.id for each in client.sandboxes(state="running")]
    assert [each.status for each in client.sandboxes(state="done") if each.id == sandbox.id] == ["ok"]
    with pytest.raises(kiln.SandboxGoneError):
        sandbox.set_lifetime(600)


def test_a_lifetime_is_lengthened_and_shortened(client):
    day = 24 * 3600
    client.sandbox(limits={"total_seconds": day}).close()
    with pytest.raises(kiln.APIError, match="maximum of 14400"):
        client.submit(command=["true"], limits={"total_seconds": day})

    with client.sandbox(limits={"total_seconds": 3, **GENEROUS}) as sandbox:
        assert sandbox.set_lifetime(day) > datetime.now(timezone.utc) + timedelta(hours=23)
        output(sandbox.run("sleep 3.2"))
        with pytest.raises(kiln.APIError, match="maximum of 86400"):
            sandbox.set_lifetime(day + 1)
        step = sandbox.start(command=["bash", "-c", "echo begun; sleep 100"])
        for event in client.events(step.id):
            if event.type == "stdout":
                sandbox.set_lifetime(0.1)
        assert event.result.status == "timeout" and "longest life" in client.wait(sandbox.id).message
