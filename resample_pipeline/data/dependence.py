"""Which rows depend on each other, as a scheme sees them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset, in_order_seen, ranks
from resample_pipeline.errors import counted
from resample_pipeline.splits import Sets, Splits

Unit = Literal["row", "group", "time"]


@dataclass(frozen=True, eq=False)
class Dependence:
    """A unit is what a scheme keeps whole: a row, a group, or all the rows of one time."""

    rows: int
    unit: Unit
    groups: Ints | None = None
    times: Ints | None = None
    of_copies: bool = False  # whether the groups are rows and their exact copies

    @property
    def labels(self) -> Ints | None:
        """Each row's unit, unless each row is its own."""
        return {"row": None, "group": self.groups, "time": self.times}[self.unit]

    @cached_property
    def count(self) -> int:
        return self.rows if self.labels is None else int(self.labels.max()) + 1

    @cached_property
    def members(self) -> Sets:
        """The rows of each unit."""
        if self.labels is None:
            bounds = np.arange(self.rows + 1)
            return Sets(bounds[:-1], bounds[:-1], bounds[1:])
        return Sets.by_label(self.labels)

    def __str__(self) -> str:
        return counted(self.count, self.unit)

    @property
    def key(self) -> str:
        """The setting that makes rows into these units."""
        return "data.copies" if self.of_copies else f"data.{self.unit}"

    @property
    def undoing(self) -> str:
        """The override that makes each row a unit."""
        return "data.copies=keep" if self.of_copies else "resampling.unit=row"

    def unit_name(self, data: Dataset) -> str:
        return "set of copies" if self.of_copies else data.roles.get(self.unit, "row")

    def of_rows(self, rows: Ints) -> "Dependence":
        """The structure of some rows alone."""
        groups = None if self.groups is None else in_order_seen(self.groups[rows])
        return Dependence(len(rows), self.unit, groups, None if self.times is None else ranks(self.times[rows]))

    def rows_of(self, units: Sets) -> Sets:
        if self.labels is None:
            return units
        rows = self.members.take(units.members)
        return Sets(rows.flat, rows.segments.bounds[units.starts], rows.segments.bounds[units.stops])

    def hold_out(self, units: Sets, repeats: int = 1) -> Splits:
        """Splits that each predict one set of units from all the rest."""
        rows = self.rows_of(units)
        return Splits(self.rows, rows, rows, repeats=repeats)

    def sum(self, values: Any) -> Any:
        """Sums rows into units, along the last axis."""
        if self.labels is None:
            return values
        return self.members.segments.sum(values.take(self.members.flat, axis=-1))

    def spread(self, values: Any) -> Any:
        """Gives each row its unit's value, along the last axis."""
        return values if self.labels is None else values.take(self.labels, axis=-1)

    def class_counts(self, strata: Ints) -> Floats:
        """(units, strata)"""
        return self.members.counts(strata, int(strata.max()) + 1).astype(float)

    def unit_strata(self, strata: Ints | None) -> Ints | None:
        """Each unit's commonest stratum."""
        return strata if strata is None or self.labels is None else self.class_counts(strata).argmax(axis=1)

    def bundles(self, most: int, rng: np.random.Generator) -> "Dependence":
        """Joins units into at most `most` independent ones: at random or, for times, into long runs."""
        if self.unit == "time":
            most = min(most, int(np.ceil(self.count ** (2 / 3))))
        if self.count <= most:
            return self
        order = np.arange(self.count) if self.unit == "time" else rng.permutation(self.count)
        return Dependence(self.rows, "group", groups=self.spread(order * most // self.count))


def long_window(times: int) -> int:
    """Lags for an interval whose critical value allows for the variance's own noise (Lazarus and others, 2018)."""
    return min(round(1.3 * math.sqrt(times)), times - 1)


def newey_west(sums: Floats, lags: int | None = None, *, outer: bool = False) -> Floats:
    """The variance of each series' total, from its centred values (series, times); their covariances if `outer`.

    Lag l has Bartlett's weight 1 − l / (lags + 1). By default lags = ⌊4 (T / 100)^(2/9)⌋.
    """
    times = sums.shape[1]
    lags = min(int(4 * (times / 100) ** (2 / 9)) if lags is None else lags, times - 1)
    # Those weights make it the mean square of moving sums of lags + 1 values.
    running = np.pad(sums, [(0, 0), (lags + 1, lags)]).cumsum(axis=1)
    moving = running[:, lags + 1 :] - running[:, : -lags - 1]
    return np.asarray((moving @ moving.T if outer else np.vecdot(moving, moving)) / (lags + 1))
