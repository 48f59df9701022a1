"""The plain values that results are made of, and their forms in JSON and in tables."""

import math
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any, SupportsFloat, TypeAlias

import numpy as np

Json: TypeAlias = Any  # a saved config or result, or a part of one
Params = dict[str, Json]  # a candidate's hyperparameters
Number = float | None


def plain(value: object) -> Json:
    """Values as JSON has them. A number that is not finite becomes None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if is_dataclass(value):
        return {part.name: plain(getattr(value, part.name)) for part in fields(value) if part.compare}
    return plain(value.item()) if isinstance(value, np.generic) else value


def flat_row(params: Params, values: dict[str, Json], taken: Iterable[str]) -> dict[str, Json]:
    """A candidate's hyperparameters as columns before `values`. One whose name is in use gets `params.` before it."""
    taken = {*taken, *values}
    return {f"params.{key}" if key in taken else key: value for key, value in params.items()} | values


def column_name(params: Params, term: str) -> str:
    """The name of one candidate's column in a wide table, such as `draws` or `predictions`."""
    return f"{term} ({', '.join(f'{key}={value}' for key, value in params.items())})" if params else term


def number(value: SupportsFloat | None) -> Number:
    return float(value) if value is not None and math.isfinite(value) else None
