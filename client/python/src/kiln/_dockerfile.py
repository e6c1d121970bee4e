"""Finds and builds the images that the tasks of a harness name."""

from __future__ import annotations

import asyncio
import hashlib
import re
import weakref
from pathlib import Path

import anyio
import docker.utils

from ._async_client import AsyncClient
from ._errors import APIError, KilnError
from ._image import Image
from ._job import Blob

_PART_BYTES = 32 << 20
_SHOWN_LOG_CHARACTERS = 4000

# Attempts at one task take turns, so that all but the first find its steps cached.
_building: weakref.WeakValueDictionary[Path, asyncio.Lock] = weakref.WeakValueDictionary()


class BuildError(KilnError):
    """A Dockerfile could not be built. The message ends with the end of the log."""


async def find_image(client: AsyncClient, name: str) -> Image:
    """Like AsyncClient.image, but a bare name that kiln lacks means what it does to Docker."""
    try:
        return await client.image(name)
    except APIError as error:
        if error.status != 404:
            raise
    return await client.image(name + ":latest")


async def build_dockerfile(client: AsyncClient, dockerfile: Path) -> Image:
    """Builds a Dockerfile with its directory as the context. Cancelling the call cancels the build."""
    dockerfile = dockerfile.resolve()
    text = dockerfile.read_text(encoding="utf-8-sig")
    async with _building.setdefault(dockerfile, asyncio.Lock()):
        context = await _upload_context(client, dockerfile.parent)
        build = await client.build_image(_name_for(dockerfile), dockerfile=text, context=context, ignore_metadata=True)
        try:
            build = await client.wait(build.id)
        except asyncio.CancelledError:
            with anyio.CancelScope(shield=True):
                await client.cancel(build.id)
            raise
    if not build.ok or build.image is None:
        raise BuildError(f"{dockerfile}: {build.message}\n{build.stdout[-_SHOWN_LOG_CHARACTERS:]}")
    return await client.image(build.image)


def _name_for(dockerfile: Path) -> str:
    """Each build of one path replaces the last, so that names do not pile up."""
    words = re.sub(r"[^a-z0-9]+", "-", "-".join(dockerfile.parts[-3:-1]).lower()).strip("-")
    return f"task-{words[:80]}-{hashlib.sha256(bytes(dockerfile)).hexdigest()[:12]}"


async def _upload_context(client: AsyncClient, directory: Path) -> list[Blob]:
    ignore_file = directory / ".dockerignore"
    lines = ignore_file.read_text(encoding="utf-8-sig").splitlines() if ignore_file.exists() else []
    patterns = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
    parts = []
    with await asyncio.to_thread(docker.utils.tar, str(directory), exclude=patterns) as packed:
        while part := await asyncio.to_thread(packed.read, _PART_BYTES):
            parts.append(await client.put_blob(part))
    return parts
