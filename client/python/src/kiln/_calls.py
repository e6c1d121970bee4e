"""The HTTP API as values. Both clients send these, so neither knows a route."""

from __future__ import annotations

import hashlib
import math
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from ._cases import check_cases
from ._decode import decode
from ._encode import encode
from ._errors import UnreachableError, WaitTimeoutError
from ._image import Build, Image
from ._job import Blob, Job, Network, Webhook
from ._result import Batch, Delivery, Event, R, Result, Reward, SandboxInfo, Snapshot, parse

T = TypeVar("T")

# Shorter than the idle timeout of common proxies.
LONG_POLL_SECONDS = 25.0


@dataclass(frozen=True)
class Request:
    """A request that is safe to send any number of times."""

    method: str
    path: str
    query: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None


@dataclass(frozen=True)
class Call(Generic[T]):
    request: Request
    read: Callable[[bytes], T]


def _result(body: bytes) -> Result:
    return parse(Result, decode(body))


def _batch(body: bytes) -> Batch:
    return parse(Batch, decode(body))


def _delivery(body: bytes) -> Delivery:
    return parse(Delivery, decode(body))


def _secret(body: bytes) -> str:
    return str(decode(body)["secret"])


def _path(*parts: str) -> str:
    # A segment of dots would be resolved away, and reach another route.
    return "/v1/" + "/".join("%2E" * len(part) if part in (".", "..") else quote(part, safe="") for part in parts)


def _wait(seconds: float) -> dict[str, str]:
    return {"wait": f"{round(seconds * 1000)}ms"} if seconds > 0 else {}


def _create(path: str, value: object, idempotency_key: str | None, wait: float = 0) -> Request:
    headers = {"Content-Type": "application/json", "Idempotency-Key": idempotency_key or str(uuid.uuid4())}
    return Request("POST", path, _wait(wait), headers, encode(value))


def submit(job: Job | None, fields: Job, idempotency_key: str | None, wait: float = 0) -> Call[Result]:
    return Call(_create(_path("jobs"), check_cases({**(job or {}), **fields}), idempotency_key, wait), _result)


def job(id: str, wait: float = 0) -> Call[Result]:
    return Call(Request("GET", _path("jobs", id), _wait(wait)), _result)


def cancel(id: str) -> Call[Result]:
    return Call(Request("POST", _path("jobs", id, "cancel")), _result)


def artifact(id: str, path: str) -> Call[bytes]:
    return Call(Request("GET", _path("jobs", id, "artifacts", *path.split("/"))), bytes)


def audit(id: str) -> Call[list[dict[str, Any]]]:
    return Call(Request("GET", _path("jobs", id, "audit")), lambda body: decode(body)["events"])


def languages() -> Call[list[dict[str, Any]]]:
    return Call(Request("GET", _path("languages")), lambda body: decode(body)["languages"])


def network() -> Call[Network | None]:
    def read(body: bytes) -> Network | None:
        allow = decode(body).get("allow")
        return Network(allow=allow) if allow else None

    return Call(Request("GET", _path("network")), read)


def submit_batch(
    jobs: Iterable[Job], name: str | None, defaults: Job | None, webhook: Webhook | None, idempotency_key: str | None
) -> Call[Batch]:
    checked = [check_cases(job, f"jobs[{index}].") for index, job in enumerate(jobs)]
    defaults = defaults and check_cases(defaults, "defaults.")
    fields = {"name": name, "defaults": defaults, "webhook": webhook, "jobs": checked}
    given = {name: value for name, value in fields.items() if value is not None}
    return Call(_create(_path("batches"), given, idempotency_key), _batch)


def batch(id: str, wait: float = 0) -> Call[Batch]:
    return Call(Request("GET", _path("batches", id), _wait(wait)), _batch)


def cancel_batch(id: str) -> Call[Batch]:
    return Call(Request("POST", _path("batches", id, "cancel")), _batch)


def open_sandbox(spec: Job, idempotency_key: str | None) -> Call[Result]:
    return Call(_create(_path("sandboxes"), spec, idempotency_key), _result)


def exec_step(sandbox: str, step: Job, idempotency_key: str | None) -> Call[Result]:
    return Call(
        _create(_path("sandboxes", sandbox, "exec"), check_cases(step), idempotency_key, LONG_POLL_SECONDS), _result
    )


def start_step(sandbox: str, step: Job, idempotency_key: str | None) -> Call[Result]:
    request = _create(_path("sandboxes", sandbox, "exec"), check_cases(step), idempotency_key)
    return Call(replace(request, query={"wait": "0"}), _result)


def sandbox(id: str) -> Call[SandboxInfo]:
    return Call(Request("GET", _path("sandboxes", id)), lambda body: parse(SandboxInfo, decode(body)))


def set_lifetime(sandbox: str, seconds: float) -> Call[datetime]:
    def read(body: bytes) -> datetime:
        whole, _, fraction = decode(body)["expires_at"].removesuffix("Z").partition(".")
        return datetime.fromisoformat(f"{whole}.{fraction:0<6.6}+00:00")

    return Call(Request("POST", _path("sandboxes", sandbox, "lifetime"), {"seconds": str(seconds)}), read)


def close_sandbox(sandbox: str) -> Call[Result]:
    return Call(Request("DELETE", _path("sandboxes", sandbox)), _result)


def find_blob(data: bytes) -> Call[Blob]:
    digest = "sha256:" + hashlib.sha256(data).hexdigest()
    return Call(Request("HEAD", _path("blobs", digest)), lambda _: Blob(blob=digest))


def put_blob(data: bytes) -> Call[Blob]:
    request = Request("PUT", _path("blobs"), headers={"Content-Type": "application/octet-stream"}, body=data)
    return Call(request, lambda body: Blob(blob=decode(body)["blob"]))


def _image(body: bytes) -> Image:
    return parse(Image, decode(body))


def build_image(name: str, build: Build, idempotency_key: str | None) -> Call[Result]:
    return Call(_create(_path("images"), {"name": name, **build}, idempotency_key), _result)


def images() -> Call[list[Image]]:
    return Call(Request("GET", _path("images")), lambda body: [parse(Image, raw) for raw in decode(body)["images"]])


def image(name: str) -> Call[Image]:
    return Call(Request("GET", _path("images", name)), _image)


def remove_image(name: str) -> Call[Image]:
    return Call(Request("DELETE", _path("images", name)), _image)


def delivery(id: str) -> Call[Delivery]:
    return Call(Request("GET", _path("deliveries", id)), _delivery)


def redeliver(id: str) -> Call[Delivery]:
    return Call(Request("POST", _path("deliveries", id, "redeliver")), _delivery)


def webhook_secret() -> Call[str]:
    return Call(Request("GET", _path("webhook-secret")), _secret)


def rotate_webhook_secret(overlap_seconds: float | None) -> Call[str]:
    query = {} if overlap_seconds is None else {"overlap_seconds": str(math.ceil(overlap_seconds))}
    return Call(Request("POST", _path("webhook-secret", "rotate"), query), _secret)


@dataclass(frozen=True)
class Page(Generic[T]):
    """Part of a listing, with the call that gets the next part if there is one."""

    items: list[T]
    next: Call[Page[T]] | None


def _listing(request: Request, name: str, read_item: Callable[[dict[str, Any]], T]) -> Call[Page[T]]:
    def read(body: bytes) -> Page[T]:
        page = decode(body)
        items = [read_item(item) for item in page[name]]
        if "next_cursor" not in page:
            return Page(items, None)
        further = replace(request, query={**request.query, "cursor": page["next_cursor"]})
        return Page(items, _listing(further, name, read_item))

    return Call(request, read)


def _given(**filters: str | None) -> dict[str, str]:
    return {name: value for name, value in filters.items() if value is not None}


def deliveries(job_id: str | None, batch_id: str | None, type: str | None, state: str | None) -> Call[Page[Delivery]]:
    query = _given(job_id=job_id, batch_id=batch_id, type=type, state=state)
    return _listing(Request("GET", _path("deliveries"), query), "deliveries", lambda raw: parse(Delivery, raw))


def sandboxes(state: str | None) -> Call[Page[SandboxInfo]]:
    request = Request("GET", _path("sandboxes"), _given(state=state))
    return _listing(request, "sandboxes", lambda raw: parse(SandboxInfo, raw))


def _parse_snapshot(raw: dict[str, Any]) -> Snapshot:
    return replace(parse(Snapshot, {**raw, "id": raw["snapshot"]}), raw=raw)


def _snapshot(body: bytes) -> Snapshot:
    return _parse_snapshot(decode(body))


def take_snapshot(
    sandbox: str, name: str | None, keep_seconds: float | None, processes: bool, idempotency_key: str | None
) -> Call[Snapshot]:
    fields = {"name": name, "keep_seconds": keep_seconds, "processes": processes}
    given = {key: value for key, value in fields.items() if value is not None}
    return Call(_create(_path("sandboxes", sandbox, "snapshots"), given, idempotency_key, LONG_POLL_SECONDS), _snapshot)


def snapshots(sandbox_id: str | None) -> Call[Page[Snapshot]]:
    return _listing(Request("GET", _path("snapshots"), _given(sandbox_id=sandbox_id)), "snapshots", _parse_snapshot)


def snapshot(id: str) -> Call[Snapshot]:
    return Call(Request("GET", _path("snapshots", id)), _snapshot)


def delete_snapshot(id: str) -> Call[Snapshot]:
    return Call(Request("DELETE", _path("snapshots", id)), _snapshot)


def search_audit(
    job_id: str | None,
    batch_id: str | None,
    kinds: str | Iterable[str],
    since: datetime | None,
    until: datetime | None,
    newest_first: bool,
) -> Call[Page[dict[str, Any]]]:
    query = _given(
        job_id=job_id,
        batch_id=batch_id,
        kind=(kinds if isinstance(kinds, str) else ",".join(kinds)) or None,
        since=since.astimezone(timezone.utc).isoformat() if since else None,
        until=until.astimezone(timezone.utc).isoformat() if until else None,
        order="newest" if newest_first else None,
    )
    return _listing(Request("GET", _path("audit"), query), "events", dict)


class Deadline:
    """Splits a wait into long polls."""

    def __init__(self, timeout: float | None) -> None:
        self._end = float("inf") if timeout is None else time.monotonic() + timeout

    def poll(self) -> float:
        return min(LONG_POLL_SECONDS, self._end - time.monotonic())

    def is_done(self, answer: Result | Batch) -> bool:
        """Whether the wait is over. It raises if the time ran out first."""
        if answer.state != "done" and self.poll() <= 0:
            raise WaitTimeoutError(answer.id)
        return answer.state == "done"


def results(batch_id: str, order: str) -> LineStream[Result]:
    return LineStream(_path("batches", batch_id, "results"), {"order": order, "follow": "true"}, Result)


def submit_rewards(request: Mapping[str, object]) -> Call[tuple[str | None, list[Reward]]]:
    """Gives the id of the batch, if any sample runs, and the rewards of the samples that do not."""

    def read(body: bytes) -> tuple[str | None, list[Reward]]:
        answer = decode(body)
        return answer.get("batch_id"), [parse(Reward, raw) for raw in answer["rewards"]]

    return Call(_create(_path("rewards"), request, None), read)


def rewards(batch_id: str) -> LineStream[Reward]:
    return LineStream(_path("batches", batch_id, "rewards"), {}, Reward)


class LineStream(Generic[R]):
    """A batch's results or rewards. As a Stream, it keeps its place across connections."""

    def __init__(self, path: str, query: dict[str, str], kind: type[R]) -> None:
        self._path, self._query, self._kind = path, query, kind
        self._partial = bytearray()

    def open(self) -> Request:
        self._partial.clear()
        return Request("GET", self._path, dict(self._query))

    def feed(self, chunk: bytes) -> Iterator[R]:
        *lines, rest = chunk.split(b"\n")
        for line in lines:
            result = parse(self._kind, decode(bytes(self._partial) + line))
            self._partial.clear()
            self._query["cursor"] = result.raw["cursor"]
            yield result
        self._partial += rest

    def end(self) -> None:
        if self._partial.strip():
            raise UnreachableError("the stream of results ended in the middle of one")


def events(id: str, follow: bool) -> EventStream[Event]:
    return EventStream(_path("jobs", id, "events"), Event, follow)


class EventStream(Generic[R]):
    """The server-sent events of a job or a process. As a Stream, it keeps its place across connections."""

    def __init__(self, path: str, kind: type[R], follow: bool, cursor: str = "") -> None:
        self._path, self._kind = path, kind
        self._query = {"follow": "true" if follow else "false"}
        if cursor:
            self._query["cursor"] = cursor
        self._may_end = not follow
        self._partial = bytearray()

    def open(self) -> Request:
        self._partial.clear()
        return Request("GET", self._path, dict(self._query))

    def feed(self, chunk: bytes) -> Iterator[R]:
        *lines, rest = chunk.split(b"\n")
        for end in lines:
            line = bytes(self._partial) + end
            self._partial.clear()
            # An event's data line repeats its id and type, so the other lines can be skipped.
            if line.startswith(b"data:"):
                event = parse(self._kind, decode(line.removeprefix(b"data:")))
                self._query["cursor"] = event.raw["cursor"]
                self._may_end = self._may_end or event.raw["type"] == "done"
                yield event
        self._partial += rest

    def end(self) -> None:
        if not self._may_end:
            raise UnreachableError("the stream of events ended too early")
