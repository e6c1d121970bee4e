"""Reads a data set and the predictions for it."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swebench.harness.utils import load_swebench_dataset

Row = dict[str, Any]

_MAX_FILE_BYTES = 2 << 30
_ROW_FIELDS = ("image", "eval_script", "log_parser", "eval_type", "repo", "version", "FAIL_TO_PASS", "PASS_TO_PASS")


class InputError(ValueError):
    """A file or an argument is at fault."""


@dataclass(frozen=True)
class Inputs:
    """The instances that were asked for, and all the predictions, by instance id."""

    rows: dict[str, Row]
    predictions: dict[str, Row]


def read_inputs(dataset: str, split: str, predictions_path: str, instance_ids: list[str] | None) -> Inputs:
    is_json = dataset.endswith((".json", ".jsonl"))
    rows = _by_id(dataset, _read_json(dataset) if is_json else load_swebench_dataset(dataset, split))
    if unknown := set(instance_ids or ()) - rows.keys():
        raise InputError(f"{dataset} has no instance {min(unknown)!r}")
    wanted = {id: row for id, row in rows.items() if not instance_ids or id in instance_ids}
    needed = (*_ROW_FIELDS, "patch") if predictions_path == "gold" else _ROW_FIELDS
    for id, row in wanted.items():
        if lacking := [name for name in needed if row.get(name) is None]:
            raise InputError(f"{dataset}: {id} lacks {', '.join(lacking)}; use the data set as swebench 5 publishes it")

    if predictions_path == "gold":
        listed = [
            {"instance_id": id, "model_name_or_path": "gold", "model_patch": wanted[id]["patch"]} for id in wanted
        ]
    else:
        listed = _read_json(predictions_path)
    predictions = _by_id(predictions_path, listed)
    for id, prediction in predictions.items():
        if id not in rows:
            raise InputError(f"{predictions_path}: {dataset} has no instance {id!r}")
        if not isinstance(prediction.get("model_patch", 0), str | None):
            raise InputError(f"{predictions_path}: the model_patch of {id} is missing, or is neither text nor null")
        model = prediction.get("model_name_or_path")
        check_name(f"{predictions_path}: the model_name_or_path of {id}", model and str(model).replace("/", "__"))
    return Inputs(wanted, predictions)


def check_name(what: str, name: object) -> str:
    """Returns a name that is safe as that of a directory."""
    if not isinstance(name, str) or name in ("", ".", "..") or "/" in name or not name.isprintable():
        raise InputError(f"{what} is {name!r:.100}, which cannot name a directory")
    return name


def _by_id(source: str, records: list[Any]) -> dict[str, Row]:
    if not records:
        raise InputError(f"{source} has no records")
    found: dict[str, Row] = {}
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{source}: record {number} is not an object")
        id = check_name(f"{source}: the instance_id of record {number}", record.get("instance_id"))
        if found.setdefault(id, record) != record:
            raise InputError(f"{source} has two different records for {id}")
    return found


def _read_json(name: str) -> list[Any]:
    """Reads JSON Lines, a list, or a map of records."""
    path = Path(name)
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{name} is larger than the maximum of {_MAX_FILE_BYTES >> 30} GiB")
    data, decoder, records, at = path.read_bytes(), json.JSONDecoder(), [], 0
    try:
        text = data.decode(json.detect_encoding(data))
        while (at := _skip_space(text, at)) < len(text):
            value, at = decoder.raw_decode(text, at)
            if isinstance(value, dict):
                value = list(value.values()) if all(isinstance(each, dict) for each in value.values()) else [value]
            records += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON: {error}") from error
    return records


def _skip_space(text: str, at: int) -> int:
    while at < len(text) and text[at].isspace():
        at += 1
    return at
