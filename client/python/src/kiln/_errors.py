"""What goes wrong with a call. What a job's program does wrong is a result, never an exception."""

from __future__ import annotations


class KilnError(Exception):
    """The base of the client's errors. They all pickle, so they cross process pools."""


class APIError(KilnError):
    """The server refused a call."""

    def __init__(
        self, status: int, detail: str, field: str | None = None, retry_after: float = 0, type: str | None = None
    ) -> None:
        super().__init__(status, detail, field, retry_after, type)
        self.status = status
        self.detail = detail
        self.field = field
        """The path of the field at fault, such as jobs[3].limits.memory_mb."""
        self.retry_after = retry_after
        self.type = type
        """The problem's type, where the status alone does not say what to do."""
        self.errno: str | None = None
        """The name of the system's error, such as EPIPE, if a sandbox refused a call to a process or a file."""

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})"


class SandboxGoneError(APIError):
    """A held sandbox has ended, so the step did not run. The detail says how it ended."""


class UnreachableError(KilnError, ConnectionError):
    """The server could not be reached, or its answer broke off."""


class UnscoredError(KilnError):
    """kiln failed to judge some completions, through no fault of theirs."""

    def __init__(self, rewards: list[float | None], why: str) -> None:
        super().__init__(rewards, why)
        self.rewards = rewards
        """Every reward, with None for those completions."""
        self.why = why

    def __str__(self) -> str:
        return f"{self.rewards.count(None)} of {len(self.rewards)} completions were not judged: {self.why}"


class WaitTimeoutError(KilnError):
    """A wait ran out. The job or batch goes on: wait for its id again, or cancel it."""

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.id = id

    def __str__(self) -> str:
        return f"{self.id} is not done yet"
