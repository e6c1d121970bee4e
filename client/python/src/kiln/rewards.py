"""Reward functions with the signatures of TRL and verl. Neither needs to be installed."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ._client import Client
from ._rewards import Completion, Problem, RewardOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["compute_score", "compute_score_batch", "trl_reward"]


@functools.cache
def _client_of(process: int) -> Client:
    """Trainers fork, and processes must not share a connection."""
    return Client()


def trl_reward(
    client: Client | None = None, *, column: str | None = None, **options: Unpack[RewardOptions]
) -> Callable[..., list[float]]:
    """Returns a function for GRPOTrainer's reward_funcs.

    Each row of the data set is the problem. If column is given, that column has it instead, as a record or as JSON.
    """

    def kiln_reward(prompts: Sequence[object], completions: Sequence[Completion], **columns: Any) -> list[float]:
        problems = columns[column] if column else _rows(prompts, columns)
        return (client or _client_of(os.getpid())).rewards(completions, problems, **options)

    return kiln_reward


def _rows(prompts: Sequence[object], arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """TRL passes the column prompt apart, and its own arguments among the other columns."""
    columns = {
        name: values
        for name, values in arguments.items()
        if isinstance(values, list) and len(values) == len(prompts) and name not in ("completion_ids", "environments")
    }
    rows = [{name: values[index] for name, values in columns.items()} for index in range(len(prompts))]
    return [
        {"prompt": prompt, **row} if isinstance(prompt, str) else row for prompt, row in zip(prompts, rows, strict=True)
    ]


def compute_score(
    data_source: object, solution_str: str, ground_truth: Problem, extra_info: object = None, **options: Any
) -> float:
    """Is a custom_reward_function of verl. ground_truth is the problem, and reward_kwargs are the options."""
    return compute_score_batch(None, [solution_str], [ground_truth], **options)[0]


def compute_score_batch(
    data_sources: object,
    solution_strs: Iterable[str],
    ground_truths: Iterable[Problem],
    extra_infos: object = None,
    **options: Any,
) -> list[float]:
    """Is compute_score for verl's batch reward manager."""
    # verl's managers add arguments of their own.
    ours: Any = {name: value for name, value in options.items() if name in RewardOptions.__annotations__}
    return _client_of(os.getpid()).rewards(solution_strs, ground_truths, **ours)
