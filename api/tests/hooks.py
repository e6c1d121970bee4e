"""Steers schemathesis toward things that exist, and away from waits that no worker would end."""

import json
import os
import re
import urllib.request
import zlib
from typing import Any

import schemathesis


def ask(path: str, method: str = "GET", body: bytes | None = None) -> Any:
    headers = {"Authorization": "Bearer " + os.environ["KILN_TOKEN"]}
    request = urllib.request.Request(os.environ["KILN_URL"] + path, body, headers, method=method)
    with urllib.request.urlopen(request) as answer:
        return json.load(answer)


# What run.sh has seeded, by the part of a path that comes before its id.
REAL = {
    "jobs": [job["id"] for job in ask("/v1/jobs")["jobs"]],
    "batches": [batch["id"] for batch in ask("/v1/batches")["batches"]],
    "deliveries": [delivery["id"] for delivery in ask("/v1/deliveries")["deliveries"]],
    "blobs": [ask("/v1/blobs", "PUT", b"\0\xff")["blob"]],
}
SUBMIT = ask("/openapi.json")["paths"]["/v1/jobs"]["post"]
WAIT = next(p["schema"]["pattern"] for p in SUBMIT["parameters"] if p["name"] == "wait")


def is_wait(value: object) -> bool:
    return re.fullmatch(WAIT, str(value[0] if isinstance(value, list) and value else value)) is not None


def admissible(job: dict[str, Any], dice: int, program: dict[str, Any]) -> dict[str, Any]:
    """Keeps two generated fields. With many, some rule between them nearly always refuses the job."""
    names = sorted(job)
    return {name: job[name] for name in names[dice % (len(names) or 1) :][:2]} | program


@schemathesis.hook
def before_call(_context: schemathesis.HookContext, case: schemathesis.Case, _options: dict[str, Any]) -> None:
    path = case.operation.path
    kind = path.split("/")[2] if path.startswith("/v1/") else ""
    dice = zlib.crc32(ascii((case.path_parameters, case.query, case.body)).encode())
    query = case.query if isinstance(case.query, dict) else {}

    if is_wait(query.get("wait")) or (path.endswith("/exec") and "wait" not in query):
        case.query = query | {"wait": "1ms"}

    # A stream ends only for what is done.
    if "{" in path and (dice % 2 or path.endswith(("/events", "/results"))) and all(case.path_parameters.values()):
        real = REAL.get(kind) or [ask("/v1/sandboxes", "POST", b"{}")["id"]]
        chosen = real[dice // 2 % len(real)]
        case.path_parameters = {name: "out.txt" if name == "path" else chosen for name in case.path_parameters}

    if dice % 3 and isinstance(case.body, dict) and case.meta and case.meta.generation.mode.is_positive:
        program = {} if path == "/v1/sandboxes" else {"language": "python", "code": "pass"}
        if kind == "batches":
            jobs = [admissible(job, dice, program) for job in case.body["jobs"]]
            case.body = {"name": case.body.get("name"), "jobs": jobs}
        else:
            case.body = admissible(case.body, dice, program)
