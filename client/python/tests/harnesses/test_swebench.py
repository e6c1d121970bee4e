import json

import pytest

HARMLESS = "--- /dev/null\n+++ b/notes\n@@ -0,0 +1 @@\n+nothing\n"
HANGING = "--- /dev/null\n+++ b/conftest.py\n@@ -0,0 +1 @@\n+while True: pass\n"
GREEDY = "--- /dev/null\n+++ b/conftest.py\n@@ -0,0 +1 @@\n+data = b'x' * (1 << 30)\n"


@pytest.fixture
def evaluate(run, write, row, tmp_path):
    """Runs one patch for each instance, and returns the summary and what was printed."""

    def evaluate(patches, *flags):
        predictions = [
            {"instance_id": id, "model_name_or_path": "org/model", "model_patch": patches[id]} for id in patches
        ]
        rows = [{**row, "instance_id": id} for id in [*patches, "unanswered"]]
        rows = [{**each, "image": "absent"} if each["instance_id"] == "imageless" else each for each in rows]
        write(
            {
                "rows.json": json.dumps(rows),
                "predictions.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, predictions)),
            }
        )
        done = run("python", "-m", "kiln.swebench", "-d", "rows.json", "-p", "predictions.jsonl", "-id", "one", *flags)
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "org__model.one.json").read_text()), done.stderr

    return evaluate


def test_only_tests_that_ran_to_their_end_decide(evaluate, row):
    patches = {
        "gold": row["patch"],
        "fuzzy": row["patch"].replace("def total(prices)", "def total(items)"),
        "harmless": HARMLESS,
        "garbled": row["patch"].replace("max(", "min("),
        "greedy": GREEDY,
        "imageless": row["patch"],
        "empty": "",
    }
    summary, _ = evaluate(patches, "--memory_mb", 256)
    kinds = ("resolved", "unresolved", "error", "empty_patch", "incomplete")
    assert [summary[kind + "_ids"] for kind in kinds] == [
        ["fuzzy", "gold"],
        ["harmless"],
        ["garbled", "greedy", "imageless"],
        ["empty"],
        ["unanswered"],
    ]

    # What ended in an error, or has another patch, runs again.
    summary, printed = evaluate({**patches, "harmless": row["patch"], "gold": HANGING}, "-i", "gold", "fuzzy", "-t", 2)
    assert "Running 1 instances; 1 are graded already" in printed and "gold: error: timeout" in printed
    assert (summary["resolved_ids"], summary["error_ids"]) == (["fuzzy"], ["gold"])
    assert summary["failure_reasons"] == {"gold": "tests_timed_out"}


def test_a_run_takes_up_the_batch_that_it_left(evaluate, row, client, tmp_path):
    evaluate({"gold": row["patch"]})
    logs = tmp_path / "logs/run_evaluation/one"
    log = logs / "org__model/gold/run_instance.log"
    job = client.job(log.read_text().split()[2])
    (logs / "org__model/gold/report.json").unlink()
    (logs / "kiln-batches.json").write_text(json.dumps({job.metadata["fingerprint"]: job.batch_id}))
    summary, _ = evaluate({"gold": row["patch"]})
    assert summary["resolved_ids"] == ["gold"] and job.id in log.read_text()
    assert (logs / "kiln-batches.json").read_text() == "{}"


def test_bad_input_is_refused_by_its_cause(row, tmp_path):
    from kiln.swebench._inputs import InputError, read_inputs

    good = {"instance_id": row["instance_id"], "model_name_or_path": "m", "model_patch": None}
    for rows, predictions, cause in [
        ([{**row, "eval_script": None}], [good], "lacks eval_script"),
        ([{**row, "instance_id": "../up"}], [good], "cannot name a directory"),
        ([row], [{**good, "instance_id": "other"}], "no instance 'other'"),
        ([row], [good, {**good, "model_patch": "x"}], "two different records"),
        ([row], [{**good, "model_patch": 1}], "neither text nor null"),
        ([row], [], "no records"),
    ]:
        (tmp_path / "rows.json").write_text(json.dumps(rows))
        (tmp_path / "predictions.json").write_text(json.dumps(predictions))
        with pytest.raises(InputError, match=cause):
            read_inputs(str(tmp_path / "rows.json"), "test", str(tmp_path / "predictions.json"), None)
