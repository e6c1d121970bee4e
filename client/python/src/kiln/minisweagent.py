"""An environment for mini-swe-agent, and its SWE-bench runner on kiln. See docs/harnesses.md."""

from __future__ import annotations

import logging
import os
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from minisweagent import Environment
from minisweagent.exceptions import Submitted
from pydantic import BaseModel

from ._client import Client
from ._command import LIMITS, returncode, with_idle_time
from ._errors import APIError, KilnError
from ._job import Job, Limits
from ._sandbox import Sandbox

__all__ = ["KilnEnvironment", "KilnEnvironmentConfig"]

_SUBMIT = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


class KilnEnvironmentConfig(BaseModel):
    """The settings that the Docker environment has too mean the same."""

    image: str = "base"
    cwd: str = "/"
    env: dict[str, str] = {}
    forward_env: list[str] = []
    """Variables of this process to pass on, as secrets."""
    timeout: int = 30
    interpreter: list[str] = ["bash", "-lc"]
    user: str = "root"
    allow: list[str] | None = None
    """The hosts that commands may reach. The default is all that the tenant may."""
    limits: dict[str, int | float] = {}


class KilnEnvironment:
    """One held sandbox with a disk, in which each action is a step."""

    def __init__(self, *, config_class: type[KilnEnvironmentConfig] = KilnEnvironmentConfig, **settings: Any) -> None:
        self.config = config = config_class(**settings)
        client = Client()
        forwarded = {name: os.environ[name] for name in config.forward_env if name in os.environ.keys() - config.env}
        spec = Job(
            image=config.image,
            user=config.user,
            writable=["/"],
            env=config.env,
            secrets=forwarded,
            limits=LIMITS | cast(Limits, config.limits),
        )
        if config.allow:
            spec["network"] = {"allow": config.allow}
        elif config.allow is None and (widest := client.network()):
            spec["network"] = widest
        self._sandbox = client.sandbox(with_idle_time(spec))
        # The protocol has no call that closes an environment.
        self.cleanup = weakref.finalize(self, _close, client, self._sandbox)
        self._uname = self._sandbox.run("uname -s; uname -n; uname -r; uname -v; uname -m").stdout.splitlines()

    def execute(self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None) -> dict[str, Any]:
        """Runs a command in a new shell. It raises Submitted if the output asks for that."""
        argv = ["sh", "-c", 'exec "$@" 2>&1', "sh", *self.config.interpreter, action.get("command", "")]
        limits = Limits(wall_seconds=timeout or self.config.timeout)
        try:
            result = self._sandbox.run(argv, workdir=cwd or self.config.cwd, limits=limits)
        except APIError as error:
            if not (error.field or "").startswith("command"):
                raise
            return _unfinished("", error.detail)
        if result.status in ("infra_error", "cancelled"):
            raise KilnError(f"the command did not finish: {result.message}")
        output = result.stdout + result.stderr
        if result.status not in ("ok", "runtime_error"):
            return _unfinished(output, result.message)
        first, _, submission = output.lstrip().partition("\n")
        if result.status == "ok" and first.strip() == _SUBMIT:
            extra = {"exit_status": "Submitted", "submission": submission}
            raise Submitted({"role": "exit", "content": submission, "extra": extra})
        return {"output": output, "returncode": returncode(result.exit_code, result.signal), "exception_info": ""}

    def get_template_vars(self, **more: Any) -> dict[str, Any]:
        system = dict(zip(("system", "node", "release", "version", "machine"), self._uname, strict=False))
        return {**self.config.model_dump(), **system, **more}

    def serialize(self) -> dict[str, Any]:
        config = {"environment": self.config.model_dump(mode="json"), "environment_type": _CLASS}
        return {"info": {"config": config}}


_CLASS = "kiln.minisweagent.KilnEnvironment"


def _unfinished(output: str, cause: str | None) -> dict[str, Any]:
    return {"output": output, "returncode": -1, "exception_info": f"The command did not finish: {cause}"}


def _close(client: Client, sandbox: Sandbox) -> None:
    with client, suppress(KilnError):  # If kiln is away, the sandbox ends once it has idled.
        sandbox.close()


def main() -> None:
    """Runs mini-swe-agent's own SWE-bench command, which gives an instance's image only to its built-in classes."""
    from minisweagent.run.benchmarks import swebench

    original = swebench.get_sb_environment

    def with_image(config: dict[str, Any], instance: dict[str, Any]) -> Environment:
        image = instance.get("image") or swebench.get_swebench_docker_image_name(instance)
        environment = {**config.get("environment", {}), "environment_class": _CLASS, "image": image}
        opened = current.environment = original({**config, "environment": environment}, instance)
        return opened

    def finish(output_path: Path, instance_id: str, model_name: str, result: str) -> None:
        """Ends an instance. An empty prediction would count against the model, and keep it from being run again."""
        if environment := current.__dict__.pop("environment", None):
            environment.cleanup()
        if not isinstance(current.__dict__.pop("error", None), KilnError):
            save(output_path, instance_id, model_name, result)

    class NoteFailure(logging.Handler):
        """The runner catches an instance's exception, and shows it only to its log."""

        def emit(self, record: logging.LogRecord) -> None:
            if record.exc_info:
                current.error = record.exc_info[1]

    current, save = threading.local(), swebench.update_preds_file
    logging.getLogger("minisweagent").addHandler(NoteFailure())
    swebench.get_sb_environment, swebench.update_preds_file = with_image, finish
    swebench.app()


if __name__ == "__main__":
    main()
