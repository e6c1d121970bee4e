"""Inspect's sandbox "kiln". See docs/harnesses.md."""

from __future__ import annotations

import errno
from contextlib import aclosing
from pathlib import Path
from typing import Any, ClassVar, Literal, cast, overload

import anyio
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    is_dockerfile,
    sandboxenv,
)
from pydantic import BaseModel

from ._async_client import AsyncClient
from ._command import LIMITS, open_sandbox, run_command
from ._dockerfile import build_dockerfile, find_image
from ._errors import APIError, SandboxGoneError
from ._filesystem import AsyncFiles
from ._image import Image
from ._job import Job, Limits
from ._sandbox import AsyncSandbox

__all__ = ["KilnConfig", "KilnSandbox"]

_COMPOSE_FILES = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"]


class KilnConfig(BaseModel, frozen=True, extra="forbid"):
    """What a sandbox is made from. Give at most one of image and dockerfile."""

    image: str | None = None
    dockerfile: str | None = None
    user: str | None = None
    """Who runs commands unless they name another. The default is as under Docker, and on `base` an ordinary user."""
    workdir: str | None = None
    allow: tuple[str, ...] = ()
    """The hosts that the sandbox may reach."""
    cpus: float | None = None
    memory_mb: int | None = None
    disk_mb: int | None = None
    pids: int | None = None
    total_seconds: float | None = None


def _read_config(config: SandboxEnvironmentConfigType | None) -> KilnConfig:
    if config is None:
        return KilnConfig()
    if isinstance(config, KilnConfig):
        if config.image and config.dockerfile:
            raise ValueError("give the kiln sandbox an image or a Dockerfile, and not both")
        return config
    if not isinstance(config, str) or config.endswith((".yaml", ".yml")):
        raise ValueError("the kiln sandbox does not run Compose files; give it an image, a Dockerfile or a KilnConfig")
    return KilnConfig(dockerfile=config) if is_dockerfile(config) else KilnConfig(image=config)


async def _image_for(client: AsyncClient, config: KilnConfig) -> Image:
    if config.dockerfile:
        return await build_dockerfile(client, Path(config.dockerfile))
    return await find_image(client, config.image or "base")


def _spec_for(config: KilnConfig, image: Image) -> Job:
    own_limits = config.model_dump(include=set(Limits.__annotations__), exclude_none=True)
    spec = Job(image=image.pinned, writable=["/"], limits=LIMITS | cast(Limits, own_limits))
    if workdir := config.workdir or image.workdir or (image.digest and "/"):
        spec["workdir"] = workdir
    if config.allow:
        spec["network"] = {"allow": config.allow}
    return spec


@sandboxenv(name="kiln")
class KilnSandbox(SandboxEnvironment):
    """One held sandbox for each sample."""

    # The samples of a task all get the image that task_init found, whatever becomes of a tag.
    _images: ClassVar[dict[KilnConfig, Image]] = {}

    def __init__(self, client: AsyncClient, sandbox: AsyncSandbox, user: str | None) -> None:
        """user is None in a sandbox without root."""
        super().__init__()
        self._client, self._sandbox, self._user = client, sandbox, user

    @classmethod
    def config_files(cls) -> list[str]:
        # A Compose file is named so that it is refused, and not passed over.
        return [*_COMPOSE_FILES, "Dockerfile"]

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return KilnConfig(**config)

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        config = _read_config(config)
        async with AsyncClient() as client:
            cls._images[config] = await _image_for(client, config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        config, client = _read_config(config), AsyncClient()
        try:
            image = cls._images.get(config) or await _image_for(client, config)
            return {"default": await cls._open(client, task_name, config, image)}
        except BaseException:
            with anyio.CancelScope(shield=True):
                await client.close()
            raise

    @classmethod
    async def _open(cls, client: AsyncClient, name: str, config: KilnConfig, image: Image) -> SandboxEnvironment:
        spec = _spec_for(config, image) | Job(name=name)
        user = config.user or image.login or ("root" if image.digest else "sandbox")
        try:
            return cls(client, await open_sandbox(client, spec | Job(user="root")), user)
        except APIError as error:
            if error.field != "user" or user != "sandbox":
                raise
        return cls(client, await open_sandbox(client, spec), None)  # The tenant is denied root.

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            own = environment.as_type(KilnSandbox)
            async with own._client:
                await own._sandbox.close()

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        return SandboxConnection(type="kiln", command=f"kiln shell {self._sandbox.id}")

    def _resolve(self, user: str | None) -> str | None:
        if user and self._user is None:
            raise SandboxUserUnsupportedError(f"cannot act as {user}, since this kiln tenant is denied root")
        return user or self._user

    def _files(self, user: str | None) -> AsyncFiles:
        user = self._resolve(user)
        return self._sandbox.files.as_user(user) if user else self._sandbox.files

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        user = self._resolve(user)
        data = input.encode() if isinstance(input, str) else input
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        try:
            done = await run_command(
                self._sandbox, cmd, input=data, keep_bytes=limit, env=env, cwd=cwd, user=user, timeout=timeout
            )
        except SandboxGoneError as error:
            # Inspect shows this error to the model, and scores the sample. Any other fails the sample.
            if (await self._sandbox.info()).status in ("memory_limit", "sandbox_crash"):
                raise SandboxUnavailableError(str(error)) from error
            raise
        except APIError as error:
            if error.errno == "EACCES":
                raise PermissionError(errno.EACCES, error.detail, cmd[0]) from error
            if error.status == 409 and error.field == "user":
                raise SandboxUserUnsupportedError(error.detail) from error
            if error.status != 400 and error.errno is None:
                raise
            return ExecResult(success=False, returncode=127, stdout="", stderr=error.detail)
        if done.timed_out:
            output = done.stdout + done.stderr
            raise SandboxTimeoutError(f"the command took more than {timeout} s", output, reason="command")
        return ExecResult(done.returncode == 0, done.returncode, done.stdout, done.stderr)

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        await self._files(user).upload(file, contents)

    @overload
    async def read_file(self, file: str, text: Literal[True] = True, *, user: str | None = None) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes: ...

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        data = bytearray()
        async with aclosing(self._files(user).download(file)) as chunks:
            async for chunk in chunks:
                data += chunk
                if len(data) > SandboxEnvironmentLimits.MAX_READ_FILE_SIZE:
                    raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return data.decode() if text else bytes(data)
