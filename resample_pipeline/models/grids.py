"""Grids as users write them: a value, a list, or a range in words."""

import math
import re
from collections.abc import Iterable
from itertools import product
from typing import Annotated, TypeVar

import numpy as np
from pydantic import BeforeValidator

from resample_pipeline.usercode import Code

Candidate = dict[str, Code]
Given = TypeVar("Given")
MOST_CANDIDATES = 10_000


def spelled_out(value: Given) -> Given | list[object]:
    """The values of "range(1, 60)", "linspace(0, 1, 5)" or "logspace(-3, 3, 20)". Anything else is kept."""
    call = re.fullmatch(r"\s*(range|linspace|logspace)\(([^()]*)\)\s*", value) if isinstance(value, str) else None
    if not call:
        return value
    try:
        numbers = [float(part) for part in call[2].split(",")]
        if not all(map(math.isfinite, numbers)):
            raise ValueError
        if call[1] == "range":
            start, stop, step = [0, *numbers, 1] if len(numbers) == 1 else [*numbers, 1][: max(3, len(numbers))]
            count = math.ceil(round((stop - start) / step, 9))
        else:
            start, stop, count = numbers  # type: ignore[assignment]
            step = (stop - start) / max(int(count) - 1, 1)
    except (ValueError, ArithmeticError):
        raise ValueError(f'"{value}" should look like range(1, 60), range(0, 1, 0.1) or logspace(-3, 3, 20).') from None
    if count > MOST_CANDIDATES:
        raise ValueError(f'"{value}" has {int(count):,} values, past the limit of {MOST_CANDIDATES:,}.')
    values = [start + k * step for k in range(int(count))]
    if call[1] == "logspace":
        return [float(f"{10 ** min(power, 300):.15g}") for power in values]
    whole = call[1] == "range" and all(number.is_integer() for number in numbers)
    return [int(number) if whole else float(f"{number:.15g}") for number in values]


def as_values(given: object) -> list[object]:
    given = spelled_out(given)
    values = list(given[: MOST_CANDIDATES + 1]) if isinstance(given, list | tuple | range | np.ndarray) else [given]
    if len(values) > MOST_CANDIDATES:
        raise ValueError(f"the list is past the limit of {MOST_CANDIDATES:,} values.")
    if not values:
        raise ValueError("the list is empty. Give at least one value, or remove the key.")
    return distinct(value.item() if isinstance(value, np.generic) else value for value in values)


def distinct(values: Iterable[Given]) -> list[Given]:
    return list({repr(value): value for value in values}.values())


Values = Annotated[list[Code], BeforeValidator(as_values)]


def check_size(grid: dict[str, list[Code]]) -> None:
    if (count := math.prod(map(len, grid.values()))) > MOST_CANDIDATES:
        raise ValueError(f"the grid has {count:,} candidates or more, past the limit of {MOST_CANDIDATES:,}.")


def crossed(grid: dict[str, list[Code]]) -> list[Candidate]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def label(candidate: Candidate) -> str:
    return ", ".join(
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}" for key, value in candidate.items()
    )


def whole_steps(first: int, last: int, count: int) -> list[int]:
    """Up to `count` whole numbers, evenly spaced on the log scale."""
    return sorted({round(value) for value in np.geomspace(first, max(first, last), count).tolist()})


def round_steps(low: float, high: float, per_decade: int) -> list[float]:
    """Round numbers that span `low` to `high`, from one fixed lattice so that similar data share a grid."""
    steps = range(math.floor(math.log10(low) * per_decade), math.ceil(math.log10(high) * per_decade) + 1)
    return [float(f"{10 ** (step / per_decade):.2g}") for step in steps]
