"""What is asked of a fit beside its coefficients: predictions, or their changes, averaged over the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from resample_pipeline.arrays import Array, Floats, Rows
from resample_pipeline.data.design import Columns
from resample_pipeline.data.features import Features

Encode = Callable[[Columns, int], Features]


class Drift(Protocol):
    """How a point that holds summaries, such as mean(x), moves with the draw."""

    def summaries(self, counts: Array, removed: Floats | None = None) -> Floats:
        """(draws, 1, summaries). Given `removed`, (draws, units, summaries): each with that much of a unit out."""

    def columns(self, summaries: Floats) -> Columns:
        """The point's rows for each of (draws, summaries), one draw after another."""


@dataclass(frozen=True, eq=False)
class Average:
    """The mean over rows of the prediction in each scenario or, given a baseline, of its change per `width`.

    A scenario is the rows with some features set. Where all are set to single values, one row stands for all.
    """

    scenarios: tuple[Columns, ...]
    labels: tuple[int, ...]  # the classes whose probabilities are predicted; any one for a number
    baseline: Columns | None = None
    width: Floats | float = 1.0
    is_slope: bool = False  # whether the width is so small that the change is a derivative
    drift: Drift | None = None

    def __len__(self) -> int:
        """Its quantities go scenario by scenario, and within each label by label."""
        return len(self.scenarios) * len(self.labels)

    @property
    def rows(self) -> int:
        return row_count(self.scenarios[0])

    def in_draw(self, counts: Array) -> Self:
        """Held where one draw's counts (1, units) put it."""
        if not self.drift:
            return self
        return replace(self, scenarios=(self.drift.columns(self.drift.summaries(counts)[:, 0]),), drift=None)

    def take(self, rows: Rows) -> Self:
        def taken(columns: Columns) -> Columns:
            return {name: column[rows] for name, column in columns.items()}

        if self.rows == 1:
            return self
        return replace(
            self,
            scenarios=tuple(map(taken, self.scenarios)),
            baseline=self.baseline and taken(self.baseline),
            width=np.broadcast_to(self.width, self.rows)[rows],
        )


def row_count(columns: Columns) -> int:
    return max(map(len, columns.values()), default=1)


def encoded(encode: Encode, columns: Columns) -> Features:
    return encode(columns, row_count(columns))
