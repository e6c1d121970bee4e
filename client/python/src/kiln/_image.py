"""Images, and the builds that make them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from ._job import Content, Limits, Network, Webhook
from ._result import Record


class Build(TypedDict, total=False):
    """docs/builds.md has the meaning of each field."""

    dockerfile: str
    context: Sequence[Content]
    args: Mapping[str, str]
    target: str
    ignore_metadata: bool
    no_cache: bool
    layers: Sequence[Sequence[Content]]
    config: Mapping[str, str | Sequence[str]]
    shared: bool
    limits: Limits
    network: Network
    isolation: Literal["docker", "gvisor", "firecracker"]
    priority: Literal["low", "normal", "high"]
    webhook: Webhook


@dataclass(frozen=True, kw_only=True)
class Image(Record):
    name: str
    digest: str | None = None
    """None for an image that workers have of their own."""
    source: str = ""
    size: int = 0
    created: str = ""
    shared: bool = False
    env: Sequence[str] = ()
    user: str = ""
    workdir: str = ""
    """A job gets `env` by itself, and `user` and `workdir` only if it asks for them."""

    @property
    def pinned(self) -> str:
        """What a job names to get this very image, whatever becomes of its name."""
        return f"{self.name}@{self.digest}" if self.digest else self.name

    @property
    def login(self) -> str:
        """Its user without a group, which is the form that a job takes."""
        return self.user.partition(":")[0]
