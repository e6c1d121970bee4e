"""One instance as a job, and its result as the official harness's files."""

from __future__ import annotations

import hashlib
import json
import shlex
from pathlib import Path

from swebench.harness import constants
from swebench.harness.grading import get_eval_report
from swebench.harness.run_evaluation import CONTAINER_WORKDIR, GIT_APPLY_CMDS
from swebench.harness.utils import make_test_spec

from .._encode import encode_text
from .._job import Job
from .._result import Result
from ._inputs import InputError, Row

_PATCH, _EVAL = constants.CONTAINER_PATCH_FILE, "/eval.sh"
_RESET = "{ git checkout -- . ; git clean -fd; }"
_APPLY = " || ".join(
    [f"{GIT_APPLY_CMDS[0]} {_PATCH}"]
    + [f"{{ {_RESET}; {command} {_PATCH}; }}" for command in GIT_APPLY_CMDS[1:]]
    + [f"git apply --check --reverse {_PATCH}"]
)
# Applying the patch is logged on stderr. Stdout has both streams of the tests, in the order that the grader needs.
_SCRIPT = f"""
if ! {{ {_APPLY}; }} >&2; then
    printf '\\n%s\\n' {shlex.quote(constants.APPLY_PATCH_FAIL)} >&2
    exit 1
fi
printf '\\n%s\\n' {shlex.quote(constants.APPLY_PATCH_PASS)} >&2
exec /bin/bash {_EVAL} 2>&1
"""


class Instance:
    """A prediction that has a patch, with its row of the data set."""

    def __init__(self, row: Row, prediction: Row, run_id: str, settings: Job) -> None:
        """settings has the limits and the network of its job."""
        self._settings = settings
        self._spec, self._prediction = make_test_spec(row), prediction
        self.id: str = row["instance_id"]
        if any(self._spec.image_assets.get(kind) for kind in ("patch", "test_patch")):
            raise InputError(f"{self.id} has image_assets, which are not supported")
        model = str(prediction["model_name_or_path"]).replace("/", "__")
        self.directory = Path(constants.RUN_EVALUATION_LOG_DIR, run_id, model, self.id)
        self._patch, self._eval_script = encode_text(prediction["model_patch"]), encode_text(self._spec.eval_script)

    @property
    def fingerprint(self) -> str:
        """Tells this run of the instance from one with another patch, image, tests or settings."""
        parts = (self._patch, self._eval_script, self._spec.image, self.directory, self._settings)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def is_graded(self) -> bool:
        patch = self.directory / "patch.diff"
        return (self.directory / constants.LOG_REPORT).exists() and patch.exists() and patch.read_bytes() == self._patch

    def forget(self) -> None:
        """Removes what an earlier run left, which the summary would read."""
        for name in (constants.LOG_REPORT, constants.LOG_TEST_OUTPUT, constants.LOG_INSTANCE):
            (self.directory / name).unlink(missing_ok=True)

    def job(self) -> Job:
        return self._settings | Job(
            name=self.id,
            metadata={"fingerprint": self.fingerprint},
            image=self._spec.image,
            user="root",
            writable=["/"],
            workdir=CONTAINER_WORKDIR,
            files={_PATCH: self._patch, _EVAL: self._eval_script},
            command=["/bin/bash", "-c", _SCRIPT],
        )

    def record(self, result: Result) -> str:
        """Writes the instance's files, and says what came of it. Only tests that ran to their end get a report."""
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / "patch.diff").write_bytes(self._patch)
        (self.directory / "eval.sh").write_bytes(self._eval_script)
        log = f"kiln job {result.id} on {result.image}: {result.status}. {result.message or ''}\n{result.stderr}"
        (self.directory / constants.LOG_INSTANCE).write_bytes(encode_text(log))
        if result.stderr.rstrip().endswith(constants.APPLY_PATCH_FAIL):
            return "error: the patch does not apply"
        output = self.directory / constants.LOG_TEST_OUTPUT
        # The summary classifies a timeout by this line.
        late = f"\n\nTimeout error: {self._settings['limits']['wall_seconds']} seconds exceeded."
        output.write_bytes(encode_text(result.stdout + (late if result.status == "timeout" else "")))
        if result.status not in ("ok", "runtime_error") or constants.APPLY_PATCH_PASS not in result.stderr:
            return f"error: {result.status}: {result.message}"
        report = get_eval_report(self._spec, self._prediction, str(output), True)
        # A report marks the instance as done, so it appears whole or not at all.
        partial = self.directory / "report.partial"
        partial.write_text(json.dumps(report, indent=4))
        partial.replace(self.directory / constants.LOG_REPORT)
        return "resolved" if report[self.id]["resolved"] else "unresolved"
