"""An environment for Harbor: `harbor run -e kiln.harbor:KilnEnvironment`. See docs/harnesses.md."""

from __future__ import annotations

import asyncio
import re
import shlex
import tarfile
import tempfile
import uuid
from contextlib import aclosing
from pathlib import Path
from typing import Any, cast

from harbor.environments.base import BaseEnvironment, ExecResult, SandboxBuildFailedError
from harbor.environments.capabilities import EnvironmentCapabilities, EnvironmentResourceCapabilities

from ._async_client import AsyncClient
from ._command import LIMITS, open_sandbox, run_command
from ._dockerfile import BuildError, build_dockerfile, find_image
from ._image import Image
from ._job import Job, Limits, Network
from ._sandbox import AsyncSandbox

__all__ = ["KilnEnvironment"]

_KEPT_OUTPUT_BYTES = 64 << 20
# An empty list only clears the base image's.
_ENTRYPOINT = re.compile(rb"^[ \t]*ENTRYPOINT\s(?!\s*\[\s*\])", re.IGNORECASE | re.MULTILINE)


class KilnEnvironment(BaseEnvironment):
    """One held sandbox with root and a disk, for each trial."""

    _client: AsyncClient | None = None
    _opened: AsyncSandbox | None = None
    _image_user = ""

    def __init__(self, *args: Any, total_seconds: float = LIMITS["total_seconds"], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._limits = LIMITS | Limits(total_seconds=total_seconds)

    @staticmethod
    def type() -> str:
        return "kiln"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(
            disable_internet=True,
            network_allowlist=True,
            network_allowlist_hostnames=True,
            network_allowlist_wildcard_hostnames=True,
            network_allowlist_ipv4_addresses=True,
            network_allowlist_ipv4_cidrs=True,
        )

    @classmethod
    def resource_capabilities(cls) -> EnvironmentResourceCapabilities:
        return EnvironmentResourceCapabilities(cpu_limit=True, memory_limit=True, fractional_cpus=True)

    @property
    def _dockerfile(self) -> Path:
        return Path(self.environment_dir, "Dockerfile")

    @property
    def _sandbox(self) -> AsyncSandbox:
        if self._opened is None:
            raise RuntimeError("the environment is not running")
        return self._opened

    def _validate_definition(self) -> None:
        for compose_file in self.environment_dir.glob("*compose.y*ml"):
            raise ValueError(
                f"{compose_file}: kiln does not run Compose tasks, only those with a Dockerfile or an image"
            )
        if not self.task_env_config.docker_image and not self._dockerfile.exists():
            raise FileNotFoundError(f"{self._dockerfile} is missing, and the task names no docker_image")
        if self._dockerfile.exists() and _ENTRYPOINT.search(self._dockerfile.read_bytes()):
            raise ValueError(f"{self._dockerfile}: kiln does not run an ENTRYPOINT, which the task may depend on")

    async def start(self, force_build: bool) -> None:
        self._client = client = AsyncClient()
        image = await self._find_image(client, force_build)
        task = self.task_env_config
        given = {"cpus": self._effective_cpus, "memory_mb": self._effective_memory_mb, "disk_mb": task.storage_mb}
        spec = Job(
            name=self.session_id,
            image=image.pinned,
            user="root",
            writable=["/"],
            workdir=task.workdir or image.workdir or "/",
            env=self._startup_env(),
            limits=self._limits | cast(Limits, {name: value for name, value in given.items() if value}),
        )
        if network := await self._find_network(client):
            spec["network"] = network
        self._opened, self._image_user = await open_sandbox(client, spec), image.login
        await self.ensure_dirs(self._mount_targets(writable_only=True))
        await self._upload_environment_dir_after_start()

    async def _find_image(self, client: AsyncClient, force_build: bool) -> Image:
        named = self.task_env_config.docker_image
        if named and not (force_build and self._dockerfile.exists()):
            return await find_image(client, named)
        try:
            return await build_dockerfile(client, self._dockerfile)
        except BuildError as error:
            raise SandboxBuildFailedError(str(error)) from error

    async def _find_network(self, client: AsyncClient) -> Network | None:
        if self._network_is_public:
            return await client.network()
        hosts = self.network_policy.allowed_hosts
        return Network(allow=hosts) if self._network_is_allowlist and hosts else None

    async def stop(self, delete: bool) -> None:
        """A sandbox cannot be kept stopped, so it is deleted either way."""
        client, sandbox, self._client, self._opened = self._client, self._opened, None, None
        if client:
            async with client:
                if sandbox:
                    await sandbox.close()

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        user = self._resolve_user(user)
        name = self._image_user if user is None else str(user)
        argv, env = ["bash", "-c", command], self._merge_env(env)
        done = await run_command(
            self._sandbox, argv, keep_bytes=_KEPT_OUTPUT_BYTES, env=env, cwd=cwd, user=name, timeout=timeout_sec
        )
        if done.timed_out:
            raise RuntimeError(f"Command timed out after {timeout_sec} seconds")
        return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.returncode)

    async def _as_root(self, command: str) -> None:
        result = await self.exec(command, cwd="/", user="root")
        if result.return_code != 0:
            raise RuntimeError(f"`{command}` failed in the sandbox: {result.stderr}")

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        source = Path(source_path)
        with source.open("rb") as file:
            await self._sandbox.files.upload(target_path, file)
        await self._as_root(f"chmod {source.stat().st_mode & 0o777:o} {shlex.quote(target_path)}")

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        remote, target = f"/tmp/.upload-{uuid.uuid4().hex}", shlex.quote(target_dir)
        with tempfile.TemporaryFile() as packed:
            with tarfile.open(fileobj=packed, mode="w") as archive:
                # The directory itself is left out, so that one which exists keeps its owner and mode.
                for entry in Path(source_dir).iterdir():
                    await asyncio.to_thread(archive.add, entry, entry.name)
            packed.seek(0)
            await self._sandbox.files.upload(remote, packed)
        await self._as_root(f"mkdir -p {target} && tar -xof {remote} -C {target} && rm {remote}")

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        target = Path(target_path)
        target.parent.mkdir(parents=True, exist_ok=True)
        async with aclosing(self._sandbox.files.download(source_path)) as chunks:
            first = await anext(chunks, b"")  # A missing file leaves no empty one behind.
            with target.open("wb") as file:
                file.write(first)
                async for chunk in chunks:
                    file.write(chunk)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        await self.download_dir_with_exclusions(source_dir=source_dir, target_dir=target_dir, exclude=[])
