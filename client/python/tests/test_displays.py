import pytest

import kiln


def test_a_job_returns_its_plot_and_its_value(client):
    code = "import matplotlib.pyplot as plt, pandas as pd\nplt.plot([1, 2]); plt.show()\nprint('new')\n"
    result = client.run(language="ipython", code=code + "pd.DataFrame({'a': [1]})")
    plot, table = result.displays
    assert (result.status, result.stdout, plot.main, table.main) == ("ok", "new\n", False, True)
    assert plot.png.startswith(b"\x89PNG") and table.png is None
    assert table.data["application/vnd.kiln.table+json"] == {"a": [1]} and "<table" in table.data["text/html"]

    assert client.run(language="ipython", code="1", output="none").displays == []
    failed = client.run(language="ipython", code="1 / 0")
    assert failed.status == "runtime_error" and "ZeroDivisionError" in failed.stderr
    assert client.run(language="ipython", code="exit(200)").exit_code == 200
    assert client.run(language="ipython", code="exit('why')").stderr == "why\n"
    with pytest.raises(kiln.KilnError, match="stdin: cannot be used with ipython"):
        client.run(language="ipython", code="input()", stdin="1")


def test_a_kernel_keeps_its_variables_from_step_to_step(client):
    with client.sandbox(language="ipython", secrets={"TOKEN": "hunter\nsecret"}) as s:
        assert s.run_code("x = 'lost new'; x").displays[0].text == "'lost new'"
        token = s.run_code("import os; {'token': os.environ['TOKEN']}").displays[0]
        assert "secret" not in str(token.data)

        slow = s.run_code("while True: pass", limits={"wall_seconds": 1})
        assert slow.status == "timeout" and "variables are kept" in slow.message
        again = s.run_code("x")
        assert (again.displays[0].text, again.message) == ("'lost new'", "")

        assert "variables are lost" in s.run_code("os._exit(1)").message
        assert "NameError" in s.run_code("x").stderr


def test_too_many_displays_are_cut(client):
    result = client.run(language="ipython", code="for i in range(1001): display(i)")
    assert (len(result.displays), result.truncated) == (1000, True)


def test_a_kernel_starts_with_the_variables_that_python_reads_only_then(client):
    with client.sandbox(language="ipython", env={"PYTHONPATH": "/work/src"}, files={"src/own.py": "x = 1"}) as s:
        assert s.run_code("import own; own.x").displays[0].text == "1"
