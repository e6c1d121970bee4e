import asyncio
import json
import pickle
import threading
import time

import httpx
import pytest

import kiln
from kiln import rewards

DOUBLE = {
    "task_id": "T/0",
    "prompt": "def double(n):\n",
    "entry_point": "double",
    "test": "def check(f):\n    assert f(2) == 4\n    assert f(3) == 6\n",
}
ASSERTS = {"task_id": 1, "test_list": [f"assert half({n}) == {n // 2}" for n in (0, 1, 4, 6)]}
SUMS = {"inputs": ["1 2\n", "2 2\n", "0 5\n", "0 0\n"], "outputs": ["3\n", "4\n", "5\n", "0\n"]}
UNITTEST = {
    "task_id": "B/0",
    "code_prompt": "def task_func(n):\n",
    "test": "import unittest\nclass TestCases(unittest.TestCase):\n"
    "    def test_a(self): self.assertEqual(task_func(1), 1)\n"
    "    def test_b(self): self.assertEqual(task_func(2), 4)\n",
}
ADD = "print(sum(map(int, input().split())))"


def test_completions_of_several_sets_and_forms_get_their_rewards_in_order(client):
    chat = [
        {"role": "assistant", "content": "<think>Hm.</think>Here:\n```python\ndef double(n):\n    return n + n\n```"}
    ]
    completions = ["    return 2 * n\n", ADD, "    return n * n\n", chat, None, "print(3)"]
    problems = [DOUBLE, json.dumps(SUMS), DOUBLE, dict(DOUBLE), DOUBLE, SUMS]
    assert client.rewards(completions, problems) == [1, 1, 0, 1, 0, 0]
    assert client.rewards([None], [DOUBLE]) == [0]
    assert client.rewards([], []) == []


def test_partial_credit_counts_assertions_cases_and_unit_tests(client):
    completions = ["def half(n): return 0", "print(3)", "def task_func(n): return n", "def half(n: oops"]
    problems = [ASSERTS, SUMS, UNITTEST, ASSERTS]
    assert client.rewards(completions, problems, partial_credit=True, image="base") == [0.5, 0.25, 0.5, 0]


def test_a_failure_is_explained(server):
    async def explain():
        async with kiln.AsyncClient(*server) as client:
            return await client.explain_rewards(["    return n * n\n", "    import nowhere\n"], [DOUBLE] * 2)

    wrong, missing = asyncio.run(explain())
    assert (wrong.reward, wrong.cause, missing.cause) == (0, "wrong_answer", "missing_module")
    assert "f(3) == 6" in wrong.why and "9" in wrong.why


def test_a_large_problem_is_uploaded_once(server):
    sent = []

    class Counting(httpx.HTTPTransport):
        def handle_request(self, request):
            sent.append(len(request.content))
            return super().handle_request(request)

    problem = {**SUMS, "question": "long " * 20_000}
    with kiln.Client(*server, transport=Counting()) as client:
        for _ in range(2):
            assert client.rewards([ADD] * 3, [json.loads(json.dumps(problem)) for _ in range(3)]) == [1] * 3
    assert 100_000 < sum(sent) < 110_000


def test_a_completion_without_a_verdict_is_not_given_a_zero(server, client):
    def cancel():
        while True:
            listed = httpx.get(server[0] + "/v1/batches", headers={"Authorization": "Bearer " + server[1]}).json()
            if running := [
                b for b in listed["batches"] if b.get("name") == "rewards: HumanEval" and b["state"] != "done"
            ]:
                return client.cancel_batch(running[0]["id"])
            time.sleep(0.05)

    threading.Thread(target=cancel, daemon=True).start()
    with pytest.raises(kiln.UnscoredError, match="1 of 2 completions") as raised:
        client.rewards([None, "    import time; time.sleep(99)\n"], [DOUBLE] * 2, timeout_seconds=60)
    assert pickle.loads(pickle.dumps(raised.value)).rewards == [0, None]


def test_bad_input_is_refused_with_its_cause(client):
    with pytest.raises(ValueError, match="2 completions and 1 problems"):
        client.rewards(["", ""], [DOUBLE])
    with pytest.raises(TypeError, match="problems must be a list"):
        client.rewards([""], DOUBLE)
    with pytest.raises(kiln.APIError, match=r"problems\[0\].*nearest is HumanEval.*lacks test"):
        client.rewards([""], [{"prompt": "", "entry_point": "f"}])


def test_the_functions_fit_trl_and_verl(server, monkeypatch):
    monkeypatch.setenv("KILN_URL", server[0])
    monkeypatch.setenv("KILN_TOKEN", server[1])
    completions = ["    return 2 * n\n", "    return 4\n"]
    theirs = {"completions": completions, "completion_ids": [[1], [2]], "trainer_state": object()}
    columns = {name: [value] * 2 for name, value in DOUBLE.items() if name != "prompt"}
    assert rewards.trl_reward()(prompts=[DOUBLE["prompt"]] * 2, **theirs, **columns) == [1, 0]
    chats = [[{"role": "user", "content": "Double it."}]] * 2
    assert rewards.trl_reward(column="task")(prompts=chats, **theirs, task=[DOUBLE] * 2) == [1, 0]

    truth = json.dumps(SUMS)
    assert rewards.compute_score(data_source="apps", solution_str=ADD, ground_truth=truth, extra_info={}) == 1
    assert rewards.compute_score_batch(
        data_sources=["apps"], solution_strs=["print(0)"], ground_truths=[truth], extra_infos=[{}], partial_credit=True
    ) == [0.25]


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        ({"call": [[(1, 2)]]}, "call has a tuple"),
        ({"call": [], "expected": (1, 2)}, "expected has a tuple"),
        ({"call": [{"a": {1}}]}, "call has a set"),
        ({"call": [], "expected": [{1: "a"}]}, "expected has a key of type int"),
    ],
)
def test_a_value_that_json_would_change_is_refused(client, case, fault):
    job = {"language": "python", "code": "def f(*a): return a", "entry_point": "f"}
    with pytest.raises(TypeError, match=rf"^jobs\[0\]\.cases\[0\]\.{fault}"):
        client.run_batch([{**job, "cases": [case]}])
    assert client.run(job, cases=[{"call": (1, {"a": 2}), "expected": [1, {"a": 2}]}]).passed
