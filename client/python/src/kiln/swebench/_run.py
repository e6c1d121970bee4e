"""Runs instances as one batch, which a later run can take up."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .._client import Client
from .._errors import APIError
from ._instance import Instance


@dataclass
class Run:
    client: Client
    journal: Path
    """It maps the fingerprint of each instance that is submitted, and not yet recorded, to its batch."""
    report: Callable[[str, str], None]
    """It gets each instance's id and outcome."""

    def evaluate(self, instances: list[Instance]) -> None:
        for instance in instances:
            instance.forget()
        self._pending = {instance.fingerprint: instance for instance in instances}
        self._batches: dict[str, str] = json.loads(self.journal.read_text()) if self.journal.exists() else {}
        for batch in {self._batches[key] for key in self._pending.keys() & self._batches.keys()}:
            try:
                self._collect(batch, run_again=("cancelled", "infra_error"))
            except APIError as error:
                if error.status != 404:  # Its results have expired, or are another server's.
                    raise
        if own := self._submit():
            self._batches |= dict.fromkeys(self._pending, own)
            self._save()
            self._collect(own, run_again=())

    def _submit(self) -> str | None:
        """An instance whose image is refused is an error, and the others go without it."""
        while keys := list(self._pending):
            try:
                jobs = (instance.job() for instance in self._pending.values())
                return self.client.submit_batch(jobs, name=f"swebench {self.journal.parent.name}").id
            except APIError as error:
                refused = re.fullmatch(r"jobs\[(\d+)\]\.image", error.field or "")
                if error.status != 400 or not refused:
                    raise
                self.report(self._pending.pop(keys[int(refused[1])]).id, f"error: {error.detail}")
        return None

    def _collect(self, batch: str, run_again: tuple[str, ...]) -> None:
        awaited = {key for key in self._pending if self._batches.get(key) == batch}
        for result in self.client.as_finished(batch):
            if (key := result.metadata["fingerprint"]) in awaited:
                if result.status not in run_again:
                    instance = self._pending.pop(key)
                    self.report(instance.id, instance.record(result))
                awaited.remove(key)
                del self._batches[key]
                self._save()
            if not awaited:
                return

    def _save(self) -> None:
        partial = self.journal.with_suffix(".partial")
        partial.write_text(json.dumps(self._batches))
        partial.replace(self.journal)
