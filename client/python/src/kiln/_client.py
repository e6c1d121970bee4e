"""The blocking client."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import httpx

from . import _calls
from ._encode import encode_text
from ._errors import APIError
from ._image import Build, Image
from ._job import Blob, Job, Network, Webhook
from ._result import Batch, Delivery, DeliveryState, Event, Result, Reward, SandboxInfo, Snapshot, State
from ._rewards import Completion, Problem, RewardOptions, Scoring
from ._sandbox import Sandbox, spec_of
from ._transport import Server, Transport

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Client:
    """Calls one server as one tenant. Threads may share it.

    url and token default to KILN_URL and KILN_TOKEN. After a transient failure, a call is
    retried for retry_for seconds: by default 300, or 3 while the server has never answered.
    Each submission has an idempotency key, so a repeat never runs a job twice.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_for: float | None = None,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._transport = Transport(Server(url, token, retry_for), transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.http.close()

    def run(
        self,
        job: Job | None = None,
        /,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[Job],
    ) -> Result:
        """Runs a job, given as a dict, as keywords or both, and returns its result."""
        result = self._transport.call(_calls.submit(job, fields, idempotency_key, _calls.LONG_POLL_SECONDS))
        return result if result.state == "done" else self.wait(result.id)

    def submit(
        self,
        job: Job | None = None,
        /,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[Job],
    ) -> Result:
        """Queues a job and returns at once."""
        return self._transport.call(_calls.submit(job, fields, idempotency_key))

    def job(self, id: str) -> Result:
        """Returns a job's result as it stands, without waiting."""
        return self._transport.call(_calls.job(id))

    def wait(self, id: str, *, timeout: float | None = None) -> Result:
        """Returns a job's result once it is done, or raises WaitTimeoutError."""
        deadline = _calls.Deadline(timeout)
        while True:
            result = self._transport.call(_calls.job(id, deadline.poll()))
            if deadline.is_done(result):
                return result

    def cancel(self, id: str) -> Result:
        """Cancels a job, unless it is done. A running job takes a moment to stop."""
        return self._transport.call(_calls.cancel(id))

    def artifact(self, id: str, path: str) -> bytes:
        """Returns a file that a job collected."""
        return self._transport.call(_calls.artifact(id, path))

    def audit(self, id: str) -> list[dict[str, Any]]:
        """Returns a job's audit trail, oldest event first."""
        return self._transport.call(_calls.audit(id))

    def events(self, id: str, *, follow: bool = True) -> Generator[Event, None, None]:
        """Yields a job's output as it comes, and then its result. Without follow, it does not wait for more."""
        return self._transport.follow(_calls.events(id, follow))

    def sandbox(
        self,
        job: Job | None = None,
        /,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[Job],
    ) -> Sandbox:
        """Opens a held sandbox for several steps. Describe it as a job without a program."""
        return Sandbox(self._transport, {**(job or {}), **fields}, idempotency_key)

    def join_sandbox(self, id: str) -> Sandbox:
        """Returns a held sandbox that was opened earlier, by any client of the tenant. Leaving its `with` closes it."""
        info = self._transport.call(_calls.sandbox(id))
        return Sandbox(self._transport, spec_of(info), None, info.id)

    def sandboxes(self, *, state: State | None = None) -> Generator[SandboxInfo, None, None]:
        """Yields the tenant's held sandboxes, newest first. Those that are open have the state "running"."""
        return self._transport.each(_calls.sandboxes(state))

    def snapshots(self, *, sandbox_id: str | None = None) -> Generator[Snapshot, None, None]:
        """Yields the tenant's snapshots, newest first."""
        return self._transport.each(_calls.snapshots(sandbox_id))

    def snapshot(self, id: str) -> Snapshot:
        """Returns a snapshot that has neither been deleted nor expired."""
        return self._transport.call(_calls.snapshot(id))

    def delete_snapshot(self, id: str) -> Snapshot:
        """Deletes a snapshot. Jobs that have started from it go on, and queued ones are cancelled."""
        return self._transport.call(_calls.delete_snapshot(id))

    def run_batch(
        self,
        jobs: Iterable[Job],
        *,
        name: str | None = None,
        defaults: Job | None = None,
        idempotency_key: str | None = None,
    ) -> list[Result]:
        """Runs jobs as one batch, and returns their results in the same order."""
        if not (jobs := list(jobs)):
            return []
        batch = self.submit_batch(jobs, name=name, defaults=defaults, idempotency_key=idempotency_key)
        return list(self.results(batch.id))

    def submit_batch(
        self,
        jobs: Iterable[Job],
        *,
        name: str | None = None,
        defaults: Job | None = None,
        webhook: Webhook | None = None,
        idempotency_key: str | None = None,
    ) -> Batch:
        """Queues all of the jobs, or none. defaults holds fields for the jobs that leave them out."""
        return self._transport.call(_calls.submit_batch(jobs, name, defaults, webhook, idempotency_key))

    def batch(self, id: str) -> Batch:
        """Returns a batch's current state and counts."""
        return self._transport.call(_calls.batch(id))

    def wait_batch(self, id: str, *, timeout: float | None = None) -> Batch:
        """Returns once all of a batch's jobs are done, or raises WaitTimeoutError."""
        deadline = _calls.Deadline(timeout)
        while True:
            batch = self._transport.call(_calls.batch(id, deadline.poll()))
            if deadline.is_done(batch):
                return batch

    def cancel_batch(self, id: str) -> Batch:
        """Cancels the jobs of a batch that are not done."""
        return self._transport.call(_calls.cancel_batch(id))

    def results(self, batch_id: str) -> Generator[Result, None, None]:
        """Yields a batch's results in input order, each once it is done."""
        return self._transport.follow(_calls.results(batch_id, "input"))

    def as_finished(self, batch_id: str) -> Generator[Result, None, None]:
        """Yields a batch's results as they finish. Each has its job's place in `index`."""
        return self._transport.follow(_calls.results(batch_id, "finished"))

    def rewards(
        self, completions: Iterable[Completion], problems: Iterable[Problem], **options: Unpack[RewardOptions]
    ) -> list[float]:
        """Scores each completion against the problem at the same place, from 0 to 1.

        A problem is a record of a data set that `kiln eval` reads. If kiln fails to judge a
        completion, this raises UnscoredError and does not give it a zero.
        """
        return Scoring.values(self.explain_rewards(completions, problems, **options))

    def explain_rewards(
        self, completions: Iterable[Completion], problems: Iterable[Problem], **options: Unpack[RewardOptions]
    ) -> list[Reward]:
        """Is like rewards, with the reason for each. A completion that kiln failed to judge has the reward None."""
        scoring = Scoring(completions, problems, options)
        if not scoring.samples:
            return []
        blobs = {text: self.put_blob(text) for text in scoring.uploads()}
        batch_id, found = self._transport.call(_calls.submit_rewards(scoring.request(blobs)))
        if batch_id:
            found += self._transport.follow(_calls.rewards(batch_id))
        return scoring.in_order(found)

    def put_blob(self, data: bytes | str) -> Blob:
        """Stores data that many jobs share, unless the server has it, and returns it as a content."""
        data = encode_text(data) if isinstance(data, str) else data
        try:
            return self._transport.call(_calls.find_blob(data))
        except APIError as error:
            if error.status not in (401, 403, 404):  # An answer to HEAD has no body, so let PUT explain.
                raise
        return self._transport.call(_calls.put_blob(data))

    def build_image(self, name: str, *, idempotency_key: str | None = None, **build: Unpack[Build]) -> Result:
        """Queues a build and returns at once. It is a job: `events` follows its log, and `wait` gives its result."""
        return self._transport.call(_calls.build_image(name, build, idempotency_key))

    def images(self) -> list[Image]:
        """Returns the images that the tenant's jobs can name."""
        return self._transport.call(_calls.images())

    def image(self, name: str) -> Image:
        """Returns the image that a name or an OCI reference stands for now."""
        return self._transport.call(_calls.image(name))

    def remove_image(self, name: str) -> Image:
        """Removes one of the tenant's own images. Jobs that are admitted already keep it."""
        return self._transport.call(_calls.remove_image(name))

    def network(self) -> Network | None:
        """Returns the widest network that the tenant's jobs may ask for, or None if they may have none."""
        return self._transport.call(_calls.network())

    def languages(self) -> list[dict[str, Any]]:
        """Returns the languages that the server knows."""
        return self._transport.call(_calls.languages())

    def search_audit(
        self,
        *,
        job_id: str | None = None,
        batch_id: str | None = None,
        kinds: str | Iterable[str] = (),
        since: datetime | None = None,
        until: datetime | None = None,
        newest_first: bool = False,
    ) -> Generator[dict[str, Any], None, None]:
        """Yields the tenant's audit events in order of time. A time without a zone is local."""
        return self._transport.each(_calls.search_audit(job_id, batch_id, kinds, since, until, newest_first))

    def deliveries(
        self,
        *,
        job_id: str | None = None,
        batch_id: str | None = None,
        type: str | None = None,
        state: DeliveryState | None = None,
    ) -> Generator[Delivery, None, None]:
        """Yields the tenant's webhook deliveries, newest first."""
        return self._transport.each(_calls.deliveries(job_id, batch_id, type, state))

    def delivery(self, id: str) -> Delivery:
        """Returns a delivery with its tries. id is the webhook-id that its receiver saw."""
        return self._transport.call(_calls.delivery(id))

    def redeliver(self, id: str) -> Delivery:
        """Asks the server to send an event again now, under the same id."""
        return self._transport.call(_calls.redeliver(id))

    def webhook_secret(self) -> str:
        """Returns the secret that signs the tenant's webhooks. The key needs the scope admin."""
        return self._transport.call(_calls.webhook_secret())

    def rotate_webhook_secret(self, *, overlap_seconds: float | None = None) -> str:
        """Makes a new secret and returns it. Earlier ones sign beside it for the overlap, by default a day."""
        return self._transport.call(_calls.rotate_webhook_secret(overlap_seconds))
