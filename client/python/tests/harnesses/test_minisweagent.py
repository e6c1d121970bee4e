import gc
import json


def test_commands_run_as_under_docker(client, monkeypatch):
    from kiln.minisweagent import KilnEnvironment

    monkeypatch.setenv("FORWARDED", "hunter2")
    environment = KilnEnvironment(cwd="/etc", env={"WORD": "set"}, forward_env=["FORWARDED", "ABSENT"])
    done = environment.execute({"command": "pwd; echo $WORD >&2; echo ${#FORWARDED}; exit 3"})
    assert done == {"output": "/etc\nset\n7\n", "returncode": 3, "exception_info": ""}
    late = environment.execute({"command": "echo partial; sleep 600"}, timeout=3)
    assert (late["output"], late["returncode"]) == ("partial\n", -1) and "wall_seconds" in late["exception_info"]
    assert environment.execute({"command": "\0"})["returncode"] == -1
    assert environment.get_template_vars()["system"] == "Linux"
    del environment
    gc.collect()
    assert not list(client.sandboxes(state="running"))


def test_the_runners_predictions_resolve(run, write, row, tmp_path):
    from minisweagent.models.test_models import make_output

    commands = ["sed -i s/max/sum/ prices.py", "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"]
    model = {"model_class": "deterministic", "model_name": "scripted"}
    model["outputs"] = [make_output("", [{"command": command}]) for command in commands]
    rows = "\n".join(map(json.dumps, [row, {**row, "instance_id": "imageless", "image": "absent"}]))
    write({"data/test.jsonl": rows, "model.yaml": json.dumps({"model": model})})
    flags = ["--subset", "data", "--split", "test", "-c", "swebench.yaml", "-c", "model.yaml", "-o", "out"]
    done = run("python", "-m", "kiln.minisweagent", *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    graded = run("python", "-m", "kiln.swebench", "-d", "data/test.jsonl", "-p", "out/preds.json", "-id", "mini")
    summary = json.loads((tmp_path / "scripted.mini.json").read_text())
    assert summary["resolved_ids"] == [row["instance_id"]], done.stdout + graded.stderr
    assert summary["incomplete_ids"] == ["imageless"]
