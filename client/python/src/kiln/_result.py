"""What the server says of jobs and batches. Fields that a later server adds are in `raw`."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

from ._errors import KilnError

State = Literal["queued", "running", "done"]
DeliveryState = Literal["pending", "delivered", "failed"]


@dataclass(frozen=True, kw_only=True)
class Record:
    raw: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """The JSON object as it came."""


@dataclass(frozen=True, kw_only=True)
class Usage(Record):
    queue_ms: int = 0
    start_ms: int = 0
    compile_ms: int = 0
    setup_ms: int = 0
    wall_ms: int = 0
    cpu_ms: int = 0
    peak_memory_bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class Execution(Record):
    name: str = ""
    status: str | None = None
    """How it ended, such as "ok" or "timeout". Later servers may add statuses."""
    verdict: Literal["passed", "failed"] | None = None
    message: str = ""
    exit_code: int | None = None
    signal: str | None = None
    stdout: str = ""
    stderr: str = ""
    truncated: bool = False
    usage: Usage = field(default_factory=Usage)

    @property
    def ok(self) -> bool:
        """Whether it ended well and was not judged wrong."""
        return self.status == "ok" and self.verdict != "failed"

    @property
    def passed(self) -> bool:
        """The verdict. It raises KilnError if there is none, so that kiln's own failure is never scored."""
        if self.verdict is None:
            why = "it had nothing to be judged by" if self.status == "ok" else self.message or "it is not done"
            raise KilnError(f"there is no verdict (status {self.status}): {why}")
        return self.verdict == "passed"

    @property
    def stdout_bytes(self) -> bytes:
        return self._exact("stdout_base64", self.stdout)

    @property
    def stderr_bytes(self) -> bytes:
        return self._exact("stderr_base64", self.stderr)

    def _exact(self, name: str, text: str) -> bytes:
        return base64.b64decode(self.raw[name]) if name in self.raw else text.encode()


@dataclass(frozen=True, kw_only=True, repr=False)
class CaseResult(Execution):
    returned: Any = None
    """What the entry point returned. An integer of more than a million digits is a Decimal."""

    def __repr__(self) -> str:
        try:
            returned = repr(self.returned)
        except (ValueError, RecursionError):  # Python refuses to print a long integer or a deep list.
            returned = "..."
        return f"{super().__repr__().removesuffix(')')}, returned={returned})"


@dataclass(frozen=True, kw_only=True)
class GroupResult(Record):
    name: str
    weight: float = 0
    score: float = 0
    cases_passed: int = 0
    cases_total: int = 0


@dataclass(frozen=True, kw_only=True)
class TestResult(Record):
    __test__ = False  # Not for pytest to collect.

    id: str
    name: str = ""
    classname: str = ""
    file: str = ""
    outcome: Literal["passed", "failed", "skipped"]
    seconds: float = 0
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class Report(Record):
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    tests: list[TestResult] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Artifact(Record):
    path: str
    size: int
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Display(Record):
    """A rich result of code in the language ipython, such as a plot or a table."""

    main: bool = False
    """Whether it is the value of the code's last expression."""
    data: dict[str, Any] = field(default_factory=dict, repr=False)
    """Its forms by MIME type, as Jupyter gives them."""

    @property
    def text(self) -> str:
        return str(self.data.get("text/plain", ""))

    @property
    def png(self) -> bytes | None:
        return base64.b64decode(self.data["image/png"]) if "image/png" in self.data else None


@dataclass(frozen=True, kw_only=True)
class Result(Execution):
    id: str
    state: State
    batch_id: str | None = None
    index: int | None = None
    """The job's place in its batch, when it comes from a batch's results."""
    metadata: dict[str, Any] = field(default_factory=dict)
    compile_output: str = ""
    setup_output: str = ""
    cases: list[CaseResult] = field(default_factory=list)
    cases_passed: int | None = None
    cases_total: int | None = None
    score: float | None = None
    groups: list[GroupResult] = field(default_factory=list)
    report: Report | None = None
    artifacts: list[Artifact] = field(default_factory=list)
    displays: list[Display] = field(default_factory=list)
    backend: str | None = None
    image: str | None = None
    worker: str | None = None
    attempts: int = 0


@dataclass(frozen=True, kw_only=True)
class Reward(Record):
    sample: int
    """The completion's place in the call."""
    reward: float | None = None
    """From 0 to 1, or None if kiln failed to judge the completion."""
    job_id: str | None = None
    status: str | None = None
    cause: str = ""
    """The kind of failure, such as "wrong_answer" or "missing_module"."""
    why: str = ""


@dataclass(frozen=True, kw_only=True)
class SandboxInfo(Record):
    id: str
    state: State
    """It is "running" while the sandbox is open, whether it is busy, idle or paused."""
    name: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    paused: bool = False
    created_at: str = ""
    expires_at: str | None = None
    status: str | None = None
    """How it ended, once it is done."""
    message: str = ""
    worker: str | None = None
    language: str | None = None
    image: str = ""
    user: str | None = None
    workdir: str | None = None
    limits: dict[str, float] = field(default_factory=dict)
    idle_seconds: float = 0


@dataclass(frozen=True, kw_only=True)
class Batch(Record):
    id: str
    state: State
    name: str = ""
    total: int = 0
    done: int = 0
    statuses: dict[str, int] = field(default_factory=dict)
    verdicts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Event(Record):
    type: str
    """stdout and stderr have text; state and done have a result; restart voids the output so far."""
    text: str = ""
    result: Result | None = None

    @property
    def data(self) -> bytes:
        """Exactly what the program wrote."""
        return base64.b64decode(self.raw["base64"]) if "base64" in self.raw else self.text.encode()


@dataclass(frozen=True, kw_only=True)
class DeliveryTry(Record):
    time: str
    duration_ms: int = 0
    status: int | None = None
    """The receiver's HTTP status, if it answered."""
    error: str = ""


@dataclass(frozen=True, kw_only=True)
class Delivery(Record):
    id: str
    """The webhook-id header of every try."""
    type: str
    state: DeliveryState
    url: str = ""
    job_id: str | None = None
    batch_id: str | None = None
    tries: int = 0
    history: list[DeliveryTry] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Snapshot(Record):
    id: str
    """A job or a sandbox starts from the snapshot by naming this in its field `snapshot`."""
    state: Literal["pending", "ready"]
    name: str = ""
    sandbox_id: str = ""
    processes: bool = False
    """Whether it has the sandbox's processes as well as its files."""
    bytes: int = 0
    backend: str | None = None
    image: str | None = None
    created_at: str = ""
    expires_at: str = ""


R = TypeVar("R", bound=Record)

_NESTED: dict[str, type[Record]] = {
    "result": Result,
    "usage": Usage,
    "cases": CaseResult,
    "groups": GroupResult,
    "report": Report,
    "tests": TestResult,
    "artifacts": Artifact,
    "displays": Display,
    "history": DeliveryTry,
}


def parse(kind: type[R], raw: dict[str, Any]) -> R:
    values = {each.name: raw[each.name] for each in fields(kind) if raw.get(each.name) is not None}
    for name in values.keys() & _NESTED.keys():
        value, inner = values[name], _NESTED[name]
        values[name] = [parse(inner, item) for item in value] if isinstance(value, list) else parse(inner, value)
    values["raw"] = raw
    return kind(**values)
