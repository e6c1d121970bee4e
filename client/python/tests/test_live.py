import asyncio
import errno
import io
import json
import pickle
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import kiln

GENEROUS = {"wall_seconds": 120}


@pytest.fixture
def sandbox(client):
    with client.sandbox(limits=GENEROUS) as held:
        yield held


def output(result):
    assert result.ok and not result.message, result
    return result.stdout


def test_output_arrives_while_the_job_runs(client):
    job = client.submit(language="bash", code=r"echo é; printf '\xff' >&2; sleep 600", limits={"wall_seconds": 600})
    seen = {"stdout": b"", "stderr": b""}
    for event in client.events(job.id):
        if event.type in seen:
            seen[event.type] += event.data
            if all(seen.values()):
                assert (
                    "".join(each.text for each in client.events(job.id, follow=False) if each.type == "stdout") == "é\n"
                )
                client.cancel(job.id)
    assert seen == {"stdout": "é\n".encode(), "stderr": b"\xff"}
    assert (event.type, event.result.status) == ("done", "cancelled")


def test_variables_files_and_servers_last(sandbox):
    sandbox.write_file("main.py", "mine")
    sandbox.write_file("/tmp/a/[b]*.bin", b"\x00\xff")
    output(sandbox.run_code("import os\nx = 1\nos.chdir('/tmp/a')\nos.environ['MINE'] = 'kept'"))
    assert (
        output(sandbox.run_code("print(x, os.getcwd(), os.environ['MINE'], input())", stdin="hi"))
        == "1 /tmp/a kept hi\n"
    )
    assert sandbox.read_file("/tmp/a/[b]*.bin") == b"\x00\xff"
    with pytest.raises(FileNotFoundError):
        sandbox.read_file("absent")

    output(sandbox.run("python3 -m http.server --bind 127.0.0.1 8123 &"))
    fetch = """
import time, urllib.request
while True:
    try:
        print(urllib.request.urlopen("http://127.0.0.1:8123/main.py").read().decode())
        break
    except OSError:
        time.sleep(0.05)
"""
    assert output(sandbox.run_code(fetch)) == "mine\n"
    assert sandbox.run(["sleep", "600"], limits={"wall_seconds": 0.5}).status == "timeout"
    assert output(sandbox.run_code(fetch)) == "mine\n"


def test_files_are_opened_as_a_program_would(sandbox):
    output(sandbox.run("mkdir -p pkg/a /tmp/b/c; echo 1 >pkg/a/f; touch tool locked; chmod 700 tool; chmod 400 locked"))
    output(sandbox.run("ln -s tool link; ln -s /tmp/b/c dir; mkfifo fifo; truncate -s 65M huge"))
    for path in ["link", "dir/../up", "~/x", "~x", "a b/é\n"]:
        sandbox.write_file(path, path)
        assert sandbox.read_file(path) == path.encode()
    assert output(sandbox.run("stat -c %a tool; cat tool /tmp/b/up ~/x ./~x")) == "700\nlinkdir/../up~/x~x"
    assert b"Debian" in sandbox.read_file("/etc/os-release")
    sandbox.write_file("empty", "")
    assert sandbox.read_file("empty") == b""

    def write(path):
        sandbox.write_file(path, "x")

    for use, path, kind, code, words in [
        (write, "pkg", IsADirectoryError, errno.EISDIR, "is a directory"),
        (write, "tool/x", NotADirectoryError, errno.ENOTDIR, "not a directory"),
        (write, "locked", PermissionError, errno.EACCES, "permission denied"),
        (write, "/usr/x", OSError, errno.EROFS, "writable"),
        (write, "fifo", OSError, errno.ENXIO, "FIFO"),
        (sandbox.read_file, "~", IsADirectoryError, errno.EISDIR, "is a directory"),
        (sandbox.read_file, "/tmp/absent/x", FileNotFoundError, errno.ENOENT, "no such file"),
        (sandbox.read_file, "huge", OSError, errno.EFBIG, "64 MiB"),
    ]:
        with pytest.raises(kind, match=words) as raised:
            use(path)
        error = pickle.loads(pickle.dumps(raised.value))
        assert isinstance(error, kiln.KilnError) and (error.errno, error.filename) == (code, path)
    assert output(sandbox.run("cat pkg/a/f; test ! -e /tmp/absent")) == "1\n"


def test_a_steps_files_destroy_no_work(sandbox):
    output(sandbox.run("mkdir -p pkg/a main.sh; echo 1 | tee pkg/a/f >main.sh/f; touch tool; chmod 700 tool"))
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("pkg"))
    for step in [{"files": {"pkg": "x"}}, {"archive": archive.getvalue()}, {"language": "bash", "code": "true"}]:
        result = sandbox.exec(step)
        assert result.status == "setup_error" and "directory" in result.message, result
    output(sandbox.exec(files={"tool": "new"}))
    output(sandbox.exec(workdir="/tmp/absent", collect=["x"]))
    assert (
        output(sandbox.run("cat pkg/a/f main.sh/f; stat -c %a tool; cat tool; test ! -e /tmp/absent"))
        == "1\n1\n700\nnew"
    )


def test_a_limit_kills_all_that_the_step_started(sandbox):
    def sleepers():
        listing = 'for p in /proc/[0-9]*; do mapfile -d "" a <$p/cmdline; [ "$a" = sleep ] && echo ${a[1]}; done; true'
        return sorted(output(sandbox.run(listing)).split())

    start = """
import os, signal, subprocess, time
def start(n):
    subprocess.Popen(["sleep", str(n)], start_new_session=True)
    os.system(f"env -i setsid -f sleep {n}")
    os.system(f"until [ $(grep -lzx {n} /proc/[0-9]*/cmdline | wc -l) -ge 2 ]; do :; done")
"""
    brief = {"limits": {"output_bytes": 1000}}
    flood = "print('x' * 2000)\n"
    # The first step also starts the interpreter, which must outlast it.
    assert "variables are kept" in sandbox.run_code(start + "start(501)\n" + flood + "time.sleep(600)", **brief).message
    output(sandbox.run_code("start(600)"))
    output(sandbox.run("setsid -f sleep 601"))
    assert sandbox.run("timeout 500 sleep 400; true", limits={"wall_seconds": 1}).status == "timeout"
    for code in [
        "start(502)\n" + flood,
        "try:\n    " + flood + "    time.sleep(600)\nfinally:\n    subprocess.Popen(['setsid', 'sleep', '503'])",
        "start(504)\nsignal.signal(2, signal.SIG_IGN)\n" + flood + "time.sleep(600)",
    ]:
        assert sandbox.run_code(code, **brief).status == "output_limit"
        assert sleepers() == ["600", "600", "601"]


def test_code_ends_as_a_script_would_and_keeps_its_variables(sandbox):
    failed = sandbox.run_code("x = 1\ndef f():\n    return 1 / 0\nf()")
    assert (failed.status, failed.exit_code) == ("runtime_error", 1)
    assert "return 1 / 0" in failed.stderr and "session" not in failed.stderr
    assert "SyntaxError" in sandbox.run_code("(").stderr
    assert sandbox.run_code("exit(3)").exit_code == 3
    assert output(sandbox.run_code("import os, sys\nsys.stdout.close()\nif os.fork(): os.wait()")) == ""
    output(sandbox.run_code("import multiprocessing\ndef g(n): return n + x"))
    pool = "with multiprocessing.get_context('fork').Pool(1) as p: print(p.map(g, [1]))"
    assert output(sandbox.run_code(pool)) == "[2]\n"

    install = "d=$(python3 -m site --user-site); mkdir -p $d; echo 'v = 7' > $d/fresh.py"
    output(sandbox.run(install))
    assert output(sandbox.run_code("import fresh; print(fresh.v + x)")) == "8\n"


def test_a_step_says_what_became_of_the_variables(sandbox):
    def stopped(code):
        # The output limit stops the code at a known point, however slow the host is.
        result = sandbox.run_code(code, limits={"output_bytes": 10})
        assert result.status == "output_limit", result
        return result.message

    output(sandbox.run_code("import os, signal, subprocess, time\nx = 1\nold = subprocess.Popen(['sleep', '600'])"))
    assert "variables are kept" in stopped("os.system('echo 12345678901; sleep 600'); time.sleep(600)")
    assert "variables are kept" in sandbox.run_code("while True: pass", limits={"wall_seconds": 1}).message
    assert output(sandbox.run_code("print(x, old.poll())")) == "1 None\n"

    assert "variables are lost" in stopped("signal.signal(2, signal.SIG_IGN); print('x' * 20); time.sleep(600)")
    assert "NameError" in sandbox.run_code("x").stderr

    crashed = sandbox.run_code("import os; os.abort()")
    assert crashed.signal == "SIGABRT" and "variables are lost" in crashed.message

    pid = output(sandbox.run_code("import os; print(os.getpid())")).strip()
    output(sandbox.run(f"kill -9 {pid}; until grep -q '^State:.*Z' /proc/{pid}/status; do sleep 0.05; done"))
    assert "were lost before this one" in sandbox.run_code("pass").message


def test_steps_are_judged_and_run_once(sandbox):
    assert sandbox.run_code("print(2)", expected_stdout="2").passed
    assert not sandbox.run_code("def f(): return 1", tests="assert f() == 2").passed
    assert sandbox.run_code("print(input())", cases=[{"stdin": n, "expected_stdout": n} for n in "12"]).passed

    step = {"command": ["bash", "-c", "echo once >> log"]}
    with ThreadPoolExecutor(4) as pool:
        repeats = list(pool.map(lambda _: sandbox.exec(step, idempotency_key=sandbox.id), range(4)))
    assert len({result.id for result in repeats}) == 1
    assert sandbox.read_file("log") == b"once\n"
    with pytest.raises(kiln.APIError) as refusal:
        sandbox.run("true", limits={"memory_mb": 64})
    assert refusal.value.field == "limits.memory_mb"


def test_secrets_stay_masked_and_steps_are_audited(client):
    with client.sandbox(secrets={"A": "hunter2"}, env={"B": "b"}, limits=GENEROUS) as sandbox:
        assert output(sandbox.run("echo $A $B $C | tee kept", secrets={"C": "hunter3"})) == "*** b ***\n"
        assert output(sandbox.run("cat kept; echo ${C:-gone}")) == "*** b ***\ngone\n"
    trail = client.audit(sandbox.id)
    kinds = [event["kind"] for event in trail]
    assert [kinds.count(kind) for kind in ("sandbox", "step", "command", "finished")] == [1, 2, 2, 1]
    assert "hunter" not in json.dumps(trail)
    assert client.job(sandbox.id).status == "ok"
    with pytest.raises(kiln.SandboxGoneError, match="closed"):
        sandbox.run("true")


def test_the_next_call_says_why_a_sandbox_ended(client):
    for fields, reason in [({"idle_seconds": 0.2}, "idle"), ({"limits": {"total_seconds": 0.2}}, "longest life")]:
        sandbox = client.sandbox(**fields)
        assert client.wait(sandbox.id).status == "timeout"
        with pytest.raises(kiln.SandboxGoneError, match=reason):
            sandbox.run("true")

    # The first kill may come soon enough to save the sandbox. The file grows until none can.
    with (
        client.sandbox(limits={"memory_mb": 128, **GENEROUS}) as sandbox,
        pytest.raises(kiln.SandboxGoneError, match="128 MB"),
    ):
        for _ in range(20):
            assert sandbox.run("head -c 450M /dev/zero >>large").status == "memory_limit"


def test_async(server):
    async def main():
        async with kiln.AsyncClient(*server) as client, client.sandbox(limits=GENEROUS) as sandbox:
            await sandbox.write_file("n", "20")
            await sandbox.run_code("x = int(open('n').read())")
            result = await sandbox.run_code("print(x + 1)")
            await sandbox.run("echo 22 > n")
            events = [event async for event in client.events(result.id)]
            return "".join(event.text for event in events), events[-1].type, await sandbox.read_file("n")

    assert asyncio.run(main()) == ("21\n", "done", b"22\n")
