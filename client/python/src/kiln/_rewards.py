"""Makes the request of a call for rewards, and puts its answers in order."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Literal, TypedDict

from ._errors import UnreachableError, UnscoredError
from ._job import Blob
from ._result import Reward

Completion = str | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None
"""A model's text, a chat message, or a conversation that ends with the model's message."""
Problem = Mapping[str, Any] | str
"""A record of a data set, or its JSON."""

# A larger problem is uploaded as a blob, so that later calls need not send it again.
_INLINE_CHARACTERS = 8 << 10
# The most that all inline problems may come to, which leaves most of a request to its completions.
_ALL_INLINE_CHARACTERS = 4 << 20


class RewardOptions(TypedDict, total=False):
    partial_credit: bool
    """A completion that fails earns the share of the tests that it passes."""
    prompt_opens_thinking: bool
    language: str
    """For problems that take any language. The default is told from the code."""
    predict: Literal["input", "output"]
    """CRUXEval's task."""
    timeout_seconds: float
    memory_mb: int
    image: str


def _plain(value: object) -> object:
    """Converts what the loaders of data sets put in a record."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers.
        return value.tolist()
    raise TypeError(f"a problem cannot hold a {type(value).__name__}; pass the record as its data set ships it")


class Scoring:
    """One call, with each different problem once."""

    def __init__(self, completions: Iterable[Completion], problems: Iterable[Problem], options: RewardOptions) -> None:
        for name, given in ("completions", completions), ("problems", problems):
            if isinstance(given, str | Mapping):
                raise TypeError(f"{name} must be a list, with an item for each completion")
        completions, problems = list(completions), list(problems)
        if len(completions) != len(problems):
            raise ValueError(f"there are {len(completions)} completions and {len(problems)} problems; give one of each")
        self._options = dict(options)
        language = self._options.pop("language", "")
        self._places: dict[str, int] = {}
        # The rollouts of a problem usually share its values, so its tests are encoded once.
        known: dict[Hashable, int] = {}
        held: list[object] = []  # An id stands for its value only while that is alive.
        self.samples: list[dict[str, object]] = []
        for completion, problem in zip(completions, problems, strict=True):
            items = [("", problem)] if isinstance(problem, str) else list(problem.items())
            identity = tuple((name, id(value)) for name, value in items)
            if identity not in known:
                text = problem if isinstance(problem, str) else json.dumps(problem, default=_plain)
                known[identity] = self._places.setdefault(text, len(self._places))
                held.append(items)
            self.samples.append({"problem": known[identity], "completion": completion, "language": language})

    def uploads(self) -> list[str]:
        """Returns the problems that must be blobs."""
        limit = min(_INLINE_CHARACTERS, _ALL_INLINE_CHARACTERS // len(self._places))
        return [text for text in self._places if len(text) > limit]

    def request(self, blobs: Mapping[str, Blob]) -> dict[str, object]:
        return {**self._options, "problems": [blobs.get(text, text) for text in self._places], "samples": self.samples}

    def in_order(self, rewards: list[Reward]) -> list[Reward]:
        if len(rewards) != len(self.samples):
            raise UnreachableError(f"the server gave {len(rewards)} rewards for {len(self.samples)} completions")
        return sorted(rewards, key=lambda reward: reward.sample)

    @staticmethod
    def values(rewards: list[Reward]) -> list[float]:
        for each in rewards:
            if each.reward is None:
                raise UnscoredError([other.reward for other in rewards], f"{each.job_id} ({each.status}): {each.why}")
        return [float(each.reward) for each in rewards if each.reward is not None]
