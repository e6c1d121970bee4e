"""Runs instances as one batch, which a later run can take up."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from .._client import Client
from .._errors import APIError
from .._job import Job
from ._instance import Instance


def run_instances(
    client: Client, instances: list[Instance], defaults: Job, batch_file: Path, report: Callable[[str, str], None]
) -> None:
    """Calls report with each instance's id and outcome. batch_file has the batch's id while it is being read."""
    pending = {instance.fingerprint: instance for instance in instances}
    for instance in instances:
        instance.forget()

    def collect(batch: str) -> None:
        for result in client.as_finished(batch):
            # A job that was cancelled while nobody was reading is run again.
            if result.status != "cancelled" or batch == own_batch:
                instance = pending.pop(result.metadata["fingerprint"], None)
                if instance:
                    report(instance.id, instance.record(result))

    own_batch = None
    if batch_file.exists():
        try:
            collect(batch_file.read_text())
        except APIError as error:
            if error.status != 404:  # Its results have expired, or are another server's.
                raise
    if pending:
        jobs = (instance.job() for instance in pending.values())
        own_batch = client.submit_batch(jobs, name=f"swebench {batch_file.parent.name}", defaults=defaults).id
        batch_file.parent.mkdir(parents=True, exist_ok=True)
        batch_file.write_text(own_batch)
        collect(own_batch)
    batch_file.unlink(missing_ok=True)
