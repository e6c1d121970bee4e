"""E2B's published code interpreter against kiln, and its SDKs for JavaScript."""

import base64
import shutil
import subprocess
import zipfile
from pathlib import Path

import e2b
import pytest
from e2b_code_interpreter import Sandbox

NODE = Path(__file__).parents[4] / "bin" / "tools" / "node"


@pytest.fixture
def s(create):
    return create(kind=Sandbox, envs={"A": "sandbox"})


def test_logs_errors_and_values(s):
    run = s.run_code("import sys\nprint('a\\x85b\\u2028c'); print('d', file=sys.stderr)\nx = 'text'; x")
    assert (run.logs.stdout, run.logs.stderr, run.text) == (["a\x85b\u2028c\n"], ["d\n"], "text")
    error = s.run_code("1 / 0").error
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero") and "\x1b" not in error.traceback
    assert s.run_code("exit()").error.name == "SystemExit"
    last = s.run_code("#" + "x" * 1_000_000 + "\n{x: [1]}")
    assert (last.results[0].json, last.execution_count) == ({"text": [1]}, 4)

    assert s.run_code("import subprocess; subprocess.run(['pkill', '-f', 'no such program']).returncode").text == "1"
    assert "".join(s.run_code("subprocess.run(['seq', '50000']);").logs.stdout).split()[-1] == "50000"

    read = "__import__('os').environ['A']"
    assert [s.run_code(read, envs=envs).text for envs in ({"A": "call"}, None)] == ["call", "sandbox"]


def test_plots_and_data_frames(s):
    code = "import matplotlib.pyplot as plt, pandas as pd\nplt.bar(['a', 'b'], [3, 4]); plt.title('T'); plt.show()\n"
    plot, frame = s.run_code(
        code + "pd.DataFrame({'n': [1, None], 'on': pd.to_datetime(['2020-01-02', None])})"
    ).results
    assert base64.b64decode(plot.png).startswith(b"\x89PNG")
    assert (plot.chart.title, plot.chart.elements[0].value) == ("T", 3)
    assert frame.is_main_result and frame.data == {"n": [1, None], "on": ["2020-01-02T00:00:00", None]}


def test_pip_installs_what_the_next_line_imports(s, tmp_path):
    assert "already satisfied: pandas" in "".join(s.run_code("!pip install pandas").logs.stdout)
    with zipfile.ZipFile(wheel := tmp_path / "wheel", "w") as archive:
        archive.writestr("answer.py", "value = 42")
        archive.writestr("answer-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1\n")
        archive.writestr("answer-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("answer-1.dist-info/RECORD", "")
    s.files.write("answer-1-py3-none-any.whl", wheel.read_bytes())
    assert s.run_code("!pip install --no-index answer-1*.whl\nimport answer; answer.value").text == "42"


def test_contexts(s):
    context = s.create_code_context(cwd="/tmp")
    s.run_code("x = 1")
    assert s.run_code("y = 2; import os; os.getcwd(), 'x' in dir()", context=context).text == "('/tmp', False)"
    s.restart_code_context(context)
    assert s.run_code("y", context=context).error.name == "NameError"
    assert context in s.list_code_contexts()
    s.remove_code_context(context)
    with pytest.raises(e2b.NotFoundException):
        s.run_code("1", context=context)
    with pytest.raises(e2b.SandboxException, match="no kernel for cobol"):
        s.run_code("1", language="cobol")
    assert s.run_code("x").text == "1"


@pytest.mark.parametrize(
    ("language", "keep", "forever", "show"),
    [
        ("python", "import os; v = os.environ['A']", "while True: pass", "print(v)"),
        ("bash", "v=$A", "sleep 600", "echo $v"),
        ("js", "const v = await process.env.A", "while (true) {}", "console.log(v)"),
        ("ts", "const v: string = process.env.A!", "while (true) {}", "console.log(v)"),
    ],
)
def test_a_timeout_interrupts_the_code_and_keeps_its_variables(s, language, keep, forever, show):
    assert s.run_code(keep, language=language).error is None
    with pytest.raises(e2b.TimeoutException):
        s.run_code(forever, language=language, timeout=2)
    assert s.run_code(show, language=language).logs.stdout == ["sandbox\n"]


def test_a_kernel_that_dies_is_replaced_and_takes_no_other_with_it(create):
    s = create(kind=Sandbox, memory_mb=512)
    other = s.create_code_context()
    s.run_code("x = 1", context=other)
    assert s.run_code("hog = b'x' * (700 << 20); import time; time.sleep(60)").error.name == "DeadKernelError"
    assert (s.run_code("2").text, s.run_code("x", context=other).text) == ("2", "1")


def test_sandboxes_from_one_boot_snapshot_share_no_randomness(create):
    code = "import random, tempfile, numpy; print(random.random(), numpy.random.rand(), tempfile.mktemp())"
    words = [create(kind=Sandbox).run_code(code).logs.stdout[0].split() for _ in range(3)]
    assert len({word for line in words for word in line}) == 9


def test_variables_outlast_a_pause(s):
    s.run_code("x = 1")
    s.pause()
    assert s.connect().run_code("x").text == "1"
    s.pause(mode="filesystem")
    assert s.connect().run_code("x").error.name == "NameError"


def test_another_template_says_that_it_has_no_interpreter(create):
    with pytest.raises(e2b.SandboxException, match="no code interpreter"):
        create("base", kind=Sandbox).run_code("1")


def test_the_javascript_sdks(tmp_path):
    (tmp_path / "node_modules").symlink_to(NODE / "node_modules")
    script = shutil.copy(Path(__file__).with_name("e2b.test.mjs"), tmp_path)
    done = subprocess.run([NODE / "bin" / "node", script], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
