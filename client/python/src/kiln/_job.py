"""The shape of a job. These are plain dicts, so a field that a later server adds can be sent as it is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict


class Blob(TypedDict):
    """Bytes that were uploaded with put_blob."""

    blob: str


class Base64(TypedDict):
    base64: str


Content = str | bytes | Blob | Base64


class Limits(TypedDict, total=False):
    wall_seconds: float
    cpu_seconds: float
    compile_seconds: float
    setup_seconds: float
    total_seconds: float
    cpus: float
    memory_mb: int
    compile_memory_mb: int
    disk_mb: int
    pids: int
    output_bytes: int
    total_output_bytes: int


class Case(TypedDict, total=False):
    """One run. With an entry point it has call and expected; otherwise the other fields."""

    name: str
    group: str
    stdin: Content
    args: Sequence[str]
    expected_stdout: Content
    call: Sequence[Any]
    expected: Any
    also_expected: Sequence[Any]


class _Program(TypedDict):
    language: str
    code: Content


class Checker(_Program, total=False):
    """A checker or an interactor."""

    protocol: Literal["kiln", "testlib", "kattis"]
    files: Mapping[str, Content]
    args: Sequence[str]
    image: str
    limits: Limits


class _Named(TypedDict):
    name: str


class Group(_Named, total=False):
    weight: float
    per_case: bool


class Network(TypedDict):
    allow: Sequence[str]


class Setup(TypedDict, total=False):
    commands: Sequence[Sequence[str]]
    inputs: Sequence[str]
    env: Mapping[str, str]
    network: Network
    secrets: Mapping[str, str]


class Webhook(TypedDict):
    url: str


class FileOperation(TypedDict, total=False):
    """A file that a step of a held sandbox reads or writes."""

    op: Literal["read", "write"]
    path: str
    content: Content


class Job(TypedDict, total=False):
    name: str
    metadata: Mapping[str, Any]

    language: str
    code: Content
    command: Sequence[str]
    image: str
    user: str
    snapshot: str

    files: Mapping[str, Content]
    archive: Content
    remove: Sequence[str]
    overlay: Content
    workdir: str
    writable: Sequence[str]
    setup: Setup

    stdin: Content
    args: Sequence[str]
    env: Mapping[str, str]
    secrets: Mapping[str, str]

    expected_stdout: Content
    tests: Content
    cases: Sequence[Case] | Blob
    fail_fast: bool
    case_process: Literal["fresh", "shared"]
    entry_point: str
    compare: Literal["lines", "exact", "tokens", "decimal_lines", "line_sets"]
    ignore_case: bool
    tolerance: float
    tolerance_kind: Literal["either", "absolute", "relative"]
    checker: Checker
    interactor: Checker
    groups: Sequence[Group]
    junit: str
    must_pass: Sequence[str]

    collect: Sequence[str]
    output: Literal["all", "failed", "none"]

    limits: Limits
    network: Network
    isolation: Literal["docker", "gvisor", "firecracker"]
    gpus: int
    priority: Literal["low", "normal", "high"]
    webhook: Webhook

    idle_seconds: float
    file: FileOperation
    shell: str
