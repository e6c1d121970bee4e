import json

import pytest

REWARD = "#!/bin/bash\nif {}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt\n"

TASKS = {
    "files": {
        "environment/Dockerfile": "FROM base\nRUN useradd -m -g users alice\nUSER alice:users\nENV WORD=set\n"
        "WORKDIR /app\nCOPY input .\nCMD bash",
        "environment/input": "text\n",
        "solution/solve.sh": "#!/bin/bash\necho $(id -un) $WORD $(cat input) >output\n",
        "tests/test.sh": REWARD.format("grep -x 'alice set text' /app/output >&2"),
    },
    # The server outlives the command that started it.
    "tmux": {
        "environment/Dockerfile": "FROM base\nRUN echo 21 >/etc/half",
        "solution/solve.sh": "#!/bin/bash\ntmux new-session -d -s main\n"
        "tmux send-keys -t main 'tty; echo $(( $(cat /etc/half) * 2 )); tmux wait-for -S typed' Enter\n"
        "tmux wait-for typed\n",
        "tests/test.sh": REWARD.format("tmux capture-pane -p -t main | grep -A1 ^/dev/pts | grep -x 42 >&2"),
    },
    "image": {
        "task.toml": '[environment]\ndocker_image = "base"\nworkdir = "/srv"\nnetwork_mode = "no-network"\n',
        "environment/notes": "uploaded\n",
        "solution/solve.sh": "#!/bin/bash\ncp notes copy\n",
        "tests/test.sh": REWARD.format("grep uploaded /srv/copy >&2"),
    },
}


@pytest.fixture
def trials(run, write, tmp_path):
    def trials(tasks, agent):
        for name, files in tasks.items():
            files = {"instruction.md": "Solve it.", "task.toml": "", **files}
            write({f"tasks/{name}/{path}": text for path, text in files.items()})
        flags = ["-p", "tasks", "-a", agent, "-e", "kiln.harbor:KilnEnvironment", "-n", 2, "-y", "-o", "jobs"]
        done = run("harbor", "run", *flags)
        return [json.loads(path.read_text()) for path in tmp_path.glob("jobs/*/*/result.json")], done

    return trials


@pytest.mark.parametrize(("agent", "reward"), [("oracle", 1), ("nop", 0)])
def test_rewards(trials, client, agent, reward):
    results, done = trials(TASKS, agent)
    assert [result["exception_info"] for result in results] == [None] * len(TASKS), done.stdout + done.stderr
    rewards = {result["task_name"]: result["verifier_result"]["rewards"]["reward"] for result in results}
    assert rewards == dict.fromkeys(TASKS, reward)
    assert not list(client.sandboxes(state="running"))


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [("docker-compose.yaml", "services: {}", "Compose"), ("Dockerfile", "FROM base\nENTRYPOINT x", "an ENTRYPOINT")],
)
def test_what_would_score_wrongly_is_refused(trials, file, text, cause):
    results, done = trials({"refused": {**TASKS["files"], "environment/" + file: text}}, "nop")
    assert "does not run " + cause in " ".join((json.dumps(results) + done.stdout + done.stderr).split())
